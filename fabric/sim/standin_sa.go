package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// packetLifetime is about a second, as subnet managers have it by default.
const packetLifetime wire.TimeCode = 18

// A savedSubnet is the [sa.Subnet] of a snapshot.
type savedSubnet struct {
	snapshot *snapshot.Snapshot
	ends     []sa.EndPort
	byLID    map[mad.LID]*snapshot.Port
	managers map[*snapshot.Port]*wire.SMInfo // nil for one that was silent
}

func newSavedSubnet(s *snapshot.Snapshot) *savedSubnet {
	n := &savedSubnet{snapshot: s, byLID: map[mad.LID]*snapshot.Port{}, managers: map[*snapshot.Port]*wire.SMInfo{}}
	for p := range s.EndPorts() {
		if p.LID != 0 && n.byLID[p.LID] == nil {
			n.byLID[p.LID] = p
			n.ends = append(n.ends, describeEndPort(p))
		}
	}
	slices.SortFunc(n.ends, func(a, b sa.EndPort) int { return cmp.Compare(a.Node.LID, b.Node.LID) })
	for _, m := range s.Managers {
		n.managers[m.Port] = m.Info
	}
	if !s.Parts.Has(snapshot.Managers) && s.Origin != nil && s.Origin.Info != nil {
		if master := n.byLID[s.Origin.Info.SMLID]; master != nil {
			n.managers[master] = &wire.SMInfo{GUID: master.GUID, State: wire.SMMaster}
		}
	}
	return n
}

func describeEndPort(p *snapshot.Port) sa.EndPort {
	end := sa.EndPort{
		Node:   wire.NodeRecord{LID: p.LID, NodeInfo: p.Node.Info, Description: wire.TextOf(p.Node.Description)},
		Prefix: mad.DefaultGIDPrefix, LMC: p.LMC, PKeys: defaultPKeys, MTU: mtuOf(p), Rate: cmp.Or(p.Rate.Rate(), wire.Rate2_5G),
	}
	end.Node.PortGUID, end.Node.LocalPort = p.GUID, p.Number
	if p.Info != nil {
		end.Prefix, end.Rate = p.Info.GIDPrefix, cmp.Or(p.Rate.Rate(), p.Info.LinkRate(p.Info).Rate(), wire.Rate2_5G)
	}
	if p.PKeys != nil {
		end.PKeys = slices.DeleteFunc(slices.Clone(p.PKeys), func(key mad.PKey) bool { return key.Partition() == 0 })
	}
	return end
}

func mtuOf(p *snapshot.Port) wire.MTU {
	switch {
	case p.Info == nil || p.Info.MTUCap.Bytes() == 0:
		return wire.MTU4096
	case p.Number == 0 || p.Info.NeighborMTU.Bytes() == 0:
		return p.Info.MTUCap
	}
	return min(p.Info.MTUCap, p.Info.NeighborMTU)
}

// EndPorts implements [sa.Subnet].
func (n *savedSubnet) EndPorts() []sa.EndPort { return n.ends }

// Route implements [sa.Subnet]. There is none where the saved tables are broken.
func (n *savedSubnet) Route(from, to mad.LID) (sa.Route, bool) {
	source := n.byLID[from]
	if source == nil {
		return sa.Route{}, false
	}
	exits, err := analysis.Follow(n.snapshot, source, to)
	if err != nil {
		return sa.Route{}, false
	}
	if len(exits) == 0 {
		end := describeEndPort(source)
		return sa.Route{MTU: end.MTU, Rate: end.Rate}, true
	}
	route := sa.Route{MTU: min(mtuOf(source), mtuOf(exits[len(exits)-1].Peer.EndPort())), Lifetime: packetLifetime}
	for _, exit := range exits {
		route.MTU = min(route.MTU, mtuOf(exit), mtuOf(exit.Peer))
		if rate := exit.Rate.Rate(); rate != 0 && (route.Rate == 0 || rate.Compare(route.Rate) < 0) {
			route.Rate = rate
		}
	}
	route.Rate = cmp.Or(route.Rate, wire.Rate2_5G)
	return route, true
}

// Records implements [sa.Subnet], for the attributes that a snapshot holds.
func (n *savedSubnet) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	switch end := n.byLID[lid]; {
	case end == nil:
	case attr == wire.AttrSMInfoRecord && n.managers[end] != nil:
		yield(&wire.SMInfoRecord{LID: lid, SMInfo: *n.managers[end]})
	case attr == wire.AttrSwitchInfoRecord && end.Node.Switch != nil:
		yield(&wire.SwitchInfoRecord{LID: lid, SwitchInfo: *end.Node.Switch})
	case attr == wire.AttrLinearFTRecord && end.Node.IsSwitch():
		return forwardingRecords(end, yield)
	default:
		for i := range end.Node.Ports {
			if p := &end.Node.Ports[i]; p.EndPort().LID == lid && !portRecords(attr, p, yield) {
				break
			}
		}
	}
	return nil
}

func forwardingRecords(end *snapshot.Port, yield func(wire.Attribute) bool) error {
	table := end.Node.Forwarding
	if table == nil || slices.Contains(table.Unread, true) {
		return fmt.Errorf("the snapshot lacks the forwarding table of %v", end.Node)
	}
	record := wire.LinearFTRecord{LID: end.LID}
	for routes := range slices.Chunk(table.Ports, blockSize) {
		record.Ports = noRoutes
		copy(record.Ports[:], routes)
		if !yield(&record) {
			break
		}
		record.Block++
	}
	return nil
}

// portRecords reports whether yield wants more.
func portRecords(attr mad.AttrID, p *snapshot.Port, yield func(wire.Attribute) bool) bool {
	switch lid := p.EndPort().LID; {
	case attr == wire.AttrPortInfoRecord && p.Info != nil:
		return yield(&wire.PortInfoRecord{LID: lid, Port: p.Number, PortInfo: *p.Info})
	case attr == wire.AttrLinkRecord && p.Peer != nil && p.Peer.EndPort().LID != 0:
		return yield(&wire.LinkRecord{FromLID: lid, FromPort: p.Number, ToPort: p.Peer.Number, ToLID: p.Peer.EndPort().LID})
	case attr == wire.AttrPKeyTableRecord && p.PKeys != nil:
		for first := 0; first < max(len(p.PKeys), 1); first += pkeysPerBlock {
			record := wire.PKeyTableRecord{LID: lid, Port: p.Number, Block: uint16(first / pkeysPerBlock)}
			copy(record.PKeys[:], p.PKeys[first:])
			if !yield(&record) {
				return false
			}
		}
	}
	return true
}
