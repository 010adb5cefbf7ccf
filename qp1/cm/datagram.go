package cm

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The statuses of a SIDR_REP.
const (
	lookupFound = iota
	lookupNoService
	lookupRejected
)

// A Datagram is the unconnected queue pair that offers a service.
type Datagram struct {
	QP   mad.QPN
	QKey uint32
	// PrivateData is up to 136 bytes.
	PrivateData []byte
}

// Lookup asks which datagram QP offers a service (SIDR), with up to 216 bytes of
// private data. Its error wraps [ErrNoService], a [*RejectError] or [mad.ErrTimeout].
func (m *Manager) Lookup(ctx context.Context, to Destination, privateData []byte) (Datagram, error) {
	found, err := m.lookup(ctx, to, privateData)
	if err != nil {
		return Datagram{}, fmt.Errorf("look up %v: %w", to, err)
	}
	return Datagram{found.QPN, found.QKey, found.PrivateData[:]}, nil
}

func (m *Manager) lookup(ctx context.Context, to Destination, privateData []byte) (*wire.CMLookupReply, error) {
	addr, _, err := m.address(ctx, &to)
	lookup := wire.CMLookup{PKey: to.Path.PKey, ServiceID: uint64(to.Service)}
	if err = cmp.Or(err, putPrivate(lookup.PrivateData[:], privateData, "SIDR_REQ")); err != nil {
		return nil, err
	}
	_, c, err := m.exchange(ctx, lookupSent, func(machine *machine) *connection {
		return machine.lookup(addr, lookup, m.timers(), to.Path.Lifetime)
	})
	switch err = cmp.Or(err, c.err); {
	case err != nil || c.found.Status == lookupFound:
		return &c.found, err
	case c.found.Status == lookupNoService:
		return nil, ErrNoService
	}
	return nil, fmt.Errorf("status %d: %w", c.found.Status, &RejectError{Reason: wire.RejectConsumer, PrivateData: c.found.PrivateData[:]})
}

// A LookupHandler answers a [Manager.Lookup], or with false rejects it. It may
// see one lookup twice. It must not block, as the manager's other messages wait for it.
type LookupHandler func(from mad.Addr, privateData []byte) (Datagram, bool)

type datagramService struct {
	manager *Manager
	service ServiceID
	handler LookupHandler
}

// HandleLookups answers the lookups for a service, until the result or the manager is closed.
func (m *Manager) HandleLookups(service ServiceID, handler LookupHandler) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil || m.datagrams[service] != nil {
		return nil, fmt.Errorf("handle lookups for service %v: %w", service, cmp.Or(m.err, ErrServiceTaken))
	}
	d := &datagramService{m, service, handler}
	m.datagrams[service] = d
	return d, nil
}

func (d *datagramService) Close() error {
	d.manager.mu.Lock()
	defer d.manager.mu.Unlock()
	if d.manager.datagrams[d.service] == d {
		delete(d.manager.datagrams, d.service)
	}
	return nil
}

func (m *Manager) answerLookup(from mad.Addr, lookup *wire.CMLookup) *wire.CMLookupReply {
	m.mu.Lock()
	d := m.datagrams[ServiceID(lookup.ServiceID)]
	m.mu.Unlock()
	reply := &wire.CMLookupReply{RequestID: lookup.RequestID, ServiceID: lookup.ServiceID, Status: lookupNoService}
	if d == nil {
		return reply
	}
	found, ok := d.handler(from, lookup.PrivateData[:])
	reply.Status = lookupRejected // also in place of an answer that would be cut short
	if putPrivate(reply.PrivateData[:], found.PrivateData, "SIDR_REP") == nil && ok {
		reply.Status, reply.QPN, reply.QKey = lookupFound, found.QP, found.QKey
	}
	return reply
}
