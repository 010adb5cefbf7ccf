package cm

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

const service ServiceID = 0x1234

func destination(from, to mad.LID) Destination {
	return Destination{Service: service, Path: wire.PathRecord{
		SLID: from, DLID: to, SGID: mad.DefaultGIDPrefix.GID(mad.GUID(from)), DGID: mad.DefaultGIDPrefix.GID(mad.GUID(to)),
		MTU: wire.MTU2048, Rate: wire.Rate100G, SL: 3, Lifetime: 8,
	}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTestManager(t *testing.T, transport mad.Transport, config Config) *Manager {
	m := must(NewManager(t.Context(), madtest.NewService(t, transport, mad.Config{}), config))
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

// ids counts what the manager remembers of connections.
func (m *Manager) ids() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.conns) + len(m.machine.byLocal) + len(m.machine.byRemote) + len(m.machine.byQP)
}

// A stranger is a peer at LID 2 that a test plays by hand, against a manager at LID 1.
type stranger struct {
	*testing.T
	manager *Manager
	service *mad.Service
	heard   chan wire.Attribute
}

func withStranger(t *testing.T, config Config, test func(*stranger)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		s := &stranger{t, nil, madtest.NewService(t, network.Attach(2), mad.Config{}), make(chan wire.Attribute, 100)}
		s.manager = newTestManager(t, network.Attach(1), config)
		route := mad.Route{Class: mad.ClassCM, Version: 2, Methods: mad.Methods(mad.Send)}
		must(s.service.HandleInOrder(route, func(_ mad.Responder, r mad.Request) error {
			known, _ := wire.Lookup(mad.ClassCM, r.Header.Attr)
			message := known.New()
			err := message.Decode(r.Data())
			s.heard <- message
			return err
		}))
		test(s)
	})
}

func (s *stranger) say(message wire.Attribute) {
	b := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassCM, Version: 2, Method: mad.Send, Attr: message.AttrID()}.Put(b)
	message.Put(b[mad.HeaderSize:])
	if err := s.service.Send(s.Context(), mad.Addr{LID: 1, QP: 1}, b); err != nil {
		s.Fatal(err)
	}
	synctest.Wait()
}

func hear[T any](s *stranger) *T {
	s.Helper()
	var message wire.Attribute
	if synctest.Wait(); len(s.heard) > 0 {
		message = <-s.heard
	}
	typed, ok := any(message).(*T)
	if !ok {
		s.Fatalf("heard %T, want %T", message, typed)
	}
	return typed
}

func (s *stranger) hearNothing() {
	s.Helper()
	if synctest.Wait(); len(s.heard) > 0 {
		s.Fatalf("heard %T", <-s.heard)
	}
}

func (s *stranger) hearReject(want wire.RejectReason) *wire.CMReject {
	s.Helper()
	reject := hear[wire.CMReject](s)
	if reject.Reason != want {
		s.Fatalf("rejected with %v, want %v", reject.Reason, want)
	}
	return reject
}

func strangersRequest(id wire.CommID) *wire.CMRequest {
	path := destination(2, 1).Path
	return &wire.CMRequest{
		LocalID: id, ServiceID: uint64(service), LocalCAGUID: 2, LocalQPN: 20, PKey: mad.DefaultPKey, MTU: wire.MTU1024,
		LocalResponseTimeout: 18, MaxCMRetries: 2,
		CMPath: wire.CMPath{LocalLID: 2, RemoteLID: 1, LocalGID: path.SGID, RemoteGID: path.DGID},
	}
}

// An outcome is the result of a call that runs in a goroutine of its own.
type outcome struct {
	conn *Conn
	err  error
}

func inBackground(call func() (*Conn, error)) <-chan outcome {
	result := make(chan outcome, 1)
	go func() {
		conn, err := call()
		result <- outcome{conn, err}
	}()
	return result
}

func (s *stranger) dialed() (<-chan outcome, *wire.CMRequest) {
	result := inBackground(func() (*Conn, error) { return s.manager.Dial(s.Context(), destination(1, 2), Params{QP: 10}) })
	return result, hear[wire.CMRequest](s)
}

// accepting has the manager accept the stranger's request, up to the REP.
func (s *stranger) accepting(l *Listener, id wire.CommID) (<-chan outcome, *wire.CMReply) {
	s.say(strangersRequest(id))
	r := must(l.Next(s.Context()))
	return inBackground(func() (*Conn, error) { return r.Accept(s.Context(), Params{QP: 10}) }), hear[wire.CMReply](s)
}

func reasonOf(err error) string {
	if rejected, ok := errors.AsType[*RejectError](err); ok {
		return rejected.Reason.String()
	}
	return fmt.Sprint(err)
}
