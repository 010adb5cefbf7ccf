package snapshot_test

import (
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

func ExampleSnapshot_Links() {
	var s snapshot.Snapshot
	leaf := s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NodeGUID: 0x10, NumPorts: 8}, "leaf01")
	host := s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NodeGUID: 0x20, NumPorts: 1}, "gpu01 mlx5_0")
	leaf.Port(3).Peer, host.Port(1).Peer = host.Port(1), leaf.Port(3)

	for a, b := range s.Links() {
		fmt.Printf("%s/%d to %s/%d\n", a.Node.Name(), a.Number, b.Node.Name(), b.Number)
	}
	// Output: leaf01/3 to gpu01 mlx5_0/1
}
