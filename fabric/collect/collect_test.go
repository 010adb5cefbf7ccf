package collect_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

func ExampleFabric() {
	ctx := context.Background()
	subnet := must(sim.Start(ctx, sim.Demo(), sim.Config{}))
	defer subnet.Close()
	service := mad.NewService(must(subnet.Attach("")), mad.Config{})
	defer service.Close()

	s, err := collect.Fabric(ctx, service, collect.Config{Parts: snapshot.Managers | snapshot.Errors, Around: []string{"gpu[08-09]"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(len(s.Around), "ports; absent:", s.Absent, "manager:", s.Managers[0].Port.Node.Name())
	// Output: 4 ports; absent: [gpu09] manager: mgmt01 mlx5_0
}

func TestEveryPartIsRead(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		must(0, r.SetCounter("leaf02", 20, pm.LinkDowned, 200))
		must(0, r.SetCounterRate("leaf02", 1, pm.SymbolErrors, 2))
		done := 0
		s := r.collect(collect.Config{Parts: everything, Interval: 5 * time.Second, Progress: func(now, total int) {
			if now != done+1 || now > total {
				r.Errorf("progress goes from %d to %d of %d", done, now, total)
			}
			done = now
		}})
		leaf, host := find(s, "leaf02").Node, find(s, "gpu01:mlx5_1")
		downed, _ := leaf.Port(20).Counters.Value(pm.LinkDowned)
		grown, _ := leaf.Port(1).Counters.Since(*leaf.Port(1).Earlier).Value(pm.SymbolErrors)
		exit, _ := leaf.Forwarding.Lookup(host.LID)
		got := fmt.Sprintln(s.Parts == everything, gapsOf(s), leaf.Port(20).State, downed, grown, exit, leaf.Forwarding.Unread == nil,
			host.PKeys, leaf.Port(33).PKeys == nil, len(s.Managers), s.Managers[0].Info.State == wire.SMMaster, s.End.Sub(s.Start))
		if want := fmt.Sprintln(true, []string{}, mad.PortDown, 200, 10, 1, true, []mad.PKey{mad.DefaultPKey}, true, 1, true, 5*time.Second); got != want {
			r.Errorf("got  %swant %s", got, want)
		}
	})
}

func TestMKeysStayOutOfTheSnapshot(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		const key = 0x5ec2e7
		must(0, r.SetMKey("leaf02", key, 0))
		client := qp0.NewClient(r.service, qp0.Config{MKey: key})
		s, keys, err := collect.Cabling(r.Context(), client, collect.Config{})
		if leaf := find(must(s, err), "leaf02"); leaf.Info.MKey != 0 || keys[leaf] != key {
			r.Errorf("the snapshot has M_Key %v, and beside it is %v", leaf.Info.MKey, keys[leaf])
		}
		survey := must(fabric.Discover(r.Context(), client, fabric.DiscoverConfig{}))
		if got := survey.Info(must(survey.Find("leaf02"))).MKey; got != key {
			r.Errorf("a survey shows M_Key %v", got)
		}
	})
}

func TestEachFailureIsAGap(t *testing.T) {
	const host = "0,1,1" // gpu01 mlx5_0
	const spine = "0,1,33"
	for name, c := range map[string]struct {
		ignores func(route string, h mad.Header) bool
		want    []string
	}{
		"a forwarding table": {func(route string, h mad.Header) bool {
			return route == spine && h.Attr == wire.AttrLinearFT
		}, []string{"spine01/0 forwarding", "spine01/0 pkeys"}},
		"one block of P_Keys": {func(route string, h mad.Header) bool {
			return route == host && h.Attr == wire.AttrPKeyTable && h.Modifier == 0
		}, []string{"gpu01 mlx5_0/1 pkeys"}},
		"a port": {func(route string, h mad.Header) bool {
			return route == host && h.Attr == wire.AttrPortInfo
		}, []string{"gpu01 mlx5_0/1 port_info"}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, sim.Demo(), func(r rig) {
				r.meter.ignores = c.ignores
				s := r.collect(collect.Config{Parts: everything})
				if diff := cmp.Diff(c.want, gapsOf(s)); diff != "" {
					r.Error(diff)
				}
				for _, gap := range s.Gaps {
					if !errors.Is(gap, mad.ErrTimeout) || gap.Port.PKeys != nil {
						r.Errorf("%v has P_Keys %v", gap, gap.Port.PKeys)
					}
				}
			})
		})
	}
}

func TestASilentNodeIsWaitedForOnce(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		s, _, err := collect.Cabling(r.Context(), r.smps, collect.Config{})
		must(0, errors.Join(err, r.Silence("leaf03", true), collect.Forwarding(r.Context(), r.smps, s, collect.Config{})))
		synctest.Wait() // for the tries that were given up as they left
		leaf := find(s, "leaf03")
		r.meter.ignores = func(route string, _ mad.Header) bool {
			if route == leaf.Path.String() {
				r.Error("the silent switch is asked again")
			}
			return false
		}
		must(0, collect.PKeys(r.Context(), r.smps, s, collect.Config{}))
		if gaps := gapsOf(s); !slices.Contains(gaps, "leaf03/0 forwarding") || !slices.Contains(gaps, "leaf03/0 pkeys") {
			r.Errorf("gaps: %q", gaps)
		}
	})
}

func TestASwitchThatIgnoresPortInfoHasGapsOfOneKind(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		r.meter.ignores = func(route string, h mad.Header) bool { return route == "0,1,33" && h.Attr == wire.AttrPortInfo }
		s := r.collect(collect.Config{Parts: everything})
		spine := find(s, "spine01").Node
		if len(s.Gaps) != len(spine.Ports) || spine.Forwarding == nil {
			r.Errorf("%d gaps, and the table is %v", len(s.Gaps), spine.Forwarding)
		}
		for _, gap := range s.Gaps {
			if gap.Port.Node != spine || gap.Missing != snapshot.ItemPortInfo {
				r.Errorf("unexpected gap: %v", gap)
			}
		}
	})
}

func TestAVirtualFunctionGetsTheSameFromTheSA(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		for _, c := range []struct {
			smKey mad.Key
			parts snapshot.Parts
		}{{0, everything &^ snapshot.PKeys}, {1, everything}} {
			r.meter.virtual = false
			config := collect.Config{Parts: c.parts, Around: []string{"*"}, SMKey: c.smKey}
			want := must(collect.Cut(r.collect(collect.Config{Parts: c.parts}), config))
			want.Source, r.meter.virtual = snapshot.FromSA, true
			whole := r.collect(collect.Config{Parts: everything, SMKey: c.smKey})
			if diff := cmp.Diff(describe(want), describe(must(collect.Cut(whole, config)))); diff != "" || whole.Parts != c.parts {
				r.Errorf("parts %b with key %v (-nodes +SA)\n%.3000s", whole.Parts, c.smKey, diff)
			}
		}
	})
}

func TestAnInterruptedReadingKeepsItsCompleteParts(t *testing.T) {
	withRig(t, sim.Demo(), func(r rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		s, err := collect.Fabric(ctx, r.service, collect.Config{Parts: everything, Interval: time.Hour})
		if !errors.Is(err, context.DeadlineExceeded) || s.Parts != everything&^snapshot.Counters {
			r.Errorf("parts %b: %v", s.Parts, err)
		}
	})
}
