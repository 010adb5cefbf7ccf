package sim

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
)

// Start is [New], with a subnet manager running on config.SMHost. It returns
// once the subnet is up and its SA answers. The context bounds the bring-up
// only: [Fabric.Close] stops the manager.
func Start(ctx context.Context, topology *fabric.Topology, config Config) (*Fabric, error) {
	f, err := New(topology, Config{})
	if err != nil {
		return nil, err
	}
	return f.bringUp(ctx, config)
}

// bringUp starts the embedded subnet manager, and returns f unless that fails.
func (f *Fabric) bringUp(ctx context.Context, config Config) (*Fabric, error) {
	transport, err := f.Attach(config.SMHost)
	if err != nil {
		return nil, err
	}
	service := mad.NewService(transport, mad.Config{})
	// Traps report every change here, and a periodic sweep would keep virtual time running.
	manager, err := sm.Start(ctx, service, sm.Config{SweepInterval: -1})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("bring up the simulated subnet: %w", err), service.Close(), f.Close())
	}
	f.stopSM = sync.OnceValue(func() error { return errors.Join(manager.Close(), service.Close()) })
	if err := f.SetAgents(config.AgentTime, config.AgentQueue); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
