// Package madtest helps to test code that uses package mad: an in-memory
// [Network], services whose leaks fail the test, and the suite that every
// [mad.Transport] must pass.
//
// For a whole subnet, with switches and a subnet manager, see package sim.
package madtest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
)

// SMLID is where the ports of a [Network] believe the subnet manager to be.
const SMLID mad.LID = 1

// A Network joins active ports by LID, under the kernel's rules and without
// loss. It has no management agents: only what listens on it answers. It works
// inside a synctest bubble. The zero value is ready for use.
type Network struct {
	mu      sync.RWMutex
	devices map[mad.LID]*softmad.Device
}

// Attach opens the port with the given LID, and creates it if need be. The port's GUID equals its LID.
func (n *Network) Attach(lid mad.LID) mad.Transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.devices == nil {
		n.devices = map[mad.LID]*softmad.Device{}
	}
	if n.devices[lid] == nil {
		n.devices[lid] = softmad.NewDevice(link{n, lid})
	}
	return n.devices[lid].Open()
}

// Remove unplugs a port's adapter: its transports fail with [mad.ErrDeviceGone].
func (n *Network) Remove(lid mad.LID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if device := n.devices[lid]; device != nil {
		device.Remove(errors.New("removed by the test"))
		delete(n.devices, lid)
	}
}

type link struct {
	network *Network
	lid     mad.LID
}

func (l link) Transmit(packets []mad.Packet) (int, error) {
	for start, end := 0, 0; start < len(packets); start = end {
		to := packets[start].Addr.LID
		for ; end < len(packets) && packets[end].Addr.LID == to; end++ {
			p := &packets[end]
			p.Addr.LID, p.Addr.QP = l.lid, mad.Class(p.Data[1]).QP()
		}
		l.network.mu.RLock()
		device := l.network.devices[to]
		l.network.mu.RUnlock()
		if device != nil {
			device.Deliver(packets[start:end])
		}
	}
	return len(packets), nil
}

func (l link) Port(context.Context) (mad.Port, error) {
	return mad.Port{
		Device: "madtest", Number: 1, State: mad.PortActive, LID: l.lid, SMLID: SMLID,
		GID: mad.DefaultGIDPrefix.GID(mad.GUID(l.lid)), PKeys: []mad.PKey{mad.DefaultPKey},
	}, nil
}

func (link) SetSM(bool) error { return nil }

// NewService starts a service that is closed when the test ends. A buffer, stream
// or pipeline still held then fails the test, with the stack that received it. A
// handler's panic goes to the test's output, unless the config has a logger.
func NewService(t testing.TB, transport mad.Transport, config mad.Config) *mad.Service {
	t.Helper()
	config.Pool.Debug = true
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	}
	service := mad.NewService(transport, config)
	t.Cleanup(func() {
		if err := service.Close(); err != nil {
			t.Error(err)
		}
	})
	return service
}
