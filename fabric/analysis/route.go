package analysis

import (
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

var (
	// ErrNotActive is a [qp0.ErrDeadEnd] at a link that is up but carries no data.
	ErrNotActive = fmt.Errorf("%w", qp0.ErrDeadEnd)
	// ErrNotRead means that a route leads to something that the snapshot lacks, so it may well be sound.
	ErrNotRead = errors.New("not read")
)

// Follow returns the ports by which a packet for a LID leaves each node, from
// a port of s to the owner of the LID. Each of them has a Peer. A port of a
// switch stands for the switch.
//
// With an error it returns the ports so far. The error names the node at which the
// route stops, and wraps [qp0.ErrLoop], [qp0.ErrDeadEnd], [ErrNotActive] or [ErrNotRead].
func Follow(s *snapshot.Snapshot, from *snapshot.Port, to mad.LID) ([]*snapshot.Port, error) {
	// This function is inlined, so a short route that the caller does not keep stays on its stack.
	const shortRoute = 8
	return follow(make([]*snapshot.Port, 0, shortRoute), s, from, to)
}

// follow builds the route in an empty slice.
func follow(route []*snapshot.Port, s *snapshot.Snapshot, from *snapshot.Port, to mad.LID) ([]*snapshot.Port, error) {
	for at := from.EndPort(); ; at = route[len(route)-1].Peer.EndPort() {
		exit, why := at, stopNone
		switch {
		case at.Node.IsSwitch() && slices.ContainsFunc(route, func(p *snapshot.Port) bool { return p.Node == at.Node }):
			why = stopLoop
		case at.Node.IsSwitch():
			var number uint8
			number, why = lookUp(at.Node.Forwarding, to, len(at.Node.Ports))
			exit = &at.Node.Ports[number]
			if why == stopNone && number == 0 {
				why = arrive(s, at, to)
			}
		case len(route) > 0 || owns(at, to):
			why = arrive(s, at, to)
		}
		if why == stopNone {
			why = cross(s, exit)
		}
		switch why {
		case stopNone:
			route = append(route, exit)
		case stopArrived:
			return route, nil
		default:
			return route, fmt.Errorf("at %v: %w", at.Node, why.explain(exit, to))
		}
	}
}

// A stop is the reason for which a packet goes no further.
type stop uint8

const (
	stopNone stop = iota
	stopArrived

	stopEntryUnread
	stopLinkUnread
	stopAddressUnread

	stopLoop
	stopNoEntry
	stopNoSuchPort
	stopDown
	stopNotActive
	stopWrongPort

	// An audit puts these down to an end port, rather than to a place on the way.
	stopUnrouted // the switches at which routes start have no entry for it
	stopNoLID
	stopEndNotActive
)

func (why stop) unread() bool { return why >= stopEntryUnread && why <= stopAddressUnread }
func (why stop) broken() bool { return why >= stopLoop }

// lookUp returns the port by which a switch sends a LID, or 0 and the reason for which there is none.
// The count of its ports includes port 0.
func lookUp(table *snapshot.Table, lid mad.LID, ports int) (uint8, stop) {
	switch number, read := table.Lookup(lid); {
	case !read:
		return 0, stopEntryUnread
	case number == snapshot.NoRoute:
		return 0, stopNoEntry
	case int(number) >= ports:
		return 0, stopNoSuchPort
	default:
		return number, stopNone
	}
}

// cross says whether data that leaves by p gets to its peer.
func cross(s *snapshot.Snapshot, p *snapshot.Port) stop {
	known := s.Source == snapshot.FromFile // a file lists the cables that work, and need not give states
	for _, end := range [...]*snapshot.Port{p, p.Peer} {
		switch {
		case end == nil || end.State == 0:
		case end.State == mad.PortDown:
			return stopDown
		case end.State != mad.PortActive:
			return stopNotActive
		default:
			known = true
		}
	}
	switch {
	case known && p.Peer != nil:
		return stopNone
	case known && !p.HasLink():
		return stopDown
	}
	return stopLinkUnread
}

// arrive says what becomes of a packet for a LID at an end port.
func arrive(s *snapshot.Snapshot, p *snapshot.Port, lid mad.LID) stop {
	switch {
	case owns(p, lid):
		return stopArrived
	case addressUnread(s, p):
		return stopAddressUnread
	}
	return stopWrongPort
}

func owns(p *snapshot.Port, lid mad.LID) bool {
	return p.LID != 0 && lid >= p.LID && int(lid-p.LID) < 1<<p.LMC
}

// addressUnread tells an end port whose LID is not known from one that has none.
func addressUnread(s *snapshot.Snapshot, p *snapshot.Port) bool {
	return p.LID == 0 && p.Info == nil && (p.State == 0 || s.Source == snapshot.FromFile)
}

// explain says why a packet for a LID stops at p.
func (why stop) explain(p *snapshot.Port, lid mad.LID) error {
	switch why {
	case stopEntryUnread:
		return fmt.Errorf("the switch's entry for LID %d was %w", lid, ErrNotRead)
	case stopLinkUnread:
		return fmt.Errorf("the route to LID %d leaves by port %d, whose link was %w", lid, p.Number, ErrNotRead)
	case stopAddressUnread:
		return fmt.Errorf("packets for LID %d arrive at a port whose LID was %w", lid, ErrNotRead)
	case stopLoop:
		return fmt.Errorf("%w: packets for LID %d come back to this switch", qp0.ErrLoop, lid)
	case stopNoEntry:
		return fmt.Errorf("%w: the switch has no route to LID %d", qp0.ErrDeadEnd, lid)
	case stopNoSuchPort:
		return fmt.Errorf("%w: the switch routes LID %d to a port that it does not have", qp0.ErrDeadEnd, lid)
	case stopDown:
		return fmt.Errorf("%w: the route to LID %d leaves by port %d, which is Down", qp0.ErrDeadEnd, lid, p.Number)
	case stopNotActive:
		state := p.State
		if state == 0 || state == mad.PortActive {
			state = p.Peer.State
		}
		return fmt.Errorf("%w: the route to LID %d leaves by port %d, which is %v and so carries no data", ErrNotActive, lid, p.Number, state)
	case stopNoLID:
		return fmt.Errorf("%w: the port has no LID", qp0.ErrDeadEnd)
	case stopEndNotActive:
		return fmt.Errorf("%w: the port's link is not Active", ErrNotActive)
	case stopUnrouted:
		return fmt.Errorf("%w: the switches have no route to LID %d", qp0.ErrDeadEnd, lid)
	}
	if p.Node.IsSwitch() {
		return fmt.Errorf("%w: the switch routes LID %d to itself, but its LID is %d", qp0.ErrDeadEnd, lid, p.LID)
	}
	return fmt.Errorf("%w: packets for LID %d arrive at a port whose LID is %d", qp0.ErrDeadEnd, lid, p.LID)
}
