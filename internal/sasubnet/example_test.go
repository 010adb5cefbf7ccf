package sasubnet_test

import (
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad/wire"
)

func ExampleSubnet_Records() {
	var s snapshot.Snapshot
	leaf := s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NodeGUID: 0x10, NumPorts: 2}, "leaf01")
	leaf.Port(0).LID, leaf.Port(0).Info, leaf.Port(2).Info = 7, new(wire.PortInfo), new(wire.PortInfo)

	err := sasubnet.New(&s).Records(wire.AttrPortInfoRecord, 7, func(record wire.Attribute) bool {
		if r, ok := record.(*wire.PortInfoRecord); ok {
			fmt.Println("port", r.Port)
		}
		return true
	})
	fmt.Println(err)
	// Output:
	// port 0
	// port 2
	// the snapshot lacks the PortInfo of port 1 of "leaf01" (0x0000000000000010)
}
