package collect

import (
	"errors"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// arrange lists the nodes and gives them their routes, so that neither depends
// on which answer won a race.
func (s *sweeper) arrange() {
	const unplaced = -1
	for _, n := range s.Nodes {
		n.Index = unplaced
	}
	found := s.Nodes
	s.Nodes = append(make([]*snapshot.Node, 0, len(found)), s.Origin.Node)
	s.Origin.Node.Index = 0
	for i := 0; i < len(s.Nodes); i++ {
		for number := range s.Nodes[i].Ports {
			near := &s.Nodes[i].Ports[number]
			far := near.Peer
			if far == nil || !s.leadsOn(near) {
				continue
			}
			isNew := far.Node.Index == unplaced
			if isNew || !s.leadsOn(far) {
				far.EndPort().Path = beyond(near)
			}
			if isNew {
				far.Node.Index = len(s.Nodes)
				far.Node.Info.LocalPort, far.Node.Info.PortGUID = far.Number, far.EndPort().GUID
				s.Nodes = append(s.Nodes, far.Node)
			}
		}
	}
	for _, n := range found {
		if n.Index == unplaced { // only the SA knows it
			n.Index, s.Nodes = len(s.Nodes), append(s.Nodes, n)
		}
	}
	// A probe that failed leaves no gap if its cable was then found from the other end.
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool {
		return g.Missing == snapshot.ItemNeighbour && g.Port.Peer != nil && !errors.Is(g.Err, snapshot.ErrDuplicateGUID)
	})
}

// leadsOn reports whether an SMP can leave by p: adapters forward nothing.
func (s *sweeper) leadsOn(p *snapshot.Port) bool {
	return p.Number != 0 && (p.Node.IsSwitch() || p == s.Origin)
}
