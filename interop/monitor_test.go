//go:build interop

package interop

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

func TestAHostThatVanishesFromIbsimStaysVisible(t *testing.T) {
	subnet := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	subnet.StartOpenSM()
	service := madtest.NewService(t, dialRaw(t, subnet, "").Transport, mad.Config{})
	config := monitor.Config{StateDir: t.TempDir()}
	// run is one life of a monitor. It returns what it found missing, and the kinds in its timeline.
	run := func() (faults []string, kinds []monitor.Kind) {
		m, err := monitor.New(config)
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		state := m.Sweep(t.Context(), func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			return collect.Fabric(ctx, service, collect.Config{Parts: parts})
		})
		if state.Err != nil || state.SaveErr != nil {
			t.Fatal(state.Err, state.SaveErr)
		}
		for _, f := range state.Report.Findings {
			if strings.HasPrefix(string(f.Problem), "missing_") {
				faults = append(faults, string(f.Problem)+" "+strings.Join(f.Hosts, ","))
			}
		}
		for _, e := range state.Timeline {
			kinds = append(kinds, e.Kind)
		}
		return faults, kinds
	}
	if faults, _ := run(); faults != nil {
		t.Fatalf("before the fault: %q", faults)
	}

	subnet.Console(`Unlink "node00007"`)
	if theirs := subnet.Stock("ibhosts"); !strings.Contains(theirs.Stdout, "node00006") || strings.Contains(theirs.Stdout, "node00007") {
		t.Fatalf("ibhosts: %+v", theirs)
	}
	for range 2 {
		if faults, kinds := run(); !slices.Equal(faults, []string{"missing_host node00007"}) || !slices.Contains(kinds, "missing_host") {
			t.Errorf("the findings are %q, and the timeline has %q", faults, kinds)
		}
	}

	if err := os.Remove(filepath.Join(config.StateDir, "baseline.snap")); err != nil {
		t.Fatal(err)
	}
	if faults, _ := run(); faults != nil {
		t.Errorf("once the loss is accepted: %q", faults)
	}
}
