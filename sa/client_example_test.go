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

func ExampleClient_Subscribe() {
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
	port, err := subnet.Attach("node00003")
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(port, mad.Config{})
	defer service.Close()
	client, err := sa.NewClient(ctx, service, sa.Config{})
	if err != nil {
		log.Fatal(err)
	}

	notices, err := client.Subscribe(ctx, wire.TrapGroupCreated)
	if err != nil {
		log.Fatal(err)
	}
	if _, err = client.CreateGroup(ctx, mad.GID{0xff, 0x15, 15: 1}, wire.JoinFull); err != nil {
		log.Fatal(err)
	}
	notice, err := notices.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(notice.Details().(*wire.GIDDetails).GID)
	if err := client.Close(ctx); err != nil { // unsubscribes, and leaves the group
		log.Fatal(err)
	}
	// Output: ff15::1
}
