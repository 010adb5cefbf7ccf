package routing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func withEachEngine(t *testing.T, check func(*testing.T, routing.Engine)) {
	t.Helper()
	for _, name := range routing.Names() {
		engine, err := routing.Named(name)
		if err != nil || fmt.Sprint(engine) != name {
			t.Fatalf("%s gives %v, %v", name, engine, err)
		}
		t.Run(name, func(t *testing.T) { check(t, engine) })
	}
}

// sketchPlanes draws so many separate trees, each of two leaves and then two spines, with no adapters.
func sketchPlanes(planes int) *sketch {
	k := newSketch(4*planes, 8)
	for plane := range slices.Chunk(k.switches, 4) {
		for i := range 4 {
			k.join(plane[i%2], plane[2+i/2])
		}
	}
	return k
}

func TestAnUnknownEngineIsRefused(t *testing.T) {
	if _, err := routing.Named("ftree"); !errors.Is(err, routing.ErrUnknownEngine) {
		t.Errorf("got %v", err)
	}
}

func TestEnginesStopWithTheirContext(t *testing.T) {
	withEachEngine(t, func(t *testing.T, engine routing.Engine) {
		k := sketchPlanes(1)
		k.adapter("host", 0, k.switches[:2]...)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if tables, err := engine.Route(ctx, k.Snapshot); !errors.Is(err, context.Canceled) || tables != nil {
			t.Errorf("got %v, %v", tables, err)
		}
	})
}

func TestAdaptersCabledToEachOtherNeedNoTables(t *testing.T) {
	k := newSketch(0, 0)
	near := k.adapter("near", 0, k.node(wire.NodeCA, 1, "far"))
	k.address(near.Ports[1].Peer, 0)
	for _, engine := range []routing.Engine{routing.Auto(), routing.UpDown(), routing.MinHop()} {
		if tables, err := engine.Route(t.Context(), k.Snapshot); err != nil || !slices.Equal(tables, []*snapshot.Table{nil, nil}) {
			t.Errorf("%v gives %v, %v", engine, tables, err)
		}
	}
}

func TestOnlyUnicastLIDsAreRouted(t *testing.T) {
	withEachEngine(t, func(t *testing.T, engine routing.Engine) {
		k := sketchPlanes(1)
		host := k.adapter("host", 2, k.switches[0], k.switches[0], k.switches[1])
		host.Ports[1].LID, host.Ports[2].LID, host.Ports[3].LID = 0, mad.PermissiveLID, mad.MaxUnicastLID
		k.switches[3].Ports[0].LID = 0
		k.program(t, engine)
		for _, sw := range k.switches {
			var routed []int
			for lid, port := range sw.Forwarding.Ports {
				if port != snapshot.NoRoute {
					routed = append(routed, lid)
				}
			}
			if want := []int{1, 2, 3, int(mad.MaxUnicastLID)}; !slices.Equal(routed, want) {
				t.Errorf("%v routes %v, want %v", sw, routed, want)
			}
		}
	})
}

func TestEachPlaneDeliversTheLIDThatPlanesShare(t *testing.T) {
	withEachEngine(t, func(t *testing.T, engine routing.Engine) {
		k := sketchPlanes(2)
		var adapters []*snapshot.Node
		for leaf := range 2 {
			n := k.adapter("host", 0, k.switches[leaf], k.switches[4+leaf])
			n.Ports[2].LID, adapters = n.Ports[1].LID, append(adapters, n)
		}
		k.program(t, engine)
		for i, n := range adapters {
			for plane := 1; plane <= 2; plane++ {
				at := adapters[1-i].Ports[plane].Peer
				for range 3 { // leaf, spine, leaf
					at = at.Node.Ports[at.Node.Forwarding.Ports[n.Ports[1].LID]].Peer
				}
				if at != &n.Ports[plane] {
					t.Errorf("plane %d delivers to %v", plane, at)
				}
			}
		}
	})
}

func TestTheLIDsOfOnePortTakeDifferentRoutes(t *testing.T) {
	withEachEngine(t, func(t *testing.T, engine routing.Engine) {
		k := sketchPlanes(1)
		lid := k.adapter("host", 1, k.switches[:2]...).Ports[1].LID
		k.program(t, engine)
		if far := k.switches[1].Forwarding.Ports; far[lid] == far[lid+1] {
			t.Errorf("both leave by port %d", far[lid])
		}
	})
}

