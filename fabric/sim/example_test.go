package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A client on a GPU server asks the subnet manager's node for its name.
func Example() {
	ctx := context.Background()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer subnet.Close()
	transport, err := subnet.Attach("gpu01 mlx5_2")
	if err != nil {
		log.Panic(err)
	}
	service := mad.NewService(transport, mad.Config{})
	defer service.Close()

	port, err := service.Port(ctx)
	if err != nil {
		log.Panic(err)
	}
	var name wire.NodeDescription
	if err := qp0.NewClient(service, qp0.Config{}).Get(ctx, qp0.Target{LID: port.SMLID}, &name, 0); err != nil {
		log.Panic(err)
	}
	fmt.Println(port.State, "under", name.Description)
	// Output: Active under mgmt01 mlx5_0
}
