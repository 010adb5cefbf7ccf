package monitor

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

func TestTheVerdictIsThatOfCheck(t *testing.T) {
	check := analysis.Config{Routes: true, Cables: true}
	withRig(t, Config{Check: check}, func(t *testing.T, r *rig) {
		r.must(r.PlantDemoCounters())
		r.must(r.SetCounter("leaf02", 1, pm.RcvErrors, 9)) // which does not grow
		if first := r.sweep().Report; !first.Partial || !first.PartialCables {
			t.Errorf("the first sweep has no tables or registers, and its report does not say so: %q", first.Unexamined)
		}
		r.sweep()
		state := r.sweep() // which carries the tables and registers
		s, err := r.read(t.Context(), check.Policy.Parts()|snapshot.Forwarding|snapshot.Registers)
		r.must(err)
		want := analysis.Check(s, check)
		same := func(a, b analysis.Finding) bool { return a.Problem == b.Problem && placeOf(a.Port) == placeOf(b.Port) }
		if !slices.EqualFunc(state.Report.Findings, want.Findings, same) || !slices.Equal(state.Report.Unexamined, want.Unexamined) {
			t.Errorf("the monitor reports %v, and check %v", state.Report, want)
		}
		wantEvents(t, state, "started")
	})
}

func TestCostlyPartsAreReadSeldom(t *testing.T) {
	withRig(t, Config{Interval: time.Minute, Check: analysis.Config{Routes: true, Cables: true}}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
		defer cancel()
		r.monitor.Run(ctx, r.read)
		for part, want := range map[snapshot.Parts]int{snapshot.Counters: 21, snapshot.PKeys: 2, snapshot.Forwarding: 2, snapshot.Registers: 2} {
			if got := r.readings(part); got != want {
				t.Errorf("part %#x was read %d times in 20 minutes, want %d", part, got, want)
			}
		}
	})
}

func TestASlowFabricRestsHalfTheTime(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.sweep()
		state := r.monitor.Sweep(t.Context(), func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			time.Sleep(time.Minute)
			return r.read(ctx, parts)
		})
		if state.Pause < time.Minute {
			t.Errorf("a sweep of %v is followed by a pause of %v", state.Took, state.Pause)
		}
	})
}

func TestOldTablesAreNotAuditedAgainstNewCabling(t *testing.T) {
	withRig(t, Config{Check: analysis.Config{Routes: true}}, func(t *testing.T, r *rig) {
		r.sweep()
		r.sweep()
		r.must(r.LinkDown("leaf02", 33))
		state := r.sweep()
		wantFaults(t, state, "missing_cable spine01")
		if !state.TablesStale || !state.Report.Partial {
			t.Errorf("after a change TablesStale is %t and Partial %t", state.TablesStale, state.Report.Partial)
		}
		state = r.sweep()
		wantFaults(t, state, "missing_cable spine01")
		if state.TablesStale || state.Report.Partial {
			t.Errorf("one sweep later TablesStale is %t and Partial %t", state.TablesStale, state.Report.Partial)
		}
	})
}

func TestARoutingFaultStandsUntilTheTablesAreReadAgain(t *testing.T) {
	withRig(t, Config{Check: analysis.Config{Routes: true}}, func(t *testing.T, r *rig) {
		unreachable := func(s *State) bool {
			return slices.ContainsFunc(s.Report.Findings, func(f analysis.Finding) bool { return f.Problem == analysis.Unreachable })
		}
		r.sweep()
		r.monitor.Sweep(t.Context(), func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			s, err := r.read(ctx, parts)
			portOf(s, "leaf03", 0).Node.Forwarding.Ports[s.Origin.LID] = snapshot.NoRoute
			return s, err
		})
		r.must(r.LinkDown("leaf02", 33))
		if state := r.sweep(); !state.TablesStale || !unreachable(state) {
			t.Errorf("a change elsewhere hid the fault: %v", state.Report.Findings)
		}
		if unreachable(r.sweep()) {
			t.Error("the fault outlasts tables that do not have it")
		}
	})
}

