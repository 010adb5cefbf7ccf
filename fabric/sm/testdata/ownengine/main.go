package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// spanningTree sends all traffic over one tree of cables, which cannot deadlock.
func spanningTree(_ context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	tables, up := make([]*snapshot.Table, len(s.Nodes)), map[*snapshot.Node]*snapshot.Port{}
	for _, n := range s.Nodes { // nearest to the manager first
		if n.IsSwitch() {
			up[n] = &n.Ports[n.Info.LocalPort]
			tables[n.Index] = &snapshot.Table{Ports: slices.Repeat([]uint8{n.Info.LocalPort}, int(mad.MaxUnicastLID)+1)}
		}
	}
	for end := range s.EndPorts() {
		exit := end
		if !end.Node.IsSwitch() {
			exit = end.Peer
		}
		for ; exit != nil && exit.Node.IsSwitch(); exit = up[exit.Node].Peer {
			tables[exit.Node.Index].Ports[end.LID] = exit.Number
		}
	}
	return tables, nil
}

func main() {
	hardware := must(sim.New(sim.Demo(), sim.Config{}))
	defer hardware.Close()
	service := mad.NewService(must(hardware.Attach("")), mad.Config{})
	defer service.Close()
	manager := must(sm.Start(context.Background(), service, sm.Config{Routing: routing.EngineFunc(spanningTree)}))
	defer manager.Close()
	fmt.Println(manager.State(), "of", len(manager.Subnet().EndPorts()), "end ports")
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
