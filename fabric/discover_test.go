package fabric_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A portInfoTap shows each PortInfo that arrives to a function, which may change it, or drop it with false.
type portInfoTap struct {
	mad.Transport
	keep func(hops int, port uint32, info *wire.PortInfo) bool
}

func (t portInfoTap) Recv(packets []mad.Packet) (int, error) {
	const dataAt = 64
	for {
		n, err := t.Transport.Recv(packets[:1])
		if err != nil || packets[0].TimedOut {
			return n, err
		}
		data, info := packets[0].Data, wire.PortInfo{}
		h := orPanic(mad.ParseHeader(data))
		if h.Attr != wire.AttrPortInfo || info.Decode(data[dataAt:]) != nil {
			return n, nil
		}
		if t.keep(int(uint8(h.ClassSpecific)), h.Modifier, &info) {
			info.Put(data[dataAt:])
			return n, nil
		}
	}
}

func surveyThrough(transport mad.Transport) *fabric.Survey {
	service := mad.NewService(transport, mad.Config{})
	defer service.Close()
	return orPanic(fabric.Discover(context.Background(), qp0.NewClient(service, qp0.Config{}), fabric.DiscoverConfig{}))
}

// surveyUnmanaged discovers a model that has no subnet manager.
func surveyUnmanaged(model *fabric.Topology, silent ...string) *fabric.Survey {
	hardware := orPanic(sim.New(model, sim.Config{}))
	defer hardware.Close()
	for _, node := range silent {
		orPanic(0, hardware.Silence(node, true))
	}
	return surveyThrough(orPanic(hardware.Attach("")))
}

func sameFabric(t *testing.T, got, want *fabric.Topology) {
	t.Helper()
	equal(t, slices.Sorted(slices.Values(nodesOf(got))), slices.Sorted(slices.Values(nodesOf(want))))
	equal(t, endsOf(got), endsOf(want))
}

func ExampleDiscover() {
	hardware := orPanic(sim.New(sim.Demo(), sim.Config{}))
	defer hardware.Close()
	service := mad.NewService(orPanic(hardware.Attach("")), mad.Config{})
	defer service.Close()

	survey, err := fabric.Discover(context.Background(), qp0.NewClient(service, qp0.Config{}), fabric.DiscoverConfig{})
	if err != nil {
		panic(err)
	}
	port := orPanic(survey.Find("gpu06 mlx5_2"))
	fmt.Println(len(survey.Nodes), "nodes and", len(survey.Gaps), "gaps")
	fmt.Println(survey.Target(port), "runs at", port.Rate, "of", port.Supported, "in state", survey.Info(port).State)
	// Output:
	// 42 nodes and 0 gaps
	// directed route 0,1,33,9,6 runs at 4x HDR of 4x NDR in state Init
}

func TestDiscoverEveryRateOnPortsUpTo254(t *testing.T) {
	model := new(fabric.Topology)
	hub := orPanic(model.AddNode(wire.NodeSwitch, 0x100, "hub", fabric.MaxPorts))
	number := fabric.MaxPorts
	for speed := wire.SDR; speed <= wire.XDR; speed++ {
		for _, width := range []wire.Width{wire.Width1x, wire.Width2x, wire.Width4x, wire.Width8x, wire.Width12x} {
			host := orPanic(model.AddNode(wire.NodeCA, mad.GUID(number)<<16, fmt.Sprint("host", number), 1))
			orPanic(0, fabric.Connect(hub.Port(number), host.Port(1), wire.LinkRate{Width: width, Speed: speed}))
			number -= 3
		}
	}
	model.Origin = hub.Port(0)
	survey := surveyUnmanaged(model)
	sameFabric(t, survey.Topology, model)
	sameFabric(t, read(t, saved(t, survey.Topology)), model)
	equal(t, survey.Target(orPanic(survey.Find("host254"))).Path.String(), "0,254")
	for a, b := range survey.Links() {
		equal(t, [...]wire.LinkRate{a.Supported, b.Supported}, [...]wire.LinkRate{a.Rate, a.Rate})
	}
}