func TestAFlappingLinkCostsLittle(t *testing.T) {
	withRig(t, Config{Check: analysis.Config{Routes: true}}, func(t *testing.T, r *rig) {
		r.sweep()
		for range 20 {
			r.must(r.LinkDown("leaf02", 1))
			r.sweep()
			r.must(r.LinkUp("leaf02", 1))
			r.sweep()
		}
		if got := r.readings(snapshot.Forwarding); got != 5 {
			t.Errorf("the tables were read %d times in 10 minutes, want 5", got)
		}
		state := r.monitor.State()
		wantEvents(t, state, "started", "missing_cable gpu01 mlx5_1", "new_cable gpu01 mlx5_1")
		if last := state.Timeline[len(state.Timeline)-1]; last.Repeats != 19 || last.Time.Sub(last.First) < 9*time.Minute {
			t.Errorf("the last event is %+v, want it repeated 19 times", last)
		}
	})
}

func TestTheLastPictureStaysWhileTheFabricIsSilent(t *testing.T) {
	for name, set := range map[string]func(r *rig, broken bool) error{
		"local adapter": func(r *rig, broken bool) error { return r.Silence("mgmt01 mlx5_0", broken) },
		"local leaf":    func(r *rig, broken bool) error { return r.Silence("leaf01", broken) },
		"spines": func(r *rig, broken bool) error {
			return errors.Join(r.Silence("spine01", broken), r.Silence("spine02", broken))
		},
		"local cable": func(r *rig, broken bool) error {
			if broken {
				return r.LinkDown("leaf01", 32)
			}
			return r.LinkUp("leaf01", 32)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, Config{}, func(t *testing.T, r *rig) {
				good := r.sweep()
				r.must(set(r, true))
				first, second := r.sweep(), r.sweep()
				if second.Err == nil || second.Snapshot != good.Snapshot || second.FailingSince != first.FailingSince || second.Generation != 3 {
					t.Fatalf("generation %d has %d nodes and the error %v", second.Generation, len(second.Snapshot.Nodes), second.Err)
				}
				r.must(set(r, false))
				state := r.sweep()
				if state.Err != nil || !state.FailingSince.IsZero() {
					t.Errorf("the error stays: %v", state.Err)
				}
				wantFaults(t, state)
				wantEvents(t, state, "started", "fabric_silent", "fabric_back")
			})
		})
	}
}

func TestALossOfMostNodesIsAPicture(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.sweep()
		r.must(r.Silence("gpu01 mlx5_0", true))
		for port := range uint8(8) {
			r.must(r.LinkDown("leaf01", 33+port))
		}
		if state := r.sweep(); state.Err != nil || state.Report.Findings[1].Problem != analysis.MissingSwitch {
			t.Errorf("the error is %v, and the findings are %v", state.Err, state.Report.Findings)
		}
	})
}

func TestASweepThatEndsEarlySaysSo(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		failure := errors.New("no counters")
		state := r.monitor.Sweep(t.Context(), func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			s, _ := r.read(ctx, parts&^snapshot.Counters)
			return s, failure
		})
		if state.Snapshot == nil || !errors.Is(state.Err, failure) {
			t.Errorf("the snapshot is %p, and the error %v", state.Snapshot, state.Err)
		}
	})
}

func TestAManagerBehindASilentSwitchHasNotChanged(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.service = r.Client("gpu01 mlx5_1") // the manager is on another leaf
		r.sweep()
		r.must(r.Silence("leaf01", true))
		r.sweep()
		r.must(r.Silence("leaf01", false))
		wantEvents(t, r.sweep(), "started", "silent_node spine01", "node_back leaf01")
	})
}

func TestASilentSwitchHidesItsLinksOnlyForAWhile(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.sweep()
		r.must(r.Silence("leaf03", true))
		wantFaults(t, r.sweep(), "silent_node spine01")
		r.must(r.LinkDown("leaf03", 2))
		wantEvents(t, r.sweep(), "started", "silent_node spine01")
		r.must(r.Silence("leaf03", false))
		wantEvents(t, r.sweep(), "started", "silent_node spine01", "missing_cable gpu02 mlx5_2", "node_back leaf03")
	})
}

