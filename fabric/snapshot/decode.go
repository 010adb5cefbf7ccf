package snapshot

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A decoder builds a snapshot from one record at a time. It keeps its first error.
type decoder struct {
	s       *Snapshot
	forward []forwardRef
	records int
	size    size
	err     error
}

// A forwardRef is a pointer to a port whose node may be yet to come.
type forwardRef struct {
	pointer **Port
	ref     portRef
}

// decode reads unpacked records to their end, which must come within limit bytes.
func decode(r io.Reader, limit int64) (*Snapshot, error) {
	d := &decoder{s: new(Snapshot)}
	in := bufio.NewReaderSize(r, 32<<10)
	var body bytes.Buffer // grows as bytes arrive, whatever length a record claims
	for left := limit; d.err == nil; {
		head, err := in.Peek(2 * binary.MaxVarintLen64)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if len(head) == 0 {
			return d.finish()
		}
		d.records++
		number, length, headSize := parseRecordHead(head)
		if headSize < 0 || length > maxRecord {
			d.corrupt("it has no valid type and length")
			break
		}
		total := int64(headSize) + int64(length)
		if left -= total; left < 0 {
			return nil, fmt.Errorf("%w: the limit for a snapshot is %d bytes, unpacked", ErrTooLarge, limit)
		}
		body.Reset()
		if _, err := io.CopyN(&body, in, total); err != nil {
			return nil, err
		}
		d.record(number, body.Bytes()[headSize:])
	}
	return nil, d.err
}

// parseRecordHead returns a negative size if head does not start with a tag and a length.
func parseRecordHead(head []byte) (number protowire.Number, length uint64, size int) {
	number, typ, tagSize := protowire.ConsumeTag(head)
	if tagSize < 0 || typ != protowire.BytesType {
		return 0, 0, -1
	}
	length, lengthSize := protowire.ConsumeVarint(head[tagSize:])
	if lengthSize < 0 {
		return 0, 0, -1
	}
	return number, length, tagSize + lengthSize
}

func (d *decoder) finish() (*Snapshot, error) {
	for _, f := range d.forward {
		if *f.pointer = d.s.port(f.ref); *f.pointer == nil {
			return nil, fmt.Errorf("%w: it names port %d of node %d, which it does not hold", ErrCorrupt, f.ref&0xff, f.ref>>8)
		}
	}
	if err := d.s.validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return d.s, nil
}

// count adds to one of the numbers in d.size, and fails the decoder if that passes a limit.
func (d *decoder) count(number *int, more int) {
	if *number += more; d.err == nil {
		d.err = d.size.check()
	}
}

func (d *decoder) record(number protowire.Number, body []byte) {
	if (number == recordHeader) != (d.records == 1) {
		d.corrupt("the header must come first, and only there")
	}
	switch number {
	case recordHeader:
		d.header(body)
	case recordNode:
		d.node(body)
	case recordManager:
		d.manager(body)
	case recordGap:
		d.gap(body)
	case recordAround:
		d.around(body)
	case recordAbsent:
		d.s.Absent = append(d.s.Absent, d.name(body))
	case recordElsewhere:
		d.s.Elsewhere = append(d.s.Elsewhere, d.name(body))
	}
}

func (d *decoder) header(body []byte) {
	s := d.s
	var origin *portRef
	for f := range d.fields(body) {
		switch f.number {
		case headerStart:
			s.Start = f.time()
		case headerEnd:
			s.End = f.time()
		case headerSource:
			s.Source = Source(f.text())
		case headerSimulated:
			s.Simulated = f.flag()
		case headerParts:
			s.Parts = Parts(unsigned[uint64](f)) & knownParts
		case headerPartial:
			if f.flag() {
				s.Around = []*Port{}
			}
		case headerOrigin:
			origin = new(unsigned[portRef](f))
		}
	}
	if origin != nil {
		d.forward = append(d.forward, forwardRef{&s.Origin, *origin})
	}
}

func (d *decoder) node(body []byte) {
	// The ports are counted first, so that none is allocated on the word of NodeInfo alone.
	var info wire.NodeInfo
	var ports int
	for f := range d.fields(body) {
		switch f.number {
		case nodeInfo:
			info = *attribute[wire.NodeInfo](f)
		case nodePort:
			ports++
		}
	}
	if info.NodeType == wire.NodeSwitch {
		ports--
	}
	if ports != int(info.NumPorts) {
		d.corrupt("it holds %d of its node's %d ports", ports, info.NumPorts)
	}
	d.count(&d.size.nodes, 1)
	d.count(&d.size.ports, ports)
	if d.err != nil {
		return
	}
	n := d.s.AddNode(info, "")
	toCome := n.usedPorts()
	var unread []bool
	for f := range d.fields(body) {
		switch f.number {
		case nodeDescription:
			n.Description = f.text()
		case nodeMappedName:
			n.MappedName = f.text()
		case nodeSwitchInfo:
			n.Switch = attribute[wire.SwitchInfo](f)
		case nodeEnhancedPort0:
			n.EnhancedPort0 = f.flag()
		case nodeTable:
			n.Forwarding = &Table{Ports: f.clone()}
		case nodeUnread:
			unread = make([]bool, len(f.bytes()))
			for block, b := range f.bytes() {
				unread[block] = b != 0
			}
		case nodePort:
			d.port(&toCome[0], f.bytes())
			toCome = toCome[1:]
		case nodeRegister:
			n.Registers = append(n.Registers, d.register(f.bytes()))
		}
	}
	if n.Forwarding != nil {
		n.Forwarding.Unread = unread
	}
}

