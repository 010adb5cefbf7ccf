package sa_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func Example() {
	ctx := context.Background()
	topology, err := fabric.FatTree(4, 2)
	if err != nil {
		log.Fatal(err)
	}
	subnet, err := sim.Start(ctx, topology, sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer subnet.Close()
	port, err := subnet.Attach("node00003") // on hardware: umad.Open(umad.Config{})
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(port, mad.Config{})
	defer service.Close()

	client, err := sa.NewClient(ctx, service, sa.Config{})
	if err != nil {
		log.Fatal(err)
	}
	peer, err := sa.Get(ctx, client, wire.Node.Description.Is(wire.TextOf("node00007")))
	if err != nil {
		log.Fatal(err)
	}
	for path, err := range sa.Table(ctx, client, wire.Path.SGID.Is(client.Port().GID), wire.Path.DLID.Is(peer.LID)) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path.Rate, path.MTU.Bytes())
	}
	// Output: 400 Gb/s 4096
}