func TestASilentNodeIsBackOnlyWhenItAnswers(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		wantBack := func(want bool) {
			t.Helper()
			events := r.sweep().Timeline
			if slices.ContainsFunc(events, func(e Event) bool { return e.Kind == NodeBack }) != want {
				t.Errorf("want the adapter back: %t; the timeline is %v", want, events)
			}
		}
		r.sweep()
		r.must(r.Silence("gpu02 mlx5_2", true))
		wantBack(false)
		wantBack(false)
		r.must(r.LinkDown("leaf03", 2))
		wantBack(false)
		r.must(r.LinkUp("leaf03", 2))
		wantBack(false)
		r.must(r.Silence("gpu02 mlx5_2", false))
		wantBack(true)
	})
}

func TestTheBaselineOnlyGrows(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		hdr, ndr := wire.LinkRate{Width: wire.Width4x, Speed: wire.HDR}, wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}
		r.must(r.LinkDown("leaf02", 32))
		first := r.sweep()
		r.must(r.LinkDown("leaf03", 32))
		r.must(r.LinkUp("leaf02", 32))
		r.must(r.Degrade("leaf03", 6, ndr))
		state := r.sweep()
		wantFaults(t, state, "missing_host storage02 mlx5_0")
		if got := portOf(state.Baseline, "leaf03", 6).Rate; got != ndr || portOf(first.Baseline, "leaf03", 6).Rate != hdr {
			t.Errorf("the baseline has the rate %v, or the one that was published has changed", got)
		}
		r.must(r.LinkDown("leaf02", 32))
		wantFaults(t, r.sweep(), "missing_host storage02 mlx5_0", "missing_host storage01 mlx5_0")
	})
}

func TestAReplacedNodeIsNotLearned(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.must(r.LinkDown("leaf02", 33))
		r.sweep()
		r.must(r.LinkUp("leaf02", 33)) // so the spare has a cable in a port that the baseline has free
		time.Sleep(time.Second)
		state := r.monitor.Sweep(t.Context(), func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			s, err := r.read(ctx, parts)
			spare := portOf(s, "leaf02", 0)
			spare.Node.Info.NodeGUID, spare.GUID = 0xfc6a1c03ffffffff, 0xfc6a1c03ffffffff
			return s, err
		})
		wantFaults(t, state, "new_cable spine01", "replaced leaf02")
	})
}

func TestTraffic(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.must(r.SetCounterRate("leaf02", 1, pm.XmitBytes, 25e9))
		r.must(r.SetCounterRate("leaf02", 1, pm.XmitWait, 1000))
		r.must(r.SetCounterRate("leaf02", 1, pm.SymbolErrors, 2))
		port := portOf(r.sweep().Snapshot, "leaf02", 1)
		before := r.sweep()
		r.must(r.SetCounter("leaf02", 1, pm.XmitBytes, 0))
		r.must(r.SetCounterRate("leaf02", 1, pm.XmitBytes, 0))
		r.sweep()
		r.must(r.Silence("mgmt01 mlx5_0", true))
		r.sweep()
		samples := r.sweep().Traffic(port)
		if len(samples) != 3 || len(before.Traffic(port)) != 1 {
			t.Fatalf("the samples are %v, and were %v", samples, before.Traffic(port))
		}
		if got := samples[0]; got.Gbps != 200 || got.Wait != 1000 || got.Errors != 2 {
			t.Errorf("the first sample is %+v, want 200 Gb/s, 1000 ticks and 2 errors", got)
		}
		if reset, silent := samples[1], samples[2]; !math.IsNaN(reset.Gbps) || reset.Wait != 1000 || !math.IsNaN(silent.Wait) {
			t.Errorf("after a reset the sample is %+v, and in an outage %+v", reset, silent)
		}
	})
}
