package sm

import (
	"context"
	"maps"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	pkeysPerBlock     = len(wire.PKeyTable{}.PKeys)
	limitedDefaultKey = mad.DefaultPKey &^ fullMember
)

// writePKeys gives each end port its P_Keys, and the switch port that faces it the same.
func (p *programmer) writePKeys() {
	p.readPKeys()
	if !p.wait() {
		return
	}
	var written []*snapshot.Port
	write := func(port *snapshot.Port, want []mad.PKey) {
		p.writePKeyTable(port, want)
		written = append(written, port)
	}
	for end := range usedPorts(p.Snapshot) {
		if end != end.EndPort() {
			continue
		}
		if end.PKeys == nil { // it has no table, and counts as a member of the default partition
			end.PKeys = []mad.PKey{mad.DefaultPKey}
			written = append(written, end)
		} else {
			write(end, p.tableFor(end))
		}
		if facing := end.Peer; facing != nil && facing.Node.IsSwitch() && facing.PKeys != nil {
			if keys := enforced(end.PKeys); len(keys) <= pkeyEntries(facing) {
				write(facing, keys)
			} else {
				p.log.WarnContext(p.ctx, "a switch port cannot hold its adapter's P_Keys, and enforces none", "port", facing, "pkeys", len(keys))
				facing.PKeys = nil
			}
		}
	}
	p.wait()
	if p.memory.pkeys == nil {
		p.memory.pkeys = make(map[portid.ID][]mad.PKey, len(written))
	}
	for _, port := range written {
		if p.memory.pkeys[portid.Of(port)] = port.PKeys; p.fatal != nil || p.failed[port] {
			delete(p.memory.pkeys, portid.Of(port))
		}
	}
}

// pkeyEntries returns the size of a port's table, or 0 if the manager has no use for it.
func pkeyEntries(port *snapshot.Port) int {
	switch {
	case port == port.EndPort():
		return int(port.Node.Info.PartitionCap)
	case port.Peer.Node.IsSwitch():
		return 0
	}
	return int(port.Node.Switch.PartitionEnforcementCap)
}

func pkeyModifier(port *snapshot.Port, block int) uint32 { return selector(port)<<16 | uint32(block) }

// readPKeys reads the tables that are not known. A port that says that it has none is left with nil.
func (p *programmer) readPKeys() {
	lacking := map[*snapshot.Port]bool{}
	refused := func(port *snapshot.Port, err error) bool {
		lacking[port] = true
		return lacksTable(port, err)
	}
	var unknown []*snapshot.Port
	for port := range usedPorts(p.Snapshot) {
		if port.PKeys != nil {
			continue
		}
		if port == port.EndPort() && port.Info.State == mad.PortActive {
			p.strangers[port] = true
		}
		if pkeyEntries(port) > 0 {
			port.PKeys, unknown = []mad.PKey{}, append(unknown, port)
		}
	}
	// Port by port, so that the window is spread over many switches.
	slices.SortStableFunc(unknown, func(a, b *snapshot.Port) int { return int(a.Number) - int(b.Number) })
	for _, port := range unknown {
		for first := 0; first < pkeyEntries(port); first += pkeysPerBlock {
			block := new(wire.PKeyTable)
			p.get(call{port: port, answer: block, refused: refused, done: func() {
				for i, key := range block.PKeys[:min(pkeysPerBlock, pkeyEntries(port)-first)] {
					if key.Partition() != 0 {
						port.PKeys = put(port.PKeys, first+i, key)
					}
				}
			}}, pkeyModifier(port, first/pkeysPerBlock))
		}
	}
	p.wait()
	for port := range lacking {
		port.PKeys = nil
	}
}

// put sets an entry of a table, which grows as far as it must.
func put(table []mad.PKey, index int, key mad.PKey) []mad.PKey {
	table = append(table, make([]mad.PKey, max(0, index+1-len(table)))...)
	table[index] = key
	return table
}