func TestMinHopTakesShortestRoutesAtTheCostOfCreditLoops(t *testing.T) {
	k := sketchTorus(1, 7)
	k.program(t, routing.MinHop())
	if audit := k.reachesAll(t); audit.MaxHops != 5 || len(audit.CreditLoops) != 2 {
		t.Errorf("got %d hops and %d credit loops", audit.MaxHops, len(audit.CreditLoops))
	}
}

// entriesOver counts the table entries whose route crosses the cable at p.
func entriesOver(k *sketch, cable *snapshot.Port) (crossing, all int) {
	for _, sw := range k.switches {
		for lid := mad.LID(1); lid <= k.lastLID; lid++ {
			all++
			for p := &sw.Ports[sw.Forwarding.Ports[lid]]; p.Peer != nil && p.Peer.Node.IsSwitch(); {
				if p == cable || p.Peer == cable {
					crossing++
					break
				}
				p = &p.Peer.Node.Ports[p.Peer.Node.Forwarding.Ports[lid]]
			}
		}
	}
	return crossing, all
}

func TestFewRoutesMoveWhenACableOfATorusFails(t *testing.T) {
	t.Parallel()
	for _, sizes := range [][]int{{7}, {5, 4}, {6, 6}, {3, 3, 3}} {
		k := sketchTorus(1, sizes...)
		for _, cable := range k.trunks() {
			k.forget()
			k.program(t, routing.Auto())
			broken, all := entriesOver(k, cable)
			repair := k.pull(cable)
			if changed := k.program(t, routing.Auto()); changed > broken+all/20 {
				t.Errorf("%v without %v: %d of %d entries changed, though only %d were broken", sizes, cable, changed, all, broken)
			}
			repair()
		}
	}
}

func TestRingsAndToriHaveNearlyTheBandwidthOfNue(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		hosts int
		sizes []int
		nue   float64 // from OpenSM 3.3.23 on ibsim, with one lane
	}{
		{1, []int{7}, 0.690},
		{4, []int{16}, 0.128},
		{1, []int{3, 3}, 0.985},
		{1, []int{5, 4}, 0.735},
		{2, []int{8, 8}, 0.242},
		{1, []int{5, 5, 5}, 0.535},
	} {
		k := sketchTorus(test.hosts, test.sizes...)
		if k.program(t, routing.Auto()); k.share() < 0.9*test.nue {
			t.Errorf("%+v: the share is %.3f", test, k.share())
		}
	}
}

func TestARepairedCableIsUsedAgain(t *testing.T) {
	for _, engine := range []routing.Engine{routing.UpDown(), routing.MinHop()} {
		k := newSketch(2, 64)
		for range 20 {
			k.join(k.switches[0], k.switches[1])
			k.adapter("host", 0, k.switches...)
			k.adapter("host", 0, k.switches...)
		}
		repair := k.pull(k.trunks()[0])
		k.program(t, engine)
		repair()
		k.program(t, engine)
		for _, load := range analysis.AuditRoutes(k.Snapshot, analysis.AuditConfig{}).Loads {
			if load.Destinations != 2 {
				t.Errorf("%v: %v carries %d destinations, want 2", engine, load.Port, load.Destinations)
			}
		}
	}
}

func TestLopsidedOldRoutesAreNotKept(t *testing.T) {
	withEachEngine(t, func(t *testing.T, engine routing.Engine) {
		k := sketchPlanes(1)
		for range 6 {
			k.adapter("host", 0, k.switches[:2]...)
		}
		k.program(t, engine)
		want := k.share()
		// Each leaf sends all by a spine of its own, so no cable is idle.
		for i, leaf := range k.switches[:2] {
			for lid := 5; lid < len(leaf.Forwarding.Ports); lid++ {
				if leaf.Forwarding.Ports[lid] <= 2 {
					leaf.Forwarding.Ports[lid] = uint8(1 + i)
				}
			}
		}
		lopsided := k.share()
		if k.program(t, engine); k.share() < want || lopsided >= want {
			t.Errorf("the share went from %.3f to %.3f, want %.3f", lopsided, k.share(), want)
		}
	})
}

func BenchmarkUpDownOnTori(b *testing.B) {
	for _, side := range []int{6, 9, 12} {
		k := sketchTorus(6, side, side, side)
		b.Run(fmt.Sprintf("%d hosts", 6*len(k.switches)), func(b *testing.B) {
			for b.Loop() {
				if _, err := routing.UpDown().Route(b.Context(), k.Snapshot); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(k.switches)*int(k.lastLID)), "ns/entry")
		})
	}
}
