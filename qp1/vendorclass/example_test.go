package vendorclass_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/qp1/vendorclass"
	"github.com/madstack/madstack/qp1/vendorclass/internal/sample"
)

// The attribute is this struct, for which "go tool madgen" wrote the codec:
//
//	//wire:attribute id=0x0010 size=4
//	type Fan struct {
//		Number uint8  `wire:"0"`
//		RPM    uint16 `wire:"16"`
//	}
func Example() {
	ctx := context.Background()
	var network madtest.Network
	agent, caller := mad.NewService(network.Attach(1), mad.Config{}), mad.NewService(network.Attach(2), mad.Config{})
	defer agent.Close()
	defer caller.Close()

	class := vendorclass.Class{ID: 0x30, Version: 1, OUI: 0x123456}
	_, err := vendorclass.Serve(agent, class, vendorclass.OnSet(func(_ mad.Request, fan *sample.Fan) error {
		fan.RPM = min(fan.RPM, 9000)
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}

	client, err := vendorclass.NewClient(ctx, caller, class)
	if err != nil {
		log.Fatal(err)
	}
	fan := sample.Fan{Number: 2, RPM: 12000}
	if err := client.Set(ctx, mad.Addr{LID: 1}, &fan, 0); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", fan)
	// Output: {Number:2 RPM:9000}
}
