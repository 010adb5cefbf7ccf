package sim

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	blockSize     = 64
	pkeysPerBlock = blockSize / 2
	guidsPerBlock = blockSize / 8
	mlidsPerBlock = blockSize / 2
	portsPerMask  = 16
	noRoute       = 255
)

// A block is the data of one SMP, as on the wire.
type block [blockSize]byte

// What tables hold at power-on.
var (
	emptyBlock   block
	noRoutes     = block(bytes.Repeat([]byte{noRoute}, blockSize))
	defaultVLs   = block{0x01, 0x23, 0x45, 0x67, 0x01, 0x23, 0x45, 0x67}
	defaultTurns = block{0, 4, 1, 4, 2, 4, 3, 4, 4, 4, 5, 4, 6, 4, 7, 4}
	defaultPKeys = []mad.PKey{mad.DefaultPKey}
)

// A routeTable is a linear forwarding table. A block that never had a route is nil.
type routeTable []*block

func (t routeTable) block(index uint32) *block {
	if index >= uint32(len(t)) || t[index] == nil {
		return &noRoutes
	}
	return t[index]
}

func (t routeTable) lookUp(lid mad.LID) uint8 { return t.block(uint32(lid) / blockSize)[lid%blockSize] }

func (t *routeTable) set(index uint32, routes *block) {
	if held := t.block(index); held != &noRoutes {
		*held = *routes
	} else if *routes != noRoutes {
		if missing := int(index) + 1 - len(*t); missing > 0 {
			*t = append(*t, make(routeTable, missing)...)
		}
		(*t)[index] = new(*routes)
	}
}

func (r *request) linearFT() mad.Status {
	n := r.in.node
	if r.modifier >= uint32(unicastCap)/blockSize {
		return mad.StatusInvalidValue
	}
	if r.set {
		n.routes.set(r.modifier, r.data)
	}
	*r.data = *n.routes.block(r.modifier)
	return 0
}

// A blockKey names a block of one of the tables that forwarding does not consult at every hop.
type blockKey struct {
	attr  mad.AttrID
	index uint16
	port  uint8
}

// store answers for a block that holds initial until it is set.
func (r *request) store(port uint8, index uint32, initial *block) mad.Status {
	n, key := r.in.node, blockKey{r.attr, uint16(index), port}
	switch held := n.stored[key]; {
	case held != nil && r.set:
		*held = *r.data
	case held != nil:
		*r.data = *held
	case !r.set:
		*r.data = *initial
	case *r.data != *initial:
		if n.stored == nil {
			n.stored = map[blockKey]*block{}
		}
		n.stored[key] = new(*r.data)
	}
	return 0
}

func (r *request) multicastFT() mad.Status {
	position, index := r.modifier>>28, r.modifier&0x1ff
	ports := len(r.in.node.ports) - int(position)*portsPerMask
	if ports <= 0 || index >= multicastCap/mlidsPerBlock {
		return mad.StatusInvalidValue
	}
	present := uint16(1)<<min(ports, portsPerMask) - 1
	for mask := range slices.Chunk(r.data[:], 2) {
		binary.BigEndian.PutUint16(mask, binary.BigEndian.Uint16(mask)&present)
	}
	return r.store(uint8(position), index, &emptyBlock)
}

func (r *request) slToVL() mad.Status {
	in, out := r.tablePort(r.modifier>>8&0xff), r.tablePort(r.modifier&0xff)
	if in == nil || out == nil {
		return mad.StatusInvalidValue
	}
	clear(r.data[new(wire.SLToVLTable).Size():])
	return r.store(out.number, uint32(in.number), &defaultVLs)
}

func (r *request) vlArbitration() mad.Status {
	const lowPriority, highPriority = 1, 3 // blocks 2 and 4 are for entries past the 32nd
	p, index := r.tablePort(r.modifier&0xffff), r.modifier>>16
	if p == nil || p.isBasePort0() || index != lowPriority && index != highPriority {
		return mad.StatusInvalidValue
	}
	clear(r.data[2*vlArbCap:])
	return r.store(p.number, index, &defaultTurns)
}

