package sm

import (
	"context"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const (
	mlidsPerBlock = len(wire.MulticastFT{}.PortMasks)
	portsPerMask  = 16
)

// positions returns how many masks it takes to name all the ports of a switch.
// Its multicast table has that many elements for each block.
func (sw *switchNode) positions() int { return blocksFor(len(sw.exits), portsPerMask) }

// updateMulticast follows a change of membership, and reports whether every switch obeyed.
func (m *Manager) updateMulticast(ctx context.Context) bool {
	if m.current.Load() == nil || m.stale {
		return true // the next sweep will
	}
	next := *m.current.Load()
	p := m.newProgrammer(ctx, &next)
	if p.writeMulticast(); !p.wait() {
		return false
	}
	m.publish(&next)
	return true
}

// writeMulticast gives each group its tree, and writes the blocks that the switches do not hold yet.
func (p *programmer) writeMulticast() {
	groups, top := p.groups(), mad.MaxUnicastLID
	for _, g := range groups {
		top = max(top, g.Record.MLID)
	}
	p.multicast = make([]multicastTable, len(p.switches))
	for i := range p.switches {
		sw := &p.switches[i]
		mlids := min(int(top-mad.MaxUnicastLID), int(sw.node.Switch.MulticastFDBCap))
		table := &p.multicast[i]
		// Blocks that have fallen out of use stay, to be emptied.
		table.blocks = make([]wire.MulticastFT, max(blocksFor(mlids, mlidsPerBlock)*sw.positions(), len(p.known(sw).multicast)))
		table.info = *sw.node.Switch
		if p.heldMulticast != nil {
			table.info = p.heldMulticast[i].info
		}
	}
	trees := forest{subnet: p.subnet}
	for _, g := range groups {
		trees.connect(g)
	}
	for i := range p.switches {
		p.writeMulticastTable(&p.switches[i], &p.multicast[i], top)
	}
	p.settle(func(i int, known *knownSwitch) { known.multicast = p.multicast[i].blocks })
}

func (p *programmer) writeMulticastTable(sw *switchNode, table *multicastTable, top mad.LID) {
	port, held := &sw.node.Ports[0], p.known(sw).multicast
	for i := range table.blocks {
		if i >= len(held) || held[i] != table.blocks[i] {
			p.set(call{port: port}, &table.blocks[i], uint32(i%sw.positions())<<28|uint32(i/sw.positions()))
		}
	}
	want := table.info
	want.MulticastFDBTop = mad.LID(min(int(top), int(mad.MaxUnicastLID)+int(want.MulticastFDBCap)))
	if port.Info.CapabilityMask&wire.CapMulticastFDBTop != 0 && want != table.info {
		want.PortStateChange = false // which leaves it for the next sweep
		p.set(call{port: port, answer: &table.info}, &want, 0)
	}
}

// A multicastTable is the part of a switch's settings that changes between sweeps.
type multicastTable struct {
	info   wire.SwitchInfo
	blocks []wire.MulticastFT
}

// A forest has shortest-path trees from the switches that are farthest from any
// adapter. In a fat tree those are the top, so no packet turns from down to up.
type forest struct {
	*subnet
	roots   []int32
	uplinks map[int32][]uint8 // by root, the port by which each switch leads there
}

// spreadFrom searches from the given switches. It returns each switch's distance, and its port towards them.
func (s *subnet) spreadFrom(queue []int32) (distance []int, uplinks []uint8) {
	distance, uplinks = slices.Repeat([]int{none}, len(s.switches)), make([]uint8, len(s.switches))
	for _, sw := range queue {
		distance[sw] = 0
	}
	for ; len(queue) > 0; queue = queue[1:] {
		sw := &s.switches[queue[0]]
		for number, e := range sw.exits {
			if e.next != none && distance[e.next] == none {
				distance[e.next], uplinks[e.next] = distance[queue[0]]+1, sw.node.Ports[number].Peer.Number
				queue = append(queue, e.next)
			}
		}
	}
	return distance, uplinks
}

// treeOf deals the groups out to the roots.
func (f *forest) treeOf(mlid mad.LID) (root int32, uplinks []uint8) {
	if f.roots == nil {
		var leaves []int32
		for i, sw := range f.switches {
			if slices.ContainsFunc(sw.exits, func(e exit) bool { return e.end != none && e.next == none }) {
				leaves = append(leaves, int32(i))
			}
		}
		heights, _ := f.spreadFrom(leaves)
		highest := slices.Max(heights)
		for i, height := range heights {
			if height == highest {
				f.roots = append(f.roots, int32(i))
			}
		}
		f.uplinks = map[int32][]uint8{}
	}
	root = f.roots[int(mlid)%len(f.roots)]
	if f.uplinks[root] == nil {
		_, f.uplinks[root] = f.spreadFrom([]int32{root})
	}
	return root, f.uplinks[root]
}

// connect enters the part of a tree that joins the members of a group.
func (f *forest) connect(group sa.Group) {
	if len(f.switches) == 0 || len(group.Members) == 0 {
		return
	}
	mlid := group.Record.MLID
	root, uplinks := f.treeOf(mlid)
	below := map[int32]int{} // how many members each switch leads to
	for _, member := range group.Members {
		owner := f.owner(member.LID)
		if owner == none {
			continue
		}
		end := &f.ends[owner]
		if member.JoinState&(wire.JoinFull|wire.JoinNonMember) != 0 { // the others only send
			f.forward(end.home, mlid, end.exit)
		}
		for at := end.home; at != root; at = f.switches[at].exits[uplinks[at]].next {
			below[at]++
		}
		below[root]++
	}
	for at, members := range below {
		// A cable with all the members on one side is not needed.
		if members < below[root] {
			sw, up := &f.switches[at], uplinks[at]
			f.forward(at, mlid, up)
			f.forward(sw.exits[up].next, mlid, sw.node.Ports[up].Peer.Number)
		}
	}
}

func (f *forest) forward(at int32, mlid mad.LID, port uint8) {
	sw, index := &f.switches[at], int(mlid-mad.MinMulticastLID)
	if index < int(sw.node.Switch.MulticastFDBCap) {
		block := &f.multicast[at].blocks[index/mlidsPerBlock*sw.positions()+int(port/portsPerMask)]
		block.PortMasks[index%mlidsPerBlock] |= 1 << (port % portsPerMask)
	}
}
