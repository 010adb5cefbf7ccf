//go:build interop && ibverbs

package connect

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/rdmacm"
)

func listenOn(t *testing.T, addr netip.Addr) *rdmacm.Listener {
	t.Helper()
	listener, err := rdmacm.Listen(netip.AddrPortFrom(addr, 0))
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	return listener
}

func connectTo(t *testing.T, to netip.AddrPort, params cm.Params) (*rdmacm.Conn, error) {
	route, err := rdmacm.Resolve(patient(t), netip.Addr{}, to)
	if err != nil {
		return nil, err
	}
	return route.Connect(patient(t), params)
}

func acceptFrom(t *testing.T, listener *rdmacm.Listener, params cm.Params) *rdmacm.Conn {
	t.Helper()
	request, err := listener.Next(patient(t))
	must(t, err)
	conn, err := request.Accept(patient(t), params)
	must(t, err)
	return conn
}

func connectBoth(t *testing.T, listener *rdmacm.Listener, client, server cm.Params) (dialed, accepted *rdmacm.Conn) {
	t.Helper()
	result := make(chan error, 1)
	go func() {
		var err error
		dialed, err = connectTo(t, listener.Addr(), client)
		result <- err
	}()
	accepted = acceptFrom(t, listener, server)
	must(t, <-result)
	return dialed, accepted
}

func endsWith(t *testing.T, conn *rdmacm.Conn, want error) {
	t.Helper()
	select {
	case <-conn.Done():
	case <-patient(t).Done():
	}
	if err := conn.Err(); !errors.Is(err, want) {
		t.Fatalf("the connection ended with %v, want %v", err, want)
	}
}

// startRping returns a function that waits for rping to succeed, and returns what it printed.
func startRping(t *testing.T, port uint16, args ...string) (wait func() string) {
	t.Helper()
	var out bytes.Buffer
	args = append(args, "-v", "-V", "-a", kernelGuest.String(), "-p", fmt.Sprint(port), "-S", fmt.Sprint(pingSize))
	rping := userCommand(t, "rping", args...)
	rping.Stdout, rping.Stderr = &out, &out
	must(t, rping.Start())
	wait = sync.OnceValue(func() string {
		if err := rping.Wait(); err != nil {
			t.Errorf("rping: %v\n%s", err, &out)
		}
		return out.String()
	})
	t.Cleanup(func() { wait() }) // so that a test that stops early shows rping's complaint
	return wait
}

func TestKernelCMFromGoDialsRping(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	wait := startRping(t, rpingPort, "-s")
	eventually(t, "rping listens", func() bool { return strings.Contains(output(t, "rdma", "res", "show", "cm_id"), "LISTEN") })
	client := newPeer(t)
	source, sourceAdvert := client.expose(t)
	sink, sinkAdvert := client.expose(t)
	conn, err := connectTo(t, netip.AddrPortFrom(kernelGuest, rpingPort), client.params())
	must(t, err)
	if conn.Device != device || conn.Init.Port != 1 || conn.Local.Addr() != kernelGuest || conn.Remote.Port() != rpingPort {
		t.Errorf("the path is %+v", conn.Path)
	}
	for n := range pings {
		copy(source, pingText(n))
		for _, a := range []advert{sourceAdvert, sinkAdvert} {
			client.send(t, a)
			client.receive(t)
		}
		if !bytes.Equal(sink, source) {
			t.Errorf("the server wrote %q, want %q", sink, source)
		}
	}
	must(t, conn.Disconnect(patient(t)))
	if out := wait(); !strings.Contains(out, pingText(pings-1)) {
		t.Errorf("rping did not print the last ping, but:\n%s", out)
	}
}

// rping compares what we write with what we read, and fails if they differ.
func TestKernelCMFromGoAcceptsRping(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	listener, server := listenOn(t, netip.Addr{}), newPeer(t)
	buffer, err := server.pd.NewRegion(pingSize)
	must(t, err)
	wait := startRping(t, listener.Addr().Port(), "-c", "-C", fmt.Sprint(pings))
	conn := acceptFrom(t, listener, server.params())
	for range pings {
		for _, post := range []func(verbs.WorkID, *verbs.Region, int, int, verbs.Remote) error{server.qp.PostRead, server.qp.PostWrite} {
			offer := server.receive(t)
			must(t, post(0, buffer, 0, int(offer.Size), verbs.Remote{Address: offer.Address, Key: offer.Key}))
			succeed(t, server.sends)
			server.send(t, advert{})
		}
	}
	endsWith(t, conn, cm.ErrDisconnected)
	last := fmt.Sprintf("rdma-ping-%d: ", pings-1)
	if out := wait(); !strings.Contains(out, "ping data: "+last) || !bytes.HasPrefix(buffer.Bytes(), []byte(last)) {
		t.Errorf("we read %q, and rping printed:\n%s", buffer.Bytes(), out)
	}
}