func (r *request) guidInfo() mad.Status {
	p := r.in.endPort()
	room := int64(p.info.GUIDCap) - int64(r.modifier)*guidsPerBlock
	if room <= 0 {
		return mad.StatusInvalidValue
	}
	clear(r.data[8*min(room, guidsPerBlock):])
	status := r.store(p.number, r.modifier, &emptyBlock)
	if r.modifier == 0 {
		binary.BigEndian.PutUint64(r.data[:], uint64(p.guid())) // the first is read-only
	}
	return status
}

// gid returns an entry of an end port's GID table, if it is in use.
func (p *port) gid(index uint8) (mad.GID, bool) {
	guid := p.guid()
	if index != 0 {
		aliases := p.node.stored[blockKey{wire.AttrGUIDInfo, uint16(index / guidsPerBlock), p.number}]
		if aliases == nil {
			return mad.GID{}, false
		}
		guid = mad.GUID(binary.BigEndian.Uint64(aliases[index%guidsPerBlock*8:]))
	}
	return p.info.GIDPrefix.GID(guid), guid != 0
}

// gidIndex returns where an end port's table holds gid.
func (p *port) gidIndex(gid mad.GID) (uint8, bool) {
	const wellKnownSA = 0x0200000000000002
	for index := range p.info.GUIDCap {
		if held, ok := p.gid(index); ok && held == gid {
			return index, true
		}
	}
	return 0, gid == p.info.GIDPrefix.GID(wellKnownSA)
}

func (r *request) pkeyTable() mad.Status {
	p, first := r.tablePort(r.modifier>>16), int(r.modifier&0xffff)*pkeysPerBlock
	if p == nil || first >= p.pkeyCap() {
		return mad.StatusInvalidValue
	}
	var table wire.PKeyTable
	if r.set {
		_ = table.Decode(r.data[:]) // a block is never too short
		p.setPKeys(first, table.PKeys[:min(pkeysPerBlock, p.pkeyCap()-first)])
	}
	for i := range table.PKeys {
		table.PKeys[i] = p.pkey(first + i)
	}
	table.Put(r.data[:])
	return 0
}

func (p *port) pkeyCap() int {
	if p.isEndPort() {
		return int(p.node.partitionCap)
	}
	return int(p.node.switchInfo.PartitionEnforcementCap)
}

// heldPKeys returns the start of the P_Key table. The rest is zero.
func (p *port) heldPKeys() []mad.PKey {
	if p.pkeys == nil {
		return defaultPKeys
	}
	return p.pkeys
}

func (p *port) pkey(index int) mad.PKey {
	if held := p.heldPKeys(); index < len(held) {
		return held[index]
	}
	return 0
}

func (p *port) setPKeys(first int, keys []mad.PKey) {
	for i, key := range keys {
		index := first + i
		if key == p.pkey(index) {
			continue
		}
		if p.pkeys == nil {
			p.pkeys = slices.Clone(defaultPKeys)
		}
		for len(p.pkeys) <= index {
			p.pkeys = append(p.pkeys, 0)
		}
		p.pkeys[index] = key
	}
}

// matchPKey returns the entry of p's table that admits a packet with key. Two limited members cannot talk.
func (p *port) matchPKey(key mad.PKey) (index uint16, ok bool) {
	index, ok = mad.Port{PKeys: p.heldPKeys()}.PKeyIndex(key)
	return index, ok && (key.IsFull() || p.pkey(int(index)).IsFull())
}

// inPartition is the laxer test of a switch port that enforces partitions: it must pass a limited member's own packets.
func (p *port) inPartition(key mad.PKey) bool {
	_, ok := mad.Port{PKeys: p.heldPKeys()}.PKeyIndex(key)
	return ok
}
