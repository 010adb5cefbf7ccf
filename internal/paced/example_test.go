package paced_test

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func Example() {
	ctx := context.Background()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		panic(err)
	}
	defer subnet.Close()
	transport, err := subnet.Attach("")
	if err != nil {
		panic(err)
	}
	service := mad.NewService(transport, mad.Config{})
	defer service.Close()

	const localLID = 1
	encode := func(lid *mad.LID, into *[mad.Size]byte) (mad.Addr, error) {
		mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: wire.AttrNodeInfo}.Put(into[:])
		if lid == nil {
			return mad.Addr{LID: localLID}, nil
		}
		return mad.Addr{LID: *lid}, nil
	}
	pipeline := paced.New(service, paced.Config[mad.LID]{
		Limits: pace.Limits{PerNode: 1, Total: 8, FirstWindow: 8, MaxWindow: 8},
		Encode: encode, EncodePing: encode,
	})
	defer pipeline.Close()
	for _, lid := range []mad.LID{2, 2, 3} {
		pipeline.Submit(lid, pace.Destination{Node: pace.Node{ID: uint64(lid)}})
	}
	for result, ok := pipeline.Next(ctx); ok; result, ok = pipeline.Next(ctx) {
		if result.Err != nil {
			panic(result.Err)
		}
		result.Response.Release()
		fmt.Println("LID", result.Tag, "answered")
	}
	// Output:
	// LID 2 answered
	// LID 3 answered
	// LID 2 answered
}
