package endpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

// A Port is what serves one local port. Any number of endpoints and listeners
// may borrow it, and must be closed before its parts are.
type Port struct {
	// Verbs is the port's device.
	Verbs *verbs.Context
	// Service gives the port's number and state.
	Service *mad.Service
	// CM runs on Service.
	CM *cm.Manager
	// SA resolves paths. If it is nil, a default client is made when one is
	// needed, so the port may be down at first.
	SA *sa.Client
}

func checkPorts(ports []Port) error {
	if len(ports) == 0 {
		return errors.New("no local port was given")
	}
	for i, p := range ports {
		if p.Verbs == nil || p.Service == nil || p.CM == nil {
			return fmt.Errorf("the port at index %d needs all of Verbs, Service and CM", i)
		}
	}
	return nil
}

// A localPort is where a queue runs: a [Port] or an ipPort. Equal values are the same port.
type localPort interface {
	// open returns the port's device, and what to call when it is no longer needed.
	open() (device *verbs.Context, release func() error, err error)
	// active reads the port's state, and fails unless it can carry data.
	active(ctx context.Context, device *verbs.Context) (mad.Port, error)
}

// A portError says that a local port cannot carry data.
type portError struct{ error }

func (e portError) Unwrap() error { return e.error }

func checkActive(state mad.Port, err error) (mad.Port, error) {
	switch {
	case err != nil:
		return state, portError{err}
	case state.State != mad.PortActive:
		return state, portError{fmt.Errorf("%v is %v", state, state.State)}
	}
	return state, nil
}

func (p Port) open() (*verbs.Context, func() error, error) {
	return p.Verbs, func() error { return nil }, nil
}

func (p Port) active(ctx context.Context, _ *verbs.Context) (mad.Port, error) {
	return checkActive(p.Service.Port(ctx))
}

// resolve asks the SA for a path to a service at peer.
func (p Port) resolve(ctx context.Context, peer mad.GID, service cm.ServiceID) (*route, error) {
	local, err := p.active(ctx, p.Verbs)
	if err != nil {
		return nil, err
	}
	client := p.SA
	if client == nil {
		// One that only queries holds nothing, and needs no Close.
		if client, err = sa.NewClient(ctx, p.Service, sa.Config{}); err != nil {
			return nil, err
		}
	}
	path, err := sa.Get(ctx, client, wire.Path.SGID.Is(local.GID), wire.Path.DGID.Is(peer),
		wire.Path.Reversible.Is(true), wire.Path.NumbPath.Is(1))
	if err != nil {
		return nil, fmt.Errorf("path from %v to %v: %w", local, peer, err)
	}
	return &route{Route: anycm.NewRoute(p.CM, cm.Destination{Service: service, Path: path}), port: p, reusable: true}, nil
}
