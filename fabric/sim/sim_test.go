package sim_test

import (
	"context"
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestStartJoinsEveryPair(t *testing.T) {
	for _, smHost := range []string{"", "MF0;spine01:MQM9700/U1"} {
		synctest.Test(t, func(t *testing.T) {
			topology := sim.Demo()
			f, err := sim.Start(t.Context(), topology, sim.Config{SMHost: smHost})
			check(t, err)
			t.Cleanup(func() { check(t, f.Close()) })
			hosts := map[mad.LID]host{}
			for end := range topology.EndPorts() {
				h := attach(t, f, end.GUID.String())
				port, err := h.service.Port(t.Context())
				check(t, err)
				equal(t, end.String(), port.State, mad.PortActive)
				hosts[port.LID] = h
			}
			equal(t, "distinct LIDs", len(hosts), 42)
			for lid, to := range hosts {
				want := get[wire.NodeInfo](to, local, 0).PortGUID
				for _, from := range hosts {
					equal(t, "GUID", get[wire.NodeInfo](from, qp0.Target{LID: lid}, 0).PortGUID, want)
				}
			}
			equal(t, "topology unchanged", reflect.DeepEqual(topology, sim.Demo()), true)
		})
	}
}

func TestDemoProblems(t *testing.T) {
	topology := sim.Demo()
	var slow []string
	for a, b := range topology.Links() {
		if a.Rate != a.Supported {
			slow = append(slow, fmt.Sprintf("%s to %s[%d] at %v", a.Node.Description, b.Node.Description, b.Number, a.Rate))
		}
	}
	equal(t, "slow links", fmt.Sprint(slow),
		"[MF0;spine01:MQM9700/U1 to MF0;leaf02:MQM9700/U1[35] at 2x NDR MF0;leaf03:MQM9700/U1 to gpu06 mlx5_2[1] at 4x HDR]")
	_, err := topology.Find("MT4129 ConnectX7   Mellanox Technologies")
	check(t, err)
}

func TestDefaultHost(t *testing.T) {
	withOrigin, lone := line(t), new(fabric.Topology)
	withOrigin.Origin = withOrigin.Node(0x400).Port(2)
	_, err := lone.AddNode(wire.NodeSwitch, 1, "lone", 8)
	check(t, err)
	for want, topology := range map[string]*fabric.Topology{"a": line(t), "b": withOrigin, "lone": lone} {
		h := attach(t, powerOn(t, topology), "")
		equal(t, "host", get[wire.NodeDescription](h, local, 0).Description.String(), want)
	}
}

func TestBadSetUp(t *testing.T) {
	_, err := sim.New(new(fabric.Topology), sim.Config{})
	wantErr(t, "empty topology", err, fabric.ErrEmpty)
	_, err = sim.Start(t.Context(), line(t), sim.Config{SMHost: "c"})
	wantErr(t, "unknown host", err, fabric.ErrNotFound)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = sim.Start(ctx, line(t), sim.Config{})
	wantErr(t, "cancelled", err, context.Canceled)

	topology := line(t)
	check(t, fabric.Connect(topology.Nodes[0].Port(1), line(t).Nodes[0].Port(1), ndr))
	if _, err = sim.New(topology, sim.Config{}); err == nil {
		t.Error("a cable to another topology was accepted")
	}
}

func TestClose(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		time.AfterFunc(time.Millisecond, func() { _ = a.fabric.Close() })
		wantErr(t, "pending call", a.Get(t.Context(), qp0.Target{LID: bLID}, new(wire.NodeInfo), 0), mad.ErrDeviceGone)
		_, err := a.fabric.Attach("b")
		wantErr(t, "Attach", err, mad.ErrDeviceGone)
	})
}

// roundTrip returns a function that sends a batch of SMPs along the line and reads their responses.
func roundTrip(t testing.TB, batch int) func() {
	f, err := sim.Start(t.Context(), line(t), sim.Config{})
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	transport, err := f.Attach("a")
	check(t, err)
	requests, responses := make([]mad.Packet, batch), make([]mad.Packet, batch)
	for i := range requests {
		smp, to := directed(permissive, permissive, 1, 254, 3), permissive
		if i%2 == 0 {
			smp[1], smp[7], to = byte(mad.ClassSubnLID), 0, rightLID
		}
		smp[15], smp[17] = byte(i), byte(wire.AttrPortInfo)
		requests[i] = mad.Packet{Addr: mad.Addr{LID: to}, Data: smp, Timeout: time.Minute}
		responses[i].Data = make([]byte, mad.Size)
	}
	return func() {
		_, err := transport.Send(requests)
		check(t, err)
		if n, err := transport.Recv(responses); n != batch {
			t.Fatalf("got %d of %d responses: %v", n, batch, err)
		}
	}
}

func TestPacketsDoNotAllocate(t *testing.T) {
	equal(t, "allocations", testing.AllocsPerRun(20, roundTrip(t, 200)), 0)
}

func BenchmarkRoundTripOf64(b *testing.B) {
	run := roundTrip(b, 64)
	for b.Loop() {
		run()
	}
}

func BenchmarkBringUp(b *testing.B) {
	for _, size := range [][2]int{{36, 3}, {36, 13}, {36, 32}} {
		topology, err := fabric.FatTree(size[0], size[1])
		check(b, err)
		b.Run(fmt.Sprintf("New/nodes=%d", len(topology.Nodes)), func(b *testing.B) {
			for b.Loop() {
				_, err := sim.New(topology, sim.Config{})
				check(b, err)
			}
		})
		b.Run(fmt.Sprintf("Start/nodes=%d", len(topology.Nodes)), func(b *testing.B) {
			for b.Loop() {
				f, err := sim.Start(b.Context(), topology, sim.Config{})
				check(b, err)
				check(b, f.Close())
			}
		})
	}
}
