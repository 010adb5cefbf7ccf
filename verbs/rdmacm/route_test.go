package rdmacm

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

func TestConnectPreparesTheQPBeforeItConfirms(t *testing.T) {
	f := newFake(t)
	route := f.route()
	var prepared cm.QPAttrs
	conn, err := route.Connect(t.Context(), cm.Params{
		QP: 42, PrivateData: []byte("hi"), ResponderResources: 2, InitiatorDepth: 16, RetryCount: 3, SRQ: true,
		Prepare: func(attrs cm.QPAttrs) error {
			if prepared = attrs; len(f.bodies[cmdAccept]) > 0 {
				t.Error("the RTU went before Prepare")
			}
			return nil
		},
	})
	must(t, err)
	defer conn.Close()
	if conn.Path != wantPath || prepared != wantAttrs || conn.Attrs() != wantAttrs || string(conn.PrivateData()) != "reply" {
		t.Errorf("got %+v, %+v and %q", conn.Path, prepared, conn.PrivateData())
	}
	want := connParam{
		qpNum: 42, privateData: [256]byte{'h', 'i'}, privateDataLen: 2, srq: 1, responderResources: 2, initiatorDepth: 16,
		flowControl: 1, retryCount: 3, rnrRetryCount: 7, valid: 1,
	}
	if got := lastBody[connect](f, cmdConnect).connParam; got != want {
		t.Errorf("the request is %+v, want %+v", got, want)
	}
	if lastBody[accept](f, cmdAccept).connParam.valid != 0 {
		t.Error("the RTU has parameters")
	}
	must(t, route.Close())
	if errOf(route.Connect(t.Context(), someQP)) == nil {
		t.Error("the route served twice")
	}
	must(t, conn.Disconnect(t.Context())) // neither call has harmed it
}

func TestEachEventEndsTheHandshakeWithItsError(t *testing.T) {
	timeout, down := -int32(syscall.ETIMEDOUT), -int32(syscall.ENETDOWN)
	hints := []event{{event: eventAddrChange}, {event: eventTimewaitExit}, {event: 99}}
	for _, test := range []struct {
		after command
		event event
		want  error
	}{
		{cmdResolveAddr, event{event: eventAddrError, status: -int32(syscall.ENODEV)}, syscall.ENODEV},
		{cmdResolveAddr, event{event: eventAddrError, status: timeout}, mad.ErrTimeout},
		{cmdResolveRoute, event{event: eventRouteError, status: down}, syscall.ENETDOWN},
		{cmdResolveRoute, event{event: eventDeviceRemoval}, ErrDeviceRemoved},
		{cmdConnect, event{event: eventUnreachable, status: timeout}, mad.ErrTimeout},
		{cmdConnect, event{event: eventConnectError, status: down}, syscall.ENETDOWN},
		{cmdConnect, event{event: eventDeviceRemoval}, ErrDeviceRemoved},
		{cmdAccept, event{event: eventUnreachable, status: timeout}, mad.ErrTimeout},
		{cmdAccept, event{event: eventDeviceRemoval}, ErrDeviceRemoved},
	} {
		f := newFake(t)
		f.answers[test.after] = append(slices.Clip(hints), test.event)
		switch test.after {
		case cmdConnect:
			wantErr(t, errOf(f.route().Connect(t.Context(), someQP)), test.want)
		case cmdAccept:
			wantErr(t, errOf(f.request().Accept(t.Context(), someQP)), test.want)
		default:
			wantErr(t, errOf(f.resolve(t.Context(), netip.Addr{}, there)), test.want)
		}
	}
}

func TestConnectReportsARejection(t *testing.T) {
	f := newFake(t)
	f.answers[cmdConnect] = []event{withData(eventRejected, 28, "busy")}
	_, err := f.route().Connect(t.Context(), someQP)
	if got, ok := errors.AsType[*cm.RejectError](err); !ok || got.Reason != wire.RejectConsumer || string(got.PrivateData) != "busy" {
		t.Errorf("got %v", err)
	}
}

func TestConnectNamesTheCauseOfAnErrno(t *testing.T) {
	f := newFake(t)
	route := f.route()
	f.post(route.id, event{event: eventAddrChange}, event{event: eventDeviceRemoval})
	f.errnos[cmdConnect] = syscall.EIO
	wantErr(t, errOf(route.Connect(t.Context(), someQP)), ErrDeviceRemoved)
}

