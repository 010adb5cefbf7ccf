package mad_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

const testAttr mad.AttrID = 0x35

const saOffset = 56

var (
	server      = mad.Addr{LID: 1, QP: 1}
	saRoute     = mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Get, mad.Set, mad.GetTable, mad.GetMulti, mad.Send)}
	vendorRoute = mad.Route{Class: 0x30, Version: 2, OUI: 1, Methods: saRoute.Methods}
)

func request(method mad.Method, data ...byte) []byte {
	b := make([]byte, saOffset, saOffset+len(data))
	mad.Header{Class: mad.ClassSA, Version: 2, Method: method, Attr: testAttr}.Put(b)
	return append(b, data...)
}

func vendorRequest(method mad.Method) []byte {
	b := request(method)
	b[1], b[39] = byte(vendorRoute.Class), byte(vendorRoute.OUI)
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pattern(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i + i>>8)
	}
	return b
}

func header(p mad.Packet) mad.Header {
	h, _ := mad.ParseHeader(p.Data)
	return h
}

// answer returns the plain response to a request.
func answer(to mad.Packet, status mad.Status, data ...byte) mad.Packet {
	b := make([]byte, mad.Size)
	header(to).Reply(status).Put(b)
	copy(b[saOffset:], data)
	return mad.Packet{Addr: to.Addr, Data: b}
}

// segment returns an RMPP packet in the direction of a request's response.
func segment(to mad.Packet, h rmpp.Header, data ...byte) mad.Packet {
	p := answer(to, 0, data...)
	h.Version, h.Flags = 1, h.Flags|rmpp.Active
	h.Put(p.Data)
	return p
}

// twoSegments returns a whole transfer whose data starts with mark.
func twoSegments(to mad.Packet, mark byte) []mad.Packet {
	return []mad.Packet{
		segment(to, rmpp.Header{Type: rmpp.Data, Flags: rmpp.First, Segment: 1}, mark),
		segment(to, rmpp.Header{Type: rmpp.Data, Flags: rmpp.Last, Segment: 2, Length: 21}, mark),
	}
}

func timeoutReport(of mad.Packet) mad.Packet {
	return mad.Packet{Addr: of.Addr, Data: of.Data[:mad.HeaderSize], TimedOut: true}
}

// A script is a transport with no rules of its own, which a test in a bubble plays by hand.
type script struct {
	t         *testing.T
	offloads  bool
	lossless  bool
	incoming  chan []mad.Packet
	closed    chan struct{}
	closeOnce sync.Once

	mu     sync.Mutex
	sent   []mad.Packet
	gate   chan struct{} // while set, Send keeps its packets until this is closed
	refuse []error
}

func newScript(t *testing.T) *script {
	return &script{t: t, incoming: make(chan []mad.Packet, 16), closed: make(chan struct{})}
}

// scripted runs a test in virtual time, and fails it on a leak.
func scripted(t *testing.T, config mad.Config, test func(*testing.T, *mad.Service, *script)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		link := newScript(t)
		test(t, madtest.NewService(t, link, config), link)
	})
}

func (s *script) Send(packets []mad.Packet) (int, error) {
	s.mu.Lock()
	gate := s.gate
	if len(s.refuse) > 0 {
		defer s.mu.Unlock()
		err := s.refuse[0]
		s.refuse = s.refuse[1:]
		return 0, err
	}
	for _, p := range packets {
		p.Data = slices.Clone(p.Data)
		s.sent = append(s.sent, p)
	}
	s.mu.Unlock()
	if gate != nil {
		<-gate
	}
	return len(packets), nil
}

func (s *script) Recv(packets []mad.Packet) (int, error) {
	select {
	case batch := <-s.incoming:
		return copy(packets, batch), nil
	case <-s.closed:
		return 0, net.ErrClosed
	}
}

func (s *script) Listen(mad.Route) (io.Closer, error)    { return io.NopCloser(nil), nil }
func (s *script) AdvertiseSM() (io.Closer, error)        { return io.NopCloser(nil), nil }
func (s *script) Port(context.Context) (mad.Port, error) { return mad.Port{}, nil }
func (s *script) OffloadsRMPP() bool                     { return s.offloads }

