package anycm

import (
	"context"
	"net/netip"

	"github.com/madstack/madstack/qp1/cm"
)

// A Parter is a [Conn] whose disconnection carries private data, which the kernel's cannot.
type Parter interface {
	// Part ends the connection without waiting.
	Part(privateData []byte)
	// PartingData is what the peer gave to Part.
	PartingData() []byte
}

// NewRoute returns a route through package cm's manager. It holds nothing, and
// so is good for any number of connections. Its Place is zero.
func NewRoute(manager *cm.Manager, to cm.Destination) Route { return ourRoute{manager, to} }

// NewListener listens through package cm's manager. Each request's Place is zero.
func NewListener(manager *cm.Manager, service cm.ServiceID) (Listener, error) {
	listener, err := manager.Listen(service)
	if err != nil {
		return nil, err
	}
	return ourListener{listener}, nil
}

type ourRoute struct {
	manager *cm.Manager
	to      cm.Destination
}

func (ourRoute) Place() Place { return Place{} }
func (ourRoute) Close() error { return nil }

func (r ourRoute) Connect(ctx context.Context, params cm.Params) (Conn, error) {
	return wrapOurs(r.manager.Dial(ctx, r.to, params))
}

type ourListener struct{ *cm.Listener }

func (ourListener) Addr() netip.AddrPort { return netip.AddrPort{} }

func (l ourListener) Next(ctx context.Context) (Request, error) {
	request, err := l.Listener.Next(ctx)
	if err != nil {
		return nil, err
	}
	return ourRequest{request}, nil
}

type ourRequest struct{ *cm.Request }

func (ourRequest) Place() Place { return Place{} }

func (r ourRequest) Accept(ctx context.Context, params cm.Params) (Conn, error) {
	return wrapOurs(r.Request.Accept(ctx, params))
}

type ourConn struct{ *cm.Conn }

func wrapOurs(conn *cm.Conn, err error) (Conn, error) {
	if err != nil {
		return nil, err
	}
	return ourConn{conn}, nil
}

func (c ourConn) Disconnect(ctx context.Context) error { return c.Conn.Disconnect(ctx, nil) }

func (c ourConn) Part(privateData []byte) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = c.Conn.Disconnect(ended, privateData) // which can only say that it did not wait
}
