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
	tracked map[trackKey]*request
	spare   []*request
	clock   *alarm.Clock[*request]
}

type arrival struct {
	addr     mad.Addr
	timedOut bool
	size     int
	data     [mad.Size]byte
}

// A trackKey is a class above the low half of a TID.
type trackKey uint64

func keyOf(h mad.Header) trackKey { return trackKey(h.Class)<<32 | trackKey(uint32(h.TID)) }

// A request is a send that awaits its response.
type request struct {
	alarm  alarm.Alarm[*request]
	to     mad.Addr
	header mad.Header
}

// Open returns a new handle. Agent numbers count from 1.
func (d *Device) Open() *File {
	f := &File{device: d, readable: make(chan struct{}, 1), tracked: map[trackKey]*request{}}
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
		h, err := f.admit(p)
		if err != nil {
			return i, err
		}
		clear(frame[copy(frame, p.Data):])
		if !h.IsResponse() {
			binary.BigEndian.PutUint32(frame[8:], f.agent)
			if p.Timeout > 0 && !isLocalSMP(frame) {
				h.TID = mad.TID(binary.BigEndian.Uint64(frame[8:]))
				f.track(h, p.Addr, now.Add(p.Timeout))
			}
		}
		f.batch[i] = mad.Packet{Addr: p.Addr, Data: frame}
	}
	return len(packets), nil
}

func (f *File) admit(p *mad.Packet) (mad.Header, error) {
	h, err := mad.ParseHeader(p.Data)
	if err != nil {
		return h, err
	}
	if least := max(minLength, rmpp.DataOffset(uint8(h.Class))); len(p.Data) < least || len(p.Data) > mad.Size {
		return h, fmt.Errorf("%w: %d bytes, want %d to %d", mad.ErrMalformed, len(p.Data), least, mad.Size)
	}
	if !h.IsResponse() && !rmpp.IsActive(p.Data) && f.tracked[keyOf(h)] != nil {
		return h, mad.ErrDuplicateTID
	}
	return h, nil
}

// unstage forgets packets that the link did not take, and returns the best reason.
func (f *File) unstage(packets []mad.Packet, linkErr error) error {
	f.device.mu.Lock()
	defer f.device.mu.Unlock()
	if f.err != nil {
		return f.err
	}
	for _, p := range packets {
		h, _ := mad.ParseHeader(p.Data) // admit has passed it
		if r := f.tracked[keyOf(h)]; r != nil && p.Timeout > 0 && !h.IsResponse() {
			f.untrack(r)
		}
	}
	return linkErr
}

func (f *File) track(h mad.Header, to mad.Addr, deadline time.Time) {
	if earlier := f.tracked[keyOf(h)]; earlier != nil {
		f.untrack(earlier) // only RMPP packets get here
	}
	var r *request
	if last := len(f.spare) - 1; last >= 0 {
		r, f.spare = f.spare[last], f.spare[:last]
	} else {
		r = new(request)
		r.alarm.Owner = r
	}
	r.header, r.to = h, to
	f.tracked[keyOf(h)] = r
	f.clock.Set(&r.alarm, deadline)
}

func (f *File) untrack(r *request) {
	f.clock.Cancel(&r.alarm)
	delete(f.tracked, keyOf(r.header))
	f.spare = append(f.spare, r)
}

func (f *File) timeOut(r *request) {
	notice := f.inbox.Extend()
	notice.addr, notice.timedOut, notice.size = r.to, true, mad.HeaderSize
	r.header.Put(notice.data[:])
	f.untrack(r)
}

func (f *File) deliverResponse(h mad.Header, p *mad.Packet) {
	r := f.tracked[keyOf(h)]
	switch {
	case p.TimedOut:
		if r != nil && !h.IsResponse() {
			f.timeOut(r)
		}
	case r != nil && (h.Class == mad.ClassSubnDirected || r.to.GRH.GID.IsZero() == p.Addr.GRH.GID.IsZero()):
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
