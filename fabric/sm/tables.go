package sm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// maxReadAhead is the most end ports whose tables are fetched together.
const maxReadAhead = 64

// portTables has the tables that a sweep does not read, by the attribute of their records.
type portTables map[mad.AttrID]interface {
	records(s *subnet, lid mad.LID, yield func(wire.Attribute) bool) error
}

func (m *Manager) newPortTables(ctx context.Context) portTables {
	gate := newFetchGate()
	fetch := func(nodes []*snapshot.Node, ask func(*batch)) {
		gate.enter(nodes)
		defer gate.leave(nodes)
		b := newBatch(ctx, m.client, m.config.Window)
		ask(b)
		b.wait()
		for _, f := range b.failures {
			m.config.Logger.WarnContext(ctx, "a table could not be read, so the SA refuses to list it until the next sweep", "error", f)
		}
	}
	return portTables{
		wire.AttrSLToVLRecord:    &lazyTable[wire.SLToVLRecord, *wire.SLToVLRecord]{fetch: fetch, list: slToVLBlocks},
		wire.AttrVLArbRecord:     &lazyTable[wire.VLArbRecord, *wire.VLArbRecord]{fetch: fetch, list: vlArbBlocks},
		wire.AttrPKeyTableRecord: &lazyTable[wire.PKeyTableRecord, *wire.PKeyTableRecord]{fetch: fetch, list: pkeyBlocks},
		wire.AttrGUIDInfoRecord:  &lazyTable[wire.GUIDInfoRecord, *wire.GUIDInfoRecord]{fetch: fetch, list: guidBlocks},
	}
}

// A lazyTable reads one kind of record from the hardware when it is first wanted, and keeps it.
type lazyTable[T any, P wire.Pointer[T]] struct {
	fetch func(nodes []*snapshot.Node, ask func(*batch))
	list  func(*snapshot.Port, askFunc[T])

	mu    sync.Mutex // never held while a node is asked
	byLID map[mad.LID]*portBlocks[T]
	// A miss at next, a place among the end ports, continues a scan, and fetches twice the last span.
	next, span int
}

// An askFunc asks for the attribute that is part of record.
type askFunc[T any] func(record *T, part wire.Attribute, modifier uint32)

func (t *lazyTable[T, P]) records(s *subnet, lid mad.LID, yield func(wire.Attribute) bool) error {
	for _, block := range t.load(s, lid) {
		if !block.answered {
			return fmt.Errorf("LID %d did not give its table", lid)
		}
		if block.record != nil && !yield(P(block.record)) {
			break
		}
	}
	return nil
}

// A fetched is one block of a table. A node may answer that it has none.
type fetched[T any] struct {
	record   *T
	answered bool
}

// A portBlocks is one end port's part of a table.
type portBlocks[T any] struct {
	end        *snapshot.Port
	blocks     []fetched[T]
	unanswered int
	settled    chan struct{} // closed once blocks may be read
}

func (t *lazyTable[T, P]) load(s *subnet, lid mad.LID) []fetched[T] {
	wanted, claimed := t.claim(s, lid)
	if claimed != nil {
		nodes := make([]*snapshot.Node, len(claimed))
		for i, port := range claimed {
			nodes[i] = port.end.Node
		}
		t.fetch(nodes, func(b *batch) {
			for _, port := range claimed {
				t.ask(b, port)
			}
		})
		for _, port := range claimed {
			if port.unanswered > 0 {
				close(port.settled)
			}
		}
	}
	<-wanted.settled
	return wanted.blocks
}

// claim returns lid's part of the table. If nobody has asked for that yet, it
// also returns the ports that the caller must fetch.
func (t *lazyTable[T, P]) claim(s *subnet, lid mad.LID) (wanted *portBlocks[T], claimed []*portBlocks[T]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.byLID[lid]; known != nil {
		return known, nil
	}
	if t.byLID == nil {
		t.byLID = map[mad.LID]*portBlocks[T]{}
	}
	ends := s.EndPorts()
	first, _ := slices.BinarySearchFunc(ends, lid, func(end sa.EndPort, lid mad.LID) int { return cmp.Compare(end.Node.LID, lid) })
	if first != t.next {
		t.span = 0
	}
	t.span = min(max(2*t.span, 1), maxReadAhead)
	t.next = min(first+t.span, len(ends))
	for i := first; i < t.next; i++ {
		if end, err := s.view.Owner(ends[i].Node.LID); err == nil && t.byLID[end.LID] == nil {
			port := &portBlocks[T]{end: end, settled: make(chan struct{})}
			t.byLID[end.LID], claimed = port, append(claimed, port)
		}
	}
	return t.byLID[lid], claimed
}

