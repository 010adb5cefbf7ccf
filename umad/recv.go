package umad

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/madstack/madstack/mad"
)

// A receiver belongs to the one goroutine in Recv. The arguments of its
// callback are fields, so that no call allocates.
type receiver struct {
	frame    frame
	callback func(fd uintptr) bool
	packets  []mad.Packet
	filled   int
	err      error // final
}

func (r *receiver) init() { r.callback = r.drain }

// Recv implements [mad.Transport].
func (t *Transport) Recv(packets []mad.Packet) (int, error) {
	r := &t.receiver
	r.packets, r.filled = packets, 0
	if r.err == nil && len(packets) > 0 {
		err := t.raw.Read(r.callback)
		r.err = cmp.Or(r.err, err)
	}
	r.packets = nil
	switch {
	case r.filled > 0:
		return r.filled, nil
	case t.closed.Load():
		return 0, t.failure("receive on", net.ErrClosed)
	case r.err != nil:
		// Removal shows as EIO or, if Go's poller sees it first, as "not pollable".
		return 0, fmt.Errorf("receive on %v: %w: %w", t.local, mad.ErrDeviceGone, r.err)
	}
	return 0, nil
}

// drain reads what is ready, one packet at a time as the device demands, and
// reports whether Recv has anything to return.
func (r *receiver) drain(fd uintptr) bool {
	for r.filled < len(r.packets) {
		n, err := read(fd, r.frame.bytes())
		if errors.Is(err, syscall.EAGAIN) {
			break
		} else if err != nil {
			r.err = err
			return true
		}
		// A timeout notice's header has no length, so only read's result counts.
		if size := n - headerSize; size >= mad.HeaderSize && size <= mad.Size {
			p, h := &r.packets[r.filled], &r.frame.header
			*p = mad.Packet{Addr: h.addr(), Data: append(p.Data[:0], r.frame.data[:size]...), TimedOut: h.status != 0}
			r.filled++
		}
	}
	return r.filled > 0
}
