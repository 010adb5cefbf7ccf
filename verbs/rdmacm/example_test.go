package rdmacm_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/ibverbs"
	"github.com/madstack/madstack/verbs/rdmacm"
)

// newQP makes a QP on an adapter. Closing the context frees it.
func newQP(name string) (*verbs.Context, *verbs.QP) {
	adapter := check(verbs.Open(check(ibverbs.Open(name))))
	cq := check(adapter.NewCQ(32, nil))
	return adapter, check(check(adapter.NewPD()).NewQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq, MaxSend: 16, MaxRecv: 16}))
}

func check[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// The route says on which adapter to make the QP.
func Example() {
	ctx := context.Background()
	route := check(rdmacm.Resolve(ctx, netip.Addr{}, netip.MustParseAddrPort("192.0.2.1:7174")))
	defer route.Close()
	adapter, qp := newQP(route.Device)
	defer adapter.Close()

	conn := check(route.Connect(ctx, cm.Params{QP: qp.Number(), Prepare: qp.Connect}))
	defer conn.Close()
	fmt.Println("connected to", conn.Remote)
}

func ExampleListen() {
	ctx := context.Background()
	listener := check(rdmacm.Listen(netip.MustParseAddrPort("192.0.2.1:7174")))
	defer listener.Close()
	request := check(listener.Next(ctx))
	adapter, qp := newQP(request.Device)
	defer adapter.Close()

	conn := check(request.Accept(ctx, cm.Params{QP: qp.Number(), Prepare: qp.Connect}))
	<-conn.Done()
	fmt.Println(conn.Remote, conn.Err())
}
