package snapshot

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A size counts what takes much more room in memory than in a file.
type size struct{ nodes, ports, entries int }

func (s size) check() error {
	switch {
	case s.nodes > maxNodes:
		return fmt.Errorf("%w: the limit for a snapshot is %d nodes", ErrTooLarge, maxNodes)
	case s.ports > maxPorts:
		return fmt.Errorf("%w: the limit for a snapshot is %d ports", ErrTooLarge, maxPorts)
	case s.entries > maxEntries:
		return fmt.Errorf("%w: the limit for a snapshot is %d managers, gaps and registers", ErrTooLarge, maxEntries)
	}
	return nil
}

// validate checks all that users of a snapshot take for granted. A broken fabric is valid.
func (s *Snapshot) validate() error {
	if s.Source != FromNodes && s.Source != FromSA && s.Source != FromFile {
		return fmt.Errorf("its source %.40q is unknown", s.Source)
	}
	if len(s.Nodes) == 0 {
		return errors.New("it has no nodes")
	}
	total := size{nodes: len(s.Nodes), entries: len(s.Managers) + len(s.Gaps) + len(s.Around) + len(s.Absent) + len(s.Elsewhere)}
	seen := make(map[mad.GUID]bool, len(s.Nodes))
	for index, n := range s.Nodes {
		if err := n.validate(index); err != nil {
			return fmt.Errorf("node %d: %w", index, err)
		}
		if seen[n.Info.NodeGUID] {
			return fmt.Errorf("two nodes have the GUID %v", n.Info.NodeGUID)
		}
		seen[n.Info.NodeGUID] = true
		total.ports += int(n.Info.NumPorts)
		total.entries += len(n.Registers)
	}
	for _, n := range s.Nodes {
		for number := range n.Ports {
			if err := s.validatePort(n, number); err != nil {
				return fmt.Errorf("port %d of node %d: %w", number, n.Index, err)
			}
			total.entries += len(n.Ports[number].Registers)
		}
	}
	if err := s.validateLists(); err != nil {
		return err
	}
	return total.check()
}

func (n *Node) validate(index int) error {
	switch {
	case n == nil || n.Index != index || len(n.Ports) != int(n.Info.NumPorts)+1:
		return errors.New("it is not as AddNode made it")
	case n.Info.NodeType != wire.NodeCA && n.Info.NodeType != wire.NodeSwitch && n.Info.NodeType != wire.NodeRouter:
		return fmt.Errorf("its type %d is unknown", n.Info.NodeType)
	case n.Info.NodeGUID == 0:
		return errors.New("its GUID is 0")
	case n.Info.NumPorts == 0 || n.Info.NumPorts == NoRoute:
		return fmt.Errorf("it has %d ports", n.Info.NumPorts)
	case !n.IsSwitch() && (n.Switch != nil || n.Forwarding != nil):
		return errors.New("it has a switch's attributes, and is none")
	case n.Forwarding == nil:
		return nil
	}
	entries, unread := len(n.Forwarding.Ports), n.Forwarding.Unread
	if entries > 1<<16 {
		return fmt.Errorf("its forwarding table has %d entries", entries)
	}
	if blocks := (entries + BlockSize - 1) / BlockSize; unread != nil && len(unread) != blocks {
		return fmt.Errorf("its forwarding table has %d blocks, and marks for %d", blocks, len(unread))
	}
	return nil
}

func (s *Snapshot) validatePort(n *Node, number int) error {
	switch p := &n.Ports[number]; {
	case p.Node != n || int(p.Number) != number:
		return errors.New("it is not as AddNode made it")
	case p.Peer != nil && (number == 0 || p.Peer == p || p.Peer.Peer != p || !s.holds(p.Peer)):
		return errors.New("its cable has no other end that leads back")
	case p.LID != 0 && !p.LID.IsUnicast(), p.LMC > 7:
		return fmt.Errorf("it has LID %d and LMC %d", p.LID, p.LMC)
	case p.Path.Hops() > qp0.MaxHops:
		return fmt.Errorf("its directed route has %d hops", p.Path.Hops())
	case p.Earlier != nil && p.Counters == nil:
		return errors.New("it has an earlier reading of its counters, and no last one")
	}
	return nil
}

func (s *Snapshot) validateLists() error {
	if s.Origin != nil && !s.holdsEndPort(s.Origin) {
		return errors.New("its origin is not one of its end ports")
	}
	for _, p := range s.Around {
		if !s.holdsEndPort(p) {
			return errors.New("it was read around something that is not one of its end ports")
		}
	}
	for i, m := range s.Managers {
		if !s.holdsEndPort(m.Port) {
			return fmt.Errorf("manager %d is not on one of its end ports", i)
		}
	}
	for i, g := range s.Gaps {
		if !s.holds(g.Port) || g.Err == nil {
			return fmt.Errorf("gap %d lacks its port or its cause", i)
		}
	}
	return nil
}

func (s *Snapshot) holds(p *Port) bool { return p != nil && p.Node != nil && s.port(refOf(p)) == p }

func (s *Snapshot) holdsEndPort(p *Port) bool { return s.holds(p) && p == p.EndPort() }
