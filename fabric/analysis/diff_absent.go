package analysis

import (
	"iter"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A cableFate is what one snapshot shows of a cable of the other.
type cableFate uint8

const (
	cableUnseen cableFate = iota // it has neither end, or only an adapter's port that was not reached
	cableUnread                  // it has an end, but what lies beyond was not read
	cableKept
	cableGone // an end is down, or leads elsewhere
)

// fate looks for the cable of p in other, the snapshot to which p does not belong.
func (m *matching) fate(p *snapshot.Port, other *snapshot.Snapshot) (fate cableFate) {
	for _, end := range [...]*snapshot.Port{p, p.Peer} {
		switch twin := m.ports[end]; {
		case twin == nil:
		case twin.Peer != nil && twin.Peer == m.ports[end.Peer]:
			return cableKept
		case twin.Peer != nil, isKnownDown(twin, other):
			fate = cableGone
		case twin.Node.IsSwitch(), twin.HasLink():
			fate = max(fate, cableUnread)
		}
	}
	if fate == cableUnseen && other.Around == nil && m.nodes[p.Node] != nil && m.nodes[p.Peer.Node] != nil {
		return cableGone // both nodes were read, and they have no such ports
	}
	return fate
}

// An absence sorts the nodes of one snapshot that the other lacks.
type absence struct {
	// unread has those that may lie behind something that the other did not read.
	unread map[*snapshot.Node]bool
	// behind gives, for each of the rest that is a switch or hangs on one, the absent switch that is the cause.
	behind map[*snapshot.Node]*snapshot.Node
	// groups has what is behind each such cause, beginning with itself.
	groups [][]*snapshot.Node
	// adapters has the other nodes that are certainly absent.
	adapters []*snapshot.Node
}

// absent works out which nodes of s are certainly not in other, and why.
func (m *matching) absent(s, other *snapshot.Snapshot) absence {
	a := absence{unread: map[*snapshot.Node]bool{}, behind: map[*snapshot.Node]*snapshot.Node{}}
	var lacking, hidden, causes []*snapshot.Node
	cut := map[*snapshot.Node]bool{}
	for _, n := range s.Nodes {
		if m.nodes[n] != nil {
			continue
		}
		lacking = append(lacking, n)
		for p := range cabledPortsOf(n) {
			fate := m.fate(p, other)
			a.unread[n] = a.unread[n] || fate == cableUnread
			cut[n] = cut[n] || fate == cableGone
		}
		// A reading around some hosts passes most switches by, so it cannot show that one is absent.
		if n.IsSwitch() && other.Around != nil {
			a.unread[n] = true
		}
		if a.unread[n] {
			hidden = append(hidden, n)
		}
	}
	m.spread(hidden, func(_, n *snapshot.Node) bool {
		known := a.unread[n]
		a.unread[n] = true
		return !known
	})

	claim := func(from, n *snapshot.Node) bool {
		if a.unread[n] || a.behind[n] != nil {
			return false
		}
		a.behind[n] = a.behind[from]
		return true
	}
	for _, n := range lacking {
		if n.IsSwitch() && cut[n] && !a.unread[n] {
			a.behind[n], causes = n, append(causes, n)
		}
	}
	m.spread(causes, claim)
	// What is left had no cable to the rest.
	for _, n := range lacking {
		if n.IsSwitch() && !a.unread[n] && a.behind[n] == nil {
			a.behind[n], causes = n, append(causes, n)
			m.spread([]*snapshot.Node{n}, claim)
		}
	}

	group := map[*snapshot.Node]int{}
	for i, n := range causes {
		group[n], a.groups = i, append(a.groups, []*snapshot.Node{n})
	}
	for _, n := range lacking {
		switch cause := a.behind[n]; {
		case cause == n:
		case cause != nil:
			a.groups[group[cause]] = append(a.groups[group[cause]], n)
		case !a.unread[n] && (cut[n] || other.Around == nil):
			a.adapters = append(a.adapters, n)
		default:
			a.unread[n] = true
		}
	}
	return a
}

// spread walks breadth first through switches without a twin. It goes on from each node for which visit returns true.
func (m *matching) spread(from []*snapshot.Node, visit func(from, to *snapshot.Node) bool) {
	for queue := slices.Clip(from); len(queue) > 0; queue = queue[1:] {
		if !queue[0].IsSwitch() {
			continue
		}
		for p := range cabledPortsOf(queue[0]) {
			if next := p.Peer.Node; m.nodes[next] == nil && visit(queue[0], next) {
				queue = append(queue, next)
			}
		}
	}
}

// isKnownDown reports whether s shows that p has no link. A topology file does so by leaving it out.
func isKnownDown(p *snapshot.Port, s *snapshot.Snapshot) bool {
	return p.Peer == nil && (p.State == mad.PortDown || s.Source == snapshot.FromFile)
}

func cabledPortsOf(n *snapshot.Node) iter.Seq[*snapshot.Port] {
	return func(yield func(*snapshot.Port) bool) {
		for i := range n.Ports {
			if p := &n.Ports[i]; p.Peer != nil && !yield(p) {
				return
			}
		}
	}
}
