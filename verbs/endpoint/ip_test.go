package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/endpoint"
	"github.com/madstack/madstack/verbs/internal/anycm"
	"github.com/madstack/madstack/verbs/internal/memcm"
)

var rails = []endpoint.IPRoute{
	{From: netip.MustParseAddr("192.0.2.1"), To: netip.MustParseAddrPort("192.0.2.2:7471")},
	{From: netip.MustParseAddr("198.51.100.1"), To: netip.MustParseAddrPort("198.51.100.2:7471")},
}

// An ipRig is a connected pair over a manager like the kernel's, in a test that fails if an ID is leaked.
type ipRig struct {
	rig
	network        *memcm.Network
	client, server *endpoint.Endpoint
}

func onIPRig(t *testing.T, test func(*testing.T, *ipRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &ipRig{rig: rig{t: t}, network: new(memcm.Network)}
		r.listener = must(endpoint.ListenIPOn(slowRTUs{r.network}, []netip.AddrPort{rails[0].To, rails[1].To}))
		t.Cleanup(func() {
			check(r.listener.Close())
			if held := r.network.Held(); held != 0 {
				t.Errorf("%d of the manager's IDs are left", held)
			}
		})
		r.client, r.server = r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{})
		r.connectIP()
		test(t, r)
	})
}

func (r *ipRig) connectIP() {
	accepted := make(chan error, 1)
	go func() { accepted <- r.server.Accept(r.t.Context(), r.listener) }()
	check(errors.Join(endpoint.DialIPOn(r.client, r.t.Context(), r.network, rails), <-accepted))
}

// slowRTUs delays the end of each Accept, so that the dialer's next message overtakes it.
type (
	slowRTUs     struct{ anycm.Network }
	slowListener struct{ anycm.Listener }
	slowRequest  struct{ anycm.Request }
)

func (n slowRTUs) Listen(addr netip.AddrPort) (anycm.Listener, error) {
	l, err := n.Network.Listen(addr)
	return slowListener{l}, err
}

func (l slowListener) Next(ctx context.Context) (anycm.Request, error) {
	r, err := l.Listener.Next(ctx)
	return slowRequest{r}, err
}

func (r slowRequest) Accept(ctx context.Context, params cm.Params) (anycm.Conn, error) {
	conn, err := r.Request.Accept(ctx, params)
	time.Sleep(time.Millisecond)
	if err == nil && ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), conn.Close())
	}
	return conn, err
}

func TestIPFailsOverWithOrWithoutASubnetManager(t *testing.T) {
	for _, victim := range []netip.Addr{rails[0].From, rails[0].To.Addr()} {
		for _, noSM := range []bool{false, true} {
			t.Run(fmt.Sprint(victim, " ", noSM), func(t *testing.T) {
				onIPRig(t, func(t *testing.T, r *ipRig) {
					r.network.NoRoutes.Store(noSM)
					r.network.SetDown(victim, true)
					time.Sleep(brokenWithin + 2*time.Second)
					if s := r.client.Status(); s.State != endpoint.Connected || s.Route != rails[1] || s.Failovers != 1 {
						t.Fatalf("%+v", s)
					}
					r.exchange(r.client, r.server)
				})
			})
		}
	}
}

// The kernel's DREQ cannot say that the session goes on.
func TestIPTheEndOfAReplacedConnectionIsNotEOF(t *testing.T) {
	onIPRig(t, func(t *testing.T, r *ipRig) {
		r.network.NoRoutes.Store(true) // which holds the failover up for a second
		r.network.SetDown(rails[0].From, true)
		time.Sleep(1500 * time.Millisecond)
		r.network.SetDown(rails[0].From, false)
		time.Sleep(time.Minute)
		if s := r.server.Status(); s.State != endpoint.Connected || s.Failovers != 1 {
			t.Fatalf("%+v", s)
		}
		r.exchange(r.client, r.server)
	})
}

func TestIPOnlyThePeersEndIsEOF(t *testing.T) {
	testOnlyThePeersEndIsEOF(t, func(t *testing.T, test func(*testing.T, *endpoint.Endpoint, *endpoint.Endpoint)) {
		onIPRig(t, func(t *testing.T, r *ipRig) { test(t, r.client, r.server) })
	})
}

func TestIPADeadPeerWakesEveryWaiterInTime(t *testing.T) {
	onIPRig(t, func(t *testing.T, r *ipRig) {
		wantAllWake(t, r.client, func() {
			for _, rail := range rails {
				r.network.SetDown(rail.To.Addr(), true)
			}
		}, dialerEndsWithin)
	})
}

func TestIPAFailoverEndsOnceNothingListens(t *testing.T) {
	onIPRig(t, func(t *testing.T, r *ipRig) {
		check(r.listener.Close())
		r.network.SetDown(rails[0].From, true)
		for r.client.Status().State == endpoint.Connected {
			time.Sleep(100 * time.Millisecond)
		}
		r.network.SetDown(rails[0].From, false)
		start := time.Now()
		if _, err := r.client.Receive(t.Context()); !errors.Is(err, endpoint.ErrNoPath) || time.Since(start) > 2*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestIPTheSameQPReconnects(t *testing.T) {
	onIPRig(t, func(t *testing.T, r *ipRig) {
		first := r.client.Status().QP
		check(r.client.Disconnect(t.Context()))
		synctest.Wait()
		check(errors.Join(r.client.Reset(), r.server.Reset()))
		r.connectIP()
		r.exchange(r.client, r.server)
		if s := r.client.Status(); s.QP != first {
			t.Errorf("%+v; want QP %v", s, first)
		}
	})
}

func TestIPBadAddressesAreRefused(t *testing.T) {
	noPort := netip.AddrPortFrom(rails[0].From, 0)
	for _, addrs := range [][]netip.AddrPort{nil, {{}}, {noPort}} {
		var routes []endpoint.IPRoute
		for _, addr := range addrs {
			routes = append(routes, endpoint.IPRoute{To: addr})
		}
		if _, err := endpoint.ListenIPOn(nil, addrs); err == nil {
			t.Errorf("ListenIP took %v", addrs)
		}
		if endpoint.DialIPOn(must(endpoint.New(endpoint.Config{})), t.Context(), nil, routes) == nil {
			t.Errorf("DialIP took %v", routes)
		}
	}
}
