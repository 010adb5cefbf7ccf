// Package softmad does in Go what Linux's ib_mad and ib_umad do above an
// adapter: it stamps TIDs, tracks requests, makes timeout reports and routes
// what arrives. The transports with no kernel beneath them share it, so that
// none of them is kinder than Linux.
package softmad

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/madstack/madstack/mad"
)

// A Link is the hardware beneath a [Device]. No lock of the device is held while it is called.
type Link interface {
	// Transmit borrows packets of [mad.Size] bytes, whose TIDs are final, and
	// may change them. Its results are those of [mad.Transport.Send]. It may
	// call [Device.Deliver], which may call Transmit again.
	Transmit(packets []mad.Packet) (int, error)
	// Port reads the state of the port.
	Port(ctx context.Context) (mad.Port, error)
	// SetSM sets or clears the port's IsSM capability.
	SetSM(on bool) error
}

// A Device is one port, shared by any number of open files.
type Device struct {
	link Link

	mu        sync.Mutex
	files     []*File
	lastAgent uint32
	listeners []*listener
	smHolder  *File
	removed   error
}

type listener struct {
	route mad.Route
	file  *File
}

// NewDevice returns a device on link.
func NewDevice(link Link) *Device { return &Device{link: link} }

// Deliver borrows packets that arrived from the link, and hands each to its
// file. It never waits for a reader. A packet marked TimedOut is a request of
// ours that the link could not deliver: its tracking ends at once.
func (d *Device) Deliver(packets []mad.Packet) {
	var refusals []mad.Packet
	d.mu.Lock()
	for i := range packets {
		p := &packets[i]
		switch h := peek(p.Data); {
		case !h.isValid() || len(p.Data) > mad.Size:
		case p.TimedOut || h.isResponse():
			if f := d.fileOf(h.agent()); f != nil {
				f.deliverResponse(h, p)
			}
		case h.class().QP() == 0 != (p.Addr.QP == 0):
		case h.class() == mad.ClassCM && h.method() != mad.Send && h.attr() != attrClassPortInfo:
		default:
			if f := d.ownerOf(p.Data); f != nil {
				f.enqueue(p)
			} else if (h.method() == mad.Get || h.method() == mad.Set) && !isLocalSMP(p.Data) {
				refusals = append(refusals, refusal(p))
			}
		}
	}
	for _, f := range d.files {
		f.wakeReader()
	}
	d.mu.Unlock()
	if len(refusals) > 0 {
		_, _ = d.link.Transmit(refusals) // the requester's timeout covers a failure
	}
}

const attrClassPortInfo mad.AttrID = 1

// refusal is the kernel's answer to a Get or Set that nobody listens for.
func refusal(request *mad.Packet) mad.Packet {
	h, _ := mad.ParseHeader(request.Data) // Deliver has passed it
	data := make([]byte, mad.Size)
	copy(data, request.Data)
	h.Reply(mad.StatusUnsupportedAttr).Put(data)
	return mad.Packet{Addr: request.Addr, Data: data}
}

func (d *Device) fileOf(agent uint32) *File {
	for _, f := range d.files {
		if f.agent == agent {
			return f
		}
	}
	return nil
}

// Listens reports whether a file listens for a request.
func (d *Device) Listens(request []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ownerOf(request) != nil
}

func (d *Device) ownerOf(request []byte) *File {
	for _, l := range d.listeners {
		if l.route.Matches(request) {
			return l.file
		}
	}
	return nil
}

// Remove fails every file, now and from now on, with an error that wraps
// [mad.ErrDeviceGone] and the cause. Packets not yet read are lost.
func (d *Device) Remove(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.removed == nil {
		d.removed = fmt.Errorf("%w: %w", mad.ErrDeviceGone, cause)
	}
	for len(d.files) > 0 {
		d.files[0].end(d.removed)
	}
}

// Listen implements [mad.Transport].
func (f *File) Listen(route mad.Route) (io.Closer, error) {
	if err := route.Validate(); err != nil {
		return nil, err
	}
	d := f.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if f.err != nil {
		return nil, f.err
	}
	if slices.ContainsFunc(d.listeners, func(l *listener) bool { return l.route.Overlaps(route) }) {
		return nil, fmt.Errorf("listen for %v: %w", route, mad.ErrRouteTaken)
	}
	l := &listener{route, f}
	d.listeners = append(d.listeners, l)
	return l, nil
}

func (l *listener) Close() error {
	d := l.file.device
	d.mu.Lock()
	defer d.mu.Unlock()
	d.listeners = slices.DeleteFunc(d.listeners, func(other *listener) bool { return other == l })
	return nil
}

// AdvertiseSM implements [mad.Transport].
func (f *File) AdvertiseSM() (io.Closer, error) {
	d := f.device
	d.mu.Lock()
	err := f.err
	if err == nil && d.smHolder != nil {
		err = errors.New("another subnet manager holds this port")
	}
	if err == nil {
		d.smHolder = f
	}
	d.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := d.link.SetSM(true); err != nil {
		f.dropSM()
		return nil, err
	}
	return closerFunc(sync.OnceValue(f.withdrawSM)), nil
}

func (f *File) withdrawSM() error {
	if !f.dropSM() {
		return nil
	}
	return f.device.link.SetSM(false)
}

// dropSM reports whether the port still advertises an SM on f's behalf.
func (f *File) dropSM() bool {
	d := f.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.smHolder != f {
		return false
	}
	d.smHolder = nil
	return d.removed == nil
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
