package ibsim

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
)

// More packets than a socket's buffer holds.
const flood = 20_000

func requests(count int) []mad.Packet {
	packets := make([]mad.Packet, count)
	for i := range packets {
		packets[i] = mad.Packet{Addr: mad.Addr{LID: 9, QP: 1}, Data: make([]byte, 64), Timeout: time.Hour}
		mad.Header{Class: mad.ClassPerf, Version: 1, Method: mad.Get, TID: mad.TID(i)}.Put(packets[i].Data)
	}
	return packets
}

func send(t *testing.T, transport *Transport, packets []mad.Packet) {
	t.Helper()
	_, err := transport.Send(packets)
	must(t, err)
}

func recv(t *testing.T, transport *Transport) mad.Packet {
	t.Helper()
	in := []mad.Packet{{Data: make([]byte, mad.Size)}}
	_, err := transport.Recv(in)
	must(t, err)
	return in[0]
}

func TestPort(t *testing.T) {
	got, err := startFake(t).dial(0).Port(t.Context())
	want := mad.Port{
		Device: "ibsim0", Number: 1, State: mad.PortActive, GID: mad.GIDPrefix(0xfec0 << 48).GID(fakeGUID),
		LID: 7, LMC: 2, SMLID: 1, SMSL: 5, PKeys: []mad.PKey{0x8001, 3: 0xffff, 31: 0},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestDialErrors(t *testing.T) {
	f := startFake(t)
	expect := func(config Config, want error) {
		t.Helper()
		if _, err := Dial(t.Context(), config); !errors.Is(err, want) || strings.ContainsRune(err.Error(), 0) {
			t.Errorf("%+v: got %q, want %v", config, err, want)
		}
	}
	expect(Config{Name: f.name + "-absent"}, mad.ErrDeviceGone)
	expect(Config{Name: f.name, Host: "stranger"}, ErrUnknownHost)
	first, _ := f.dial(0), f.dial(1)
	expect(Config{Name: f.name}, ErrNoSlot)
	expect(Config{Name: f.name, Host: "node"}, ErrNoSlot)
	must(t, first.Close())
	f.dial(0)
	for _, config := range []Config{{Name: strings.Repeat("n", 100)}, {Name: f.name, Host: strings.Repeat("h", 32)}, {Name: f.name, Host: "node\x00"}} {
		if config.validate() == nil {
			t.Errorf("%q was accepted", config)
		}
	}
}

func TestAbandonedDialSparesTheSimulatorAndItsSlot(t *testing.T) {
	f := startFake(t)
	f.mu.Lock()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := Dial(ctx, Config{Name: f.name})
	f.mu.Unlock()
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	select {
	case <-f.left:
	case <-time.After(10 * time.Second):
		t.Error("the slot was never freed")
	}
}

func TestLateControlAnswerIsNotMistakenForTheNext(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	f.mu.Lock()
	_, err := transport.link.ask(t.Context(), 10*time.Millisecond, ibsimwire.GetPKeys, ibsimwire.Data{})
	f.mu.Unlock()
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	if port, err := transport.Port(t.Context()); err != nil || port.LID != 7 {
		t.Errorf("got %#v, %v", port, err)
	}
}

func TestShortResponseIsPaddedAndMatched(t *testing.T) {
	f := startFake(t)
	f.dial(0)
	transport := f.dial(1) // whose slot shows in the TID
	send(t, transport, requests(1))
	f.answerOne(1, func(frame *ibsimwire.Frame) {
		frame.SetEnvelope(ibsimwire.Envelope{SLID: 9, SQP: 1, Length: 100})
		copy(frame.MAD()[99:], bytes.Repeat([]byte{0xee}, mad.Size))
	})
	p := recv(t, transport)
	if p.TimedOut || p.Addr != (mad.Addr{LID: 9, QP: 1}) || !bytes.Equal(p.Data[99:], append([]byte{0xee}, make([]byte, 156)...)) {
		t.Errorf("got %+v", p)
	}
}

func TestBounceTimesOutAtOnce(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	send(t, transport, requests(1))
	frame := f.read(0)
	frame.SetEnvelope(ibsimwire.Envelope{DLID: 9, Bounced: true, Length: mad.Size})
	f.write(0, frame)
	if p := recv(t, transport); !p.TimedOut || p.Addr.LID != 9 || len(p.Data) != mad.HeaderSize {
		t.Errorf("got %+v", p)
	}
}

func TestKeepsReadingWhileSending(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	go func() {
		for range flood {
			f.answerOne(0, func(*ibsimwire.Frame) {})
		}
	}()
	send(t, transport, requests(flood))
	for want := range uint32(flood) {
		if h, _ := mad.ParseHeader(recv(t, transport).Data); uint32(h.TID) != want {
			t.Fatalf("got TID %v, want %d", h.TID, want)
		}
	}
}

func TestKeepsReadingWhileRefusalsWait(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	send(t, transport, requests(1))
	f.answerOne(0, func(*ibsimwire.Frame) {
		var unowned ibsimwire.Frame
		unowned.SetEnvelope(ibsimwire.Envelope{SLID: 9, SQP: 1, Length: mad.Size})
		copy(unowned.MAD(), requests(1)[0].Data)
		must(t, f.slots[0].SetWriteDeadline(time.Now().Add(4*time.Second)))
		for range flood {
			_, err := f.slots[0].Write(unowned[:])
			must(t, err)
		}
	})
	recv(t, transport)
	if h, _ := mad.ParseHeader(f.read(0).MAD()); h.Status != mad.StatusUnsupportedAttr {
		t.Errorf("the refusal is %+v", h)
	}
	f.exit()
}

func TestSendWaitsWithinABound(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	transport.link.sendWait = 10 * time.Millisecond
	packets := requests(flood)
	n, err := transport.Send(packets)
	if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("sent %d: %v", n, err)
	}
	for range n {
		f.read(0)
	}
	send(t, transport, packets[n:n+1]) // it was not left tracked
	f.read(0)
}

func TestCloseUnblocksSend(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	transport.link.sendWait = time.Hour
	time.AfterFunc(20*time.Millisecond, func() { _ = transport.Close() })
	if _, err := transport.Send(requests(flood)); !errors.Is(err, net.ErrClosed) {
		t.Error(err)
	}
	f.exit()
}

func TestMarkLastsWhileAnyClaimDoes(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	expect := func(step string, err error, want bool) {
		t.Helper()
		if must(t, err); f.isMarked() != want {
			t.Errorf("after %s, IsSM is %t", step, !want)
		}
	}
	route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Report)}
	listener, err := transport.Listen(route)
	expect("Listen", err, true)
	sm, err := transport.AdvertiseSM()
	expect("AdvertiseSM", err, true)
	expect("closing the listener twice", errors.Join(listener.Close(), listener.Close()), true)
	expect("closing both", sm.Close(), false)
	listener, err = transport.Listen(route)
	expect("another Listen", err, true)
	expect("Close", transport.Close(), false)
	expect("a late close of the listener", listener.Close(), false)
}

