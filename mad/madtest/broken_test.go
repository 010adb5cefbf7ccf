package madtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// A verdict notes a failure in place of reporting it.
type verdict struct {
	testing.TB
	failed bool
}

func (v *verdict) Fatal(...any)          { v.failed = true; runtime.Goexit() }
func (v *verdict) Fatalf(string, ...any) { v.Fatal() }

// fails runs a rule in virtual time, where the wait for a lost packet costs nothing.
func fails(t *testing.T, name string, wrap func(mad.Transport) mad.Transport) (failed bool) {
	synctest.Test(t, func(t *testing.T) {
		pair := networkPair(2, 3)
		defer pair.A.Close()
		defer pair.B.Close()
		pair.A, pair.B = wrap(pair.A), wrap(pair.B)
		v, done := &verdict{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			rules[slices.IndexFunc(rules, func(r rule) bool { return r.name == name })].run(v, pair)
		}()
		<-done
		failed = v.failed
	})
	return failed
}

// A flaw replaces some methods of a sound transport.
type flaw struct {
	mad.Transport
	send      func(mad.Transport, []mad.Packet) (int, error)
	recv      func(mad.Transport, []mad.Packet) (int, error)
	listen    func(mad.Transport, mad.Route) (io.Closer, error)
	staysOpen bool
	sharesSM  bool
	wrongLID  bool
}

func (f flaw) on(sound mad.Transport) mad.Transport {
	f.Transport = sound
	return f
}

func (f flaw) Send(packets []mad.Packet) (int, error) {
	if f.send == nil {
		return f.Transport.Send(packets)
	}
	return f.send(f.Transport, packets)
}

func (f flaw) Recv(packets []mad.Packet) (int, error) {
	if f.recv == nil {
		return f.Transport.Recv(packets)
	}
	return f.recv(f.Transport, packets)
}

func (f flaw) Listen(route mad.Route) (io.Closer, error) {
	if f.listen == nil {
		return f.Transport.Listen(route)
	}
	return f.listen(f.Transport, route)
}

func (f flaw) AdvertiseSM() (io.Closer, error) {
	if f.sharesSM {
		return io.NopCloser(nil), nil
	}
	return f.Transport.AdvertiseSM()
}

func (f flaw) Port(ctx context.Context) (mad.Port, error) {
	port, err := f.Transport.Port(ctx)
	if f.wrongLID {
		port.LID++
	}
	return port, err
}

func (f flaw) Close() error {
	if f.staysOpen {
		return nil
	}
	return f.Transport.Close()
}

// onSend changes a copy of each outgoing packet.
func onSend(change func(*mad.Packet)) flaw {
	return flaw{send: func(t mad.Transport, packets []mad.Packet) (int, error) {
		packets = slices.Clone(packets)
		for i := range packets {
			packets[i].Data = bytes.Clone(packets[i].Data)
			change(&packets[i])
		}
		return t.Send(packets)
	}}
}

// onRecv changes each incoming packet.
func onRecv(change func(*mad.Packet)) flaw {
	return flaw{recv: func(t mad.Transport, packets []mad.Packet) (int, error) {
		n, err := t.Recv(packets)
		for i := range n {
			change(&packets[i])
		}
		return n, err
	}}
}

