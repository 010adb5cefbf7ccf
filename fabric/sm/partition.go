package sm

import (
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const pkeysPerBlock = len(wire.PKeyTable{}.PKeys)

// joinDefaultPartition learns the P_Keys of the end ports that are new, and
// makes each a full member of the default partition. A port that has no table
// counts as one.
func (p *programmer) joinDefaultPartition() {
	tables := make([][]wire.PKeyTable, len(p.ends))
	for i := range p.ends {
		end := &p.ends[i]
		if end.pkeys != nil {
			continue
		}
		tables[i] = make([]wire.PKeyTable, blocksFor(int(end.port.Node.Info.PartitionCap), pkeysPerBlock))
		for block := range tables[i] {
			p.get(call{port: end.port, answer: &tables[i][block], refused: lacksTable}, uint32(block))
		}
	}
	p.wait()
	for i, table := range tables {
		port := p.ends[i].port
		if index, needed := defaultKeyIndex(table, int(port.Node.Info.PartitionCap)); needed {
			block := &table[index/pkeysPerBlock]
			block.PKeys[index%pkeysPerBlock] = mad.DefaultPKey
			p.set(call{port: port, answer: block, refused: lacksTable}, block, uint32(index/pkeysPerBlock))
		}
	}
	p.wait()
	for i, table := range tables {
		end := &p.ends[i]
		for _, block := range table {
			end.pkeys = append(end.pkeys, slices.DeleteFunc(block.PKeys[:], func(k mad.PKey) bool { return k.Partition() == 0 })...)
		}
		if len(end.pkeys) == 0 {
			end.pkeys = []mad.PKey{mad.DefaultPKey}
		}
	}
}

// defaultKeyIndex returns where a table that lacks the default key should get it:
// over a limited membership, or else in the first free entry, or else in the last.
func defaultKeyIndex(table []wire.PKeyTable, entries int) (index int, needed bool) {
	if len(table) == 0 {
		return 0, false
	}
	limited, free := none, entries-1
	for i := range entries {
		switch key := table[i/pkeysPerBlock].PKeys[i%pkeysPerBlock]; {
		case key == mad.DefaultPKey:
			return i, false
		case key.Partition() == mad.DefaultPKey.Partition():
			limited = i
		case key.Partition() == 0:
			free = min(free, i)
		}
	}
	if limited != none {
		return limited, true
	}
	return free, true
}
