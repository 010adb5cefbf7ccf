package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

// An IPRoute is one way to a peer, by the addresses of IPoIB or RoCE interfaces.
type IPRoute struct {
	// From chooses the local port. If it is zero, the routing table does.
	From netip.Addr
	// To is where the peer's [ListenIP] listens.
	To netip.AddrPort
}

// DialIP is [Endpoint.Dial] through the kernel's connection manager. It connects
// by the first route that works, and keeps the others for a failover.
//
// It needs no root, and opens the adapter itself, so the program must be built
// with the tag ibverbs. Otherwise the error wraps [errors.ErrUnsupported].
func (e *Endpoint) DialIP(ctx context.Context, routes ...IPRoute) error {
	return e.dialIP(ctx, anycm.Kernel(), routes)
}

func (e *Endpoint) dialIP(ctx context.Context, network anycm.Network, routes []IPRoute) error {
	if len(routes) == 0 {
		return errors.New("dial: no route was given")
	}
	var paths []*path
	for i, way := range routes {
		if !way.To.IsValid() || way.To.Port() == 0 {
			return fmt.Errorf("dial: the route at index %d needs an address and a port in To", i)
		}
		paths = append(paths, &path{resolve: func(ctx context.Context) (*route, error) {
			r, err := network.Resolve(ctx, way.From, way.To)
			if err != nil {
				return nil, err
			}
			return &route{Route: r, port: ipPortAt(network, r.Place())}, nil
		}})
	}
	return e.dial(ctx, "DialIP", routes[0].To.String(), paths)
}

// ListenIP is [Listen] through the kernel's connection manager, for peers that
// call [Endpoint.DialIP]. An address such as 0.0.0.0:7471 listens on every adapter.
func ListenIP(addrs ...netip.AddrPort) (*Listener, error) { return listenIP(anycm.Kernel(), addrs) }

func listenIP(network anycm.Network, addrs []netip.AddrPort) (*Listener, error) {
	if len(addrs) == 0 {
		return nil, errors.New("listen: no address was given")
	}
	for i, addr := range addrs {
		if !addr.IsValid() || addr.Port() == 0 {
			return nil, fmt.Errorf("listen: index %d needs an address and a port", i)
		}
	}
	return listen(len(addrs), func(i int) (anycm.Listener, error) { return network.Listen(addrs[i]) },
		func(_ int, place anycm.Place) localPort { return ipPortAt(network, place) })
}

// An ipPort is a port that the kernel chose. Each queue on it opens the device for itself.
type ipPort struct {
	network anycm.Network
	device  string
	number  uint8
}

func ipPortAt(network anycm.Network, place anycm.Place) ipPort {
	return ipPort{network, place.Device, place.Port}
}

func (p ipPort) open() (*verbs.Context, func() error, error) {
	device, err := p.network.Open(p.device)
	if err != nil {
		return nil, nil, err
	}
	return device, device.Close, nil
}

func (p ipPort) active(_ context.Context, device *verbs.Context) (mad.Port, error) {
	state, err := device.PortState(p.number)
	return checkActive(mad.Port{Device: p.device, Number: p.number, State: state}, err)
}
