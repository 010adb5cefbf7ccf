package verbs_test

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/memory"
)

// A QP sends a message to itself. Here must and check stand for error handling.
func Example() {
	adapter := must(verbs.Open(newDevice(new(memory.Network), 1)))
	defer func() { check(adapter.Close()) }() // frees all that follows

	cq := must(adapter.NewCQ(2, must(adapter.NewChannel())))
	pd := must(adapter.NewPD())
	region := must(pd.NewRegion(128))
	qp := must(pd.NewQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq, MaxSend: 1, MaxRecv: 1}))
	check(qp.Connect(towards(1, qp))) // usually as cm.Params.Prepare

	check(qp.PostRecv(1, region, 64, 64))
	check(qp.PostSend(2, region, 0, copy(region.Bytes(), "hello")))
	for range 2 {
		done := must(cq.Wait(context.Background()))
		check(done.Err())
		if done.Op == verbs.OpRecv {
			fmt.Printf("%s\n", region.Bytes()[64:][:done.Length])
		}
	}
	fmt.Println(pd.Close())
	// Output:
	// hello
	// cannot close PD 1: in use by QP 2, region 1
}

// A write puts bytes in the peer's memory, and its immediate data tells the peer
// where. Here the QP is its own peer.
func ExampleQP_PostWriteImmediate() {
	adapter := must(verbs.Open(newDevice(new(memory.Network), 1)))
	defer func() { check(adapter.Close()) }()
	cq, pd := must(adapter.NewCQ(2, must(adapter.NewChannel()))), must(adapter.NewPD())
	qp := must(pd.NewQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq, MaxSend: 1, MaxRecv: 1}))
	check(qp.Connect(towards(1, qp)))

	const offset = 40
	source, target := must(pd.NewRegion(64)), must(pd.NewRegion(64, verbs.RemoteWrite))
	check(qp.PostRecv(1, target, 0, 0))
	check(qp.PostWriteImmediate(2, source, 0, copy(source.Bytes(), "hello"), target.Remote(offset), offset))
	for range 2 {
		done := must(cq.Wait(context.Background()))
		check(done.Err())
		if done.Op == verbs.OpRecvWrite {
			fmt.Printf("%s\n", target.Bytes()[done.Immediate:][:done.Length])
		}
	}

	check(qp.PostRead(3, source, 0, 5, target.Remote(offset)))
	fmt.Println(must(cq.Wait(context.Background())).Err())
	// Output:
	// hello
	// RDMA read 3 on QP 2: peer refused access: wrong key, range outside the region, or access that the region does not allow
}
