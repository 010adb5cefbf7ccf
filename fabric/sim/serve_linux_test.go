package sim_test

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/umad/ibsim"
)

const socketPatience = 20 * time.Second

// A servedLine is a running line on a socket. Its subnet manager is on the left switch.
type servedLine struct {
	*sim.Fabric
	t      *testing.T
	name   string
	server io.Closer
	lastID ibsimwire.ClientID
}

func serveLine(t *testing.T) *servedLine {
	f, err := sim.Start(t.Context(), line(t), sim.Config{SMHost: "left"})
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	s := &servedLine{Fabric: f, t: t, name: "test" + rand.Text()}
	s.server, err = f.Serve(s.name)
	check(t, err)
	return s
}

func (s *servedLine) dial(host string) (*ibsim.Transport, mad.Addr) {
	transport, err := ibsim.Dial(s.t.Context(), ibsim.Config{Name: s.name, Host: host})
	check(s.t, err)
	watchdog := time.AfterFunc(socketPatience, func() { _ = transport.Close() })
	s.t.Cleanup(func() { watchdog.Stop(); check(s.t, transport.Close()) })
	port, err := transport.Port(s.t.Context())
	check(s.t, err)
	return transport, mad.Addr{LID: port.LID, QP: 1}
}

// A cClient behaves as the C tools do: it knows only ibsim's own protocol.
type cClient struct {
	t             *testing.T
	control, data *net.UnixConn
	id            ibsimwire.ClientID
	slot          ibsimwire.Slot
}

func (s *servedLine) open() *cClient {
	s.lastID++
	c := &cClient{t: s.t, id: s.lastID}
	var err error
	c.control, err = net.DialUnix("unixgram", &net.UnixAddr{Name: ibsimwire.ClientControlSocket(s.name, c.id)}, &net.UnixAddr{Name: ibsimwire.ControlSocket(s.name)})
	check(s.t, err)
	c.data, err = net.ListenUnixgram("unixgram", &net.UnixAddr{Name: ibsimwire.ClientSocket(s.name, c.id)})
	check(s.t, err)
	deadline := time.Now().Add(socketPatience)
	check(s.t, errors.Join(c.control.SetDeadline(deadline), c.data.SetDeadline(deadline)))
	s.t.Cleanup(c.die)
	return c
}

func (s *servedLine) join(host string) *cClient {
	c := s.open()
	c.slot = ibsimwire.Slot(c.must(ibsimwire.Connect, ibsimwire.Hello{ID: uint32(c.id), Node: host}.Data()).Hello().ID)
	raw, err := c.data.SyscallConn()
	check(s.t, err)
	check(s.t, raw.Control(func(fd uintptr) {
		err = unix.Connect(int(fd), &unix.SockaddrUnix{Name: ibsimwire.SlotSocket(s.name, c.slot)})
	}))
	check(s.t, err)
	return c
}

func (c *cClient) die() { _, _ = c.control.Close(), c.data.Close() }

func (c *cClient) ask(kind ibsimwire.Type, data ibsimwire.Data) ibsimwire.Control {
	c.t.Helper()
	buf := ibsimwire.Control{Slot: c.slot, Type: kind, Data: data}.Bytes()
	_, err := c.control.Write(buf)
	check(c.t, err)
	_, err = c.control.Read(buf)
	check(c.t, err)
	answer, err := ibsimwire.ParseControl(buf)
	check(c.t, err)
	return answer
}

func (c *cClient) must(kind ibsimwire.Type, data ibsimwire.Data) ibsimwire.Data {
	c.t.Helper()
	answer := c.ask(kind, data)
	equal(c.t, "the answer's type", answer.Type, kind)
	return answer.Data
}

func (c *cClient) send(to mad.LID, h mad.Header) {
	c.t.Helper()
	var f ibsimwire.Frame
	f.SetEnvelope(ibsimwire.Envelope{DLID: to, DQP: h.Class.QP(), SQP: h.Class.QP(), Length: mad.Size})
	h.Put(f.MAD())
	_, err := c.data.Write(f[:])
	check(c.t, err)
}

func (c *cClient) recv() (ibsimwire.Envelope, mad.Header) {
	c.t.Helper()
	var f ibsimwire.Frame
	_, err := c.data.Read(f[:])
	check(c.t, err)
	h, err := mad.ParseHeader(f.MAD())
	check(c.t, err)
	return f.Envelope(), h
}

