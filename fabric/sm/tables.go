package sm

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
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
	list  func(*endPort, askFunc[T])

	mu    sync.Mutex // never held while a node is asked
	byLID map[mad.LID]*portBlocks[T]
	// A miss at next continues a scan, and fetches twice the last span.
	next mad.LID
	span int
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
	end        *endPort
	blocks     []fetched[T]
	unanswered int
	settled    chan struct{} // closed once blocks may be read
}

func (t *lazyTable[T, P]) load(s *subnet, lid mad.LID) []fetched[T] {
	wanted, claimed := t.claim(s, lid)
	if claimed != nil {
		nodes := make([]*snapshot.Node, len(claimed))
		for i, port := range claimed {
			nodes[i] = port.end.port.Node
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
	if lid != t.next {
		t.span = 0
	}
	t.span, t.next = min(max(2*t.span, 1), maxReadAhead), lid
	for left := t.span; left > 0 && int(t.next) < len(s.owners); left-- {
		if t.byLID[t.next] == nil {
			port := &portBlocks[T]{end: &s.ends[s.owners[t.next]], settled: make(chan struct{})}
			t.byLID[t.next], claimed = port, append(claimed, port)
		}
		t.next = s.baseLIDAfter(t.next)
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
		b.get(call{port: port.end.port, answer: part, refused: refused, done: func() { answered(record) }}, modifier)
	})
}

// lacksTable accepts a node's word that it has no such table.
func lacksTable(_ *snapshot.Port, err error) bool {
	return errors.Is(err, mad.StatusUnsupportedAttr) || errors.Is(err, mad.StatusInvalidValue)
}

// baseLIDAfter returns the first LID of the next end port, or one that is past them all.
func (s *subnet) baseLIDAfter(lid mad.LID) mad.LID {
	owner := s.owners[lid]
	for int(lid) < len(s.owners) && (s.owners[lid] == owner || s.owners[lid] == none) {
		lid++
	}
	return lid
}

// knownPorts yields the ports that go by end's LID and answered the sweep.
func (end *endPort) knownPorts(yield func(*snapshot.Port) bool) {
	ports := end.ports()
	for i := range ports {
		if ports[i].Info != nil && !yield(&ports[i]) {
			return
		}
	}
}

// selector returns how a modifier names a port. An adapter answers for the port that was asked.
func selector(p *snapshot.Port) uint32 {
	if p.Node.IsSwitch() {
		return uint32(p.Number)
	}
	return 0
}

func blocksFor(entries, perBlock int) int { return (entries + perBlock - 1) / perBlock }

func slToVLBlocks(end *endPort, ask askFunc[wire.SLToVLRecord]) {
	for out := range end.knownPorts {
		for in := range end.ports() {
			r := &wire.SLToVLRecord{LID: end.lid, InPort: uint8(in), OutPort: uint8(selector(out))}
			ask(r, &r.SLToVLTable, uint32(in)<<8|selector(out))
		}
	}
}

func vlArbBlocks(end *endPort, ask askFunc[wire.VLArbRecord]) {
	const perBlock, firstLow, firstHigh = len(wire.VLArbTable{}.Entries), 1, 3
	for port := range end.knownPorts {
		if isBasePort0(port) {
			continue
		}
		askFrom := func(first int, entries uint8) {
			for block := range min(blocksFor(int(entries), perBlock), firstHigh-firstLow) {
				r := &wire.VLArbRecord{LID: end.lid, Port: port.Number, Block: uint8(first + block)}
				ask(r, &r.VLArbTable, uint32(r.Block)<<16|selector(port))
			}
		}
		askFrom(firstLow, port.Info.VLArbLowCap)
		askFrom(firstHigh, port.Info.VLArbHighCap)
	}
}

func pkeyBlocks(end *endPort, ask askFunc[wire.PKeyTableRecord]) {
	for port := range end.knownPorts {
		entries := port.Node.Info.PartitionCap
		if port != end.port {
			if port.Info.State == mad.PortDown {
				continue // as in OpenSM
			}
			entries = port.Node.Switch.PartitionEnforcementCap
		}
		for block := range blocksFor(int(entries), pkeysPerBlock) {
			r := &wire.PKeyTableRecord{LID: end.lid, Port: port.Number, Block: uint16(block)}
			ask(r, &r.PKeyTable, selector(port)<<16|uint32(block))
		}
	}
}

func guidBlocks(end *endPort, ask askFunc[wire.GUIDInfoRecord]) {
	for block := range blocksFor(int(end.port.Info.GUIDCap), len(wire.GUIDInfo{}.GUIDs)) {
		r := &wire.GUIDInfoRecord{LID: end.lid, Block: uint8(block)}
		ask(r, &r.GUIDInfo, uint32(block))
	}
}