func TestKernelCMFromGoJoinsTwoProcesses(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	p := newPeer(t)
	params, ping := p.params(), advert{Address: 1, Key: 2, Size: 3}
	if server, err := netip.ParseAddrPort(os.Getenv("SERVER")); err == nil {
		params.PrivateData = []byte("client")
		conn, err := connectTo(t, server, params)
		must(t, err)
		p.send(t, ping)
		if got := p.receive(t); got != ping || !bytes.HasPrefix(conn.PrivateData(), []byte("server\x00")) {
			t.Errorf("received %+v after the reply %q", got, conn.PrivateData())
		}
		must(t, conn.Disconnect(patient(t)))
		return
	}
	listener := listenOn(t, kernelGuest)
	var out bytes.Buffer
	client := userProcess(t, "SERVER="+listener.Addr().String())
	client.Stdout, client.Stderr = &out, &out
	must(t, client.Start())
	params.PrivateData = []byte("server")
	conn := acceptFrom(t, listener, params)
	must(t, listener.Close()) // which the connection outlives
	got := p.receive(t)
	if got != ping || !bytes.HasPrefix(conn.PrivateData(), []byte("client\x00")) {
		t.Errorf("received %+v after the request %q", got, conn.PrivateData())
	}
	p.send(t, got)
	endsWith(t, conn, cm.ErrDisconnected)
	if err := client.Wait(); err != nil {
		t.Errorf("the client: %v\n%s", err, &out)
	}
}

func TestKernelCMFromGoConnectsOverIPv6(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	client, server, ping := newPeer(t), newPeer(t), advert{Key: 6}
	dialed, accepted := connectBoth(t, listenOn(t, netip.MustParseAddr("fe80::ff:fe00:1%eth0")), client.params(), server.params())
	client.send(t, ping)
	from := netip.AddrPortFrom(dialed.Local.Addr().WithZone(""), dialed.Local.Port())
	if got := server.receive(t); got != ping || accepted.Remote != from {
		t.Errorf("received %+v from %v, want %+v from %v", got, accepted.Remote, ping, from)
	}
	must(t, dialed.Disconnect(patient(t)))
	endsWith(t, accepted, cm.ErrDisconnected)
}

func TestKernelCMFromGoRefusals(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	listener, params, broken := listenOn(t, kernelGuest), cm.Params{QP: 100}, errors.New("no QP")
	if _, err := rdmacm.Listen(listener.Addr()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a second listener got %v", err)
	}
	result := make(chan error, 1)
	request := func(params cm.Params) *rdmacm.Request {
		go func() {
			_, err := connectTo(t, listener.Addr(), params)
			result <- err
		}()
		request, err := listener.Next(patient(t))
		must(t, err)
		return request
	}
	rejected := func(err error, reason wire.RejectReason, data string) {
		t.Helper()
		if got, ok := errors.AsType[*cm.RejectError](err); !ok || got.Reason != reason || !bytes.HasPrefix(got.PrivateData, []byte(data)) {
			t.Errorf("got %v, want a reject with reason %d and %q", err, reason, data)
		}
	}
	must(t, request(params).Reject([]byte("busy")))
	rejected(<-result, wire.RejectConsumer, "busy\x00")

	failing := cm.Params{QP: 101, Prepare: func(cm.QPAttrs) error { return broken }}
	_, err := request(params).Accept(patient(t), failing)
	rejected(<-result, wire.RejectConsumer, "")
	_, peerErr := request(failing).Accept(patient(t), params)
	rejected(peerErr, wire.RejectConsumer, "")
	if clientErr := <-result; !errors.Is(err, broken) || !errors.Is(clientErr, broken) {
		t.Errorf("with a Prepare that fails, Accept gave %v and Connect %v", err, clientErr)
	}

	must(t, listener.Close())
	_, err = connectTo(t, listener.Addr(), params)
	rejected(err, wire.RejectBadServiceID, "")
}