// roundTrip checks that the client is served, and that nothing else was waiting for it.
func (c *cClient) roundTrip() {
	c.t.Helper()
	c.send(leftLID, nodeInfoRequest(777))
	if e, h := c.recv(); e.Bounced || e.SLID != leftLID || h.Method != mad.GetResp || uint32(h.TID) != 777 {
		c.t.Fatalf("got %+v in %+v, want the switch's NodeInfo", h, e)
	}
}

func (c *cClient) isSM() bool {
	data := c.must(ibsimwire.GetPortInfo, ibsimwire.Data{})
	var info wire.PortInfo
	check(c.t, info.Decode(data[:]))
	return info.CapabilityMask&wire.CapIsSM != 0
}

func nodeInfoRequest(tid mad.TID) mad.Header {
	return mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: wire.AttrNodeInfo, TID: tid}
}

func saRequest(method mad.Method, tid mad.TID) mad.Header {
	return mad.Header{Class: mad.ClassSA, Version: 2, Method: method, TID: tid}
}

var reportRoute = mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Report)}

func nextRequest(t *testing.T, transport mad.Transport) (mad.Header, mad.Packet) {
	t.Helper()
	in := []mad.Packet{{Data: make([]byte, mad.Size)}}
	_, err := transport.Recv(in)
	check(t, err)
	h, err := mad.ParseHeader(in[0].Data)
	check(t, err)
	return h, in[0]
}

func TestServeConformance(t *testing.T) {
	for name, hostOfB := range map[string]string{"TwoPorts": "b", "OnePort": "a"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			madtest.Conformance(t, func(t *testing.T) madtest.Pair {
				s := serveLine(t)
				pair := madtest.Pair{HasSMA: true, RemoveA: func() { _ = s.Close() }}
				pair.A, pair.ToA = s.dial("a")
				pair.B, pair.ToB = s.dial(hostOfB)
				return pair
			})
		})
	}
}

func TestServeNames(t *testing.T) {
	s := serveLine(t)
	_, err := s.Serve(s.name)
	wantErr(t, "a name in use", err, syscall.EADDRINUSE)
	for _, name := range []string{"", "a\x00b", strings.Repeat("x", ibsimwire.MaxName+1)} {
		if _, err := s.Serve(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
	_, err = ibsim.Dial(t.Context(), ibsim.Config{Name: s.name, Host: "stranger"})
	wantErr(t, "an unknown host", err, ibsim.ErrUnknownHost)

	check(t, s.server.Close())
	_, err = s.Serve(s.name)
	check(t, err)
	s.join("a").roundTrip()
	check(t, s.Close())
	_, err = s.Serve(s.name)
	wantErr(t, "a closed fabric", err, mad.ErrDeviceGone)
}

func TestServeManyClients(t *testing.T) {
	s := serveLine(t)
	var clients []*cClient
	for range 100 {
		clients = append(clients, s.join("a"))
	}
	for _, c := range clients {
		c.roundTrip()
	}
}

func TestServeOutlivesBadMessages(t *testing.T) {
	s := serveLine(t)
	c, stranger := s.join("a"), s.open()
	for _, size := range []int{0, 1, ibsimwire.ControlSize, 4096} {
		for _, conn := range []*net.UnixConn{c.control, c.data} {
			_, err := conn.Write(make([]byte, size))
			check(t, err)
		}
	}
	stranger.slot = c.slot
	for what, answer := range map[string]ibsimwire.Control{
		"an unknown type":          c.ask(99, ibsimwire.Data{}),
		"an empty route":           c.ask(ibsimwire.Claim, ibsimwire.Data{}),
		"an unclaimed route":       c.ask(ibsimwire.Release, ibsimwire.RouteData(reportRoute)),
		"another's slot":           stranger.ask(ibsimwire.Disconnect, ibsimwire.Data{}),
		"a socket that is unbound": stranger.ask(ibsimwire.Connect, ibsimwire.Hello{ID: 4242}.Data()),
	} {
		equal(t, what, answer.Type, ibsimwire.Refused)
	}
	c.roundTrip()
}

func TestServeBouncesWhatIsLost(t *testing.T) {
	c := serveLine(t).join("a")
	c.send(4000, nodeInfoRequest(5))
	if e, h := c.recv(); !e.Bounced || h != nodeInfoRequest(5) {
		t.Errorf("got %+v in %+v", h, e)
	}
}

func TestServeDoesNotBounceWhatASlowAgentWillAnswer(t *testing.T) {
	s := serveLine(t)
	check(t, s.SetAgents(time.Millisecond, 0))
	s.join("a").roundTrip()
}

func TestServeRoutesRequests(t *testing.T) {
	s := serveLine(t)
	sender, rest := s.join("a"), s.join("b")
	listener, toB := s.dial("b")
	_, err := listener.Listen(reportRoute)
	check(t, err)
	equal(t, "IsSM of a port that listens", rest.isSM(), false)
	inProcess, err := s.Attach("b")
	check(t, err)
	_, err = inProcess.Listen(reportRoute)
	wantErr(t, "a client's route", err, mad.ErrRouteTaken)
	_, err = inProcess.Listen(mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Set)})
	check(t, err)
	rest.must(ibsimwire.SetIsSM, ibsimwire.Flag(true))

	for _, method := range []mad.Method{mad.Report, mad.Set, mad.Delete} {
		sender.send(toB.LID, saRequest(method, 1))
	}
	var h mad.Header
	for h.Class != mad.ClassSA { // the master may ask for SMInfo
		_, h = rest.recv()
	}
	equal(t, "the issm client's request", h.Method, mad.Delete)
	h, _ = nextRequest(t, listener)
	equal(t, "the listener's request", h.Method, mad.Report)
	h, _ = nextRequest(t, inProcess)
	equal(t, "the attached transport's request", h.Method, mad.Set)
}

