package sasubnet

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const pkeysPerBlock = len(wire.PKeyTable{}.PKeys)

// Records implements [sa.Subnet]. If the snapshot lacks some of the records,
// it yields the others, and then returns an error about the first.
func (v *Subnet) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	end, err := v.Owner(lid)
	if err != nil {
		return err
	}
	l := listing{yield: yield}
	switch attr {
	case wire.AttrPortInfoRecord:
		l.portInfos(end)
	case wire.AttrLinkRecord:
		l.links(end)
	case wire.AttrSwitchInfoRecord:
		l.switchInfo(end)
	case wire.AttrLinearFTRecord:
		l.routes(end)
	case wire.AttrPKeyTableRecord:
		l.pkeys(v.snapshot, end)
	case wire.AttrSMInfoRecord:
		l.manager(v.snapshot, end)
	default:
		return Lacksf("records of attribute %v", attr)
	}
	return l.err
}

// A listing is one call of Records.
type listing struct {
	yield func(wire.Attribute) bool
	done  bool
	err   error
}

func (l *listing) add(record wire.Attribute) { l.done = l.done || !l.yield(record) }

func (l *listing) lacks(what string, p *snapshot.Port) {
	if l.err == nil {
		l.err = Lacksf("the %s of %v", what, p)
	}
}

// portsOf returns the ports that go by end's LID: all of a switch, or the planes of an adapter's port.
func portsOf(end *snapshot.Port) (ports []*snapshot.Port) {
	for i := range end.Node.Ports {
		if p := &end.Node.Ports[i]; p.EndPort() == end || p.Peer != nil && p.FirstPlane() == end {
			ports = append(ports, p)
		}
	}
	return ports
}

func (l *listing) portInfos(end *snapshot.Port) {
	record := wire.PortInfoRecord{LID: end.LID}
	for _, p := range portsOf(end) {
		if p.Info == nil {
			l.lacks("PortInfo", p)
			continue
		}
		record.Port, record.PortInfo = p.Number, *p.Info
		if p.Number != 0 && p.State == mad.PortDown {
			// OpenSM, too, keeps only the states of such a port.
			record.PortInfo = wire.PortInfo{State: record.State, PhysState: record.PhysState}
		}
		l.add(&record)
	}
}

func (l *listing) links(end *snapshot.Port) {
	record := wire.LinkRecord{FromLID: end.LID}
	for _, p := range portsOf(end) {
		if p.Peer != nil {
			record.FromPort, record.ToPort, record.ToLID = p.Number, p.Peer.Number, p.Peer.EndPort().LID
			l.add(&record)
		}
	}
}

func (l *listing) switchInfo(end *snapshot.Port) {
	if info := end.Node.Switch; info != nil {
		l.add(&wire.SwitchInfoRecord{LID: end.LID, SwitchInfo: *info})
	} else if end.Node.IsSwitch() {
		l.lacks("SwitchInfo", end)
	}
}

func (l *listing) routes(end *snapshot.Port) {
	table := end.Node.Forwarding
	if table == nil {
		if end.Node.IsSwitch() {
			l.lacks("forwarding table", end)
		}
		return
	}
	record := wire.LinearFTRecord{LID: end.LID}
	for block := 0; block*snapshot.BlockSize < len(table.Ports) && !l.done; block++ {
		var held bool
		if record.LinearFT, held = RouteBlock(table, block); held {
			record.Block = uint16(block)
			l.add(&record)
		} else {
			l.lacks("whole forwarding table", end)
		}
	}
}

// RouteBlock returns a block of a table, which may be nil, and whether that was read.
func RouteBlock(table *snapshot.Table, number int) (block wire.LinearFT, held bool) {
	first := number * snapshot.BlockSize
	if table == nil || first >= len(table.Ports) || table.Unread != nil && table.Unread[number] {
		return block, false
	}
	for i := copy(block.Ports[:], table.Ports[first:]); i < len(block.Ports); i++ {
		block.Ports[i] = snapshot.NoRoute
	}
	return block, true
}

// pkeys passes over the tables that a snapshot leaves out on purpose: those of
// down ports, and of ports between switches that enforce no partitions.
func (l *listing) pkeys(s *snapshot.Snapshot, end *snapshot.Port) {
	record := wire.PKeyTableRecord{LID: end.LID}
	for _, p := range portsOf(end) {
		switch {
		case p.FirstPlane() != p:
		case p.PKeys != nil:
			for block := range PKeyBlocks(p) {
				record.Port, record.Block, record.PKeyTable = p.Number, uint16(block), PKeyBlock(p, block)
				l.add(&record)
			}
		case p == end || p.Info == nil || slices.ContainsFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Port == p && g.Missing == snapshot.ItemPKeys }):
			l.lacks("P_Key table", p)
		}
	}
}

// PKeyBlocks returns how many blocks the P_Key table of p has.
func PKeyBlocks(p *snapshot.Port) int {
	entries := p.Node.Info.PartitionCap
	if p != p.EndPort() {
		entries = cmp.Or(p.Node.Switch, new(wire.SwitchInfo)).PartitionEnforcementCap
	}
	return (max(int(entries), len(p.PKeys)) + pkeysPerBlock - 1) / pkeysPerBlock
}

// PKeyBlock returns a block of the P_Key table of p.
func PKeyBlock(p *snapshot.Port, number int) (block wire.PKeyTable) {
	copy(block.PKeys[:], p.PKeys[min(number*pkeysPerBlock, len(p.PKeys)):])
	return block
}

func (l *listing) manager(s *snapshot.Snapshot, end *snapshot.Port) {
	for _, m := range s.Managers {
		switch {
		case m.Port != end:
		case m.Info == nil:
			l.lacks("SMInfo", end)
		default:
			l.add(&wire.SMInfoRecord{LID: end.LID, SMInfo: *m.Info})
		}
	}
}

// SameTable reports whether two tables have the same routes and the same unread blocks, or are both nil.
func SameTable(a, b *snapshot.Table) bool {
	return a == b || a != nil && b != nil && bytes.Equal(a.Ports, b.Ports) && slices.Equal(a.Unread, b.Unread)
}
