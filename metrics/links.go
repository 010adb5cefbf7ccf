package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// A portID identifies a port from one snapshot to the next. The zero value is an unknown port.
type portID struct {
	node   mad.GUID
	number uint8
}

func idOf(p *snapshot.Port) portID { return portID{p.Node.Info.NodeGUID, p.Number} }

func (id portID) compare(other portID) int {
	return cmp.Or(cmp.Compare(id.node, other.node), cmp.Compare(id.number, other.number))
}

// A nodeIndex has the nodes of a snapshot by GUID.
type nodeIndex map[mad.GUID]*snapshot.Node

// reported returns the port if the snapshot knows its state.
func (nodes nodeIndex) reported(id portID) *snapshot.Port {
	if p := nodes.port(id); p != nil && p.State != 0 {
		return p
	}
	return nil
}

func (nodes nodeIndex) port(id portID) *snapshot.Port {
	if n := nodes[id.node]; n != nil {
		return n.Port(int(id.number))
	}
	return nil
}

// A cable is what is remembered of a link, as seen from its near end, so that its series keep their labels when it fails.
type cable struct {
	near, far         portID
	nearName, farName string
	lastLinked        time.Time
}

// replaced reports whether either end now leads somewhere else.
func (c cable) replaced(nodes nodeIndex) bool {
	leadsElsewhere := func(from, to portID) bool {
		p := nodes.port(from)
		return p != nil && p.Peer != nil && idOf(p.Peer) != to
	}
	return leadsElsewhere(c.near, c.far) || leadsElsewhere(c.far, c.near)
}

// A linkEnd joins the labels of a cable's end to the ports of one snapshot.
type linkEnd struct {
	cable
	labels     string         // as they are written
	port, peer *snapshot.Port // nil if out of sight
}

// linkEnds lists the ends that have a link in s, and those of earlier sweeps that are still missed, in order.
func linkEnds(s *snapshot.Snapshot, earlier []linkEnd, now time.Time, config ExporterConfig) []linkEnd {
	nodes := make(nodeIndex, len(s.Nodes))
	for _, n := range s.Nodes {
		nodes[n.Info.NodeGUID] = n
	}
	cables := make(map[portID]cable, len(earlier))
	for i := range earlier {
		if c := earlier[i].cable; now.Sub(c.lastLinked) < config.ForgetAfter && !c.replaced(nodes) {
			cables[c.near] = c
		}
	}
	for p := range s.Ports() {
		if !p.HasLink() && p != s.Origin {
			continue
		}
		c := cables[idOf(p)] // a silent neighbour keeps the labels that it had
		c.near, c.nearName, c.lastLinked = idOf(p), cmp.Or(p.Node.Name(), c.nearName), now
		if p.Peer != nil {
			c.far, c.farName = idOf(p.Peer), cmp.Or(p.Peer.Node.Name(), c.farName)
		}
		cables[c.near] = c
	}
	ends := make([]linkEnd, 0, len(cables))
	for _, c := range cables {
		ends = append(ends, linkEnd{c, c.labels(config.Fabric), nodes.reported(c.near), nodes.reported(c.far)})
	}
	slices.SortFunc(ends, func(a, b linkEnd) int { return a.near.compare(b.near) })
	return ends
}

// state is the link's by its near end or, if that is out of sight, by its far end. It is zero if both are.
func (e *linkEnd) state() mad.PortState {
	if witness := cmp.Or(e.port, e.peer); witness != nil {
		return witness.State
	}
	return 0
}

func (e *linkEnd) rate() wire.LinkRate {
	if witness := cmp.Or(e.port, e.peer); witness != nil {
		return witness.Rate
	}
	return wire.LinkRate{}
}

// supportedRate returns the narrower width at the slower speed, or zero if either end's is unknown.
func (e *linkEnd) supportedRate() wire.LinkRate {
	if e.port == nil || e.peer == nil {
		return wire.LinkRate{}
	}
	a, b := e.port.Supported, e.peer.Supported
	mixes := []wire.LinkRate{a, b, {Width: a.Width, Speed: b.Speed}, {Width: b.Width, Speed: a.Speed}}
	return slices.MinFunc(mixes, func(x, y wire.LinkRate) int { return cmp.Compare(x.Mbps(), y.Mbps()) })
}

func (e *linkEnd) isSlow() (slow, known bool) {
	if e.port == nil {
		return false, false
	}
	expected, slow := analysis.ExpectedRate(e.port)
	return slow, expected != wire.LinkRate{}
}

// counters returns nil if they were not read.
func (e *linkEnd) counters() *pm.Counters {
	if e.port == nil {
		return nil
	}
	return e.port.Counters
}
