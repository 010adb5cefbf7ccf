package anycm

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/ibverbs"
	"github.com/madstack/madstack/verbs/rdmacm"
)

// nextPause is the wait after a listener has lost a request, as for want of descriptors.
const nextPause = 100 * time.Millisecond

// Kernel returns the kernel's manager, with libibverbs for its devices. In a
// program built without that, each error wraps [errors.ErrUnsupported].
func Kernel() Network { return kernel{} }

type kernel struct{}

// unsupported lets a listener fail at once, and not when its first peer arrives.
var unsupported = sync.OnceValue(func() error {
	if _, err := ibverbs.Open(""); errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
})

func (kernel) Open(name string) (*verbs.Context, error) {
	device, err := ibverbs.Open(name)
	if err != nil {
		return nil, err
	}
	return verbs.Open(device)
}

func (kernel) Resolve(ctx context.Context, from netip.Addr, to netip.AddrPort) (Route, error) {
	if err := unsupported(); err != nil {
		return nil, err
	}
	route, err := rdmacm.Resolve(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return kernelRoute{route}, nil
}

func (kernel) Listen(addr netip.AddrPort) (Listener, error) {
	if err := unsupported(); err != nil {
		return nil, err
	}
	listener, err := rdmacm.Listen(addr)
	if err != nil {
		return nil, err
	}
	return kernelListener{listener}, nil
}

func placeOf(p rdmacm.Path) Place {
	return Place{Device: p.Device, Port: p.Init.Port, Local: p.Local, Remote: p.Remote}
}

func wrapKernels(conn *rdmacm.Conn, err error) (Conn, error) {
	if err != nil {
		return nil, err
	}
	return conn, nil
}

type kernelRoute struct{ *rdmacm.Route }

func (r kernelRoute) Place() Place { return placeOf(r.Path) }

func (r kernelRoute) Connect(ctx context.Context, params cm.Params) (Conn, error) {
	params.RetryCount = cmp.Or(params.RetryCount, MaxRetries) // for both sides
	return wrapKernels(r.Route.Connect(ctx, params))
}

type kernelListener struct{ *rdmacm.Listener }

func (l kernelListener) Next(ctx context.Context) (Request, error) {
	for {
		request, err := l.Listener.Next(ctx)
		switch {
		case err == nil:
			return kernelRequest{request}, nil
		case errors.Is(err, cm.ErrClosed), errors.Is(err, rdmacm.ErrDeviceRemoved), errors.Is(err, rdmacm.ErrAddressChanged):
			return nil, err
		}
		select {
		case <-time.After(nextPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

type kernelRequest struct{ *rdmacm.Request }

func (r kernelRequest) Place() Place { return placeOf(r.Path) }

func (r kernelRequest) Accept(ctx context.Context, params cm.Params) (Conn, error) {
	return wrapKernels(r.Request.Accept(ctx, params))
}
