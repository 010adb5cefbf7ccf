package sim_test

import (
	"testing"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

func TestConformance(t *testing.T) {
	for name, addrOf := range map[string]func(mad.Port) mad.Addr{
		"ByLID":   func(p mad.Port) mad.Addr { return mad.Addr{LID: p.LID, QP: 1} },
		"WithGRH": func(p mad.Port) mad.Addr { return mad.Addr{LID: p.LID, QP: 1, GRH: mad.GRH{GID: p.GID}} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			madtest.Conformance(t, func(t *testing.T) madtest.Pair {
				f, err := sim.Start(t.Context(), line(t), sim.Config{SMHost: "left"})
				check(t, err)
				t.Cleanup(func() { check(t, f.Close()) })
				open := func(host string) (mad.Transport, mad.Addr) {
					transport, err := f.Attach(host)
					check(t, err)
					port, err := transport.Port(t.Context())
					check(t, err)
					return transport, addrOf(port)
				}
				pair := madtest.Pair{HasSMA: true, RemoveA: func() { _ = f.Close() }} // the cleanup gets the same result
				pair.A, pair.ToA = open("a")
				pair.B, pair.ToB = open("b")
				return pair
			})
		})
	}
}
