package monitor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
)

func Example() {
	ctx := context.Background()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer subnet.Close()
	transport, _ := subnet.Attach("mgmt01 mlx5_0")
	service := mad.NewService(transport, mad.Config{})
	defer service.Close()

	m, _ := monitor.New(monitor.Config{}) // only a state directory can fail to open
	defer m.Close()
	read := func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
		return collect.Fabric(ctx, service, collect.Config{Parts: parts})
	}
	m.Sweep(ctx, read)
	_ = subnet.LinkDown("storage01 mlx5_0", 1)
	event := m.Sweep(ctx, read).Timeline[1]
	fmt.Println(event.Hosts, event.Detail)
	// Output: storage01 is gone, with 1 cable
}
