package memcm

import (
	"context"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

type listener struct {
	network  *Network
	addr     netip.AddrPort
	requests chan *request
	closed   chan struct{}
}

// Listen takes the requests for an address.
func (n *Network) Listen(addr netip.AddrPort) (anycm.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr.Port() == 0 {
		addr = netip.AddrPortFrom(addr.Addr(), n.lockedFreePort())
	}
	if n.listeners[addr] != nil {
		return nil, fmt.Errorf("listen on %v: %w", addr, syscall.EADDRINUSE)
	}
	if n.listeners == nil {
		n.listeners = map[netip.AddrPort]*listener{}
	}
	l := &listener{network: n, addr: addr, requests: make(chan *request), closed: make(chan struct{})}
	n.listeners[addr] = l
	return l, nil
}

// deliver hands a request to the listener for its address.
func (n *Network) deliver(ctx context.Context, r *request) error {
	var l *listener
	n.mu.Lock()
	for _, addr := range []netip.Addr{{}, netip.IPv6Unspecified(), netip.IPv4Unspecified(), r.place.Local.Addr()} {
		if match := n.listeners[netip.AddrPortFrom(addr, r.place.Local.Port())]; match != nil {
			l = match
		}
	}
	n.mu.Unlock()
	if l == nil {
		return &cm.RejectError{Reason: wire.RejectBadServiceID}
	}
	select {
	case l.requests <- r:
		return nil
	case <-l.closed:
		return &cm.RejectError{Reason: wire.RejectConsumer}
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *listener) Addr() netip.AddrPort { return l.addr }

func (l *listener) Next(ctx context.Context) (anycm.Request, error) {
	select {
	case r := <-l.requests:
		r.release = l.network.hold()
		return r, nil
	case <-l.closed:
		return nil, cm.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr] == l {
		delete(l.network.listeners, l.addr)
		close(l.closed)
	}
	return nil
}