func TestEachCommandThatFailsLeavesNothingOpen(t *testing.T) {
	for _, cmd := range []command{cmdCreateID, cmdResolveAddr, cmdResolveRoute, cmdGetEvent, cmdQuery, cmdInitQPAttr, cmdConnect, cmdAccept} {
		f := newFake(t)
		f.errnos[cmd] = syscall.ENOMEM
		route, err := f.resolve(t.Context(), here.Addr(), there)
		if err == nil {
			_, err = route.Connect(t.Context(), someQP)
		}
		wantErr(t, err, syscall.ENOMEM)
	}
}

func TestConnectEndsWithItsContextOrClose(t *testing.T) {
	for _, want := range []error{context.Canceled, cm.ErrClosed} {
		f := newFake(t)
		f.answers[cmdConnect] = nil
		route := f.route()
		ctx, cancel := context.WithCancel(t.Context())
		result := f.blocked(func() error { return errOf(route.Connect(ctx, someQP)) })
		if errors.Is(want, cm.ErrClosed) {
			must(t, route.Close())
		} else {
			cancel()
		}
		wantErr(t, <-result, want)
		cancel()
	}
}

func TestBadParamsReachNoPeer(t *testing.T) {
	for want, params := range map[string]cm.Params{
		"Params.QP":        {},
		"Params.ReadyData": {QP: 42, ReadyData: []byte{1}},
		"300 bytes":        {QP: 42, PrivateData: make([]byte, 300)},
	} {
		f := newFake(t)
		for _, err := range []error{errOf(f.route().Connect(t.Context(), params)), errOf(f.request().Accept(t.Context(), params))} {
			if err == nil || !strings.Contains(err.Error(), want) || len(f.bodies[cmdConnect])+len(f.bodies[cmdAccept]) > 0 {
				t.Errorf("got %v, want a word of %s and no message", err, want)
			}
		}
	}
}

func TestBadAddressesAreNamed(t *testing.T) {
	f := newFake(t)
	for want, err := range map[string]error{
		"has no address":     errOf(f.resolve(t.Context(), netip.Addr{}, netip.AddrPort{})),
		"another IP version": errOf(f.resolve(t.Context(), ourGID, there)),
		`zone "no-such"`:     errOf(f.listen(netip.MustParseAddrPort("[fe80::1%no-such]:1"))),
		"adapter's address":  errOf(f.listen(netip.MustParseAddrPort("127.0.0.1:1"))),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestAddressesSurviveTheKernelsForm(t *testing.T) {
	for _, text := range []string{"192.0.2.1:7174", "[2001:db8::1]:1", "[fe80::1%3]:65535", "[::]:0"} {
		var s sockaddr
		must(t, errOf(s.set(netip.MustParseAddrPort(text))))
		if got := s.addrPort().String(); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestDevicesThatShareAGUIDAreToldApartByGID(t *testing.T) {
	f := newFake(t)
	guid := &fstest.MapFile{Data: []byte("0002:c903:0000:0011\n")}
	devices := fstest.MapFS{
		"mlx5_2/node_guid": guid, "mlx5_2/ports/2/gids/0": {Data: []byte(peerGID.StringExpanded() + "\n")},
		"mlx5_3/node_guid": guid, "mlx5_3/ports/2/gids/4": {Data: []byte(ourGID.StringExpanded() + "\n")},
	}
	f.devices = devices
	route := f.route()
	if must(t, route.Close()); route.Device != "mlx5_3" {
		t.Errorf("got %s, want mlx5_3", route.Device)
	}
	devices["mlx5_2/ports/2/gids/1"] = devices["mlx5_3/ports/2/gids/4"]
	if errOf(f.resolve(t.Context(), netip.Addr{}, there)) == nil {
		t.Error("one of two equal devices was guessed")
	}
}

func TestAMissingModuleIsNamed(t *testing.T) {
	k := kernel{open: func() (*os.File, error) { return nil, fs.ErrNotExist }}
	if _, err := k.listen(here); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "rdma_ucm") {
		t.Errorf("got %v", err)
	}
}
