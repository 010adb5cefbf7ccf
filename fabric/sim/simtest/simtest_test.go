package simtest_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
)

// The body of a test that needs a subnet.
func Example() {
	_ = func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		service := subnet.Client("gpu01 mlx5_0")
		if port, err := service.Port(t.Context()); err != nil || port.State != mad.PortActive {
			t.Fatal(port.State, err)
		}
	}
}

func TestASubnetLastsAsLongAsItsTest(t *testing.T) {
	for want, open := range map[mad.PortState]func(*testing.T) *simtest.Subnet{
		mad.PortActive: func(t *testing.T) *simtest.Subnet { return simtest.Start(t, sim.Demo()) },
		mad.PortInit:   func(t *testing.T) *simtest.Subnet { return simtest.New(t, sim.Demo()) },
	} {
		var subnet *simtest.Subnet
		synctest.Test(t, func(t *testing.T) {
			subnet = open(t)
			if port, err := subnet.Client("gpu01 mlx5_0").Port(t.Context()); err != nil || port.State != want {
				t.Errorf("the port is %v (%v), want %v", port.State, err, want)
			}
		})
		if _, err := subnet.Attach(""); !errors.Is(err, mad.ErrDeviceGone) {
			t.Errorf("after the test: got %v, want a closed fabric", err)
		}
	}
}
