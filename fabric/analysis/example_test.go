package analysis_test

import (
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/mad/wire"
)

func ExampleCheck() {
	topology, err := fabric.FatTree(4, 2)
	if err != nil {
		log.Fatal(err)
	}
	s := topology.Snapshot()
	port := s.Nodes[0].Port(1)
	port.Supported, port.Peer.Supported = port.Rate, port.Rate
	port.Rate.Width, port.Peer.Rate.Width = wire.Width1x, wire.Width1x

	for _, f := range analysis.Check(s, analysis.Config{}).Findings {
		fmt.Println(f.Severity, f.Problem, f.Port.Node.Name(), f.Detail)
	}
	// Output: warning slow_link node00000 runs at 1x NDR, but both ends support 4x NDR
}