func TestServeKeepsLastPacketsAndHandsOnNone(t *testing.T) {
	const count = 2000
	s := serveLine(t)
	listener, toB := s.dial("b")
	_, err := listener.Listen(reportRoute)
	check(t, err)
	leaver := s.join("a")
	for tid := range mad.TID(count) {
		leaver.send(toB.LID, saRequest(mad.Report, tid))
	}
	leaver.must(ibsimwire.Disconnect, ibsimwire.Data{})
	next := s.join("a")
	for tid := range uint32(count) {
		h, p := nextRequest(t, listener)
		equal(t, "TID", uint32(h.TID), tid)
		h.Reply(0).Put(p.Data)
		_, err := listener.Send([]mad.Packet{p})
		check(t, err)
	}
	check(t, listener.Close()) // its answers are now on the fabric
	next.roundTrip()
}

func TestServeBoundsAStalledClient(t *testing.T) {
	const limit, sent = 1 << 16, 80_000
	s := serveLine(t)
	stalled, other := s.join("b"), s.join("a")
	stalled.must(ibsimwire.Claim, ibsimwire.RouteData(reportRoute))
	_, toB := s.dial("b")
	sender, err := s.Attach("a")
	check(t, err)
	report := []mad.Packet{{Addr: toB, Data: make([]byte, mad.Size)}}
	saRequest(mad.Report, 1).Put(report[0].Data)
	for range sent {
		_, err := sender.Send(report)
		check(t, err)
	}
	other.roundTrip()
	for range limit {
		stalled.recv()
	}
	stalled.send(leftLID, nodeInfoRequest(1))
	kept := limit
	for _, h := stalled.recv(); h.Class == mad.ClassSA; _, h = stalled.recv() {
		kept++
	}
	if kept == sent {
		t.Errorf("all %d packets were kept", kept)
	}
}

func TestServeFreesWhatADeadClientHeld(t *testing.T) {
	t.Parallel()
	s := serveLine(t)
	first, second, watcher := s.join("b"), s.join("b"), s.join("b")
	first.must(ibsimwire.SetIsSM, ibsimwire.Flag(true))
	equal(t, "a second SM", second.ask(ibsimwire.SetIsSM, ibsimwire.Flag(true)).Type, ibsimwire.Refused)
	first.die()
	second.must(ibsimwire.SetIsSM, ibsimwire.Flag(true))
	equal(t, "IsSM", watcher.isSM(), true)
	second.die()
	for watcher.isSM() { // the sockets' deadline bounds this
		time.Sleep(10 * time.Millisecond)
	}
	_, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: ibsimwire.SlotSocket(s.name, second.slot)})
	if !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("the dead client's slot: %v", err)
	}
}