func (s *script) Capabilities() mad.Capabilities { return mad.Capabilities{Lossless: s.lossless} }

func (s *script) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return nil
}

// hold makes Send keep its packets until the result is called.
func (s *script) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gate := make(chan struct{})
	s.gate = gate
	return func() {
		close(gate)
		synctest.Wait()
	}
}

// deliver hands over one batch, and lets the service react.
func (s *script) deliver(packets ...mad.Packet) {
	s.incoming <- packets
	synctest.Wait()
}

// take returns what has been sent since it was last called.
func (s *script) take() []mad.Packet {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := s.sent
	s.sent = nil
	return sent
}

func (s *script) takeOne() mad.Packet {
	s.t.Helper()
	sent := s.take()
	if len(sent) != 1 {
		s.t.Fatalf("sent %d packets, want 1", len(sent))
	}
	return sent[0]
}

// expectControl checks that the one packet sent is an untracked ACK, STOP or ABORT.
func (s *script) expectControl(kind rmpp.Type, status rmpp.Status) {
	s.t.Helper()
	p := s.takeOne()
	if h := rmpp.ParseHeader(p.Data); h.Type != kind || h.Status != status || p.Timeout != 0 {
		s.t.Fatalf("sent %+v with timeout %v, want type %d and status %d, untracked", h, p.Timeout, kind, uint8(status))
	}
}

// A pending call runs in a goroutine of its own.
type pending struct {
	done     chan struct{}
	cancel   context.CancelFunc
	response mad.Buf
	err      error
}

func start(t *testing.T, s *mad.Service, request []byte) *pending {
	ctx, cancel := context.WithCancel(t.Context())
	p := &pending{done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(p.done)
		p.response, p.err = s.Do(ctx, server, request, nil)
	}()
	return p
}

func (p *pending) finished() bool {
	synctest.Wait()
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// expectData checks the first byte of the response's data, and releases it.
func (p *pending) expectData(t *testing.T, want byte) {
	t.Helper()
	if !p.finished() || p.err != nil {
		t.Fatalf("call has not succeeded: %v", p.err)
	}
	defer p.response.Release()
	if got := p.response.Bytes()[saOffset]; got != want {
		t.Fatalf("response holds %d, want %d", got, want)
	}
}

func (p *pending) expectError(t *testing.T, want error) {
	t.Helper()
	if !p.finished() {
		t.Fatalf("call is still pending, want %v", want)
	}
	if !errors.Is(p.err, want) || p.response.Valid() {
		t.Fatalf("call ended with %v (response valid: %v), want %v", p.err, p.response.Valid(), want)
	}
}

func expectDrops(t *testing.T, s *mad.Service, reason mad.DropReason, want uint64) {
	t.Helper()
	if drops := s.Stats().Drops; drops[reason] != want {
		t.Fatalf("drops are %v, want %d %v", drops, want, reason)
	}
}

func expectHeld(t *testing.T, s *mad.Service, want int) {
	t.Helper()
	if held := s.Pool().Held(); len(held) != want {
		t.Fatalf("buffers in use: %+v, want %d", held, want)
	}
}

// expectIdle checks that a service holds nothing once its transfers have stopped lingering.
func expectIdle(t *testing.T, s *mad.Service) {
	t.Helper()
	time.Sleep(time.Minute)
	if expectHeld(t, s, 0); s.Leftovers() != "" {
		t.Fatalf("the service is idle, but has %s", s.Leftovers())
	}
}

// networked runs a test in virtual time, with a client at LID 2 and a handler at LID 1.
func networked(t *testing.T, config mad.Config, handler mad.Handler, test func(t *testing.T, client, responder *mad.Service)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		responder := madtest.NewService(t, network.Attach(1), config)
		if _, err := responder.Handle(saRoute, handler); err != nil {
			t.Fatal(err)
		}
		test(t, madtest.NewService(t, network.Attach(2), config), responder)
	})
}

func echo(w mad.Responder, r mad.Request) error { return w.Reply(r.Data()) }
