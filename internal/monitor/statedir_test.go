package monitor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
)

const lostHost = "missing_host storage01 mlx5_0"

// withLostHost runs a test on a monitor with a state directory, which has seen storage01 vanish.
func withLostHost(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	withRig(t, Config{StateDir: filepath.Join(t.TempDir(), "state")}, func(t *testing.T, r *rig) {
		r.sweep()
		r.must(r.LinkDown("leaf02", 32))
		wantFaults(t, r.sweep(), lostHost)
		test(t, r)
	})
}

func (r *rig) path(name string) string { return filepath.Join(r.config.StateDir, name) }

func (r *rig) tear(name string) {
	info, err := os.Stat(r.path(name))
	r.must(err)
	r.must(os.Truncate(r.path(name), max(info.Size()-10, 0)))
}

func TestAVanishedLinkOutlastsARestart(t *testing.T) {
	withLostHost(t, func(t *testing.T, r *rig) {
		r.stop()
		r.must(r.LinkDown("leaf03", 1))
		r.start()
		state := r.sweep()
		wantFaults(t, state, lostHost, "missing_cable gpu01 mlx5_2")
		wantEvents(t, state, "started", lostHost, "started", "missing_cable gpu01 mlx5_2")
	})
}

func TestAcceptingAChange(t *testing.T) {
	for name, accept := range map[string]func(*rig){
		"remove": func(r *rig) { r.must(os.Remove(r.path(baselineFile))) },
		"replace": func(r *rig) {
			r.must(snapshot.WriteFile(r.path(baselineFile), r.monitor.State().Snapshot))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLostHost(t, func(t *testing.T, r *rig) {
				accept(r)
				wantEvents(t, r.sweep(), "started", lostHost, "new_baseline")
				r.restart()
				// What is left needs no baseline: the port has counted that its link went down.
				wantFaults(t, r.sweep(), "down_link leaf02")
			})
		})
	}
}

func TestAGivenBaselineIsNotLearnedFrom(t *testing.T) {
	withLostHost(t, func(t *testing.T, r *rig) {
		r.config.Check.Against = r.monitor.State().Snapshot
		r.restart()
		r.must(r.LinkUp("leaf02", 32))
		wantFaults(t, r.sweep(), "new_cable storage01 mlx5_0")
	})
}

func TestAQuietFabricWritesNothing(t *testing.T) {
	withLostHost(t, func(t *testing.T, r *rig) {
		for _, name := range []string{versionFile, baselineFile, lastFile, timelineFile} {
			r.must(os.Link(r.path(name), r.path(name+".before")))
		}
		r.sweep()
		for _, name := range []string{versionFile, baselineFile, lastFile, timelineFile} {
			before, _ := os.Stat(r.path(name + ".before"))
			if after, _ := os.Stat(r.path(name)); !os.SameFile(before, after) {
				t.Errorf("%s was written again", name)
			}
		}
	})
}

func TestTornFiles(t *testing.T) {
	for _, c := range []struct {
		file, fault string
		events      []string
	}{
		{versionFile, lostHost, []string{"started", lostHost, "started"}},
		{timelineFile, lostHost, []string{"started", lostHost, "damaged_file", "started"}}, // its last row is of errors
		{lastFile, lostHost, []string{"started", lostHost, "damaged_file", "started"}},
		{baselineFile, "down_link leaf02", []string{"started", lostHost, "damaged_file", "started"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			withLostHost(t, func(t *testing.T, r *rig) {
				r.tear(c.file)
				unfinished := r.path("." + c.file + "123456")
				r.must(os.WriteFile(unfinished, nil, 0o600))
				for range 2 { // the second start finds nothing to mend
					r.restart()
					state := r.sweep()
					r.must(state.SaveErr)
					wantFaults(t, state, c.fault)
					wantEvents(t, state, c.events...)
					if said := strings.Contains(strings.Join(state.Report.Unexamined, ";"), "damaged baseline"); said != (c.file == baselineFile) {
						t.Errorf("not examined: %q", state.Report.Unexamined)
					}
				}
				if _, err := os.Stat(unfinished); err == nil {
					t.Error("a file that was being written is still there")
				}
			})
		})
	}
}

func TestABaselineThatIsDamagedWhileItRunsIsWrittenAgain(t *testing.T) {
	withLostHost(t, func(t *testing.T, r *rig) {
		r.tear(baselineFile)
		wantEvents(t, r.sweep(), "started", lostHost, "damaged_file")
		r.restart()
		wantFaults(t, r.sweep(), lostHost)
	})
}

func TestADiskThatTakesNoWrites(t *testing.T) {
	withLostHost(t, func(t *testing.T, r *rig) {
		// Without the directory nothing can be written, and the missing baseline is nobody's acceptance.
		r.must(os.Rename(r.config.StateDir, r.config.StateDir+".away"))
		r.must(r.LinkDown("leaf03", 1))
		state := r.sweep()
		wantFaults(t, state, lostHost, "missing_cable gpu01 mlx5_2")
		if state.SaveErr == nil || state.Err != nil {
			t.Errorf("SaveErr is %v, and Err %v", state.SaveErr, state.Err)
		}
		r.must(os.Rename(r.config.StateDir+".away", r.config.StateDir))
		r.must(r.sweep().SaveErr)
		r.restart()
		wantEvents(t, r.sweep(), "started", lostHost, "missing_cable gpu01 mlx5_2", "started")
	})
}

func TestRefusedDirectories(t *testing.T) {
	config := Config{StateDir: t.TempDir()}
	first, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := New(config); !errors.Is(err, ErrInUse) {
		t.Errorf("a second monitor gets %v", err)
	}
	if err := errors.Join(first.Close(), os.WriteFile(filepath.Join(config.StateDir, versionFile), []byte("2\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for range 2 { // a refusal lets go of the lock
		if _, err := New(config); !errors.Is(err, ErrNewer) {
			t.Errorf("version 2 gets %v", err)
		}
	}
}

// Every later release must open this sample, so it is never written again.
func TestTheSampleOfVersion1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/state-1")); err != nil {
		t.Fatal(err)
	}
	withRig(t, Config{StateDir: dir}, func(t *testing.T, r *rig) {
		want := Event{
			Time: time.Date(2000, 1, 1, 0, 1, 0, 0, time.UTC), Kind: "missing_host", Severity: analysis.Error,
			Port:  Place{0xa088c203005bbfa4, 1, "storage01 mlx5_0", false},
			Peer:  Place{0xfc6a1c0300a460c0, 32, "leaf02", true},
			Hosts: "storage01", Detail: "is gone, with 1 cable", Repeats: 1, First: time.Date(2000, 1, 1, 0, 0, 30, 0, time.UTC),
		}
		if got := r.monitor.State().Timeline; !slices.Contains(got, want) {
			t.Errorf("the timeline %+v lacks %+v", got, want)
		}
		r.must(r.LinkDown("leaf02", 32))
		r.must(r.LinkDown("leaf03", 1))
		state := r.sweep()
		wantFaults(t, state, lostHost, "missing_cable gpu01 mlx5_2")
		wantEvents(t, state, "started", "new_host storage01 mlx5_0", lostHost, "started", "missing_cable gpu01 mlx5_2")
	})
}
