package pm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

// A host reads the counters of its own port.
func Example() {
	ctx := context.Background()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer subnet.Close()
	if err := subnet.SetCounter("gpu01 mlx5_0", 1, pm.SymbolErrors, 12); err != nil {
		log.Panic(err)
	}
	transport, err := subnet.Attach("gpu01 mlx5_0")
	if err != nil {
		log.Panic(err)
	}
	service := mad.NewService(transport, mad.Config{})
	defer service.Close()

	port, err := service.Port(ctx)
	if err != nil {
		log.Panic(err)
	}
	client, err := pm.NewClient(ctx, service)
	if err != nil {
		log.Panic(err)
	}
	counters, err := client.Read(ctx, pm.Port{LID: port.LID, Number: port.Number})
	if err != nil {
		log.Panic(err)
	}
	for _, counter := range pm.AllCounters() {
		if value, _ := counters.Value(counter); counter.IsError() && value > 0 {
			fmt.Println(counter, value)
		}
	}
	// Output: symbol_errors 12
}