// ask settles a port with its last answer, so that its readers do not wait for a silent one in the same batch.
func (t *lazyTable[T, P]) ask(b *batch, port *portBlocks[T]) {
	t.list(port.end, func(*T, wire.Attribute, uint32) { port.unanswered++ })
	port.blocks = make([]fetched[T], port.unanswered)
	if port.unanswered == 0 {
		close(port.settled)
	}
	next := 0
	t.list(port.end, func(record *T, part wire.Attribute, modifier uint32) {
		place := &port.blocks[next]
		next++
		answered := func(record *T) {
			*place = fetched[T]{record, true}
			port.unanswered--
			if port.unanswered == 0 {
				close(port.settled)
			}
		}
		refused := func(asked *snapshot.Port, err error) bool {
			if lacksTable(asked, err) {
				answered(nil)
			}
			return place.answered
		}
		b.get(call{port: port.end, answer: part, refused: refused, done: func() { answered(record) }}, modifier)
	})
}

// lacksTable accepts a node's word that it has no such table.
func lacksTable(_ *snapshot.Port, err error) bool {
	return errors.Is(err, mad.StatusUnsupportedAttr) || errors.Is(err, mad.StatusInvalidValue)
}

// knownPorts returns the ports that go by end's LID and answered the sweep.
func knownPorts(end *snapshot.Port) (known []*snapshot.Port) {
	ports := portsOf(end)
	for i := range ports {
		if ports[i].Info != nil {
			known = append(known, &ports[i])
		}
	}
	return known
}

// selector returns how a modifier names a port. An adapter answers for the port that was asked.
func selector(p *snapshot.Port) uint32 {
	if p.Node.IsSwitch() {
		return uint32(p.Number)
	}
	return 0
}

func blocksFor(entries, perBlock int) int { return (entries + perBlock - 1) / perBlock }

func slToVLBlocks(end *snapshot.Port, ask askFunc[wire.SLToVLRecord]) {
	for _, out := range knownPorts(end) {
		for in := range portsOf(end) {
			r := &wire.SLToVLRecord{LID: end.LID, InPort: uint8(in), OutPort: uint8(selector(out))}
			ask(r, &r.SLToVLTable, uint32(in)<<8|selector(out))
		}
	}
}

func vlArbBlocks(end *snapshot.Port, ask askFunc[wire.VLArbRecord]) {
	const perBlock, firstLow, firstHigh = len(wire.VLArbTable{}.Entries), 1, 3
	for _, port := range knownPorts(end) {
		if isBasePort0(port) {
			continue
		}
		askFrom := func(first int, entries uint8) {
			for block := range min(blocksFor(int(entries), perBlock), firstHigh-firstLow) {
				r := &wire.VLArbRecord{LID: end.LID, Port: port.Number, Block: uint8(first + block)}
				ask(r, &r.VLArbTable, uint32(r.Block)<<16|selector(port))
			}
		}
		askFrom(firstLow, port.Info.VLArbLowCap)
		askFrom(firstHigh, port.Info.VLArbHighCap)
	}
}

func pkeyBlocks(end *snapshot.Port, ask askFunc[wire.PKeyTableRecord]) {
	for _, port := range knownPorts(end) {
		entries := port.Node.Info.PartitionCap
		if port != end {
			if port.Info.State == mad.PortDown {
				continue // as in OpenSM
			}
			entries = port.Node.Switch.PartitionEnforcementCap
		}
		for block := range blocksFor(int(entries), pkeysPerBlock) {
			r := &wire.PKeyTableRecord{LID: end.LID, Port: port.Number, Block: uint16(block)}
			ask(r, &r.PKeyTable, pkeyModifier(port, block))
		}
	}
}

func guidBlocks(end *snapshot.Port, ask askFunc[wire.GUIDInfoRecord]) {
	for block := range blocksFor(int(end.Info.GUIDCap), len(wire.GUIDInfo{}.GUIDs)) {
		r := &wire.GUIDInfoRecord{LID: end.LID, Block: uint8(block)}
		ask(r, &r.GUIDInfo, uint32(block))
	}
}
