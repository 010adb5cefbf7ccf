package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// reported returns the port if the snapshot knows its state.
func reported(nodes portid.Index, id portid.ID) *snapshot.Port {
	if p := nodes.Port(id); p != nil && p.State != 0 {
		return p
	}
	return nil
}

// A link is what is remembered of one end of a cable, so that its series keep their labels when it fails.
type link struct {
	near, far  portid.ID
	lastLinked time.Time
}

// replaced reports whether either end now leads somewhere else.
func (l link) replaced(nodes portid.Index) bool {
	leadsElsewhere := func(from, to portid.ID) bool {
		p := nodes.Port(from)
		return p != nil && p.Peer != nil && portid.Of(p.Peer) != to
	}
	return leadsElsewhere(l.near, l.far) || leadsElsewhere(l.far, l.near)
}

// A linkEnd joins the labels of a cable's end to the ports of one snapshot.
type linkEnd struct {
	link
	labels     string         // as they are written
	port, peer *snapshot.Port // nil if out of sight
}

// linkEnds lists, in order and without labels, the ends that have a link in s, those of earlier
// sweeps that had one after since, and those that are missing from baseline, which may be nil.
func linkEnds(s, baseline *snapshot.Snapshot, earlier []linkEnd, now, since time.Time) []linkEnd {
	nodes := portid.NewIndex(s)
	links := make(map[portid.ID]link, len(earlier))
	for i := range earlier {
		if l := earlier[i].link; l.lastLinked.After(since) && !l.replaced(nodes) {
			links[l.near] = l
		}
	}
	for p := range s.Ports() {
		if !p.HasLink() && p != s.Origin {
			continue
		}
		l := link{portid.Of(p), links[portid.Of(p)].far, now} // a silent neighbour keeps the labels that it had
		if p.Peer != nil {
			l.far = portid.Of(p.Peer)
		}
		links[l.near] = l
	}
	if baseline != nil {
		addExpected(links, baseline, nodes, earlier)
	}
	ends := make([]linkEnd, 0, len(links))
	for _, l := range links {
		ends = append(ends, linkEnd{link: l, port: reported(nodes, l.near), peer: reported(nodes, l.far)})
	}
	slices.SortFunc(ends, func(a, b linkEnd) int { return a.near.Compare(b.near) })
	return ends
}

// addExpected adds the cables of baseline whose ports lead nowhere else. One end must be or have
// been in sight, since the GUIDs of a file that was written by hand belong to no node.
func addExpected(links map[portid.ID]link, baseline *snapshot.Snapshot, nodes portid.Index, earlier []linkEnd) {
	isFree := func(near, far portid.ID) bool { return cmp.Or(links[near].far, far) == far }
	isReal := func(id portid.ID) bool { return reported(nodes, id) != nil || findEnd(earlier, id) != nil }
	for p, q := range baseline.Links() {
		if a, b := portid.Of(p), portid.Of(q); isFree(a, b) && isFree(b, a) && (isReal(a) || isReal(b)) {
			links[a], links[b] = link{a, b, links[a].lastLinked}, link{b, a, links[b].lastLinked}
		}
	}
}

// findEnd returns the end at a port, or nil.
func findEnd(ends []linkEnd, id portid.ID) *linkEnd {
	if i, found := slices.BinarySearchFunc(ends, id, func(e linkEnd, id portid.ID) int { return e.near.Compare(id) }); found {
		return &ends[i]
	}
	return nil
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

func (e *linkEnd) bytesPerSecond() (rate uint64, known bool) {
	mbps := e.rate().Mbps()
	return uint64(mbps) * bytesPerMegabit, mbps > 0 || e.state() == mad.PortDown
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

// countersOf returns nil if they were not read, or if p is nil.
func countersOf(p *snapshot.Port) *pm.Counters {
	if p == nil {
		return nil
	}
	return p.Counters
}