func TestDiscoverBelievesOnlyTheSpeedFieldsThatCount(t *testing.T) {
	const cabled, empty = 1, 20 // ports of the first leaf
	for name, c := range map[string]struct {
		port   int
		change func(port uint32, info *wire.PortInfo) bool
		want   wire.LinkRate
	}{
		"a down port has speed bits": {empty, func(_ uint32, info *wire.PortInfo) bool {
			info.LinkWidthActive, info.LinkSpeedActive, info.LinkSpeedExtActive = wire.Width4x, 4, 8
			return true
		}, wire.LinkRate{}},
		"only port 0 has capabilities": {cabled, func(port uint32, info *wire.PortInfo) bool {
			if port != 0 {
				info.CapabilityMask, info.CapabilityMask2 = 0, 0
			}
			return true
		}, wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}},
		"only port 0 lacks them": {cabled, func(port uint32, info *wire.PortInfo) bool {
			if info.CapabilityMask = 0; port != 0 {
				info.CapabilityMask = wire.CapExtendedSpeeds
			}
			return true
		}, wire.LinkRate{Width: wire.Width4x, Speed: wire.QDR}},
		"port 0 is silent": {cabled, func(port uint32, _ *wire.PortInfo) bool { return port != 0 }, wire.LinkRate{Width: wire.Width4x}},
		"a code from the future": {cabled, func(_ uint32, info *wire.PortInfo) bool {
			info.LinkSpeedExtActive = 9
			return true
		}, wire.LinkRate{Width: wire.Width4x}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hardware := orPanic(sim.New(sim.Demo(), sim.Config{}))
				defer hardware.Close()
				survey := surveyThrough(portInfoTap{orPanic(hardware.Attach("")), func(hops int, port uint32, info *wire.PortInfo) bool {
					return hops != 1 || c.change(port, info)
				}})
				equal(t, survey.Origin.Peer.Node.Port(c.port).Rate, c.want)
			})
		})
	}
}

func TestDiscoverWaitsForSilentNodesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := orPanic(fabric.FatTree(8, 4))
		var silent []string
		for i := 1; i <= 60; i += 3 {
			silent = append(silent, model.Nodes[i].Description)
		}
		began := time.Now()
		surveyUnmanaged(model, silent[0])
		one := time.Since(began)
		survey := surveyUnmanaged(model, silent...)
		if twenty := time.Since(began) - one; twenty > one*5/4 {
			t.Errorf("twenty silent nodes take %v, and one %v", twenty, one)
		}
		var behind []string
		for _, gap := range survey.Gaps {
			if !errors.Is(gap, mad.ErrTimeout) || !strings.HasPrefix(gap.Error(), gap.Port.String()) {
				t.Errorf("unexpected gap: %v", gap)
			}
			behind = append(behind, model.Node(gap.Port.Node.GUID).Port(int(gap.Port.Number)).Peer.Node.Description)
		}
		equal(t, slices.Sorted(slices.Values(behind)), silent)
		equal(t, len(survey.Nodes), len(model.Nodes)-len(silent))
		sameFabric(t, surveyUnmanaged(read(t, saved(t, survey.Topology))).Topology, survey.Topology)
	})
}

func TestASurveyKnowsNothingOfOtherPorts(t *testing.T) {
	hardware := orPanic(sim.New(sim.Demo(), sim.Config{}))
	defer hardware.Close()
	service := mad.NewService(orPanic(hardware.Attach("")), mad.Config{})
	defer service.Close()
	client, saved := qp0.NewClient(service, qp0.Config{}), sim.Demo()
	for _, survey := range []*fabric.Survey{orPanic(fabric.Discover(t.Context(), client, fabric.DiscoverConfig{})), {Topology: saved}, {}} {
		for _, p := range []*fabric.Port{saved.Origin, saved.Origin.Peer, {}, nil} {
			equal(t, survey.Info(p), wire.PortInfo{})
			if err := client.Get(t.Context(), survey.Target(p), new(wire.NodeInfo), 0); err == nil {
				t.Errorf("an SMP to %v reaches some node", survey.Target(p))
			}
		}
	}
}

func TestFromSAAgreesWithDiscover(t *testing.T) {
	// Routes to the second lead through port 254.
	for _, model := range []*fabric.Topology{sim.Demo(), read(t, strings.ReplaceAll(fixture(t, "small.topo"), "FDR10", "FDR"))} {
		hardware := orPanic(sim.Start(t.Context(), model, sim.Config{}))
		defer hardware.Close()
		survey := surveyThrough(orPanic(hardware.Attach("")))
		service := mad.NewService(orPanic(hardware.Attach("")), mad.Config{})
		defer service.Close()
		got := orPanic(fabric.FromSA(t.Context(), orPanic(sa.NewClient(t.Context(), service, sa.Config{}))))
		sameFabric(t, got, survey.Topology)
		equal(t, got.Origin.GUID, survey.Origin.GUID)
		equal(t, len(got.Nodes), len(model.Nodes))
		for end := range got.EndPorts() {
			var info wire.NodeInfo
			orPanic(0, qp0.NewClient(service, qp0.Config{}).Get(t.Context(), qp0.Target{LID: end.LID}, &info, 0))
			equal(t, info.PortGUID, end.GUID)
		}
	}
}

func BenchmarkDiscover(b *testing.B) {
	for _, pods := range []int{3, 32} {
		b.Run(fmt.Sprint("fattree:36,", pods), func(b *testing.B) {
			hardware := orPanic(sim.New(orPanic(fabric.FatTree(36, pods)), sim.Config{}))
			defer hardware.Close()
			b.ReportAllocs()
			for b.Loop() {
				surveyThrough(orPanic(hardware.Attach("")))
			}
		})
	}
}
