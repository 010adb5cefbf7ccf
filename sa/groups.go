package sa

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Group is a multicast group, for which the subnet manager programs the switches.
type Group struct {
	Record  wire.MCMemberRecord // with no PortGID or JoinState
	Members []Member
}

// A Member is a port that has joined a [Group].
type Member struct {
	GID       mad.GID
	LID       mad.LID
	JoinState wire.JoinState
}

type group struct {
	record     wire.MCMemberRecord
	permanent  bool
	creator    mad.GUID // the port whose share it uses, unless the manager made it
	members    map[mad.GUID]member
	sustainers int // the members with one of sustainingStates
}

type member struct {
	gid    mad.GID
	state  wire.JoinState
	proxy  bool     // another port joined on its behalf
	joiner mad.GUID // the port that asked, whose share a join by proxy uses
}

func (m member) sustains() bool { return m.state&sustainingStates != 0 }

// recordOf returns the group's record as one member's.
func (g *group) recordOf(m member) wire.MCMemberRecord {
	record := g.record
	record.PortGID, record.JoinState, record.ProxyJoin = m.gid, m.state, m.proxy
	return record
}

// A groupCopy is a group with some of its members, to be read without the lock.
type groupCopy struct {
	*group // of which only the record, which never changes
	listed []member
}

func (g *group) copyAll() groupCopy {
	return groupCopy{g, slices.AppendSeq(make([]member, 0, len(g.members)), maps.Values(g.members))}
}

func sortGroups(groups []groupCopy) {
	slices.SortFunc(groups, func(a, b groupCopy) int { return cmp.Compare(a.record.MLID, b.record.MLID) })
	for _, g := range groups {
		slices.SortFunc(g.listed, func(a, b member) int { return cmp.Compare(a.gid.GUID(), b.gid.GUID()) })
	}
}

func (g *group) visibleTo(port *EndPort) bool { return port.holds(g.record.PKey) != 0 }

type groupStore struct {
	byMGID map[mad.GID]*group
	byMLID map[mad.LID]*group
	named  uint32 // counts the MGIDs that the server has picked

	created, proxied quota
}

func newGroupStore(config ServerConfig) groupStore {
	return groupStore{
		byMGID: map[mad.GID]*group{}, byMLID: map[mad.LID]*group{},
		created: newQuota(cmp.Or(config.MaxGroups, 1024)), proxied: newQuota(config.MaxRecords),
	}
}

// Groups returns a copy of the multicast groups, in order of MLID.
func (s *Server) Groups() []Group {
	s.mu.Lock()
	subnet, copies := s.lastView, make([]groupCopy, 0, len(s.groups.byMLID))
	for _, g := range s.groups.byMLID {
		copies = append(copies, g.copyAll())
	}
	s.mu.Unlock()
	sortGroups(copies)
	var groups []Group
	for _, g := range copies {
		copied := Group{Record: g.record}
		for _, m := range g.listed {
			if port := subnet.withGUID(m.gid.GUID()); port != nil {
				copied.Members = append(copied.Members, Member{m.gid, port.Node.LID, m.state})
			}
		}
		groups = append(groups, copied)
	}
	return groups
}

// AddGroup creates a group that stays even without members, such as IPoIB's
// broadcast group. If its MLID is zero, it gets the lowest that is free.
func (s *Server) AddGroup(record wire.MCMemberRecord) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addGroup(record)
}

// SetGroups makes records the groups that stay even without members, in place of those that did. It
// never disturbs a group that has members: one that is not listed goes with its last member, and one
// whose record differs stays as it is. That is an error, as is a group that [Server.AddGroup] would
// refuse, but the other groups are set all the same.
func (s *Server) SetGroups(records []wire.MCMemberRecord) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := make(map[mad.GID]wire.MCMemberRecord, len(records))
	for _, record := range records {
		wanted[record.MGID] = record
	}
	for mgid, g := range s.groups.byMGID {
		record, listed := wanted[mgid]
		record.MLID = cmp.Or(record.MLID, g.record.MLID)
		same := listed && newGroup(record).record == g.record
		if g.permanent && !same && g.sustainers == 0 {
			s.deleteGroup(g)
			s.groupsChanged()
			continue
		}
		if g.permanent = listed; listed && !same {
			err = errors.Join(err, fmt.Errorf("change group %v: it has members", mgid))
		}
	}
	for _, record := range records {
		if s.groups.byMGID[record.MGID] == nil {
			err = errors.Join(err, s.addGroup(record))
		}
	}
	return err
}

