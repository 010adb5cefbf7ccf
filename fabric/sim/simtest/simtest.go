// Package simtest gives a Go test a running InfiniBand subnet.
//
//	subnet := simtest.Start(t, sim.Demo())
//	service := subnet.Client("gpu01 mlx5_0")
//
// Everything is closed when the test ends, which fails if a MAD was leaked.
// Inside testing/synctest's bubble, timeouts take no real time.
package simtest

import (
	"context"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/memory"
)

// A Subnet is a simulated fabric that belongs to a test.
type Subnet struct {
	*sim.Fabric
	t       testing.TB
	network *memory.Network
}

// Start returns a subnet that its subnet manager has brought up. See [sim.Start].
func Start(t testing.TB, topology *fabric.Topology) *Subnet {
	t.Helper()
	f, err := sim.Start(t.Context(), topology, sim.Config{})
	return adopt(t, f, err)
}

// New returns hardware with no subnet manager. See [sim.New].
func New(t testing.TB, topology *fabric.Topology) *Subnet {
	t.Helper()
	f, err := sim.New(topology, sim.Config{})
	return adopt(t, f, err)
}

func adopt(t testing.TB, f *sim.Fabric, err error) *Subnet {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return &Subnet{f, t, &memory.Network{Reachable: f.Reachable}}
}

// Client returns a new service on host, which is named as for [sim.Fabric.Attach].
func (s *Subnet) Client(host string) *mad.Service {
	s.t.Helper()
	transport, err := s.Attach(host)
	if err != nil {
		s.t.Fatal(err)
	}
	return madtest.NewService(s.t, transport, mad.Config{})
}

// Verbs returns an adapter from package memory that has the given ports of one
// host, each named as for [sim.Fabric.Attach]. Its messages arrive only while
// the subnet has a route each way, so a pulled cable anywhere on it stops them.
func (s *Subnet) Verbs(ports ...string) *verbs.Context {
	s.t.Helper()
	var plugged []memory.Port
	for _, name := range ports {
		service := s.Client(name)
		port, err := service.Port(s.t.Context())
		if err != nil {
			s.t.Fatal(err)
		}
		plugged = append(plugged, memory.Port{Number: port.Number, State: func() mad.Port {
			now, _ := service.Port(context.Background()) // a port that cannot be read is not active
			return now
		}})
	}
	adapter, err := verbs.Open(s.network.NewDevice(plugged...))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		if err := adapter.Close(); err != nil {
			s.t.Error(err)
		}
	})
	return adapter
}
