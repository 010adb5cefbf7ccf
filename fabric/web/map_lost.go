package web

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// withLost returns the nodes and cables of s, and after them those that only an earlier
// fabric has. Laid out so, the map shows a loss as a hole, and nothing else on it moves.
//
// A cable is forgotten once either of its ports has another, and a node with its last cable.
// The result is s itself if nothing is lost. Otherwise it has only names and cables.
func withLost(s *snapshot.Snapshot, earlier []*snapshot.Node) *snapshot.Snapshot {
	if len(earlier) == 0 || s.Around != nil {
		return s
	}
	was, is := indexNodes(earlier), indexNodes(s.Nodes)
	whole := s
	for i := 0; i < len(whole.Nodes); i++ { //nolint:intrange // the list grows meanwhile
		old := was[identify(whole.Nodes[i])]
		if old == nil {
			continue
		}
		for number := range min(len(old.Ports), len(whole.Nodes[i].Ports)) {
			far := old.Ports[number].Peer
			if far == nil || !isFree(whole.Nodes[i], uint8(number)) {
				continue
			}
			id := identify(far.Node)
			if is[id] != nil && !isFree(whole.Nodes[is[id].Index], far.Number) {
				continue
			}
			if whole == s {
				whole = copyCabling(s)
			}
			if is[id] == nil {
				is[id] = copyNode(whole, far.Node)
			}
			a, b := &whole.Nodes[i].Ports[number], &whole.Nodes[is[id].Index].Ports[far.Number]
			a.Peer, b.Peer = b, a
		}
	}
	return whole
}

func isFree(n *snapshot.Node, port uint8) bool {
	return int(port) < len(n.Ports) && n.Ports[port].Peer == nil
}

// An identity is the same for one node in two snapshots.
type identity struct {
	guid mad.GUID
	name string
}

// identify goes by name where a GUID has no vendor's prefix, since a topology file's reader then made it up.
func identify(n *snapshot.Node) identity {
	if n.Info.NodeGUID>>40 == 0 {
		return identity{name: label(n)}
	}
	return identity{guid: n.Info.NodeGUID}
}

// indexNodes has the first node of those that share an identity.
func indexNodes(nodes []*snapshot.Node) map[identity]*snapshot.Node {
	index := make(map[identity]*snapshot.Node, len(nodes))
	for _, n := range slices.Backward(nodes) {
		index[identify(n)] = n
	}
	return index
}

// expected returns the nodes of the baseline. A report that came without
// one still leads to them, by the cables of the nodes that it misses.
func (v *view) expected() (nodes []*snapshot.Node) {
	if v.state.Baseline != nil {
		return v.state.Baseline.Nodes
	}
	seen := map[*snapshot.Node]bool{}
	visit := func(p *snapshot.Port) {
		if p != nil && !v.has(p.Node) && !seen[p.Node] {
			seen[p.Node], nodes = true, append(nodes, p.Node)
		}
	}
	for _, f := range v.report.Findings {
		visit(f.Port)
		visit(f.Peer)
	}
	for i := 0; i < len(nodes); i++ { //nolint:intrange // the list grows meanwhile
		for number := range nodes[i].Ports {
			visit(nodes[i].Ports[number].Peer)
		}
	}
	return nodes
}

func copyCabling(s *snapshot.Snapshot) *snapshot.Snapshot {
	c := new(snapshot.Snapshot)
	for _, n := range s.Nodes {
		copyNode(c, n)
	}
	for a, b := range s.Links() {
		a, b = &c.Nodes[a.Node.Index].Ports[a.Number], &c.Nodes[b.Node.Index].Ports[b.Number]
		a.Peer, b.Peer = b, a
	}
	return c
}

func copyNode(to *snapshot.Snapshot, n *snapshot.Node) *snapshot.Node {
	c := to.AddNode(n.Info, n.Description)
	c.MappedName = n.MappedName
	return c
}