func (s *Server) addGroup(record wire.MCMemberRecord) error {
	record.MLID = cmp.Or(record.MLID, s.freeMLID())
	switch {
	case !record.MGID.IsMulticast() || record.PKey.Partition() == 0 || record.MTU.Bytes() == 0 || record.Rate.Mbps() == 0:
		return fmt.Errorf("add group %v: it needs a multicast GID, a P_Key, an MTU and a rate", record.MGID)
	case s.groups.byMGID[record.MGID] != nil:
		return fmt.Errorf("add group %v: it exists", record.MGID)
	case !record.MLID.IsMulticast() || s.groups.byMLID[record.MLID] != nil:
		return fmt.Errorf("add group %v: MLID %#x is not free", record.MGID, uint16(record.MLID))
	}
	g := newGroup(record)
	g.permanent = true
	s.insertGroup(g)
	s.groupsChanged()
	return nil
}

// freeMLID returns 0 if there is none.
func (s *Server) freeMLID() mad.LID {
	for mlid := mad.MinMulticastLID; mlid.IsMulticast() && int(mlid-mad.MinMulticastLID) < s.groups.created.limit; mlid++ {
		if s.groups.byMLID[mlid] == nil {
			return mlid
		}
	}
	return 0
}

func newGroup(record wire.MCMemberRecord) *group {
	record.PortGID, record.JoinState, record.ProxyJoin, record.Scope = mad.GID{}, 0, false, scopeOf(record.MGID)
	record.MTUSelector, record.RateSelector, record.LifetimeSelector = wire.SelectorExactly, wire.SelectorExactly, wire.SelectorExactly
	return &group{record: record, members: map[mad.GUID]member{}}
}

func scopeOf(mgid mad.GID) uint8 { return mgid[1] & 0xf }

func (s *Server) insertGroup(g *group) {
	s.groups.byMGID[g.record.MGID], s.groups.byMLID[g.record.MLID] = g, g
	s.raise(wire.TrapGroupCreated, g.record.MGID, g.visibleTo)
}

// sustainingStates are the kinds of membership that can create a group, and keep it alive.
const sustainingStates = wire.JoinFull | wire.JoinSendOnlyFull

// setMember removes a member with no state left, and then the group if nobody sustains it.
func (s *Server) setMember(g *group, m member) {
	port := m.gid.GUID()
	if g.members[port].state == m.state {
		return // clients repeat their joins, and the switches need not hear of it
	}
	defer s.groupsChanged()
	s.groups.removeMember(g, port)
	if m.state != 0 {
		s.groups.addMember(g, m)
	}
	if !g.permanent && g.sustainers == 0 {
		s.deleteGroup(g)
	}
}

func (s *Server) deleteGroup(g *group) {
	for other := range g.members {
		s.groups.removeMember(g, other)
	}
	if g.creator != 0 {
		s.groups.created.refund(g.creator)
	}
	delete(s.groups.byMGID, g.record.MGID)
	delete(s.groups.byMLID, g.record.MLID)
	s.raise(wire.TrapGroupDeleted, g.record.MGID, g.visibleTo)
}

func (gs *groupStore) addMember(g *group, m member) {
	g.members[m.gid.GUID()] = m
	if m.sustains() {
		g.sustainers++
	}
	if m.proxy {
		gs.proxied.charge(m.joiner)
	}
}

func (gs *groupStore) removeMember(g *group, port mad.GUID) {
	m := g.members[port]
	delete(g.members, port)
	if m.sustains() {
		g.sustainers--
	}
	if m.proxy {
		gs.proxied.refund(m.joiner)
	}
}

func (s *Server) dropMemberships(port mad.GUID) {
	for _, g := range s.groups.byMLID {
		if m, ok := g.members[port]; ok {
			s.setMember(g, member{gid: m.gid})
		}
	}
}

func (s *Server) groupsChanged() {
	if s.config.GroupsChanged != nil {
		s.config.GroupsChanged()
	}
}

