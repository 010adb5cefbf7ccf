package sm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
)

func Example() {
	ctx := context.Background()
	hardware, err := sim.New(sim.Demo(), sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	transport, err := hardware.Attach("")
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(transport, mad.Config{})
	manager, err := sm.Start(ctx, service, sm.Config{})
	if err != nil {
		log.Fatal(err)
	}
	port, err := service.Port(ctx)
	fmt.Println(port.State, port.LID, port.SMLID, err)
	fmt.Println(manager.Close(), service.Close(), hardware.Close())
	// Output:
	// Active 1 1 <nil>
	// <nil> <nil> <nil>
}
