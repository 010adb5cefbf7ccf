package cm

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

// withPair runs a test with a dialer at LID 2 and a listener at LID 1.
func withPair(t *testing.T, test func(t *testing.T, dialer *Manager, l *Listener)) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		test(t, newTestManager(t, network.Attach(2), Config{}), must(newTestManager(t, network.Attach(1), Config{}).Listen(service)))
	})
}

func acceptOne(t *testing.T, l *Listener, params Params) <-chan outcome {
	return inBackground(func() (*Conn, error) { return must(l.Next(t.Context())).Accept(t.Context(), params) })
}

func trimmed(b []byte) string { return string(bytes.TrimRight(b, "\x00")) }

func TestBothCallersOwnTheirQPsAndGetMatchingAttributes(t *testing.T) {
	withPair(t, func(t *testing.T, dialer *Manager, l *Listener) {
		var near, far QPAttrs
		accepted := acceptOne(t, l, Params{
			QP: 10, PrivateData: []byte("rep"), ResponderResources: 9, InitiatorDepth: 1, RNRRetryCount: 2,
			Prepare: func(a QPAttrs) error { far = a; return nil },
		})
		conn := must(dialer.Dial(t.Context(), destination(2, 1), Params{
			QP: 20, ReadyData: []byte("rtu"), ResponderResources: 3, InitiatorDepth: 4, RetryCount: 5,
			Prepare: func(a QPAttrs) error { near = a; return nil },
		}))
		other := (<-accepted).conn
		wantNear := QPAttrs{
			InitAttrs{Port: 1}, RTRAttrs{mad.Addr{LID: 1, QP: 10, SL: 3}, wire.MTU2048, wire.Rate100G, far.RTS.SendPSN, 1},
			RTSAttrs{far.RTR.ReceivePSN, 15, 5, 2, 4},
		}
		wantFar := QPAttrs{
			InitAttrs{Port: 1}, RTRAttrs{mad.Addr{LID: 2, QP: 20, SL: 3}, wire.MTU2048, wire.Rate100G, near.RTS.SendPSN, 4},
			RTSAttrs{near.RTR.ReceivePSN, 15, 5, 7, 1},
		}
		if near != wantNear || far != wantFar || conn.Attrs() != near {
			t.Errorf("attributes are\n%+v and\n%+v, want\n%+v and\n%+v", near, far, wantNear, wantFar)
		}
		if err := other.Disconnect(t.Context(), []byte("bye")); err != nil {
			t.Error(err)
		}
		<-conn.Done()
		if got := trimmed(conn.PrivateData()) + trimmed(other.PrivateData()) + trimmed(conn.PartingData()); got != "reprtubye" {
			t.Errorf("private data is %q", got)
		}
	})
}