// agrees reports whether the group has the properties that want names. The membership bit of a P_Key does not count.
func (g *group) agrees(want *wire.MCMemberRecord, mask wire.Mask) bool {
	m := &wire.Member
	if mask&m.PKey.Mask() != 0 && want.PKey.Partition() != g.record.PKey.Partition() {
		return false
	}
	return g.record.Matches(want, mask&^(m.PKey.Mask()|m.PortGID.Mask()|m.JoinState.Mask()|m.ProxyJoin.Mask()))
}

// memberComponents are the fields of a record that describe a member, not its group.
var memberComponents = wire.Member.PortGID.Mask() | wire.Member.JoinState.Mask() | wire.Member.ProxyJoin.Mask()

// candidates copies the groups that match, each with the members that could.
func (gs *groupStore) candidates(a asker, want *wire.MCMemberRecord, limit int) (found []groupCopy, err error) {
	f, groups := &wire.Member, gs.byMLID
	if a.names(f.MGID.Mask()) {
		groups = map[mad.LID]*group{0: gs.byMGID[want.MGID]}
	} else if a.names(f.MLID.Mask()) {
		groups = map[mad.LID]*group{0: gs.byMLID[want.MLID]}
	}
	left := limit - len(groups)
	for _, g := range groups {
		switch {
		case left < 0:
			return nil, errLongSearch
		case g == nil || !g.visibleTo(a.requester) || !g.agrees(want, a.mask):
		case !a.trusted && a.mask&memberComponents == 0:
			found = append(found, groupCopy{group: g})
		case a.names(f.PortGID.Mask()):
			if m, ok := g.members[want.PortGID.GUID()]; ok {
				found = append(found, groupCopy{g, []member{m}})
			}
		case len(g.members) > left:
			return nil, errLongSearch
		default:
			left -= len(g.members)
			found = append(found, g.copyAll())
		}
	}
	return found, nil
}

// memberRecords gives a trusted client each member, and any other client each group.
func (s *Server) memberRecords(a asker, want *wire.MCMemberRecord, limit int) (found []wire.MCMemberRecord, err error) {
	s.mu.Lock()
	groups, err := s.groups.candidates(a, want, limit)
	s.mu.Unlock()
	sortGroups(groups)
	own := a.mask & memberComponents
	for _, g := range groups {
		if !a.trusted && own == 0 {
			found = append(found, g.record)
			continue
		}
		for _, one := range g.listed {
			if record := g.recordOf(one); !record.Matches(want, own) {
				continue
			} else if a.trusted {
				found = append(found, record)
			} else {
				found = append(found, g.record)
				break
			}
		}
	}
	return found, err
}

// groupPaths answers a path query whose destination is a group.
func (s *Server) groupPaths(a asker, want *wire.PathRecord) []wire.PathRecord {
	p := &wire.Path
	s.mu.Lock()
	g := s.groups.byMLID[want.DLID]
	if a.names(p.DGID.Mask()) {
		g = s.groups.byMGID[want.DGID]
	}
	s.mu.Unlock()
	from, ok := a.pathEnd(a.names(p.SGID.Mask()), want.SGID, a.names(p.SLID.Mask()), want.SLID)
	source := a.requester
	if len(from.ports) == 1 {
		source = &from.ports[0]
	}
	if g == nil || !ok || len(from.ports) == 0 || !g.visibleTo(a.requester) || !g.visibleTo(source) {
		return nil
	}
	r := &g.record
	path := wire.PathRecord{
		DGID: r.MGID, DLID: r.MLID, SGID: source.gid(), SLID: cmp.Or(from.lid, source.Node.LID), NumbPath: 1,
		FlowLabel: r.FlowLabel, HopLimit: r.HopLimit, TrafficClass: r.TrafficClass, PKey: r.PKey, SL: r.SL,
		MTUSelector: r.MTUSelector, MTU: r.MTU, RateSelector: r.RateSelector, Rate: r.Rate,
		LifetimeSelector: r.LifetimeSelector, Lifetime: r.Lifetime,
	}
	unchecked := p.SGID.Mask() | p.NumbPath.Mask() | p.Reversible.Mask() | p.ServiceID.Mask() | p.QoSClass.Mask() | p.PKey.Mask()
	if !path.Matches(want, a.mask&^unchecked) || a.names(p.PKey.Mask()) && want.PKey.Partition() != r.PKey.Partition() {
		return nil
	}
	return []wire.PathRecord{path}
}
