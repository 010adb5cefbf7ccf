package lftdump_test

import (
	"fmt"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lftdump"
	"github.com/madstack/madstack/mad/wire"
)

func ExampleRead() {
	s := new(snapshot.Snapshot)
	leaf := s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NumPorts: 8, NodeGUID: 0x200000}, "leaf")
	leaf.Ports[0].LID = 2

	const dump = `Unicast lids [0-2] of switch Lid 2 guid 0x0000000000200000 ('leaf'):
0x0001 007
0x0002 000
2 lids dumped`
	warnings, err := lftdump.Read(strings.NewReader(dump), "opensm-lfts.dump", s)
	fmt.Printf("%d %q %v\n", leaf.Forwarding.Ports, warnings, err)
	// Output: [255 7 0] [] <nil>
}
