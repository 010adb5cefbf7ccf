//go:build interop

package infiniband

import (
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/umad"
)

func TestConformance(t *testing.T) {
	s, stopOpenSM := startSubnet(t)
	stopOpenSM() // or it would query every port that claims to be a subnet manager
	for name, config := range rmppModes {
		t.Run(name, func(t *testing.T) {
			first, second := plugActive(t, s, "node00000"), plugActive(t, s, "node00007")
			madtest.Conformance(t, func(t *testing.T) madtest.Pair {
				a, b := first.open(t, config), second.open(t, config)
				return madtest.Pair{A: a, B: b, ToA: addrOf(t, a), ToB: addrOf(t, b), HasSMA: true, RemoveA: first.Unplug}
			})
		})
	}
}

var rmppModes = map[string]umad.Config{"OurRMPP": {}, "KernelRMPP": {KernelRMPP: true}}

func (h host) open(t *testing.T, config umad.Config) *umad.Transport {
	t.Helper()
	config.Device = h.Name
	transport, err := umad.Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, transport.Close()) })
	return transport
}

func addrOf(t *testing.T, transport mad.Transport) mad.Addr {
	t.Helper()
	port, err := transport.Port(t.Context())
	must(t, err)
	return mad.Addr{LID: port.LID, QP: 1}
}
