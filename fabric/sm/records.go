package sm

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// describe readies a programmed subnet for the SA, with its end ports in order of LID.
func (s *subnet) describe(prefix mad.GIDPrefix, smInfo func() wire.SMInfo) {
	s.smInfo, s.published = smInfo, make([]sa.EndPort, 0, len(s.ends))
	for lid, owner := range s.owners {
		if owner == none || int(s.ends[owner].lid) != lid {
			continue
		}
		end := &s.ends[owner]
		node := end.port.Node
		record := wire.NodeRecord{LID: end.lid, NodeInfo: node.Info, Description: wire.TextOf(node.Description)}
		record.PortGUID, record.LocalPort = end.port.GUID, end.port.Number
		s.published = append(s.published, sa.EndPort{
			Node: record, Prefix: prefix, LMC: end.lmc, PKeys: end.pkeys, MTU: end.capacity.mtu, Rate: end.capacity.rate,
		})
	}
}

// EndPorts implements [sa.Subnet].
func (s *subnet) EndPorts() []sa.EndPort { return s.published }

// Route implements [sa.Subnet], by following the tables as a packet would.
func (s *subnet) Route(from, to mad.LID) (sa.Route, bool) {
	source, target := s.owner(from), s.owner(to)
	if source == none || target == none {
		return sa.Route{}, false
	}
	first, last := &s.ends[source], &s.ends[target]
	least := first.capacity.limit(last.capacity)
	if source == target {
		return sa.Route{MTU: least.mtu, Rate: least.rate}, true
	}
	// The subnet is connected and its routes are shortest, so the walk ends.
	for at, column := first.home, s.blocks.column(to); at != last.home; {
		sw := &s.switches[at]
		e := &sw.exits[sw.table[column]]
		at, least = e.next, least.limit(e.capacity)
	}
	return sa.Route{MTU: least.mtu, Rate: least.rate, Lifetime: packetLifetime}, true
}

// Records implements [sa.Subnet].
func (s *subnet) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	owner := s.owner(lid)
	if owner == none {
		return nil
	}
	switch end := &s.ends[owner]; {
	case attr == wire.AttrPortInfoRecord:
		s.eachPlane(owner, yield, func(plane int32, yield func(wire.Attribute) bool) { portRecords(&s.ends[plane], yield) })
	case attr == wire.AttrLinkRecord:
		s.eachPlane(owner, yield, s.linkRecords)
	case attr == wire.AttrSMInfoRecord:
		s.managerRecords(owner, yield)
	case s.tables[attr] != nil:
		return s.tables[attr].records(s, end.lid, yield)
	case end.port.Node.IsSwitch():
		s.switchRecords(attr, end, yield)
	}
	return nil
}

// eachPlane lists the records of an end port and of its other planes, until yield has had enough.
func (s *subnet) eachPlane(owner int32, yield func(wire.Attribute) bool, list func(int32, func(wire.Attribute) bool)) {
	planes := s.ends[owner].laterPlanes
	if len(planes) == 0 {
		list(owner, yield)
		return
	}
	more := true
	for _, plane := range slices.Concat([]int32{owner}, planes) {
		if more {
			list(plane, func(record wire.Attribute) bool {
				more = yield(record)
				return more
			})
		}
	}
}

func (s *subnet) managerRecords(owner int32, yield func(wire.Attribute) bool) {
	end := &s.ends[owner]
	if owner == 0 {
		yield(&wire.SMInfoRecord{LID: end.lid, SMInfo: s.smInfo()})
	} else if i := slices.IndexFunc(s.snapshot.Managers, func(m snapshot.Manager) bool { return m.Port == end.port && m.Info != nil }); i >= 0 {
		yield(&wire.SMInfoRecord{LID: end.lid, SMInfo: *s.snapshot.Managers[i].Info})
	}
}

// switchRecords reports what the manager has programmed.
func (s *subnet) switchRecords(attr mad.AttrID, end *endPort, yield func(wire.Attribute) bool) {
	sw, multicast := &s.switches[end.home], &s.multicast[end.home]
	switch attr {
	case wire.AttrSwitchInfoRecord:
		yield(&wire.SwitchInfoRecord{LID: end.lid, SwitchInfo: multicast.info})
	case wire.AttrLinearFTRecord:
		record := wire.LinearFTRecord{LID: end.lid}
		for _, record.Block = range s.blocks.used {
			if fillBlock(&record.LinearFT, s.blocks.block(sw.table, record.Block)); !yield(&record) {
				return
			}
		}
	case wire.AttrMulticastFTRecord:
		record := wire.MulticastFTRecord{LID: end.lid}
		for i, block := range multicast.blocks {
			record.Block, record.Position, record.MulticastFT = uint16(i/sw.positions()), uint8(i%sw.positions()), block
			if !yield(&record) {
				return
			}
		}
	}
}

// ports returns the ports that go by end's LID.
func (end *endPort) ports() []snapshot.Port {
	node, number := end.port.Node, int(end.port.Number)
	if node.IsSwitch() {
		return node.Ports
	}
	return node.Ports[number : number+1]
}

func portRecords(end *endPort, yield func(wire.Attribute) bool) {
	record, ports := wire.PortInfoRecord{LID: end.lid}, end.ports()
	for i := range ports {
		if ports[i].Info == nil {
			continue
		}
		record.Port, record.PortInfo = ports[i].Number, *ports[i].Info
		if record.Port != 0 && record.State == mad.PortDown { // whose other fields mean nothing
			record.PortInfo = wire.PortInfo{State: record.State, PhysState: record.PhysState}
		}
		if !yield(&record) {
			return
		}
	}
}

func (s *subnet) linkRecords(owner int32, yield func(wire.Attribute) bool) {
	end := &s.ends[owner]
	record := wire.LinkRecord{FromLID: end.lid}
	link := func(near *snapshot.Port, far int32) bool {
		record.FromPort, record.ToPort, record.ToLID = near.Number, near.Peer.Number, s.ends[far].lid
		return yield(&record)
	}
	switch node := end.port.Node; {
	case node.IsSwitch():
		for number, e := range s.switches[end.home].exits {
			if e.end != none && !link(&node.Ports[number], e.end) {
				return
			}
		}
	case end.home != none:
		link(end.port, s.switches[end.home].end)
	default:
		link(end.port, 1-owner) // two adapters are the whole subnet
	}
}
