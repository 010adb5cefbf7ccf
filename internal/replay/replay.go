// Package replay is a transport that answers from a snapshot: Gets from the attributes that
// were read, and SA queries from the records that follow from them.
//
// Nothing is simulated, and nothing can be changed. A request for what the snapshot does
// not hold fails as it is sent, with an error that wraps [sasubnet.ErrLacks].
package replay

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/sa"
)

// ErrReadOnly refuses a request that would change something.
var ErrReadOnly = errors.New("a snapshot cannot be changed")

// A Transport is the port from which a snapshot was read.
type Transport struct {
	mad.Transport
	snapshot *snapshot.Snapshot
	subnet   *sasubnet.Subnet
	origin   *snapshot.Port // nil if the snapshot has no end port
	local    mad.Port

	client, manager *softmad.Device
	service         *mad.Service
	server          *sa.Server
	omission        atomic.Pointer[error]
}

// Open starts to answer from s, which must not change. If s names no origin, its first adapter stands in.
func Open(s *snapshot.Snapshot) (*Transport, error) {
	t := &Transport{snapshot: s, subnet: sasubnet.New(s), origin: originOf(s)}
	t.local = t.localPort()
	t.client, t.manager = softmad.NewDevice(link{t, t.ask}), softmad.NewDevice(link{t, t.answer})
	t.service = mad.NewService(t.manager.Open(), mad.Config{})
	var err error
	if t.server, err = sa.NewServer(t.service, sa.ServerConfig{SMKey: trustedKey}); err != nil {
		return nil, errors.Join(err, t.service.Close())
	}
	t.server.Publish(lenientSubnet{t.subnet, t})
	t.Transport = t.client.Open()
	return t, nil
}

func originOf(s *snapshot.Snapshot) (first *snapshot.Port) {
	if s.Origin != nil {
		return s.Origin
	}
	for p := range s.EndPorts() {
		if !p.Node.IsSwitch() {
			return p
		}
		if first == nil {
			first = p
		}
	}
	return first
}

// localPort is always ready for the SA, so that a query gets as far as learning what the snapshot lacks.
func (t *Transport) localPort() mad.Port {
	port := mad.Port{Device: "snapshot", Number: 1, State: mad.PortActive, LID: 1, PKeys: []mad.PKey{mad.DefaultPKey}}
	for i, end := range t.subnet.EndPorts() {
		if i == 0 || end.Node.PortGUID == t.origin.GUID {
			port.Number, port.LID, port.LMC, port.GID = end.Node.LocalPort, end.Node.LID, end.LMC, end.Prefix.GID(end.Node.PortGUID)
		}
	}
	port.SMLID = port.LID
	return port
}

// Omission returns why a table that the SA has given may be short, or nil if all were whole.
func (t *Transport) Omission() error {
	if err := t.omission.Load(); err != nil {
		return *err
	}
	return nil
}

func (t *Transport) omit(err error) {
	if err != nil {
		t.omission.CompareAndSwap(nil, new(err))
	}
}

// Close implements [mad.Transport].
func (t *Transport) Close() error {
	return errors.Join(t.Transport.Close(), t.server.Close(), t.service.Close())
}

// ask takes one packet from the transport's user.
func (t *Transport) ask(packet []mad.Packet) error {
	p := &packet[0]
	h, err := mad.ParseHeader(p.Data)
	switch {
	case err != nil:
		return err
	case h.Method != mad.Get && h.Method != mad.GetTable:
		return ErrReadOnly
	case h.Class.QP() == 0:
		if err := t.answerSMP(h, p); err != nil {
			return err
		}
		t.client.Deliver(packet)
	case h.Class == mad.ClassSA:
		if err := t.admitQuery(h, p.Data); err != nil {
			return err
		}
		p.Addr.LID = t.local.LID
		t.manager.Deliver(packet)
	default:
		return sasubnet.Lacksf("the attributes of class %v", h.Class)
	}
	return nil
}

// answer takes one packet from the SA.
func (t *Transport) answer(packet []mad.Packet) error {
	t.client.Deliver(packet)
	return nil
}

// A link is one end of the line between the user and the SA. Its send takes a slice of one packet.
type link struct {
	transport *Transport
	send      func([]mad.Packet) error
}

func (l link) Transmit(packets []mad.Packet) (int, error) {
	for i := range packets {
		if err := l.send(packets[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

func (l link) Port(context.Context) (mad.Port, error) { return l.transport.local, nil }

func (link) SetSM(bool) error { return ErrReadOnly }
