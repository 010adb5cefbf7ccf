package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// A portID identifies a port from one sweep to the next. The zero value is an unknown port.
type portID struct {
	node   mad.GUID
	number uint8
}

func idOf(p *fabric.Port) portID { return portID{p.Node.GUID, p.Number} }

func (id portID) in(topology *fabric.Topology) *fabric.Port {
	if n := topology.Node(id.node); n != nil {
		return n.Port(int(id.number))
	}
	return nil
}

// A cable is what is remembered of a link, as seen from its near end.
type cable struct {
	near, far         portID
	nearName, farName string
	lastLinked        time.Time
}

// A linkEnd is one end of a cable in one sweep.
type linkEnd struct {
	cable
	labels     string        // as they are written
	state      mad.PortState // zero if unknown
	rate, best wire.LinkRate
	lid        mad.LID // of its counters, or 0 if they are out of reach
	read       bool
	counters   pm.Counters
}

// linkEnds lists the ends that have a link now, and those of earlier sweeps that are still missed.
func (e *Exporter) linkEnds(topology *fabric.Topology, earlier []linkEnd, now time.Time) []linkEnd {
	cables := make(map[portID]cable, len(earlier))
	for i := range earlier {
		c := earlier[i].cable
		if now.Sub(c.lastLinked) < e.config.ForgetAfter && !c.replaced(topology) {
			cables[c.near] = c
		}
	}
	for _, n := range topology.Nodes {
		for number := 1; number <= n.NumPorts(); number++ {
			p := n.Port(number)
			if p.Peer == nil && p.State <= mad.PortDown && p != topology.Origin {
				continue
			}
			c := cables[idOf(p)] // a silent neighbour keeps the labels that it had
			c.near, c.nearName, c.lastLinked = idOf(p), cmp.Or(e.name(n), c.nearName), now
			if p.Peer != nil {
				c.far, c.farName = idOf(p.Peer), cmp.Or(e.name(p.Peer.Node), c.farName)
			}
			cables[c.near] = c
		}
	}
	ends := make([]linkEnd, 0, len(cables))
	for _, c := range cables {
		ends = append(ends, c.observe(topology, e.config.Fabric))
	}
	slices.SortFunc(ends, func(a, b linkEnd) int {
		return cmp.Or(cmp.Compare(a.near.node, b.near.node), cmp.Compare(a.near.number, b.near.number))
	})
	return ends
}

func (e *Exporter) name(n *fabric.Node) string { return e.config.Names.Name(n.GUID, n.Description) }

// replaced reports whether either end now leads somewhere else.
func (c cable) replaced(topology *fabric.Topology) bool {
	leadsElsewhere := func(from, to portID) bool {
		p := from.in(topology)
		return p != nil && p.Peer != nil && idOf(p.Peer) != to
	}
	return leadsElsewhere(c.near, c.far) || leadsElsewhere(c.far, c.near)
}

// observe reads the link from its near end or, if that is out of sight, from its far end.
func (c cable) observe(topology *fabric.Topology, fabricName string) linkEnd {
	end := linkEnd{cable: c, labels: c.labels(fabricName)}
	near, far := c.near.reportedIn(topology), c.far.reportedIn(topology)
	if witness := cmp.Or(near, far); witness != nil {
		end.state, end.rate = witness.State, witness.Rate
	}
	if near != nil && far != nil {
		end.best = bestShared(near.Supported, far.Supported)
	}
	if near != nil && passesQP1(near) && (topology.Origin == nil || passesQP1(topology.Origin)) {
		end.lid = near.EndPort().LID
	}
	return end
}

// reportedIn returns the port if it gave its own state. An adapter's port that
// the sweep did not arrive at only seems to be down.
func (id portID) reportedIn(topology *fabric.Topology) *fabric.Port {
	p := id.in(topology)
	if p == nil || p.State == 0 || p.Node.Type != wire.NodeSwitch && p.Peer == nil && p != topology.Origin {
		return nil
	}
	return p
}

// passesQP1 reports whether p's node can exchange general MADs. A switch answers for its down ports too.
func passesQP1(p *fabric.Port) bool {
	return p.Node.Type == wire.NodeSwitch || p.State == mad.PortActive
}

// bestShared returns the narrower width at the slower speed, or zero if either rate is unknown.
func bestShared(a, b wire.LinkRate) wire.LinkRate {
	mixes := []wire.LinkRate{a, b, {Width: a.Width, Speed: b.Speed}, {Width: b.Width, Speed: a.Speed}}
	return slices.MinFunc(mixes, func(x, y wire.LinkRate) int { return cmp.Compare(x.Mbps(), y.Mbps()) })
}
