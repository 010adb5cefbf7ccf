// Package memcm is a connection manager in memory, over verbs/memory, for tests.
// It behaves as the kernel's does, and runs in testing/synctest's virtual time.
package memcm

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
	"github.com/madstack/madstack/verbs/memory"
)

const firstFreePort = 32768

// A Network is an [anycm.Network] in which every address is a device with one
// port, named as the address is. Its zero value is ready.
type Network struct {
	// NoRoutes makes Resolve wait in vain, as it does when the subnet manager is dead.
	NoRoutes atomic.Bool

	fabric memory.Network

	mu        sync.Mutex
	ports     map[string]*port
	listeners map[netip.AddrPort]*listener
	lastPort  uint16
	held      int
}

type port struct {
	lid  mad.LID
	down atomic.Bool
}

func (p *port) state() mad.Port {
	if p.down.Load() {
		return mad.Port{Number: 1, LID: p.lid, State: mad.PortDown}
	}
	return mad.Port{Number: 1, LID: p.lid, State: mad.PortActive}
}

func (n *Network) port(device string) *port {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ports == nil {
		n.ports = map[string]*port{}
	}
	if n.ports[device] == nil {
		n.ports[device] = &port{lid: mad.LID(len(n.ports) + 1)}
	}
	return n.ports[device]
}

// SetDown takes an address's link down, or brings it back. While it is down,
// data and the manager's own messages are lost, and nobody is told.
func (n *Network) SetDown(addr netip.Addr, down bool) { n.port(addr.String()).down.Store(down) }

func (n *Network) reaches(p anycm.Place) bool {
	return !n.port(p.Local.Addr().String()).down.Load() && !n.port(p.Remote.Addr().String()).down.Load()
}

// Held counts the routes, requests and connections that have not been freed.
func (n *Network) Held() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.held
}

// hold counts an object until the result is first called.
func (n *Network) hold() (release func()) {
	add := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.held += change
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// Open opens the device of an address.
func (n *Network) Open(device string) (*verbs.Context, error) {
	return verbs.Open(n.fabric.NewDevice(memory.Port{Number: 1, State: n.port(device).state}))
}

// Resolve finds a route. With no source address it takes the peer's, as on one host.
func (n *Network) Resolve(ctx context.Context, from netip.Addr, to netip.AddrPort) (anycm.Route, error) {
	if n.NoRoutes.Load() {
		<-ctx.Done()
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("resolve %v: %w", to, err)
	}
	if !from.IsValid() {
		from = to.Addr()
	}
	n.mu.Lock()
	place := anycm.Place{Device: from.String(), Port: 1, Local: netip.AddrPortFrom(from, n.lockedFreePort()), Remote: to}
	n.mu.Unlock()
	if !n.reaches(place) {
		return nil, fmt.Errorf("resolve %v: %w", to, syscall.EHOSTUNREACH)
	}
	return &route{network: n, place: place, release: n.hold()}, nil
}

func (n *Network) lockedFreePort() uint16 {
	n.lastPort = max(n.lastPort+1, firstFreePort)
	return n.lastPort
}
