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

// active reads the port's state, and fails unless it can carry data.
func (p Port) active(ctx context.Context) (mad.Port, error) {
	state, err := p.Service.Port(ctx)
	if err == nil && state.State != mad.PortActive {
		err = fmt.Errorf("%v is %v", state, state.State)
	}
	return state, err
}

// resolve asks the SA for a path to peer.
func (p Port) resolve(ctx context.Context, peer mad.GID) (wire.PathRecord, error) {
	local, err := p.active(ctx)
	if err != nil {
		return wire.PathRecord{}, err
	}
	client := p.SA
	if client == nil {
		// One that only queries holds nothing, and needs no Close.
		if client, err = sa.NewClient(ctx, p.Service, sa.Config{}); err != nil {
			return wire.PathRecord{}, err
		}
	}
	path, err := sa.Get(ctx, client, wire.Path.SGID.Is(local.GID), wire.Path.DGID.Is(peer),
		wire.Path.Reversible.Is(true), wire.Path.NumbPath.Is(1))
	if err != nil {
		return path, fmt.Errorf("path from %v to %v: %w", local, peer, err)
	}
	return path, nil
}
