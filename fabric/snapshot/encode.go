package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// An encoder writes one record at a time. After an error it writes nothing.
type encoder struct {
	w       io.Writer
	buf     []byte
	written int64
	err     error
}

// encode writes the unpacked records of a valid snapshot.
func encode(w io.Writer, s *Snapshot) error {
	e := &encoder{w: w}
	e.record(recordHeader, func() { e.header(s) })
	for _, n := range s.Nodes {
		e.record(recordNode, func() { e.node(n) })
	}
	for _, m := range s.Managers {
		e.record(recordManager, func() { e.manager(m) })
	}
	for _, g := range s.Gaps {
		e.record(recordGap, func() { e.gap(g) })
	}
	for _, p := range s.Around {
		e.record(recordAround, func() { e.ref(aroundPort, p) })
	}
	for _, name := range s.Absent {
		e.record(recordAbsent, func() { e.text(nameText, name) })
	}
	for _, name := range s.Elsewhere {
		e.record(recordElsewhere, func() { e.text(nameText, name) })
	}
	return e.err
}

func (e *encoder) record(number protowire.Number, fill func()) {
	if e.err != nil {
		return
	}
	e.buf = e.buf[:0]
	e.message(number, fill)
	e.written += int64(len(e.buf))
	if len(e.buf) > maxRecord || e.written > maxUnpacked {
		e.err = fmt.Errorf("%w: the limits are %d bytes for a record and %d in all, unpacked", ErrTooLarge, maxRecord, maxUnpacked)
		return
	}
	_, e.err = e.w.Write(e.buf)
}

func (e *encoder) header(s *Snapshot) {
	e.time(headerStart, s.Start)
	e.time(headerEnd, s.End)
	e.text(headerSource, string(s.Source))
	e.flag(headerSimulated, s.Simulated)
	e.nonzero(headerParts, uint64(s.Parts))
	e.flag(headerPartial, s.Around != nil)
	e.ref(headerOrigin, s.Origin)
}

func (e *encoder) node(n *Node) {
	e.attribute(nodeInfo, &n.Info)
	e.text(nodeDescription, n.Description)
	e.text(nodeMappedName, n.MappedName)
	if n.Switch != nil {
		e.attribute(nodeSwitchInfo, n.Switch)
	}
	if t := n.Forwarding; t != nil {
		e.bytes(nodeTable, t.Ports)
		if t.Unread != nil {
			e.message(nodeUnread, func() {
				for _, unread := range t.Unread {
					e.buf = append(e.buf, byte(protowire.EncodeBool(unread)))
				}
			})
		}
	}
	ports := n.usedPorts()
	for i := range ports {
		e.message(nodePort, func() { e.port(&ports[i]) })
	}
	e.registers(nodeRegister, n.Registers)
	e.flag(nodeEnhancedPort0, n.EnhancedPort0)
}

func (e *encoder) port(p *Port) {
	e.ref(portPeer, p.Peer)
	e.nonzero(portGUID, uint64(p.GUID))
	e.nonzero(portState, uint64(p.State))
	e.nonzero(portLID, uint64(p.LID))
	e.nonzero(portLMC, uint64(p.LMC))
	e.nonzero(portWidth, uint64(p.Rate.Width))
	e.nonzero(portSpeed, uint64(p.Rate.Speed))
	e.nonzero(portSupportedWidth, uint64(p.Supported.Width))
	e.nonzero(portSupportedSpeed, uint64(p.Supported.Speed))
	if p.Info != nil {
		info := *p.Info
		info.MKey = 0
		e.attribute(portInfo, &info)
	}
	if p.Mellanox != nil {
		e.attribute(portMellanox, p.Mellanox)
	}
	if p.Extended != nil {
		e.attribute(portExtended, p.Extended)
	}
	if p.PKeys != nil {
		e.message(portPKeys, func() {
			for _, key := range p.PKeys {
				e.buf = binary.BigEndian.AppendUint16(e.buf, uint16(key))
			}
		})
	}
	e.counters(portCounters, p.Counters)
	e.counters(portEarlier, p.Earlier)
	if p.Path.Hops() > 0 {
		e.text(portPath, p.Path.String())
	}
	e.registers(portRegister, p.Registers)
}

func (e *encoder) counters(number protowire.Number, c *pm.Counters) {
	if c == nil {
		return
	}
	e.message(number, func() {
		e.time(countersTime, c.Time)
		for _, counter := range allCounters {
			value, supported := c.Value(counter)
			if !supported {
				continue
			}
			field := countersFirst + protowire.Number(counter)
			e.uint(field, value)
			if c.Saturated(counter) {
				e.uint(countersSaturated, uint64(field))
			}
		}
	})
}

func (e *encoder) registers(number protowire.Number, registers []Register) {
	for _, r := range registers {
		e.message(number, func() {
			e.nonzero(registerID, uint64(r.ID))
			e.nonzero(registerIndex, uint64(r.Index))
			if r.Data != nil {
				e.bytes(registerData, r.Data)
			}
		})
	}
}

func (e *encoder) manager(m Manager) {
	e.ref(managerPort, m.Port)
	if m.Info != nil {
		info := *m.Info
		info.SMKey = 0
		e.attribute(managerInfo, &info)
	}
}

func (e *encoder) gap(g Gap) {
	e.ref(gapPort, g.Port)
	e.text(gapMissing, string(g.Missing))
	e.text(gapText, g.Err.Error())
	for _, cause := range causes {
		if errors.Is(g.Err, cause.err) {
			e.text(gapCause, cause.name)
		}
	}
	if status, ok := errors.AsType[mad.Status](g.Err); ok {
		e.uint(gapStatus, uint64(status))
	}
}

// message writes a field that holds whatever fill appends.
func (e *encoder) message(number protowire.Number, fill func()) {
	e.buf = protowire.AppendTag(e.buf, number, protowire.BytesType)
	start := len(e.buf)
	fill()
	var length [binary.MaxVarintLen64]byte
	e.buf = slices.Insert(e.buf, start, protowire.AppendVarint(length[:0], uint64(len(e.buf)-start))...)
}

func (e *encoder) attribute(number protowire.Number, a wire.Attribute) {
	e.message(number, func() {
		e.buf = append(e.buf, make([]byte, a.Size())...)
		a.Put(e.buf[len(e.buf)-a.Size():])
	})
}

func (e *encoder) bytes(number protowire.Number, b []byte) {
	e.buf = protowire.AppendBytes(protowire.AppendTag(e.buf, number, protowire.BytesType), b)
}

func (e *encoder) text(number protowire.Number, s string) {
	if s != "" {
		e.buf = protowire.AppendString(protowire.AppendTag(e.buf, number, protowire.BytesType), s)
	}
}

func (e *encoder) uint(number protowire.Number, v uint64) {
	e.buf = protowire.AppendVarint(protowire.AppendTag(e.buf, number, protowire.VarintType), v)
}

func (e *encoder) nonzero(number protowire.Number, v uint64) {
	if v != 0 {
		e.uint(number, v)
	}
}

func (e *encoder) flag(number protowire.Number, set bool) {
	e.nonzero(number, protowire.EncodeBool(set))
}

func (e *encoder) time(number protowire.Number, t time.Time) {
	if !t.IsZero() {
		e.uint(number, uint64(t.UnixNano()))
	}
}

func (e *encoder) ref(number protowire.Number, p *Port) {
	if p != nil {
		e.uint(number, uint64(refOf(p)))
	}
}
