package routing_test

import (
	"context"
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// Route a ring of five switches, and audit the tables before any switch gets them.
func Example() {
	ring := new(snapshot.Snapshot)
	connect := func(a, b *snapshot.Port) { a.Peer, b.Peer = b, a }
	var switches []*snapshot.Node
	for i := range 5 {
		sw := ring.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NumPorts: 3, NodeGUID: mad.GUID(0x10 + i)}, "switch")
		host := ring.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, NodeGUID: mad.GUID(0x20 + i)}, "host")
		sw.Ports[0].LID, host.Ports[1].LID = mad.LID(10+i), mad.LID(20+i)
		connect(sw.Port(1), host.Port(1))
		switches = append(switches, sw)
	}
	for i, sw := range switches {
		connect(sw.Port(2), switches[(i+1)%5].Port(3))
	}

	for _, engine := range []routing.Engine{routing.MinHop(), routing.Auto()} {
		tables, err := engine.Route(context.Background(), ring)
		if err != nil {
			log.Fatal(err)
		}
		audit := analysis.AuditRoutes(ring, analysis.AuditConfig{Tables: tables, AssumeActive: true})
		fmt.Printf("%v: %d unreachable, %d credit loops, %d hops\n", engine, audit.Unreachable, len(audit.CreditLoops), audit.MaxHops)
	}
	// Output:
	// minhop: 0 unreachable, 2 credit loops, 4 hops
	// auto: 0 unreachable, 0 credit loops, 5 hops
}