func TestKernelCMFromGoCyclesLeaveNothing(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close a leaked file
	type usage struct {
		descriptors       int
		resources, locked string
	}
	measure := func() usage {
		status, err := os.ReadFile("/proc/self/status")
		must(t, err)
		locked := regexp.MustCompile(`Vm(Lck|Pin):.*`).FindAllString(string(status), -1)
		return usage{entries(t, "/proc/self/fd"), strings.TrimSpace(output(t, "rdma", "res")), strings.Join(locked, " ")}
	}
	listener := listenOn(t, kernelGuest)
	// The adapter stays open, as closing it would free what a cycle had left.
	shared := newPeer(t)
	fresh := func() *peer {
		var err error
		p := *shared
		p.in, err = p.pd.NewRegion(advertSize)
		must(t, err)
		p.qp, err = p.pd.NewQP(verbs.QPConfig{SendCQ: p.sends, RecvCQ: p.receives, MaxSend: 1, MaxRecv: 1})
		must(t, err)
		return &p
	}
	cycle := func(n uint32, connected func()) {
		client, server := fresh(), fresh()
		first, second := connectBoth(t, listener, client.params(), server.params())
		client.send(t, advert{Key: n})
		if got := server.receive(t); got.Key != n {
			t.Fatalf("cycle %d received %+v", n, got)
		}
		connected()
		// Each side takes turns at each way to end.
		if n%2 == 0 {
			first, second = second, first
		}
		if n%4 < 2 {
			must(t, first.Disconnect(patient(t)))
		} else {
			must(t, first.Close())
		}
		endsWith(t, second, cm.ErrDisconnected)
		must(t, errors.Join(second.Close(), client.qp.Close(), server.qp.Close(), client.in.Close(), server.in.Close()))
		for range 2 { // each QP had a receive posted
			if flushed, _, err := shared.receives.Poll(); flushed.Status != verbs.StatusFlushed {
				t.Fatalf("cycle %d ended with %+v, %v", n, flushed, err)
			}
		}
	}
	var during usage
	before := measure()
	cycle(0, func() { during = measure() })
	if during.descriptors == before.descriptors || during.resources == before.resources || during.locked == before.locked {
		t.Fatalf("a connection does not show: %+v, and before it %+v", during, before)
	}
	for n := range uint32(200) {
		cycle(n, func() {})
	}
	if after := measure(); after != before {
		t.Errorf("after 200 cycles %+v, and before them %+v", after, before)
	}
	t.Logf("before: %+v\nduring: %+v", before, during)
}

// Only root can remove a device.
func TestKernelCMFromGoSeesItsDeviceRemoved(t *testing.T) {
	addr := netip.MustParseAddr("203.0.113.77")
	output(t, "ip", "link", "add", "doomed", "up", "type", "dummy")
	defer output(t, "ip", "link", "del", "doomed")
	output(t, "ip", "addr", "add", addr.String()+"/32", "dev", "doomed")
	output(t, "rdma", "link", "add", "rxe_doomed", "type", "rxe", "netdev", "doomed")
	listener := listenOn(t, addr)
	dialed, accepted := connectBoth(t, listener, cm.Params{QP: 100}, cm.Params{QP: 101})
	route, err := rdmacm.Resolve(patient(t), addr, listener.Addr())
	must(t, err)
	if route.Device != "rxe_doomed" || accepted.Device != "rxe_doomed" {
		t.Errorf("the paths are %+v and %+v", route.Path, accepted.Path)
	}
	waiting := make(chan error, 1)
	go func() {
		_, err := connectTo(t, listener.Addr(), cm.Params{QP: 103})
		waiting <- err
	}()
	request, err := listener.Next(patient(t))
	must(t, err)
	output(t, "rdma", "link", "del", "rxe_doomed")

	_, acceptErr := request.Accept(patient(t), cm.Params{QP: 104})
	_, nextErr := listener.Next(patient(t))
	_, connectErr := route.Connect(patient(t), cm.Params{QP: 102})
	for call, err := range map[string]error{"Accept": acceptErr, "Next": nextErr, "Connect": connectErr} {
		if !errors.Is(err, rdmacm.ErrDeviceRemoved) {
			t.Errorf("%s gave %v", call, err)
		}
	}
	err = <-waiting
	if _, rejected := errors.AsType[*cm.RejectError](err); !rejected && !errors.Is(err, rdmacm.ErrDeviceRemoved) {
		t.Errorf("the Connect in progress gave %v", err)
	}
	// The first end to go may disconnect the second before that hears of the removal.
	eventually(t, "both ends have ended", func() bool { return dialed.Err() != nil && accepted.Err() != nil })
	if err := errors.Join(dialed.Err(), accepted.Err()); !errors.Is(err, rdmacm.ErrDeviceRemoved) {
		t.Errorf("the connections ended with %v", err)
	}
}
