package fabric_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A traceRig is host a (LID 1), switches left (2) and right (3) with two cables
// between them, and host b (8 and 9). Its SMPs start at a.
type traceRig struct {
	*testing.T
	subnet   *sim.Fabric
	smps     *qp0.Client
	counters *pm.Client
}

func withTraceRig(t *testing.T, test func(traceRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := traceRig{T: t}
		var topology fabric.Topology
		add := func(typ wire.NodeType, name string, ports int, lid mad.LID) *fabric.Node {
			node, err := topology.AddNode(typ, mad.GUID(lid)<<8, name, ports)
			r.must(err)
			node.Port(1).EndPort().LID = lid
			return node
		}
		a, b := add(wire.NodeCA, "a", 1, 1), add(wire.NodeCA, "b", 1, 8)
		left, right := add(wire.NodeSwitch, "left", 254, 2), add(wire.NodeSwitch, "right", 200, 3)
		left.VendorID, right.VendorID, b.Port(1).LMC = 0x0002c9, 0x0002c9, 1
		connect := func(from, to *fabric.Port, text string) {
			rate, err := wire.ParseLinkRate(text)
			r.must(errors.Join(err, fabric.Connect(from, to, rate)))
		}
		connect(a.Port(1), left.Port(128), "4x NDR")
		connect(left.Port(254), right.Port(1), "2x XDR")
		connect(left.Port(7), right.Port(2), "4x FDR10")
		connect(right.Port(200), b.Port(1), "4x HDR")

		var err error
		r.subnet, err = sim.Start(t.Context(), &topology, sim.Config{})
		r.must(err)
		t.Cleanup(func() { r.must(r.subnet.Close()) })
		port, err := r.subnet.Attach("a")
		r.must(err)
		service := madtest.NewService(t, port, mad.Config{})
		r.smps = qp0.NewClient(service, qp0.Config{})
		r.counters, err = pm.NewClient(t.Context(), service)
		r.must(err)
		r.route("0,1", 8, 254)
		r.route("0,1", 9, 7)
		r.route("0,1,254", 1, 1)
		test(r)
	})
}

func (r traceRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r traceRig) path(text string) qp0.Path {
	path, err := qp0.ParsePath(text)
	r.must(err)
	return path
}

func (r traceRig) route(at string, lid mad.LID, port uint8) {
	var table wire.LinearFT
	r.must(r.smps.Get(r.Context(), qp0.Target{Path: r.path(at)}, &table, 0))
	table.Ports[lid] = port
	r.must(r.smps.Set(r.Context(), qp0.Target{Path: r.path(at)}, &table, 0))
}

func (r traceRig) trace(from string, to mad.LID) (string, error) {
	hops, err := fabric.Trace(r.Context(), r.smps, r.path(from), to, fabric.TraceConfig{Counters: r.counters})
	var texts []string
	for _, h := range hops {
		wait, _ := h.Counters.Value(pm.XmitWait)
		texts = append(texts, fmt.Sprintf("%s/%d>%s/%d %v %d", h.From.Description, h.From.Port, h.To.Description, h.To.Port, h.Rate, wait))
	}
	return strings.Join(texts, ", "), err
}

func TestTraceFollowsTheTables(t *testing.T) {
	withTraceRig(t, func(r traceRig) {
		r.must(r.subnet.SetCounter("left", 254, pm.XmitWait, 77))
		r.must(r.subnet.IgnoreLIDRoutedSMPs("right"))
		for _, c := range []struct {
			from string
			to   mad.LID
			want string
		}{
			{"0", 8, "a/1>left/128 4x NDR 0, left/254>right/1 2x XDR 77, right/200>b/1 4x HDR 0"},
			{"0", 9, "a/1>left/128 4x NDR 0, left/7>right/2 4x FDR10 0, right/200>b/1 4x HDR 0"},
			{"0,1,7,200", 1, "b/1>right/200 4x HDR 0, right/1>left/254 2x XDR 0, left/128>a/1 4x NDR 0"},
			{"0,1,7", 8, "right/200>b/1 4x HDR 0"},
			{"0", 2, "a/1>left/128 4x NDR 0"},
			{"0,1,7,200", 9, ""},
			{"0,1", 2, ""},
		} {
			if got, err := r.trace(c.from, c.to); got != c.want || err != nil {
				r.Errorf("from %s to LID %d: %v\n got %s\nwant %s", c.from, c.to, err, got, c.want)
			}
		}
	})
}

func TestTraceNamesWhereARouteBreaks(t *testing.T) {
	for _, c := range []struct {
		damage       func(traceRig)
		hops         int
		kind         error
		place, cause string
	}{
		{func(r traceRig) { r.route("0,1,254", 8, 2) }, 3, qp0.ErrLoop, `at "left"`, "come back"},
		{func(r traceRig) { r.route("0,1,254", 8, 255) }, 2, qp0.ErrDeadEnd, `at "right"`, "no route to LID 8"},
		{func(r traceRig) { r.route("0,1,254", 8, 201) }, 2, qp0.ErrDeadEnd, `at "right"`, "has only 200"},
		{func(r traceRig) { r.route("0,1,254", 8, 0) }, 2, qp0.ErrDeadEnd, `at "right"`, "to itself"},
		{func(r traceRig) { r.route("0,1,254", 8, 130) }, 2, qp0.ErrDeadEnd, `at "right"`, "port 130, which is Down"},
		{func(r traceRig) { r.route("0,1", 8, 128) }, 2, qp0.ErrDeadEnd, `at "a"`, "whose LID is 1"},
		{func(r traceRig) { r.must(r.subnet.Silence("b", true)) }, 2, mad.ErrTimeout, `behind port 200 of "right"`, "timed out"},
		{func(r traceRig) {
			// A silent switch sends no trap, so the manager leaves the link as it trains.
			r.must(errors.Join(r.subnet.Silence("right", true), r.subnet.LinkDown("b", 1), r.subnet.LinkUp("b", 1), r.subnet.Silence("right", false)))
		}, 2, qp0.ErrDeadEnd, `at "right"`, "port 200, which is Init"},
	} {
		withTraceRig(t, func(r traceRig) {
			c.damage(r)
			got, err := r.trace("0", 8)
			if !errors.Is(err, c.kind) || !strings.HasPrefix(err.Error(), c.place) || !strings.Contains(err.Error(), c.cause) || strings.Count(got, ">") != c.hops {
				r.Errorf("got %s: %v\nwant %d hops, then %s and %q", got, err, c.hops, c.place, c.cause)
			}
		})
	}
}
