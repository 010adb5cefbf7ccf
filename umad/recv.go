package umad

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// A receiver belongs to the one goroutine in Recv. The arguments of its
// callback are fields, so that no call allocates.
type receiver struct {
	config   Config
	frame    frame
	source   syscall.RawConn // readable when callback may find a packet
	callback func(fd uintptr) bool
	packets  []mad.Packet
	filled   int
	err      error // final
}

func (r *receiver) init(config Config, source syscall.RawConn) {
	if config.MaxResponseBytes <= 0 {
		config.MaxResponseBytes = 1 << 30
	}
	if config.MaxRequestBytes <= 0 {
		config.MaxRequestBytes = 1 << 20
	}
	r.config, r.source, r.callback = config, source, r.drain
}

// Recv implements [mad.Transport].
func (t *Transport) Recv(packets []mad.Packet) (int, error) {
	r := &t.receiver
	r.packets, r.filled = packets, 0
	if r.err == nil && len(packets) > 0 {
		err := r.source.Read(r.callback)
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
		if err == nil {
			r.take(n - headerSize) // a timeout report's header has no length
		} else if errors.Is(err, syscall.ENOSPC) {
			err = r.readLong(fd)
		}
		if errors.Is(err, syscall.EAGAIN) {
			break
		} else if err != nil {
			r.err = err
			return true
		}
	}
	return r.filled > 0
}

// take passes on the message in the frame, if it is one for the caller.
func (r *receiver) take(size int) {
	h, data := &r.frame.header, r.frame.data[:max(size, 0)]
	var refusal error
	switch {
	case size < mad.HeaderSize:
		return
	case h.status != 0 && h.timeoutMS == 0:
		return // the kernel gave up on the segments of a message that nobody awaits
	case size <= mad.Size:
	case !r.config.KernelRMPP || !rmpp.IsActive(data):
		return // Omni-Path's
	default:
		if refusal = r.checkLimit(int64(size)); refusal != nil {
			data = data[:mad.Size]
		}
	}
	r.deliver(append(r.packets[r.filled].Data[:0], data...), refusal)
}

// readLong reads the message whose start and length a refused read has left in the frame.
func (r *receiver) readLong(fd uintptr) error {
	length := r.frame.header.length
	if refusal := r.checkLimit(int64(length) - int64(headerSize)); refusal != nil {
		r.deliver(append(r.packets[r.filled].Data[:0], r.frame.data[:mad.Size]...), refusal)
		return discard(fd, int(length))
	}
	// The length is the kernel's count of bytes that have arrived, and not the peer's word.
	whole := make([]byte, length)
	n, err := read(fd, whole)
	if err == nil {
		r.deliver(whole[headerSize:n], nil)
	}
	return err
}

// checkLimit returns why the message that starts in the frame is too long, or nil.
func (r *receiver) checkLimit(size int64) error {
	what, name, limit := "request", "MaxRequestBytes", r.config.MaxRequestBytes
	if h, err := mad.ParseHeader(r.frame.data[:]); err == nil && h.IsResponse() {
		what, name, limit = "response", "MaxResponseBytes", r.config.MaxResponseBytes
	}
	if size > int64(limit) {
		return fmt.Errorf("%w: a %s of %d bytes exceeds umad.Config.%s (%d)", mad.ErrLimit, what, size, name, limit)
	}
	return nil
}

func (r *receiver) deliver(data []byte, refusal error) {
	h := &r.frame.header
	r.packets[r.filled] = mad.Packet{Addr: h.addr(), Data: data, TimedOut: h.status != 0, Discarded: refusal}
	r.filled++
}
