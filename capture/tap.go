package capture

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// A TapConfig holds the options of [Tap].
type TapConfig struct {
	// ShowKeys keeps M_Keys, SM_Keys and ServiceKeys, which are otherwise recorded as zero.
	ShowKeys bool
	// OnError, if set, is called once when recording fails. It must not use the transport.
	OnError func(error)
}

// Tap returns a transport that records all that t sends and receives, as a
// pcap file. Packets reach w before Send or Recv returns, so a slow w slows
// them. If a write fails, recording stops, traffic goes on, and Close returns
// the error. Close closes t but not w. If Tap fails, t stays open.
//
// The tap is above the kernel, which has yet to fill in the top half of a
// request's TID: that half is recorded as zero. The headers in front of each
// MAD are rebuilt from its address and from the latest result of Port. A
// message that t segments or reassembles is recorded as its DATA segments.
func Tap(ctx context.Context, t mad.Transport, w io.Writer, config TapConfig) (mad.Transport, error) {
	port, err := t.Port(ctx)
	if err != nil {
		return nil, err
	}
	file, err := newWriter(w)
	if err != nil {
		return nil, err
	}
	return &tap{Transport: t, config: config, file: file, port: port}, nil
}

type tap struct {
	mad.Transport
	config TapConfig

	mu      sync.Mutex
	file    *writer
	port    mad.Port
	sending []*sendBatch
	scratch [mad.Size]byte
	err     error
}

// A sendBatch is a Send in progress. Only what was sent is recorded, yet an
// answer may come before Send returns, and must not precede its request.
type sendBatch struct {
	packets  []mad.Packet
	time     time.Time
	recorded int
}

func (t *tap) Send(packets []mad.Packet) (int, error) {
	t.learnLID(packets)
	batch := &sendBatch{packets: packets, time: time.Now()}
	t.mu.Lock()
	t.sending = append(t.sending, batch)
	t.mu.Unlock()

	n, err := t.Transport.Send(packets)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.sending = slices.DeleteFunc(t.sending, func(b *sendBatch) bool { return b == batch })
	t.recordSent(batch, n)
	t.flush()
	return n, err
}

func (t *tap) Recv(packets []mad.Packet) (int, error) {
	n, err := t.Transport.Recv(packets)
	now := time.Now()
	t.learnLID(packets[:n])
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range packets[:n] {
		if p := &packets[i]; !p.TimedOut {
			t.recordCauses(p.Data)
			t.record(p, now, false)
		}
	}
	t.flush()
	return n, err
}

func (t *tap) Port(ctx context.Context) (mad.Port, error) {
	port, err := t.Transport.Port(ctx)
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.port = port
		t.port.PKeys = slices.Clone(port.PKeys)
	}
	return port, err
}

// learnLID reads a port again that had no LID, once its traffic shows that it has one.
func (t *tap) learnLID(packets []mad.Packet) {
	t.mu.Lock()
	unknown := !t.port.LID.IsUnicast() // 0, or 65535 on mlx5
	t.mu.Unlock()
	if unknown && slices.ContainsFunc(packets, func(p mad.Packet) bool { return p.Addr.LID.IsUnicast() }) {
		_, _ = t.Port(context.Background()) // after a failure the LID is recorded as it was
	}
}

func (t *tap) Close() error {
	err := t.Transport.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		return err
	}
	return errors.Join(err, t.err)
}

func (t *tap) flush() {
	if t.err != nil {
		return
	}
	if t.err = t.file.flush(); t.err != nil && t.config.OnError != nil {
		t.config.OnError(t.err)
	}
}

// recordCauses records the sends in progress, as far as they share the low half of an arrival's TID.
func (t *tap) recordCauses(arrival []byte) {
	for _, batch := range t.sending {
		for i, p := range slices.Backward(batch.packets) {
			if min(len(p.Data), len(arrival)) >= mad.HeaderSize && bytes.Equal(p.Data[12:16], arrival[12:16]) {
				t.recordSent(batch, i+1)
				break
			}
		}
	}
}

func (t *tap) recordSent(batch *sendBatch, count int) {
	for ; batch.recorded < count; batch.recorded++ {
		t.record(&batch.packets[batch.recorded], batch.time, true)
	}
}

func (t *tap) record(p *mad.Packet, at time.Time, sent bool) {
	if t.err != nil || len(p.Data) < mad.HeaderSize {
		return
	}
	r := t.address(p)
	if r.Time, r.MAD = at, t.scratch[:]; !sent {
		r.Source, r.Destination = r.Destination, r.Source
	}
	header, err := mad.ParseHeader(p.Data)
	isOwnRequest := sent && err == nil && !header.IsResponse()
	for n, segments := 0, t.segments(p); n < max(segments, 1); n++ {
		if clear(r.MAD); segments == 0 {
			copy(r.MAD, p.Data)
		} else {
			putSegment(r.MAD, p.Data, n, segments)
		}
		if isOwnRequest {
			clear(r.MAD[8:12])
		}
		if !t.config.ShowKeys {
			blankKeys(&t.scratch)
		}
		t.file.add(&r, p.Addr.GRH)
		if n%256 == 255 {
			t.flush() // a long table is not held twice
		}
	}
}

// address returns the ends of p, were it sent.
func (t *tap) address(p *mad.Packet) Record {
	to := p.Addr
	r := Record{
		Source:      Endpoint{LID: t.port.LID | mad.LID(to.PathBits)&(1<<t.port.LMC-1), QP: mad.Class(p.Data[1]).QP()},
		Destination: Endpoint{LID: to.LID, GID: to.GRH.GID, QP: to.QP},
		SL:          to.SL, PKey: mad.DefaultPKey,
	}
	if to.LID == mad.PermissiveLID {
		r.Source.LID = mad.PermissiveLID
	}
	if to.GRH.LocalIndex == 0 {
		r.Source.GID = t.port.GID
	}
	if to.QP != 0 && int(to.PKeyIndex) < len(t.port.PKeys) {
		r.PKey = t.port.PKeys[to.PKeyIndex]
	}
	return r
}

// segments returns how many segments the transport makes of p, or zero if p travels as it is.
func (t *tap) segments(p *mad.Packet) int {
	offset := mad.Class(p.Data[1]).DataOffset()
	if !t.OffloadsRMPP() || !rmpp.IsActive(p.Data) || p.Discarded != nil || len(p.Data) < offset {
		return 0
	}
	room := mad.Size - offset
	return max((len(p.Data)-offset+room-1)/room, 1)
}

// putSegment writes segment n of a message, counting from 0.
func putSegment(b, message []byte, n, segments int) {
	const rmppHeaderEnd = 36
	offset := mad.Class(message[1]).DataOffset()
	copy(b, message[:offset])
	size := copy(b[offset:], message[offset+n*(mad.Size-offset):])
	h := rmpp.Header{Version: 1, Type: rmpp.Data, Flags: rmpp.Active, Segment: uint32(n + 1)}
	if n == 0 {
		h.Flags, h.Length = h.Flags|rmpp.First, uint32(len(message)-offset+segments*(offset-rmppHeaderEnd))
	}
	if n == segments-1 {
		h.Flags, h.Length = h.Flags|rmpp.Last, uint32(size+offset-rmppHeaderEnd)
	}
	h.Put(b)
}
