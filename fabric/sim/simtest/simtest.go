// Package simtest gives a Go test a running InfiniBand subnet.
//
//	subnet := simtest.Start(t, sim.Demo())
//	service := subnet.Client("gpu01 mlx5_0")
//
// Everything is closed when the test ends, which fails if a MAD was leaked.
// Inside testing/synctest's bubble, timeouts take no real time.
package simtest

import (
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

// A Subnet is a simulated fabric that belongs to a test.
type Subnet struct {
	*sim.Fabric
	t testing.TB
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
	return &Subnet{f, t}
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