func TestAQPThatCannotBePreparedRejectsTheConnection(t *testing.T) {
	broken := errors.New("bad QP")
	failing := Params{QP: 5, Prepare: func(QPAttrs) error { return broken }}
	withPair(t, func(t *testing.T, dialer *Manager, l *Listener) {
		accepted := acceptOne(t, l, failing)
		if _, err := dialer.Dial(t.Context(), destination(2, 1), Params{QP: 20}); reasonOf(err) != "Consumer" || !errors.Is((<-accepted).err, broken) {
			t.Errorf("the dialer got %v", err)
		}
		accepted = acceptOne(t, l, Params{QP: 10})
		if _, err := dialer.Dial(t.Context(), destination(2, 1), failing); !errors.Is(err, broken) || reasonOf((<-accepted).err) != "Consumer" {
			t.Errorf("the dialer got %v", err)
		}
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	withPair(t, func(t *testing.T, dialer *Manager, _ *Listener) {
		for want, spoil := range map[string]func(*Destination, *Params){
			"93 bytes of private data": func(_ *Destination, p *Params) { p.PrivateData = make([]byte, 93) },
			"Params.QP":                func(_ *Destination, p *Params) { p.QP = 0 },
			"no valid MTU":             func(d *Destination, _ *Params) { d.Path.MTU = 0 },
			"no destination":           func(d *Destination, _ *Params) { d.Path.DLID = 0 },
			"partition, 0x8005":        func(d *Destination, _ *Params) { d.Path.PKey = 0x8005 },
			"reason 8":                 func(d *Destination, _ *Params) { d.Service++ },
		} {
			to, params := destination(2, 1), Params{QP: 20}
			spoil(&to, &params)
			if _, err := dialer.Dial(t.Context(), to, params); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("error is %v, want %q", err, want)
			}
		}
	})
}

func TestClosingAManagerDisconnectsItsPeers(t *testing.T) {
	withPair(t, func(t *testing.T, dialer *Manager, l *Listener) {
		acceptOne(t, l, Params{QP: 10})
		conn := must(dialer.Dial(t.Context(), destination(2, 1), Params{QP: 20}))
		waiting := inBackground(func() (*Conn, error) { return dialer.Dial(t.Context(), destination(2, 1), Params{QP: 21}) })
		synctest.Wait()
		if err := l.manager.Close(); err != nil {
			t.Error(err)
		}
		<-conn.Done()
		if _, err := l.Next(t.Context()); !errors.Is(err, ErrClosed) || reasonOf((<-waiting).err) != "Consumer" {
			t.Errorf("the listener has %v", err)
		}
	})
}

func TestLookup(t *testing.T) {
	withPair(t, func(t *testing.T, dialer *Manager, l *Listener) {
		handle := must(l.manager.HandleLookups(service, func(_ mad.Addr, privateData []byte) (Datagram, bool) {
			return Datagram{QP: 9, QKey: 0x01234567, PrivateData: []byte("hi")}, privateData[0] == 1
		}))
		if found := must(dialer.Lookup(t.Context(), destination(2, 1), []byte{1})); found.QP != 9 || found.QKey != 0x01234567 || trimmed(found.PrivateData) != "hi" {
			t.Errorf("found %+v", found)
		}
		_, rejected := dialer.Lookup(t.Context(), destination(2, 1), nil)
		_ = handle.Close()
		_, unknown := dialer.Lookup(t.Context(), destination(2, 1), []byte{1})
		_, silent := dialer.Lookup(t.Context(), destination(2, 3), nil)
		if reasonOf(rejected) != "Consumer" || !errors.Is(unknown, ErrNoService) || !errors.Is(silent, mad.ErrTimeout) {
			t.Errorf("errors are:\n%v", errors.Join(rejected, unknown, silent))
		}
	})
}

func TestATakenClassGivesTheChoices(t *testing.T) {
	withPair(t, func(t *testing.T, dialer *Manager, _ *Listener) {
		_, err := NewManager(t.Context(), dialer.service, Config{})
		if !errors.Is(err, mad.ErrRouteTaken) || !strings.Contains(err.Error(), "verbs/rdmacm") || !strings.Contains(err.Error(), "Config.Version") {
			t.Errorf("error is %v", err)
		}
		if err := must(NewManager(t.Context(), dialer.service, Config{Version: 3})).Close(); err != nil {
			t.Error(err)
		}
	})
}

// The start of a REQ that Linux's rping sent from 192.0.2.2 to port 7174 of 192.0.2.1.
const linuxRequest = "152669a4000000000000000001061c06000000fffe00000200000000000000000000130100000001000000a066815ba7ffff37f0" +
	"ffffffff00000000000000000000ffffc000020200000000000000000000ffffc000020126d4200000400098" +
	"0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000" +
	"00409744000000000000000000000000c0000202000000000000000000000000c0000201"

func TestLinuxsRequestIsUnderstood(t *testing.T) {
	encoded := make([]byte, 232)
	must(hex.Decode(encoded, []byte(linuxRequest)))
	var got wire.CMRequest
	if err := got.Decode(encoded); err != nil {
		t.Fatal(err)
	}
	want := wire.CMRequest{
		LocalID: 0x152669a4, ServiceID: uint64(SpaceTCP.Service(7174)), LocalCAGUID: 0xfffe000002, LocalQPN: 0x13,
		ResponderResources: 1, InitiatorDepth: 1, RemoteResponseTimeout: 20, LocalResponseTimeout: 20, StartingPSN: 0x66815b,
		RetryCount: 7, PKey: 0xffff, MTU: wire.MTU1024, RNRRetryCount: 7, MaxCMRetries: 15,
		CMPath: wire.CMPath{
			LocalLID: 0xffff, RemoteLID: 0xffff, LocalGID: must(mad.ParseGID("::ffff:192.0.2.2")),
			RemoteGID: must(mad.ParseGID("::ffff:192.0.2.1")), FlowLabel: 0x26d42, HopLimit: 64, AckTimeout: 19,
		},
	}
	header := IPHeader{netip.MustParseAddrPort("192.0.2.2:38724"), netip.MustParseAddr("192.0.2.1")}
	if copy(want.PrivateData[:], must(header.Prepend(nil))); got != want {
		t.Errorf("decoded\n%+v, want\n%+v", got, want)
	}
	for _, header := range []IPHeader{header, {netip.MustParseAddrPort("[fe80::2]:1"), netip.MustParseAddr("fe80::1")}} {
		if back, rest, err := CutIPHeader(must(header.Prepend([]byte("x")))); back != header || string(rest) != "x" || err != nil {
			t.Errorf("%v came back as %v and %q: %v", header, back, rest, err)
		}
	}
}