func (d *decoder) port(p *Port, body []byte) {
	p.GUID = 0
	var peer portRef
	var cabled bool
	for f := range d.fields(body) {
		switch f.number {
		case portPeer:
			peer, cabled = unsigned[portRef](f), true
		case portGUID:
			p.GUID = unsigned[mad.GUID](f)
		case portState:
			p.State = unsigned[mad.PortState](f)
		case portLID:
			p.LID = unsigned[mad.LID](f)
		case portLMC:
			p.LMC = unsigned[uint8](f)
		case portWidth:
			p.Rate.Width = unsigned[wire.Width](f)
		case portSpeed:
			p.Rate.Speed = unsigned[wire.Speed](f)
		case portSupportedWidth:
			p.Supported.Width = unsigned[wire.Width](f)
		case portSupportedSpeed:
			p.Supported.Speed = unsigned[wire.Speed](f)
		case portInfo:
			p.Info = attribute[wire.PortInfo](f)
			p.Info.MKey = 0
		case portMellanox:
			p.Mellanox = attribute[wire.MellanoxPortInfo](f)
		case portExtended:
			p.Extended = attribute[wire.PortInfoExtended](f)
		case portPKeys:
			p.PKeys = d.pkeys(f.bytes())
		case portCounters:
			p.Counters = d.counters(f.bytes())
		case portEarlier:
			p.Earlier = d.counters(f.bytes())
		case portPath:
			p.Path = d.path(f.bytes())
		case portRegister:
			p.Registers = append(p.Registers, d.register(f.bytes()))
		}
	}
	if cabled {
		d.forward = append(d.forward, forwardRef{&p.Peer, peer})
	}
}

func (d *decoder) pkeys(b []byte) []mad.PKey {
	if len(b)%2 != 0 {
		d.corrupt("a P_Key table has %d bytes", len(b))
	}
	keys := make([]mad.PKey, len(b)/2)
	for i := range keys {
		keys[i] = mad.PKey(binary.BigEndian.Uint16(b[2*i:]))
	}
	return keys
}

func (d *decoder) path(text []byte) qp0.Path {
	if len(text) > len("0")+qp0.MaxHops*len(",254") {
		d.corrupt("a directed route has %d bytes", len(text))
		return qp0.Path{}
	}
	path, err := qp0.ParsePath(string(text))
	if err != nil {
		d.corrupt("%v", err)
	}
	return path
}

func (d *decoder) counters(body []byte) *pm.Counters {
	c := new(pm.Counters)
	var saturated [256]bool
	known := func(number uint64) (pm.Counter, bool) {
		index := number - uint64(countersFirst)
		return pm.Counter(index), index < uint64(len(allCounters))
	}
	for f := range d.fields(body) {
		switch f.number {
		case countersTime:
			c.Time = f.time()
		case countersSaturated:
			if counter, ok := known(unsigned[uint64](f)); ok {
				saturated[counter] = true
			}
		default:
			if counter, ok := known(uint64(f.number)); ok {
				c.Set(counter, unsigned[uint64](f), false)
			}
		}
	}
	for _, counter := range allCounters {
		if !saturated[counter] {
			continue
		}
		if value, supported := c.Value(counter); supported {
			c.Set(counter, value, true)
		}
	}
	return c
}

func (d *decoder) register(body []byte) (r Register) {
	d.count(&d.size.entries, 1)
	for f := range d.fields(body) {
		switch f.number {
		case registerID:
			r.ID = unsigned[uint16](f)
		case registerIndex:
			r.Index = unsigned[uint32](f)
		case registerData:
			r.Data = f.clone()
		}
	}
	return r
}

// knownPort returns the port that f names, whose node must have come already.
func (d *decoder) knownPort(f field) *Port {
	p := d.s.port(unsigned[portRef](f))
	if p == nil {
		d.corrupt("it names a port that no earlier record holds")
	}
	return p
}

func (d *decoder) manager(body []byte) {
	d.count(&d.size.entries, 1)
	var m Manager
	for f := range d.fields(body) {
		switch f.number {
		case managerPort:
			m.Port = d.knownPort(f)
		case managerInfo:
			m.Info = attribute[wire.SMInfo](f)
			m.Info.SMKey = 0
		}
	}
	d.s.Managers = append(d.s.Managers, m)
}

func (d *decoder) gap(body []byte) {
	d.count(&d.size.entries, 1)
	err := new(savedError)
	g := Gap{Err: err}
	for f := range d.fields(body) {
		switch f.number {
		case gapPort:
			g.Port = d.knownPort(f)
		case gapMissing:
			g.Missing = Item(f.text())
		case gapText:
			err.text = f.text()
		case gapCause:
			for _, cause := range causes {
				if string(f.bytes()) == cause.name && !errors.Is(err, cause.err) {
					err.wrapped = append(err.wrapped, cause.err)
				}
			}
		case gapStatus:
			if _, again := errors.AsType[mad.Status](err); !again {
				err.wrapped = append(err.wrapped, unsigned[mad.Status](f))
			}
		}
	}
	d.s.Gaps = append(d.s.Gaps, g)
}

func (d *decoder) name(body []byte) (name string) {
	d.count(&d.size.entries, 1)
	for f := range d.fields(body) {
		if f.number == nameText {
			name = f.text()
		}
	}
	return name
}

func (d *decoder) around(body []byte) {
	d.count(&d.size.entries, 1)
	var p *Port
	for f := range d.fields(body) {
		if f.number == aroundPort {
			p = d.knownPort(f)
		}
	}
	d.s.Around = append(d.s.Around, p)
}
