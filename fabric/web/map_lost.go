package web

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// withLost returns the nodes and cables of s, and after them those that only an earlier
// fabric has. Laid out so, the map shows a loss as a hole, and nothing else on it moves.
//
// A cable is forgotten once either of its ports has another, and a node with its last cable.
// The result is s itself if nothing is lost. Otherwise it has only names and cables.
func withLost(s, earlier *snapshot.Snapshot) *snapshot.Snapshot {
	if earlier == nil || s.Around != nil {
		return s
	}
	was, is := indexByGUID(earlier), indexByGUID(s)
	whole := s
	for i := 0; i < len(whole.Nodes); i++ {
		old := was[whole.Nodes[i].Info.NodeGUID]
		if old == nil {
			continue
		}
		for number := range min(len(old.Ports), len(whole.Nodes[i].Ports)) {
			far := old.Ports[number].Peer
			if far == nil || !isFree(whole.Nodes[i], uint8(number)) {
				continue
			}
			guid := far.Node.Info.NodeGUID
			if is[guid] != nil && !isFree(whole.Nodes[is[guid].Index], far.Number) {
				continue
			}
			if whole == s {
				whole = copyCabling(s)
			}
			if is[guid] == nil {
				is[guid] = copyNode(whole, far.Node)
			}
			a, b := &whole.Nodes[i].Ports[number], &whole.Nodes[is[guid].Index].Ports[far.Number]
			a.Peer, b.Peer = b, a
		}
	}
	return whole
}

func isFree(n *snapshot.Node, port uint8) bool {
	return int(port) < len(n.Ports) && n.Ports[port].Peer == nil
}

// indexByGUID has the first node of those that share a GUID.
func indexByGUID(s *snapshot.Snapshot) map[mad.GUID]*snapshot.Node {
	nodes := make(map[mad.GUID]*snapshot.Node, len(s.Nodes))
	for _, n := range s.Nodes {
		if nodes[n.Info.NodeGUID] == nil {
			nodes[n.Info.NodeGUID] = n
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