func TestExitIsNoticed(t *testing.T) {
	for name, call := range map[string]func(*Transport) error{
		"Send": func(t *Transport) error { _, err := t.Send(requests(1)); return err },
		"Recv": func(t *Transport) error { _, err := t.Recv(requests(1)); return err },
		"Port": func(t *Transport) error { _, err := t.Port(context.Background()); return err },
	} {
		f := startFake(t)
		transport := f.dial(0)
		f.exit()
		if err := call(transport); !errors.Is(err, mad.ErrDeviceGone) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestExitDuringAQuestionIsNoticed(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, func() { f.exit(); cancel() })
	if _, err := transport.Port(ctx); !errors.Is(err, mad.ErrDeviceGone) {
		t.Error(err)
	}
}

func TestRoundTripDoesNotAllocate(t *testing.T) {
	f := startFake(t)
	transport := f.dial(0)
	out, in := requests(1), []mad.Packet{{Data: make([]byte, mad.Size)}}
	var frame ibsimwire.Frame
	allocs := testing.AllocsPerRun(200, func() {
		send(t, transport, out)
		_, err := f.slots[0].Read(frame[:])
		must(t, err)
		frame.MAD()[3] = byte(mad.GetResp)
		f.write(0, &frame)
		_, err = transport.Recv(in)
		must(t, err)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
