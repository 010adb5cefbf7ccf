package collect_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// agree reads around some names, and compares that with the same cut of a whole snapshot.
func (r rig) agree(whole *snapshot.Snapshot, cablesOnly bool, names ...string) *snapshot.Snapshot {
	r.Helper()
	config := collect.Config{Parts: everything, Around: names, CablesOnly: cablesOnly}
	want := describe(must(collect.Cut(whole, config)))
	config.OnSweep = func(cause error) { r.Errorf("%q swept the fabric: %v", names, cause) }
	live := r.collect(config)
	if diff := cmp.Diff(want, describe(live)); diff != "" {
		r.Errorf("%q, cables only %v (-cut +live)\n%.3000s", names, cablesOnly, diff)
	}
	var file bytes.Buffer
	must(0, snapshot.Write(&file, live))
	if diff := cmp.Diff(describe(live), describe(must(snapshot.Read(&file)))); diff != "" {
		r.Errorf("%q, cables only %v (-live +saved)\n%.3000s", names, cablesOnly, diff)
	}
	return live
}

func TestAroundAgreesWithCut(t *testing.T) {
	for _, virtual := range []bool{false, true} {
		withRig(t, sim.Demo(), func(r rig) {
			r.meter.virtual = virtual
			whole := r.collect(collect.Config{Parts: everything})
			before, lid := describe(whole), fmt.Sprint(find(whole, "storage02").LID)
			for _, names := range [][]string{{"gpu[01-03]"}, {"gpu03"}, {"leaf04/7", "storage01"}, {lid}, {"0,1,33,5,2", lid}, {"0", "gpu02:mlx5_3"}} {
				for _, cablesOnly := range []bool{false, true} {
					r.agree(whole, cablesOnly, names...)
				}
			}
			if !slices.Equal(before, describe(whole)) {
				r.Error("Cut changed its input")
			}
		})
	}
}

func TestAroundShowsWhatIsAbsent(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		must(0, errors.Join(r.LinkDown("leaf02", 33), r.LinkDown("gpu05 mlx5_2", 1)))
		time.Sleep(time.Second) // for the manager to route around them
		whole := r.collect(collect.Config{Parts: everything})
		s := r.agree(whole, false, "gpu[05,09]")
		uplink := find(s, "leaf02").Node.Port(33)
		downed, _ := uplink.Counters.Value(pm.LinkDowned)
		if len(s.Around) != 3 || !slices.Equal(s.Absent, []string{"gpu09"}) || !slices.Contains(s.Elsewhere, "gpu04 mlx5_2") || uplink.State != mad.PortDown || downed != 1 {
			r.Errorf("around %v, absent %q, elsewhere %q; the uplink is %v, downed %d times", s.Around, s.Absent, s.Elsewhere, uplink.State, downed)
		}
		if s := r.agree(whole, false, "gpu09"); s.Around == nil {
			r.Error("a snapshot around nothing passes for a whole one")
		}
		_, err := collect.Fabric(r.Context(), r.service, collect.Config{Around: []string{"gpu09"}, CablesOnly: true})
		if missing, ok := errors.AsType[*hosts.NotFoundError](err); !ok || missing.Nearest == nil {
			r.Errorf("a typo gives %v", err)
		}
	})
}

func TestAroundGetsPastBrokenTables(t *testing.T) {
	const empty, uplink = 20, 33
	for _, exit := range []uint8{snapshot.NoRoute, 0, empty, uplink, 3, 200} {
		withRig(t, sim.Demo(), func(r rig) {
			whole := r.collect(collect.Config{})
			r.route(find(whole, "leaf03"), find(whole, "gpu02:mlx5_2").LID, exit)
			s := r.agree(r.collect(collect.Config{Parts: everything}), false, "gpu[01-02]")
			if got, _ := find(s, "leaf03").Node.Forwarding.Lookup(find(s, "gpu02:mlx5_2").LID); got != exit || !slices.Equal(gapsOf(s), []string{"gpu02 mlx5_2/1 counters"}) {
				r.Errorf("exit %d reads as %d, with gaps %q", exit, got, gapsOf(s))
			}
		})
	}
}

func TestAroundNamesAHostThatTheSAStillLists(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		// A silent switch sends no trap.
		must(0, errors.Join(r.Silence("leaf03", true), r.LinkDown("gpu02 mlx5_2", 1), r.Silence("leaf03", false)))
		s := r.collect(collect.Config{Parts: everything, Around: []string{"gpu[01-02]"}})
		if gaps := gapsOf(s); !slices.Equal(gaps, []string{"gpu02 mlx5_2/1 port_info"}) || len(s.Around) != 8 || find(s, "leaf03").Node.Port(2).State != mad.PortDown {
			r.Errorf("gaps %q around %v", gaps, s.Around)
		}
	})
}

func TestAroundFindsEveryPlane(t *testing.T) {
	topology := must(fabric.FatTree(4, 2))
	host := must(topology.AddNode(wire.NodeCA, 0xabc00, "xdr01 mlx5_0", 2))
	for plane, name := range []string{"node00003", "node00006"} {
		old := must(topology.Find(name))
		socket := old.Peer
		old.Peer, socket.Peer, host.Port(plane+1).GUID = nil, nil, host.GUID
		must(0, fabric.Connect(host.Port(plane+1), socket, socket.Rate))
	}
	withRig(t, topology, func(r rig) {
		s := r.agree(r.collect(collect.Config{Parts: everything}), false, "xdr01", "node00001")
		if n := find(s, "xdr01").Node; n.Port(1).Peer == nil || n.Port(2).Peer == nil {
			r.Errorf("the planes lead to %v and %v", n.Port(1).Peer, n.Port(2).Peer)
		}
	})
}

func TestAroundSweepsWithoutAnSA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hardware := must(sim.New(sim.Demo(), sim.Config{}))
		defer hardware.Close()
		service := madtest.NewService(t, must(hardware.Attach("")), mad.Config{})
		var cause error
		config := collect.Config{Parts: everything, Around: []string{"gpu01"}, OnSweep: func(err error) { cause = err }}
		live, whole := must(collect.Fabric(t.Context(), service, config)), must(collect.Fabric(t.Context(), service, collect.Config{Parts: everything}))
		if diff := cmp.Diff(describe(must(collect.Cut(whole, config))), describe(live)); diff != "" || cause == nil || len(live.Around) != 4 {
			t.Errorf("swept because of %v, around %v\n%.3000s", cause, live.Around, diff)
		}
	})
}

func TestAroundCostsNoMoreInALargerFabric(t *testing.T) {
	cost := func(pods int) (smps int) {
		withRig(t, must(fabric.FatTree(8, pods)), func(r rig) {
			r.collect(collect.Config{Parts: snapshot.Managers | snapshot.Errors, Around: []string{"node[00016-00023]"}})
			smps = r.meter.sent[mad.ClassSubnDirected]
		})
		return smps
	}
	if small, large := cost(2), cost(6); large > small*5/4 {
		t.Errorf("%d SMPs with 2 pods, and %d with 6", small, large)
	}
}
