package softmad

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/intmap"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

const (
	maxQueued = 200_000 // the kernel's cap on unread packets
	batchSize = 64
	minLength = 36
)

// A File is an open handle on a [Device]. It implements [mad.Transport].
type File struct {
	device   *Device
	agent    uint32 // the top half of its requests' TIDs
	readable chan struct{}

	sending sync.Mutex // guards the two below, and keeps packets in order
	frames  [batchSize][mad.Size]byte
	batch   [batchSize]mad.Packet

	// The device's lock guards the rest.
	err     error
	inbox   ring.Queue[arrival]
	tracked intmap.Map[trackKey, *request]
	spare   []*request
	clock   *alarm.Clock[*request]
}

type arrival struct {
	addr     mad.Addr
	timedOut bool
	size     int
	data     [mad.Size]byte
}

// A request is a send that awaits its response.
type request struct {
	alarm  alarm.Alarm[*request]
	to     mad.Addr
	key    trackKey
	header [mad.HeaderSize]byte
}

// Open returns a new handle. Agent numbers count from 1.
func (d *Device) Open() *File {
	f := &File{device: d, readable: make(chan struct{}, 1)}
	f.clock = alarm.NewClock(&d.mu, func(r *request, _ time.Time) {
		f.timeOut(r)
		f.wakeReader()
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastAgent++
	f.agent, f.err = d.lastAgent, d.removed
	if f.err == nil {
		d.files = append(d.files, f)
	}
	return f
}

// Send implements [mad.Transport].
func (f *File) Send(packets []mad.Packet) (int, error) {
	f.sending.Lock()
	defer f.sending.Unlock()
	sent := 0
	for chunk := range slices.Chunk(packets, batchSize) {
		staged, refused := f.stage(chunk)
		if staged > 0 {
			n, err := f.device.link.Transmit(f.batch[:staged])
			if sent += n; err != nil {
				return sent, f.unstage(chunk[n:staged], err)
			}
		}
		if refused != nil {
			return sent, refused
		}
	}
	return sent, nil
}

// stage copies packets into the batch and starts tracking them, up to the first that is refused.
func (f *File) stage(packets []mad.Packet) (int, error) {
	f.device.mu.Lock()
	defer f.device.mu.Unlock()
	if f.err != nil {
		return 0, f.err
	}
	now := time.Now()
	for i := range packets {
		p, frame := &packets[i], f.frames[i][:]
		if err := f.admit(p.Data); err != nil {
			return i, err
		}
		clear(frame[copy(frame, p.Data):])
		if !peek(p.Data).isResponse() {
			if p.Timeout > 0 && !isLocalSMP(p.Data) {
				f.track(p, now.Add(p.Timeout))
			}
			binary.BigEndian.PutUint32(frame[8:], f.agent)
		}
		staged := &f.batch[i]
		staged.Addr, staged.Data, staged.Timeout, staged.TimedOut = p.Addr, frame, 0, false
	}
	return len(packets), nil
}

func (f *File) admit(h peek) error {
	if !h.isValid() {
		_, err := mad.ParseHeader(h)
		return err
	}
	if least := max(minLength, rmpp.DataOffset(uint8(h.class()))); len(h) < least || len(h) > mad.Size {
		return fmt.Errorf("%w: %d bytes, want %d to %d", mad.ErrMalformed, len(h), least, mad.Size)
	}
	if !h.isResponse() && !rmpp.IsActive(h) && f.tracked.Get(h.key()) != nil {
		return mad.ErrDuplicateTID
	}
	return nil
}

// unstage forgets packets that the link did not take, and returns the best reason.
func (f *File) unstage(packets []mad.Packet, linkErr error) error {
	f.device.mu.Lock()
	defer f.device.mu.Unlock()
	if f.err != nil {
		return f.err
	}
	for _, p := range packets {
		if r := f.tracked.Get(peek(p.Data).key()); r != nil && p.Timeout > 0 && !peek(p.Data).isResponse() {
			f.untrack(r)
		}
	}
	return linkErr
}

func (f *File) track(p *mad.Packet, deadline time.Time) {
	key := peek(p.Data).key()
	if rmpp.IsActive(p.Data) {
		if earlier := f.tracked.Get(key); earlier != nil {
			f.untrack(earlier)
		}
	}
	var r *request
	if last := len(f.spare) - 1; last >= 0 {
		r, f.spare = f.spare[last], f.spare[:last]
	} else {
		r = new(request)
		r.alarm.Owner = r
	}
	r.header, r.to, r.key = [mad.HeaderSize]byte(p.Data), p.Addr, key
	*f.tracked.At(key) = r
	f.clock.Set(&r.alarm, deadline)
}

func (f *File) untrack(r *request) {
	f.clock.Cancel(&r.alarm)
	f.tracked.Delete(r.key)
	f.spare = append(f.spare, r)
}

func (f *File) timeOut(r *request) {
	report := f.inbox.Extend()
	report.addr, report.timedOut, report.size = r.to, true, mad.HeaderSize
	copy(report.data[:], r.header[:])
	binary.BigEndian.PutUint32(report.data[8:], f.agent)
	f.untrack(r)
}

func (f *File) deliverResponse(h peek, p *mad.Packet) {
	r := f.tracked.Get(h.key())
	switch {
	case p.TimedOut:
		if r != nil && !h.isResponse() {
			f.timeOut(r)
		}
	case r != nil && (h.class() == mad.ClassSubnDirected || r.to.GRH.GID.IsZero() == p.Addr.GRH.GID.IsZero()):
		f.untrack(r)
		f.enqueue(p)
	case rmpp.IsActive(p.Data), isLocalSMP(p.Data):
		f.enqueue(p)
	}
}

// isLocalSMP reports whether b has a directed route of no hops. Linux handles
// that apart: it is neither tracked nor refused, and any response is delivered.
func isLocalSMP(b []byte) bool {
	const hopCountAt, drLIDsAt = 7, 32
	return len(b) >= minLength && mad.Class(b[1]) == mad.ClassSubnDirected && b[hopCountAt] == 0 &&
		string(b[drLIDsAt:drLIDsAt+4]) == "\xff\xff\xff\xff"
}

func (f *File) enqueue(p *mad.Packet) {
	if f.inbox.Len() <= maxQueued {
		a := f.inbox.Extend()
		a.addr, a.timedOut, a.size = p.Addr, false, copy(a.data[:], p.Data)
	}
}

func (f *File) wakeReader() {
	if f.inbox.Len() > 0 || f.err != nil {
		select {
		case f.readable <- struct{}{}:
		default:
		}
	}
}

// Recv implements [mad.Transport].
func (f *File) Recv(packets []mad.Packet) (int, error) {
	for {
		if n, err := f.drain(packets); n > 0 || err != nil || len(packets) == 0 {
			return n, err
		}
		<-f.readable
	}
}

func (f *File) drain(packets []mad.Packet) (int, error) {
	f.device.mu.Lock()
	defer f.device.mu.Unlock()
	if f.err != nil {
		return 0, f.err
	}
	n := min(len(packets), f.inbox.Len())
	for i := range n {
		a, p := f.inbox.Front(), &packets[i]
		p.Addr, p.TimedOut, p.Timeout = a.addr, a.timedOut, 0
		p.Data = append(p.Data[:0], a.data[:a.size]...)
		f.inbox.Discard()
	}
	return n, nil
}

// Port implements [mad.Transport].
func (f *File) Port(ctx context.Context) (mad.Port, error) {
	f.device.mu.Lock()
	err := f.err
	f.device.mu.Unlock()
	if err != nil {
		return mad.Port{}, err
	}
	return f.device.link.Port(ctx)
}

// OffloadsRMPP implements [mad.Transport].
func (f *File) OffloadsRMPP() bool { return false }

// Close implements [mad.Transport]. It cannot unblock a Send that waits in the link: close that too.
func (f *File) Close() error {
	f.device.mu.Lock()
	f.end(net.ErrClosed)
	f.device.mu.Unlock()
	return f.withdrawSM()
}

func (f *File) end(err error) {
	d := f.device
	f.err = err
	f.clock.Stop()
	d.files = slices.DeleteFunc(d.files, func(other *File) bool { return other == f })
	d.listeners = slices.DeleteFunc(d.listeners, func(l *listener) bool { return l.file == f })
	f.wakeReader()
}
