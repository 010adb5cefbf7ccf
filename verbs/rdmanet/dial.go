package rdmanet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/madstack/madstack/internal/framing"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

// Dial connects to a [Listen] at "host:port". It tries each address of the host
// in turn. The context bounds the connecting, and not the connection.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return dial(ctx, anycm.Kernel(), address)
}

func dial(ctx context.Context, network anycm.Network, address string) (net.Conn, error) {
	peers, err := lookup(ctx, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: networkName, Err: err}
	}
	var failures []error
	for _, peer := range peers {
		c, err := connect(ctx, network, peer)
		if err == nil {
			return c, nil
		}
		failure := &net.OpError{Op: "dial", Net: networkName, Addr: newAddr(peer), Err: err}
		if ctx.Err() != nil {
			failure.Err = ctx.Err() // unwrapped, or Timeout would not see it
			return nil, failure
		}
		failures = append(failures, failure)
	}
	return nil, failures[0]
}

func connect(ctx context.Context, network anycm.Network, peer netip.AddrPort) (*conn, error) {
	if peer.Addr().IsUnspecified() {
		return nil, errors.New("no host was given: name the address of an IPoIB or RoCE interface")
	}
	route, err := network.Resolve(ctx, netip.Addr{}, peer)
	if err != nil {
		return nil, err
	}
	defer route.Close()
	place := route.Place()
	q, err := openQueue(network, place)
	if err != nil {
		return nil, err
	}
	link, err := route.Connect(ctx, q.params())
	if err != nil {
		return nil, errors.Join(explainRefusal(err), q.close())
	}
	if err := framing.CheckHello(link.PrivateData()); err != nil {
		return nil, errors.Join(err, link.Close(), q.close())
	}
	return newConn(link, place, q), nil
}

// explainRefusal makes a rejection match ECONNREFUSED, and says what it means.
func explainRefusal(err error) error {
	rejection, ok := errors.AsType[*cm.RejectError](err)
	switch {
	case !ok:
		return err
	case rejection.Reason == wire.RejectBadServiceID:
		return syscall.ECONNREFUSED
	case !slices.ContainsFunc(rejection.PrivateData, func(b byte) bool { return b != 0 }):
		return fmt.Errorf("%w: %w", syscall.ECONNREFUSED, err)
	}
	if err := framing.CheckHello(rejection.PrivateData); err != nil {
		return fmt.Errorf("%w: %w", syscall.ECONNREFUSED, err)
	}
	return fmt.Errorf("%w: the listener could not make a queue pair and its buffers", syscall.ECONNREFUSED)
}
