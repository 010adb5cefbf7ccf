package linkctl_test

import (
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/linkctl"
	"github.com/madstack/madstack/mad/wire"
)

func ExampleNewPlan() {
	s := &snapshot.Snapshot{Source: snapshot.FromFile}
	leaf := s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NodeGUID: 1, NumPorts: 8}, "leaf01")
	host := s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NodeGUID: 2, NumPorts: 1}, "gpu01 mlx5_0")
	leaf.Port(7).Peer, host.Port(1).Peer = host.Port(1), leaf.Port(7)

	plan, err := linkctl.NewPlan(s, linkctl.Disable, linkctl.Limit{}, []*snapshot.Port{host.Port(1)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(linkctl.Name(plan.Steps[0].Port), plan.Objections)
	// Output: leaf01/7 [it leaves gpu01 with no link to the fabric]
}
