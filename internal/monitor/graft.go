package monitor

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
)

// clone returns a snapshot of the whole fabric with nodes and ports of its own. It shares their attributes with s.
func clone(s *snapshot.Snapshot) *snapshot.Snapshot {
	c := *s
	c.Nodes, c.Managers, c.Gaps = make([]*snapshot.Node, 0, len(s.Nodes)), slices.Clone(s.Managers), slices.Clone(s.Gaps)
	for _, n := range s.Nodes {
		addCopy(&c, n)
	}
	own := func(p *snapshot.Port) *snapshot.Port {
		if p == nil {
			return nil
		}
		return &c.Nodes[p.Node.Index].Ports[p.Number]
	}
	for p := range s.Ports() {
		own(p).Peer = own(p.Peer)
	}
	c.Origin = own(s.Origin)
	for i := range c.Managers {
		c.Managers[i].Port = own(c.Managers[i].Port)
	}
	for i := range c.Gaps {
		c.Gaps[i].Port = own(c.Gaps[i].Port)
	}
	return &c
}

// addCopy appends a copy of n, without its cables, to s.
func addCopy(s *snapshot.Snapshot, n *snapshot.Node) *snapshot.Node {
	c := *n
	c.Index, c.Ports = len(s.Nodes), slices.Clone(n.Ports)
	for i := range c.Ports {
		c.Ports[i].Node, c.Ports[i].Peer = &c, nil
	}
	s.Nodes = append(s.Nodes, &c)
	return &c
}

// graft gives the open ports of s the cables that they have in from, with
// the nodes and managers behind them, and reports whether there were any.
func graft(s, from *snapshot.Snapshot, isOpen func(*snapshot.Port) bool) (grafted bool) {
	nodes, theirs, had := portid.NewIndex(s), portid.NewIndex(from), len(s.Nodes)
	own := func(p *snapshot.Port) *snapshot.Port { return nodes.Port(portid.Of(p)) }
	// A node that is cabled where s has another stands in for that one, and is no addition.
	standsIn := func(p snapshot.Port) bool { return p.Peer != nil && own(p.Peer) != nil && own(p.Peer).Peer != nil }

	for queue := slices.Clone(s.Nodes); len(queue) > 0; queue = queue[1:] {
		twin := theirs[queue[0].Info.NodeGUID]
		for number := 1; twin != nil && number < len(twin.Ports); number++ {
			p := &twin.Ports[number]
			near := own(p)
			if p.Peer == nil || near == nil || !isOpen(near) {
				continue
			}
			if n := p.Peer.Node; nodes[n.Info.NodeGUID] == nil && !slices.ContainsFunc(n.Ports, standsIn) {
				nodes[n.Info.NodeGUID] = addCopy(s, n)
				queue = append(queue, n)
			}
			if far := own(p.Peer); far != nil && (isOpen(far) || far.Peer == nil && far.Info == nil) {
				plug(near, far, p)
				plug(far, near, p.Peer)
				grafted = true
			}
		}
	}
	for _, manager := range from.Managers {
		if manager.Port = own(manager.Port); manager.Port != nil && manager.Port.Node.Index >= had {
			s.Managers = append(s.Managers, manager)
		}
	}
	return grafted
}

// plug makes p lead to peer, and otherwise look like the same port of another snapshot.
func plug(p, peer, like *snapshot.Port) {
	node := p.Node
	*p = *like
	p.Node, p.Peer = node, peer
}
