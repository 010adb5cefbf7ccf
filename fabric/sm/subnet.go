package sm

import (
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A subnet is a configured snapshot as an [sa.Subnet], with what only its master knows. It does not change.
type subnet struct {
	reading
	view      *sasubnet.Subnet
	multicast []multicastTable // by the index of the node
	tables    portTables
	smInfo    func() wire.SMInfo
}

func (m *Manager) newSubnet(r reading, multicast []multicastTable) *subnet {
	for p := range usedPorts(r.Snapshot) {
		p.State = p.Info.State
	}
	own := m.election.info()
	own.SMKey = 0
	r.Managers = slices.DeleteFunc(r.Managers, func(other snapshot.Manager) bool { return other.Port == r.Origin })
	r.Managers = slices.Insert(r.Managers, 0, snapshot.Manager{Port: r.Origin, Info: &own})
	r.Parts, r.End = snapshot.Managers|snapshot.Forwarding|snapshot.PKeys, time.Now()
	return &subnet{reading: r, view: sasubnet.New(r.Snapshot), multicast: multicast, tables: m.newPortTables(m.life), smInfo: m.election.info}
}

// EndPorts implements [sa.Subnet].
func (s *subnet) EndPorts() []sa.EndPort { return s.view.EndPorts() }

// Route implements [sa.Subnet], by following the tables as a packet would.
func (s *subnet) Route(from, to mad.LID) (sa.Route, bool) { return s.view.Route(from, to) }

// MaxGroups tells the SA how many multicast groups every switch can hold. One that forwards none does not count.
func (s *subnet) MaxGroups() int {
	most := int(mad.PermissiveLID - mad.MinMulticastLID)
	for _, n := range s.Nodes {
		if n.IsSwitch() && n.Switch.MulticastFDBCap > 0 {
			most = min(most, int(n.Switch.MulticastFDBCap))
		}
	}
	return most
}

// Records implements [sa.Subnet].
func (s *subnet) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	end, err := s.view.Owner(lid)
	switch {
	case err != nil:
		return nil //nolint:nilerr // a LID that no port has has no records
	case s.tables[attr] != nil:
		return s.tables[attr].records(s, end.LID, yield)
	case attr == wire.AttrSMInfoRecord:
		s.managerRecord(end, yield)
	case attr == wire.AttrPortInfoRecord && len(s.keys) > 0:
		return s.view.Records(attr, lid, func(record wire.Attribute) bool {
			if r, ok := record.(*wire.PortInfoRecord); ok {
				r.MKey = s.keys[&end.Node.Ports[r.Port]]
			}
			return yield(record)
		})
	case attr == wire.AttrSwitchInfoRecord, attr == wire.AttrMulticastFTRecord:
		if end.Node.IsSwitch() {
			s.multicast[end.Node.Index].records(attr, end, yield)
		}
	default:
		return s.view.Records(attr, lid, yield)
	}
	return nil
}

// managerRecord leaves out a port that has IsSM and no manager that answers.
func (s *subnet) managerRecord(end *snapshot.Port, yield func(wire.Attribute) bool) {
	if end == s.Origin {
		yield(&wire.SMInfoRecord{LID: end.LID, SMInfo: s.smInfo()})
	} else if i := slices.IndexFunc(s.Managers, func(m snapshot.Manager) bool { return m.Port == end && m.Info != nil }); i >= 0 {
		yield(&wire.SMInfoRecord{LID: end.LID, SMInfo: *s.Managers[i].Info})
	}
}
