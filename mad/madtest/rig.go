package madtest

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
)

const (
	// No driver or simulator answers these classes itself, and they may use RMPP.
	testClass, otherClass mad.Class = 0x30, 0x31
	testOUI               mad.OUI   = 0x001405
	ouiAt, payloadAt                = 37, 40

	patience = 30 * time.Second      // only a failure waits this long
	brief    = 30 * time.Millisecond // a timeout that is meant to expire
	forever  = time.Hour             // one that is not
)

// A rig is a pair under test, with B listening for Get and Send.
type rig struct {
	testing.TB
	Pair
	fences mad.TID
}

func (rule rule) run(t testing.TB, pair Pair) {
	r := &rig{TB: t, Pair: pair}
	defer func() {
		r.within("Close", func() { _, _ = r.A.Close(), r.B.Close() }) // one rule checks the results
	}()
	r.listen(r.B, routeOf(mad.Get, mad.Send))
	rule.check(r)
}

func routeOf(methods ...mad.Method) mad.Route {
	return mad.Route{Class: testClass, Version: 1, OUI: testOUI, Methods: mad.Methods(methods...)}
}

func (r *rig) must(what string, err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%s: %v", what, err)
	}
}

func (r *rig) wantErr(what string, err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

// within turns a call that hangs into a failure.
func (r *rig) within(what string, call func()) {
	r.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	select {
	case <-done:
	case <-time.After(patience):
		r.Fatalf("%s: still waiting after %v", what, patience)
	}
}

func (r *rig) listen(on mad.Transport, route mad.Route) io.Closer {
	r.Helper()
	listener, err := on.Listen(route)
	r.must("listen for "+route.String(), err)
	return listener
}

func (r *rig) port(of mad.Transport) mad.Port {
	r.Helper()
	port, err := of.Port(r.Context())
	r.must("Port", err)
	return port
}

func (r *rig) sharesPort() bool { return r.port(r.A).GID == r.port(r.B).GID }

// request returns a packet for B. No byte of its payload is zero.
func (r *rig) request(method mad.Method, tid mad.TID, timeout time.Duration) mad.Packet {
	data := make([]byte, mad.Size)
	mad.Header{Class: testClass, Version: 1, Method: method, TID: tid, Attr: 0xff01, Modifier: 0x01020304}.Put(data)
	copy(data[ouiAt:], []byte{byte(testOUI >> 16), byte(testOUI >> 8), byte(testOUI & 0xff)})
	for i := payloadAt; i < len(data); i++ {
		data[i] = byte(i+int(tid&0xff)) | 1
	}
	return mad.Packet{Addr: r.ToB, Data: data, Timeout: timeout}
}

func headerOf(p mad.Packet) mad.Header {
	h, _ := mad.ParseHeader(p.Data) // a zero header matches nothing that a rule expects
	return h
}

// edited returns a copy of p with a changed header.
func edited(p mad.Packet, edit func(*mad.Header)) mad.Packet {
	h := headerOf(p)
	edit(&h)
	p.Data = bytes.Clone(p.Data)
	h.Put(p.Data)
	return p
}

func responseTo(request mad.Packet) mad.Packet {
	return edited(request, func(h *mad.Header) { *h = h.Reply(0) })
}

func (r *rig) send(from mad.Transport, packets ...mad.Packet) {
	r.Helper()
	if n, err := from.Send(packets); n != len(packets) || err != nil {
		r.Fatalf("Send took %d of %d packets: %v", n, len(packets), err)
	}
}

// sendAgain allows for Linux, which holds a TID for a moment after its send is over.
func (r *rig) sendAgain(from mad.Transport, p mad.Packet) {
	r.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if _, err := from.Send([]mad.Packet{p}); !errors.Is(err, mad.ErrDuplicateTID) || time.Now().After(end) {
			r.must("Send with a TID that is free again", err)
			return
		}
	}
}

// buffers returns packets for Recv, as a caller might leave them after an earlier one.
func buffers(count int) []mad.Packet {
	packets := make([]mad.Packet, count)
	for i := range packets {
		packets[i] = mad.Packet{Data: bytes.Repeat([]byte{0xee}, mad.Size), TimedOut: true}
	}
	return packets
}

func (r *rig) tryRecv(on mad.Transport, packets []mad.Packet) (n int, err error) {
	r.Helper()
	r.within("Recv", func() { n, err = on.Recv(packets) })
	return n, err
}

func (r *rig) recv(on mad.Transport) mad.Packet {
	r.Helper()
	packets := buffers(1)
	if n, err := r.tryRecv(on, packets); n != 1 || err != nil {
		r.Fatalf("Recv gave %d packets: %v", n, err)
	}
	return packets[0]
}

// same compares all but the top half of the TID.
func (r *rig) same(got mad.Packet, want []byte, timedOut bool) {
	r.Helper()
	if got.TimedOut != timedOut || len(got.Data) != len(want) ||
		!bytes.Equal(got.Data[:8], want[:8]) || !bytes.Equal(got.Data[12:], want[12:]) {
		r.Fatalf("received the wrong packet\n got: TimedOut %t, %x\nwant: TimedOut %t, %x", got.TimedOut, got.Data, timedOut, want)
	}
}

// expect receives the next packet, which must be the one that was sent.
func (r *rig) expect(on mad.Transport, sent mad.Packet) mad.Packet {
	r.Helper()
	got := r.recv(on)
	r.same(got, sent.Data, false)
	return got
}

func (r *rig) expectTimeoutReport(request mad.Packet) {
	r.Helper()
	r.same(r.recv(r.A), request.Data[:mad.HeaderSize], true)
}

// deliver sends a request from A, and returns it as B received it.
func (r *rig) deliver(request mad.Packet) mad.Packet {
	r.Helper()
	r.send(r.A, request)
	return r.expect(r.B, request)
}

// answer sends a response from B, and returns it as A received it.
func (r *rig) answer(response mad.Packet) mad.Packet {
	r.Helper()
	r.sendAgain(r.B, response)
	return r.expect(r.A, response)
}

// fence proves without a wait that nothing is queued or on its way: it would arrive ahead of this round trip.
func (r *rig) fence() {
	r.Helper()
	r.fences++
	r.answer(responseTo(r.deliver(r.request(mad.Get, 0xfe0000+r.fences, forever))))
}

// expectRefusal sends a Get or Set that nobody listens for, which B's port must answer.
func (r *rig) expectRefusal(request mad.Packet) {
	r.Helper()
	r.send(r.A, request)
	r.expect(r.A, edited(request, func(h *mad.Header) { *h = h.Reply(mad.StatusUnsupportedAttr) }))
}
