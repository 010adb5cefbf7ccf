package umad

import (
	"errors"
	"syscall"

	"github.com/madstack/madstack/mad"
)

// needsGRH reports whether the port refuses a packet without a GRH. The sender's lock must be held.
//
// Linux shows that flag only through a verbs context, which takes the driver's
// own library. But a write checks its address (EINVAL) before it copies its
// payload (EFAULT), so one whose payload cannot be read gets the answer, and sends nothing.
func (t *Transport) needsGRH() bool {
	s := &t.sender
	if t.local.LinkLayer != InfiniBand {
		return t.local.LinkLayer == Ethernet
	}
	if s.probed {
		return s.needsGRH
	}
	get := mad.Header{Class: mad.ClassPerf, Version: 1, Method: mad.Get}
	agent, err := t.agentFor(get, nil)
	if err != nil {
		return false // nothing can be sent on QP1, and a send will say why
	}
	probe := func(to mad.Addr) error {
		f := frame{header: headerTo(&to)}
		f.header.agent = agent
		get.Put(f.data[:])
		_ = t.raw.Control(func(fd uintptr) { err = t.host.writeTorn(fd, f.bytes()[:headerSize+minLength]) }) // a closed port needs nothing
		return err
	}
	local := mad.Addr{LID: 1, QP: 1}
	global := local
	global.GRH.GID = mad.DefaultGIDPrefix.GID(t.local.GUID)
	plain := probe(local)
	s.needsGRH = errors.Is(plain, syscall.EINVAL) && errors.Is(probe(global), syscall.EFAULT)
	s.probed = s.needsGRH || errors.Is(plain, syscall.EFAULT)
	return s.needsGRH
}
