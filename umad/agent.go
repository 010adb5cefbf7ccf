package umad

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"unsafe"

	"github.com/madstack/madstack/mad"
)

// Listen implements [mad.Transport]. A method has one owner among all
// processes and the kernel, whose ib_cm module owns the CM class's Send.
// Without QP0, the error for an SMP class wraps errors.ErrUnsupported.
func (t *Transport) Listen(route mad.Route) (io.Closer, error) {
	if err := route.Validate(); err != nil {
		return nil, err
	}
	r := registration{qpn: uint32(route.Class.QP()), class: uint8(route.Class), version: route.Version, methods: maskOf(route.Methods)}
	if route.Class.HasOUI() {
		r.oui = uint32(route.OUI)
	}
	id, err := t.register(r)
	if errors.Is(err, syscall.EINVAL) {
		err = mad.ErrRouteTaken // Validate has ruled out the other causes
	}
	if err != nil {
		return nil, t.failure(fmt.Sprintf("listen for %v on", route), err)
	}
	return closerFunc(sync.OnceValue(func() error { return t.unregister(id) })), nil
}

// agentFor returns the agent that sends a MAD, registering it at first need.
// The sender's lock must be held.
//
// One agent of no class serves each QP. So a request and its RMPP ACKs get the
// same top half of the TID, and a response survives its listener's Close, which
// cancels what that agent has yet to send.
func (t *Transport) agentFor(h mad.Header) (agentID, error) {
	qp := h.Class.QP()
	client := &t.sender.clients[qp]
	if !client.registered {
		id, err := t.register(registration{qpn: uint32(qp)})
		if err != nil {
			return 0, err
		}
		client.id, client.registered = id, true
	}
	return client.id, nil
}

func (t *Transport) register(r registration) (agentID, error) {
	err := t.ioctl(ioctlRegister, unsafe.Pointer(&r))
	switch {
	case errors.Is(err, syscall.EPROTONOSUPPORT):
		err = fmt.Errorf("%w: the port has no QP%d (RoCE ports and virtual functions lack QP0)", errors.ErrUnsupported, r.qpn)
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