func (p *programmer) writePKeyTable(port *snapshot.Port, want []mad.PKey) {
	if slices.Equal(port.PKeys, want) {
		return
	}
	wanted := &snapshot.Port{PKeys: want}
	for number := range blocksFor(max(len(want), len(port.PKeys)), pkeysPerBlock) {
		if block := sasubnet.PKeyBlock(wanted, number); block != sasubnet.PKeyBlock(port, number) {
			p.set(call{port: port}, new(block), pkeyModifier(port, number))
		}
	}
	port.PKeys = want
}

// tableFor returns the table that an end port should have.
func (p *programmer) tableFor(end *snapshot.Port) []mad.PKey {
	var table []mad.PKey
	switch last := p.memory.pkeys[portid.Of(end)]; {
	case p.partitions != nil:
		table = arrange(end.PKeys, p.partitions.PKeys(end, end == p.Origin))
	case last != nil && end.Info.State != mad.PortActive && slices.Equal(end.PKeys, []mad.PKey{mad.DefaultPKey}):
		table = last // a host does not leave its partitions, or become a full member, by a reboot
	case len(end.PKeys) == 0:
		table = []mad.PKey{mad.DefaultPKey}
	default:
		table = end.PKeys
	}
	entries := pkeyEntries(end)
	if len(table) > entries {
		p.log.WarnContext(p.ctx, "a port cannot hold all its P_Keys", "port", end, "left_out", table[entries:])
		table = table[:entries]
	}
	need := limitedDefaultKey
	if end.GUID == p.Origin.GUID {
		need = mad.DefaultPKey
	}
	if slices.Contains(table, need) || slices.Contains(table, mad.DefaultPKey) {
		return table
	}
	index := slices.Index(table, limitedDefaultKey)
	if index < 0 {
		index = min(freeIndex(table), entries-1)
	}
	return put(slices.Clone(table), index, need)
}

func freeIndex(table []mad.PKey) int {
	if i := slices.Index(table, 0); i >= 0 {
		return i
	}
	return len(table)
}

// arrange returns a table of keys with the first at index 0. The others stay where held has their partitions.
func arrange(held, keys []mad.PKey) (table []mad.PKey) {
	var rest []mad.PKey
	for _, key := range keys {
		if key.Partition() == 0 || slices.Contains(table, key) || slices.Contains(rest, key) {
			continue
		}
		index := slices.Index(held, key)
		if other := key ^ fullMember; index < 0 && !slices.Contains(keys, other) {
			index = slices.Index(held, other)
		}
		switch {
		case table == nil:
			table = []mad.PKey{key}
		case index > 0:
			table = put(table, index, key)
		default:
			rest = append(rest, key)
		}
	}
	for _, key := range rest {
		table = put(table, freeIndex(table), key)
	}
	return table
}

// enforced returns an adapter's keys for the switch port that faces it, where a full membership covers a limited one.
func enforced(table []mad.PKey) []mad.PKey {
	unneeded := func(key mad.PKey) bool { return key == 0 || !key.IsFull() && slices.Contains(table, key|fullMember) }
	if !slices.ContainsFunc(table, unneeded) {
		return table
	}
	return slices.DeleteFunc(slices.Clone(table), unneeded)
}

// updateGroups gives the SA the groups that exist without members, and takes away those that no longer should.
func (m *Manager) updateGroups(ctx context.Context, s *snapshot.Snapshot) {
	var wanted []wire.MCMemberRecord
	if policy := m.settings.partitions; policy != nil {
		wanted = policy.Groups()
	} else {
		wanted = broadcastGroups(s)
	}
	if err := m.server.SetGroups(wanted); err != nil {
		m.config.Logger.WarnContext(ctx, "a multicast group is not as configured", "error", err)
	}
	m.groupsChanged.lower() // the trees are written next
}

// broadcastGroups returns the group of each partition that has a member, the default one's first.
func broadcastGroups(s *snapshot.Snapshot) []wire.MCMemberRecord {
	found := map[mad.PKey]bool{}
	for end := range s.EndPorts() {
		for _, key := range end.PKeys {
			found[key|fullMember] = true
		}
	}
	groups := []wire.MCMemberRecord{BroadcastGroup(mad.DefaultPKey)}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		if key != mad.DefaultPKey && key != fullMember {
			groups = append(groups, BroadcastGroup(key))
		}
	}
	return groups
}
