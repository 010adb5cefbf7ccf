package qp0_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A directed route reaches the neighbouring switch before any port has a LID.
func Example() {
	topology, err := fabric.FatTree(4, 2)
	if err != nil {
		log.Fatal(err)
	}
	hardware, err := sim.New(topology, sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer hardware.Close()
	port, err := hardware.Attach("node00000")
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(port, mad.Config{})
	defer service.Close()

	var name wire.NodeDescription
	neighbour := qp0.Target{Path: qp0.Path{}.Then(1)}
	err = qp0.NewClient(service, qp0.Config{}).Get(context.Background(), neighbour, &name, 0)
	fmt.Println(name.Description, err)
	// Output: leaf0-0 <nil>
}
