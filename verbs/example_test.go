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