func TestConformanceCatchesBrokenTransports(t *testing.T) {
	for _, test := range []struct {
		name, rule string
		flaw       flaw
	}{
		{"wrong source", "RoundTrip", onRecv(func(p *mad.Packet) { p.Addr.LID++ })},
		{"stale timeout report flag", "RoundTrip", onRecv(func(p *mad.Packet) { p.TimedOut = true })},
		{"rewrites responses", "TopHalfOfTID", onSend(func(p *mad.Packet) { p.Data[10] = 0 })},
		{"no timeout report", "TimeoutNotice", onSend(func(p *mad.Packet) { p.Timeout *= 10_000 })},
		{"early timeout report", "TimeoutNotice", onSend(func(p *mad.Packet) { p.Timeout /= 10 })},
		{"long timeout report", "TimeoutNotice", onRecv(func(p *mad.Packet) { p.Data = p.Data[:mad.Size] })},
		{"loses responses", "ResponseEndsTracking", onSend(func(p *mad.Packet) { p.Timeout = 0 })},
		{"hides duplicates", "DuplicateTID", flaw{send: func(t mad.Transport, packets []mad.Packet) (int, error) {
			_, _ = t.Send(packets)
			return len(packets), nil
		}}},
		{"tracks everything", "UnmatchedResponses", onSend(func(p *mad.Packet) {
			if p.Timeout == 0 {
				p.Timeout = forever
			}
		})},
		{"drops stray segments", "RMPP", onSend(func(p *mad.Packet) {
			if rmpp.IsActive(p.Data) && headerOf(*p).TID&1 == 0 {
				p.Addr.LID = 99
			}
		})},
		{"pads with rubbish", "SendBorrowsAndPads", onSend(func(p *mad.Packet) {
			p.Data = append(p.Data, bytes.Repeat([]byte{1}, mad.Size-len(p.Data))...)
		})},
		{"stamps the caller's TID", "SendBorrowsAndPads", flaw{send: func(t mad.Transport, packets []mad.Packet) (int, error) {
			packets[0].Data[11] = 1
			return t.Send(packets)
		}}},
		{"sends past an error", "SendStopsAtAnError", flaw{send: func(t mad.Transport, packets []mad.Packet) (int, error) {
			n, err := t.Send(packets)
			if err != nil {
				_, _ = t.Send(packets[n+1:])
			}
			return n, err
		}}},
		{"one at a time", "RecvFillsWhatIsReady", flaw{recv: func(t mad.Transport, packets []mad.Packet) (int, error) {
			return t.Recv(packets[:1])
		}}},
		{"own buffers", "RecvFillsWhatIsReady", onRecv(func(p *mad.Packet) { p.Data = bytes.Clone(p.Data) })},
		{"reorders", "ConcurrentUse", flaw{send: func(t mad.Transport, packets []mad.Packet) (int, error) {
			if uint32(headerOf(packets[0]).TID) == 0 && !headerOf(packets[0]).IsResponse() {
				time.AfterFunc(time.Millisecond, func() { _, _ = t.Send(packets) })
				return len(packets), nil
			}
			return t.Send(packets)
		}}},
		{"hears too much", "ListenSelects", flaw{listen: func(t mad.Transport, route mad.Route) (io.Closer, error) {
			if route.Methods.Has(mad.Get) {
				route.Methods = mad.Methods(mad.Get, mad.Send, mad.Delete)
			}
			return t.Listen(route)
		}}},
		{"shares methods", "ListenHasOneOwner", flaw{listen: func(t mad.Transport, route mad.Route) (io.Closer, error) {
			listener, err := t.Listen(route)
			if errors.Is(err, mad.ErrRouteTaken) {
				return io.NopCloser(nil), nil
			}
			return listener, err
		}}},
		{"two managers", "AdvertiseSM", flaw{sharesSM: true}},
		{"wrong LID", "Port", flaw{wrongLID: true}},
		{"Close leaves Recv blocked", "Close", flaw{staysOpen: true}},
		{"removal looks like Close", "DeviceGone", flaw{recv: func(t mad.Transport, packets []mad.Packet) (int, error) {
			if n, err := t.Recv(packets); err == nil {
				return n, nil
			}
			return 0, net.ErrClosed
		}}},
	} {
		if fails(t, test.rule, flaw{}.on) {
			t.Errorf("%s fails a sound transport", test.rule)
		}
		if !fails(t, test.rule, test.flaw.on) {
			t.Errorf("%s misses the flaw %q", test.rule, test.name)
		}
	}
}
