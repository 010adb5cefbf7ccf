package collect_test

import (
	"testing"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

func TestNothingIsAskedByLIDWhileTheLocalPortIsNotActive(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		s := r.collect(collect.Config{})
		client := must(pm.NewClient(r.Context(), r.service))
		for _, state := range []mad.PortState{mad.PortActive, mad.PortInit, mad.PortArmed} {
			s.Origin.State = state
			must(0, collect.Counters(r.Context(), client, s, collect.Config{Parts: snapshot.Errors}))
			for p := range s.Ports() {
				if read := p.Counters != nil; p.Peer != nil && read != (state == mad.PortActive) {
					r.Fatalf("the local port is %v, and %v has counters: %v", state, p, read)
				}
			}
		}
	})
}
