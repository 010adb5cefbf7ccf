package sm

import (
	"context"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	mlidsPerBlock = len(wire.MulticastFT{}.PortMasks)
	portsPerMask  = 16
)

// A multicastTable is the part of a switch's settings that changes between sweeps.
type multicastTable struct {
	info   wire.SwitchInfo
	blocks []wire.MulticastFT
}

// positions returns how many masks it takes to name all the ports of a switch.
// Its multicast table has that many elements for each block.
func positions(sw *snapshot.Node) int { return blocksFor(len(sw.Ports), portsPerMask) }

// updateMulticast follows a change of membership, and reports whether every switch obeyed.
func (m *Manager) updateMulticast(ctx context.Context) bool {
	last := m.current.Load()
	if last == nil || m.stale || m.memory.switches == nil {
		return true // the next sweep will
	}
	p := m.newProgrammer(ctx, last.reading)
	p.multicast = last.multicast
	if p.writeMulticast(); !p.wait() {
		m.memory.settled = false
		return false
	}
	next := *last
	next.multicast = p.multicast
	m.publish(&next)
	return true
}

// writeMulticast gives each group its tree, and writes the blocks that the switches do not hold yet.
// It leaves the snapshot alone, which may be published.
func (p *programmer) writeMulticast() {
	groups, top := p.groups(), mad.MaxUnicastLID
	for _, g := range groups {
		top = max(top, g.Record.MLID)
	}
	held := p.multicast
	p.multicast = make([]multicastTable, len(p.Nodes))
	for _, sw := range p.switches {
		mlids := min(int(top-mad.MaxUnicastLID), int(sw.Switch.MulticastFDBCap))
		table := &p.multicast[sw.Index]
		// Blocks that have fallen out of use stay, to be emptied.
		table.blocks = make([]wire.MulticastFT, max(blocksFor(mlids, mlidsPerBlock)*positions(sw), len(p.known(sw).multicast)))
		if table.info = *sw.Switch; held != nil {
			table.info = held[sw.Index].info
		}
	}
	trees := forest{snapshot: p.Snapshot, switches: p.switches, tables: p.multicast}
	for _, g := range groups {
		trees.connect(g)
	}
	for _, sw := range p.switches {
		p.writeMulticastTable(sw, &p.multicast[sw.Index], top)
	}
	p.settle(func(sw *snapshot.Node, known *knownSwitch) { known.multicast = p.multicast[sw.Index].blocks })
}

func (p *programmer) writeMulticastTable(sw *snapshot.Node, table *multicastTable, top mad.LID) {
	port, held := &sw.Ports[0], p.known(sw).multicast
	for i := range table.blocks {
		if i >= len(held) || held[i] != table.blocks[i] {
			p.set(call{port: port}, &table.blocks[i], uint32(i%positions(sw))<<28|uint32(i/positions(sw)))
		}
	}
	want := table.info
	want.MulticastFDBTop = mad.LID(min(int(top), int(mad.MaxUnicastLID)+int(want.MulticastFDBCap)))
	if port.Info.CapabilityMask&wire.CapMulticastFDBTop != 0 && want != table.info {
		want.PortStateChange = false // which leaves it for the next sweep
		p.set(call{port: port, answer: &table.info}, &want, 0)
	}
}

// records yields what the manager has programmed.
func (t *multicastTable) records(attr mad.AttrID, end *snapshot.Port, yield func(wire.Attribute) bool) {
	if attr == wire.AttrSwitchInfoRecord {
		yield(&wire.SwitchInfoRecord{LID: end.LID, SwitchInfo: t.info})
		return
	}
	record := wire.MulticastFTRecord{LID: end.LID}
	for i, block := range t.blocks {
		record.Block, record.Position, record.MulticastFT = uint16(i/positions(end.Node)), uint8(i%positions(end.Node)), block
		if !yield(&record) {
			return
		}
	}
}
