package cm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	var network madtest.Network
	serverPort, clientPort := mad.NewService(network.Attach(1), mad.Config{}), mad.NewService(network.Attach(2), mad.Config{})
	defer serverPort.Close()
	defer clientPort.Close()
	server, client := must(cm.NewManager(ctx, serverPort, cm.Config{})), must(cm.NewManager(ctx, clientPort, cm.Config{}))
	defer server.Close()
	defer client.Close()

	listener := must(server.Listen(cm.SpaceTCP.Service(7471)))
	go func() {
		request := must(listener.Next(ctx))
		must(request.Accept(ctx, cm.Params{QP: 17, PrivateData: []byte("hello")}))
	}()

	// On a subnet, the path comes from sa.Get.
	path := wire.PathRecord{SLID: 2, DLID: 1, DGID: mad.DefaultGIDPrefix.GID(1), MTU: wire.MTU4096}
	conn := must(client.Dial(ctx, cm.Destination{Service: cm.SpaceTCP.Service(7471), Path: path}, cm.Params{
		QP: 42,
		Prepare: func(attrs cm.QPAttrs) error { // here the caller modifies its own QP
			fmt.Println("connect QP 42 to QP", attrs.RTR.Peer.QP, "at", attrs.RTR.Peer)
			return nil
		},
	}))
	fmt.Printf("%s %v\n", conn.PrivateData()[:5], conn.Disconnect(ctx, nil))
	// Output:
	// connect QP 42 to QP 17 at LID 1
	// hello <nil>
}
