package umad

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// Listen implements [mad.Transport]. A method has one owner among all
// processes and the kernel, whose ib_cm module owns the CM class's Send.
// Without QP0, as on a virtual function, the error for an SMP class wraps errors.ErrUnsupported.
func (t *Transport) Listen(route mad.Route) (io.Closer, error) {
	if err := route.Validate(); err != nil {
		return nil, err
	}
	if route.Class.QP() == 0 && t.pair != nil {
		return t.pair.smi.Listen(route)
	}
	r := registration{qpn: uint32(route.Class.QP()), class: uint8(route.Class), version: route.Version, methods: maskOf(route.Methods)}
	if route.Class.HasOUI() {
		r.oui = uint32(route.OUI)
	}
	if t.offloads(route.Class) {
		r.rmppVersion = 1
	}
	// Held so that the reply to the first request finds its agent.
	t.sender.mu.Lock()
	defer t.sender.mu.Unlock()
	id, err := t.register(r)
	if errors.Is(err, syscall.EINVAL) {
		err = mad.ErrRouteTaken // Validate has ruled out the other causes
	}
	if err != nil {
		return nil, t.failure(fmt.Sprintf("listen for %v on", route), err)
	}
	t.sender.listeners = append(t.sender.listeners, listener{id, route})
	return closerFunc(sync.OnceValue(func() error {
		t.sender.mu.Lock()
		defer t.sender.mu.Unlock()
		t.sender.listeners = slices.DeleteFunc(t.sender.listeners, func(l listener) bool { return l.id == id })
		return t.unregister(id)
	})), nil
}

// A listener is an agent that owns a route.
type listener struct {
	id    agentID
	route mad.Route
}

// A client is an agent of no class, which is registered at first need.
type client struct {
	id         agentID
	registered bool
}

// offloads reports whether the kernel does the RMPP of a class.
func (t *Transport) offloads(class mad.Class) bool { return t.config.KernelRMPP && class.HasRMPP() }

// agentFor returns the agent that sends a MAD. The sender's lock must be held.
//
// One client serves each QP. So a request and its RMPP ACKs get the same top
// half of the TID, and a response survives its listener's Close, which cancels
// what that agent has yet to send. The classes whose RMPP the kernel does share
// a third client, since such an agent may send no other class.
func (t *Transport) agentFor(h mad.Header, data []byte) (agentID, error) {
	qp := h.Class.QP()
	c, r := &t.sender.clients[qp], registration{qpn: uint32(qp)}
	if t.offloads(h.Class) {
		if h.IsResponse() && rmpp.IsActive(data) {
			return t.ackOwner(h, data)
		}
		c, r.rmppVersion = &t.sender.rmppClient, 1
	}
	if !c.registered {
		id, err := t.register(r)
		if err != nil {
			return 0, err
		}
		*c = client{id, true}
	}
	return c.id, nil
}

// ackOwner returns the agent that will get the ACKs for a response: they are
// routed as requests, and the kernel looks among that agent's sends alone.
func (t *Transport) ackOwner(h mad.Header, response []byte) (agentID, error) {
	const responseBit = 0x80
	var ack [mad.Size]byte
	copy(ack[:], response)
	h.Method &^= responseBit
	h.Put(ack[:])
	for _, l := range t.sender.listeners {
		if l.route.Matches(ack[:]) {
			return l.id, nil
		}
	}
	return 0, fmt.Errorf("the ACKs for this reply come as %v %v: with KernelRMPP, listen for that method too", h.Class, h.Method)
}

func (t *Transport) register(r registration) (agentID, error) {
	if r.qpn == 0 && t.noSMI != nil {
		return 0, t.noSMI
	}
	err := t.ioctl(ioctlRegister, unsafe.Pointer(&r))
	switch {
	case r.qpn == 0 && errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w: this process is not allowed QP0: %w", errors.ErrUnsupported, err)
	case errors.Is(err, syscall.EPROTONOSUPPORT):
		err = fmt.Errorf("%w: the port has no QP%d (RoCE ports lack QP0)", errors.ErrUnsupported, r.qpn)
	case errors.Is(err, syscall.ENOMEM):
		err = fmt.Errorf("%w: the kernel allows 32 agents on a transport, and 8 OUIs in a class: %w", mad.ErrLimit, err)
	}
	return r.id, err
}

func (t *Transport) unregister(id agentID) error {
	err := t.ioctl(ioctlUnregister, unsafe.Pointer(&id))
	// Closing, and the device's removal (EINVAL), have unregistered every agent.
	if err == nil || t.closed.Load() || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return t.failure("stop listening on", err)
}

func (t *Transport) ioctl(request ioctl, arg unsafe.Pointer) error {
	var err error
	closed := t.raw.Control(func(fd uintptr) { err = t.host.ioctl(fd, request, arg) })
	return cmp.Or(closed, err)
}
