package routing_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A sketch is a fabric that a test draws.
type sketch struct {
	*snapshot.Snapshot
	switches []*snapshot.Node
	lastLID  mad.LID
}

func newSketch(switches, ports int) *sketch {
	k := &sketch{Snapshot: &snapshot.Snapshot{Source: snapshot.FromFile}}
	for range switches {
		sw := k.node(wire.NodeSwitch, ports, "switch")
		k.address(&sw.Ports[0], 0)
		k.switches = append(k.switches, sw)
	}
	return k
}

func (k *sketch) node(kind wire.NodeType, ports int, name string) *snapshot.Node {
	guid := mad.GUID(len(k.Nodes)+1) << 8
	return k.AddNode(wire.NodeInfo{NodeType: kind, NumPorts: uint8(ports), NodeGUID: guid, PortGUID: guid}, name)
}

func (k *sketch) address(p *snapshot.Port, lmc uint8) {
	p.LID, p.LMC = (k.lastLID>>lmc+1)<<lmc, lmc
	k.lastLID = p.LID + 1<<lmc - 1
}

// join cables the first free ports of two nodes, and returns that of a.
func (*sketch) join(a, b *snapshot.Node) *snapshot.Port {
	var ends [2]*snapshot.Port
	for i, n := range []*snapshot.Node{a, b} {
		for number := 1; ends[i] == nil; number++ {
			if p := &n.Ports[number]; p.Peer == nil && p != ends[0] {
				ends[i] = p
			}
		}
	}
	ends[0].Peer, ends[1].Peer = ends[1], ends[0]
	return ends[0]
}

// adapter adds one with a port, and an address, on each of the switches.
func (k *sketch) adapter(name string, lmc uint8, switches ...*snapshot.Node) *snapshot.Node {
	n := k.node(wire.NodeCA, len(switches), name)
	for _, sw := range switches {
		k.address(k.join(n, sw), lmc)
	}
	return n
}

// trunks returns one end of each cable between switches.
func (k *sketch) trunks() (ends []*snapshot.Port) {
	for a, b := range k.Links() {
		if a.Node.IsSwitch() && b.Node.IsSwitch() {
			ends = append(ends, a)
		}
	}
	return ends
}

// pull takes out the cable at p, and returns a function that puts it back.
func (*sketch) pull(p *snapshot.Port) (repair func()) {
	peer := p.Peer
	p.Peer, peer.Peer = nil, nil
	return func() { p.Peer, peer.Peer = peer, p }
}

func (k *sketch) connected() bool {
	reached := []*snapshot.Node{k.switches[0]}
	for i := 0; i < len(reached); i++ {
		for _, p := range reached[i].Ports {
			if p.Peer != nil && p.Peer.Node.IsSwitch() && !slices.Contains(reached, p.Peer.Node) {
				reached = append(reached, p.Peer.Node)
			}
		}
	}
	return len(reached) == len(k.switches)
}

// program routes the fabric, gives the switches their tables, and counts the entries that changed.
func (k *sketch) program(t testing.TB, engine routing.Engine) (changed int) {
	t.Helper()
	before := make([][]uint8, len(k.switches))
	for i, sw := range k.switches {
		if sw.Forwarding != nil {
			before[i] = slices.Clone(sw.Forwarding.Ports)
		}
	}
	tables, err := engine.Route(t.Context(), k.Snapshot)
	if err != nil {
		t.Fatal(err)
	}
	for i, sw := range k.switches {
		if sw.Forwarding != nil && !bytes.Equal(sw.Forwarding.Ports, before[i]) {
			t.Fatalf("%v changed the snapshot", engine)
		}
		for lid, port := range tables[sw.Index].Ports {
			if old, _ := sw.Forwarding.Lookup(mad.LID(lid)); old != port {
				changed++
			}
		}
		sw.Forwarding = tables[sw.Index]
	}
	return changed
}

func (k *sketch) forget() {
	for _, sw := range k.switches {
		sw.Forwarding = nil
	}
}

// reachesAll fails the test unless every port, a switch's too, reaches every LID.
func (k *sketch) reachesAll(t testing.TB) *analysis.Audit {
	t.Helper()
	audit := analysis.AuditRoutes(k.Snapshot, analysis.AuditConfig{Switches: true})
	if audit.Unreachable+audit.Unread > 0 {
		t.Fatalf("%d pairs are unreachable and %d unread: %+v", audit.Unreachable, audit.Unread, audit.Faults)
	}
	return audit
}

func (k *sketch) share() float64 {
	return analysis.AuditRoutes(k.Snapshot, analysis.AuditConfig{Bandwidth: true}).BandwidthShare
}

// sketchTorus draws a torus, or with one size a ring.
func sketchTorus(hosts int, sizes ...int) *sketch {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	k := newSketch(count, hosts+2*len(sizes))
	for i, sw := range k.switches {
		stride := 1
		for _, size := range sizes {
			place := i / stride % size
			k.join(sw, k.switches[i+((place+1)%size-place)*stride])
			stride *= size
		}
		for j := range hosts {
			k.adapter(fmt.Sprintf("host%d-%d", i, j), 0, sw)
		}
	}
	return k
}

// sketchAtRandom draws connected switches, with parallel and looped cables, and all kinds of adapter.
func sketchAtRandom(random *rand.Rand) *sketch {
	k := newSketch(1+random.IntN(24), 64)
	count := len(k.switches)
	leaves := k.switches
	if spines := count / 3; spines > 0 && random.IntN(3) == 0 { // a tree that lacks some cables
		leaves = k.switches[spines:]
		for i, leaf := range leaves {
			for j, spine := range k.switches[:spines] {
				if i == j || j == 0 || random.IntN(4) > 0 {
					k.join(leaf, spine)
				}
			}
		}
	} else {
		for i, reach := 1, 1+random.IntN(count); i < count; i++ {
			k.join(k.switches[i], k.switches[i-1-random.IntN(min(i, reach))])
		}
		for range random.IntN(2 * count) {
			k.join(k.switches[random.IntN(count)], k.switches[random.IntN(count)])
		}
	}
	lmc, sharp := uint8(max(0, random.IntN(5)-2)), random.IntN(2) == 0
	for range random.IntN(min(3*len(leaves), 12+len(leaves))) {
		homes := []*snapshot.Node{leaves[random.IntN(len(leaves))], leaves[random.IntN(len(leaves))]}
		k.adapter("host", lmc, homes[:1+random.IntN(2)]...)
	}
	for i, place := range random.Perm(count) {
		k.switches[i].Info.NodeGUID = mad.GUID(place + 1)
		if sharp {
			k.adapter("Mellanox Technologies Aggregation Node", 0, k.switches[i])
		}
	}
	return k
}
