package sm

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
)

var (
	errUnread  = errors.New("it did not give its settings")
	errNoTable = errors.New("it has no linear forwarding table")
	errNoLink  = errors.New("its link is down")
)

// keepUsable cuts the cables of the ports that cannot be configured, and drops the nodes
// that this cuts off. Where a cable was, it leaves a gap.
func keepUsable(s *snapshot.Snapshot, failures map[portid.ID]error) error {
	unusable := func(p *snapshot.Port) error {
		switch node, end := p.Node, p.EndPort(); {
		case p.Info == nil || end.Info == nil || node.IsSwitch() && node.Switch == nil:
			return errUnread
		case node.IsSwitch() && node.Switch.LinearFDBCap == 0:
			return errNoTable
		case p.Number != 0 && p.Info.State < mad.PortInit:
			return errNoLink
		default:
			return cmp.Or(failures[portid.Of(p)], failures[portid.Of(end)])
		}
	}
	for near, far := range s.Links() {
		nearErr, farErr := unusable(near), unusable(far)
		if nearErr == nil && farErr == nil {
			continue
		}
		if farErr == nil {
			near, far, farErr = far, near, nearErr
		}
		s.Gaps = append(s.Gaps, snapshot.Gap{Port: near, Missing: snapshot.ItemNeighbour, Err: fmt.Errorf("%v is left out: %w", far, farErr)})
		near.Peer, far.Peer = nil, nil
	}
	switch origin := s.Origin; {
	case unusable(origin) == nil && (origin.Node.IsSwitch() || origin.Peer != nil):
		return walk(s, func([]*snapshot.Port) error { return nil })
	case origin.State == mad.PortDown:
		return fmt.Errorf("%v is down: check its cable", origin)
	case len(s.Gaps) > 0:
		return s.Gaps[0]
	default:
		return fmt.Errorf("%v is not on a link or switch that can be configured", origin)
	}
}

// walk gives the end ports their directed routes, from the origin outwards. It passes those at each
// distance to visit, which may cut their cables, before it goes on. Then it drops what it has not reached.
func walk(s *snapshot.Snapshot, visit func(level []*snapshot.Port) error) error {
	const unreached = -1
	for _, n := range s.Nodes {
		n.Index = unreached
	}
	s.Origin.Node.Index = 0
	s.Nodes = append(make([]*snapshot.Node, 0, len(s.Nodes)), s.Origin.Node)
	for level := []*snapshot.Port{s.Origin}; len(level) > 0; {
		if err := visit(level); err != nil {
			return err
		}
		var next []*snapshot.Port
		for _, end := range level {
			if !end.Node.IsSwitch() && end != s.Origin {
				continue // adapters forward nothing
			}
			ports := portsOf(end)
			for i := range ports {
				far := ports[i].Peer
				if far == nil || far == s.Origin || far.Node.IsSwitch() && far.Node.Index != unreached {
					continue
				}
				far.EndPort().Path = end.Path.Then(ports[i].Number)
				next = append(next, far.EndPort())
				if n := far.Node; n.Index == unreached {
					n.Index, n.Info.LocalPort, n.Info.PortGUID = len(s.Nodes), far.Number, far.GUID
					s.Nodes = append(s.Nodes, n)
				}
			}
		}
		level = next
	}
	for p := range s.Ports() {
		if p.Peer != nil && p.Peer.Node.Index == unreached { // an adapter's other port
			p.Peer = nil
		}
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Port.Node.Index == unreached })
	slices.SortStableFunc(s.Gaps, func(a, b snapshot.Gap) int { return a.Port.Compare(b.Port) })
	s.Managers = slices.DeleteFunc(s.Managers, func(m snapshot.Manager) bool { return m.Port.Node.Index == unreached })
	return nil
}

// portsOf returns the ports that an SMP to end can name.
func portsOf(end *snapshot.Port) []snapshot.Port {
	if end.Node.IsSwitch() {
		return end.Node.Ports
	}
	return end.Node.Ports[end.Number:][:1]
}

// usedPorts yields port 0 of each switch and both ends of each cable, the origin's node first.
func usedPorts(s *snapshot.Snapshot) iter.Seq[*snapshot.Port] {
	return func(yield func(*snapshot.Port) bool) {
		for _, n := range s.Nodes {
			for i := range n.Ports {
				if p := &n.Ports[i]; (p.Peer != nil || i == 0 && n.IsSwitch()) && !yield(p) {
					return
				}
			}
		}
	}
}

func switchesOf(s *snapshot.Snapshot) (switches []*snapshot.Node) {
	for _, n := range s.Nodes {
		if n.IsSwitch() {
			switches = append(switches, n)
		}
	}
	return switches
}

// isBasePort0 reports whether p is a switch's port 0 with no link state or LMC of its own.
func isBasePort0(p *snapshot.Port) bool { return p.Number == 0 && !p.Node.Switch.EnhancedPort0 }

// sameCabling reports whether two walked snapshots have the same nodes, cables, rates and LIDs, and so the same order.
func sameCabling(a, b *snapshot.Snapshot) bool {
	return slices.EqualFunc(a.Nodes, b.Nodes, func(m, n *snapshot.Node) bool {
		if m.Info.NodeGUID != n.Info.NodeGUID || len(m.Ports) != len(n.Ports) {
			return false
		}
		for i := range m.Ports {
			p, q := &m.Ports[i], &n.Ports[i]
			if p.LID != q.LID || p.LMC != q.LMC || (p.Peer == nil) != (q.Peer == nil) ||
				p.Peer != nil && (p.Rate != q.Rate || portid.Of(p.Peer) != portid.Of(q.Peer)) {
				return false
			}
		}
		return true
	})
}

func sameNames(a, b *snapshot.Snapshot) bool {
	return slices.EqualFunc(a.Nodes, b.Nodes, func(m, n *snapshot.Node) bool { return m.Description == n.Description })
}
