package sa

import (
	"encoding/binary"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The components that a join or leave must name, and those that a create must add.
var (
	joinComponents   = wire.Member.MGID.Mask() | wire.Member.PortGID.Mask() | wire.Member.JoinState.Mask()
	createComponents = wire.Member.QKey.Mask() | wire.Member.TrafficClass.Mask() | wire.Member.PKey.Mask() |
		wire.Member.SL.Mask() | wire.Member.FlowLabel.Mask()
)

// The signatures in bytes 2 and 3 of an MGID, and the one scope that needs a name.
const (
	signatureIPv4  = 0x401b
	signatureIPv6  = 0x601b
	signatureSA    = 0xa01b
	scopeLinkLocal = 2
)

// memberPort returns the port on whose behalf a join or leave is made.
func (a asker) memberPort(record *wire.MCMemberRecord) (*EndPort, error) {
	prefix, port := record.PortGID.Prefix(), a.withGUID(record.PortGID.GUID())
	switch {
	case !a.names(joinComponents):
		return nil, StatusInsufficientComponents
	case prefix != a.requester.Prefix && prefix != mad.DefaultGIDPrefix:
		return nil, StatusInvalidGID
	case port == nil || !a.requester.sees(port) || record.JoinState == 0:
		return nil, StatusInvalidRequest
	}
	return port, nil
}

// mayChange lets a port change its own membership, and any port of the partition one made by proxy.
func (a asker) mayChange(g *group, m member) bool {
	return m.gid.GUID() == a.requester.Node.PortGUID || m.proxy && g.visibleTo(a.requester)
}

func (s *Server) join(a asker, record *wire.MCMemberRecord) error {
	port, err := a.memberPort(record)
	if err != nil {
		return err
	}
	g, exists := s.groups.byMGID[record.MGID]
	if !exists {
		if g, err = s.planGroup(a, *record, port); err != nil {
			return err
		}
	}
	// The MGID and the MLID are the server's to choose, and the scope is part of the MGID.
	chosen := wire.Member.MGID.Mask() | wire.Member.MLID.Mask() | wire.Member.Scope.Mask()
	m, isMember := g.members[port.Node.PortGUID]
	if !g.agrees(record, a.mask&^chosen) || !g.visibleTo(port) || isMember && !a.mayChange(g, m) ||
		g.record.MTU > port.MTU || g.record.Rate.Compare(port.Rate) > 0 {
		return StatusInvalidRequest
	}
	if !isMember {
		m = member{gid: port.gid(), proxy: port != a.requester, joiner: a.requester.Node.PortGUID}
		if m.proxy && !s.groups.proxied.allows(m.joiner) {
			return StatusNoResources
		}
	}
	if !exists {
		g.creator = m.joiner
		s.groups.created.charge(g.creator)
		s.insertGroup(g)
	}
	m.state |= record.JoinState
	s.setMember(g, m)
	*record = g.recordOf(m)
	return nil
}

func (s *Server) leave(a asker, record *wire.MCMemberRecord) error {
	port, err := a.memberPort(record)
	if err != nil {
		return err
	}
	g := s.groups.byMGID[record.MGID]
	if g == nil {
		return StatusInvalidRequest
	}
	m := g.members[port.Node.PortGUID]
	if record.JoinState&^m.state != 0 || !a.mayChange(g, m) {
		return StatusInvalidRequest
	}
	m.state &^= record.JoinState
	s.setMember(g, m)
	*record = g.recordOf(m)
	return nil
}

// planGroup returns the group that a join would create, with the best MTU and rate that it allows.
func (s *Server) planGroup(a asker, want wire.MCMemberRecord, port *EndPort) (*group, error) {
	switch {
	case want.JoinState&sustainingStates == 0:
		return nil, StatusInvalidRequest
	case !a.names(createComponents):
		return nil, StatusInsufficientComponents
	case want.MGID.IsZero():
		want.MGID = s.pickMGID(a, &want)
	case !s.allowsMGID(a, &want):
		return nil, StatusInvalidRequest
	}
	m, q := &wire.Member, pathQuery{mask: a.mask}
	record := want
	record.MTU, record.Rate = port.MTU, port.Rate
	if a.names(m.MTU.Mask()) {
		record.MTU = lowered(port.MTU, want.MTU, q.selector(m.MTU.SelectorMask(), want.MTUSelector), wire.MTU256)
	}
	if a.names(m.Rate.Mask()) {
		switch q.selector(m.Rate.SelectorMask(), want.RateSelector) {
		case wire.SelectorExactly:
			record.Rate = want.Rate
		case wire.SelectorLess:
			record.Rate = rateBelow(port.Rate, want.Rate)
		}
	}
	record.Lifetime = groupLifetime(want, a.names(m.Lifetime.Mask()), q.selector(m.Lifetime.SelectorMask(), want.LifetimeSelector))
	if record.MTU.Bytes() == 0 || record.Rate.Mbps() == 0 {
		return nil, StatusInvalidRequest
	}
	if !s.groups.created.allows(a.requester.Node.PortGUID) {
		return nil, StatusNoResources
	}
	if record.MLID = s.freeMLID(); record.MLID == 0 {
		return nil, StatusNoResources
	}
	return newGroup(record), nil
}

func groupLifetime(want wire.MCMemberRecord, named bool, selector wire.Selector) wire.TimeCode {
	const aboutASecond wire.TimeCode = 18
	switch {
	case !named:
		return aboutASecond
	case selector == wire.SelectorExactly:
		return want.Lifetime
	case selector == wire.SelectorGreater:
		return max(aboutASecond, want.Lifetime+1) & 0x3f
	}
	return lowered(aboutASecond, want.Lifetime, selector, 0)
}

func (s *Server) pickMGID(a asker, want *wire.MCMemberRecord) mad.GID {
	const transient = 0x10
	mgid := mad.GID{0xff, transient | scopeLinkLocal}
	if a.names(wire.Member.Scope.Mask()) {
		mgid[1] = transient | want.Scope
	}
	binary.BigEndian.PutUint16(mgid[2:], signatureSA)
	binary.BigEndian.PutUint64(mgid[4:], uint64(a.requester.Prefix))
	for {
		s.groups.named++
		if binary.BigEndian.PutUint32(mgid[12:], s.groups.named); s.groups.byMGID[mgid] == nil {
			return mgid
		}
	}
}

// allowsMGID reports whether a client may create a group of this name.
func (s *Server) allowsMGID(a asker, want *wire.MCMemberRecord) bool {
	const reservedFlags = 0xe0
	mgid := want.MGID
	switch signature := binary.BigEndian.Uint16(mgid[2:]); {
	case !mgid.IsMulticast():
		return false
	case signature == signatureIPv4 || signature == signatureIPv6:
		// An IPoIB group takes after the broadcast group of its partition.
		name := mad.GID{0xff, 0x10 | scopeOf(mgid), 0x40, 0x1b, mgid[4], mgid[5], 12: 0xff, 0xff, 0xff, 0xff}
		broadcast := s.groups.byMGID[name]
		return mgid == name || broadcast != nil && broadcast.agrees(want, a.mask&(createComponents|wire.Member.HopLimit.Mask()))
	case signature == signatureSA && scopeOf(mgid) == scopeLinkLocal:
		return false // such names are the server's to pick
	}
	return mgid[1]&reservedFlags == 0
}
