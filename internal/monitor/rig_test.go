package monitor

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A rig is a monitor on mgmt01 of the demo, which is on leaf01, in virtual time.
type rig struct {
	*simtest.Subnet
	t       *testing.T
	service *mad.Service
	config  Config
	monitor *Monitor
	asked   []snapshot.Parts
}

// withRig runs a test on a monitor that has not swept yet.
func withRig(t *testing.T, config Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Subnet: simtest.Start(t, sim.Demo()), t: t, config: config}
		r.service = r.Client("mgmt01 mlx5_0")
		r.start()
		t.Cleanup(r.stop)
		test(t, r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() {
	r.t.Helper()
	var err error
	r.monitor, err = New(r.config)
	r.must(err)
}

func (r *rig) stop() { r.must(r.monitor.Close()) }

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.start()
}

func (r *rig) read(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
	r.asked = append(r.asked, parts)
	return collect.Fabric(ctx, r.service, collect.Config{Parts: parts})
}

// sweep waits for an interval, in which the subnet manager deals with any change, and sweeps.
func (r *rig) sweep() *State {
	time.Sleep(DefaultInterval)
	return r.monitor.Sweep(r.t.Context(), r.read)
}

// readings counts the sweeps that asked for a part.
func (r *rig) readings(part snapshot.Parts) (n int) {
	for _, parts := range r.asked {
		if parts.Has(part) {
			n++
		}
	}
	return n
}

// wantFaults compares the findings of a state, less those that the demo always has.
func wantFaults(t *testing.T, s *State, want ...string) {
	t.Helper()
	var got []string
	for _, f := range s.Report.Findings {
		if !slices.Contains([]analysis.Problem{analysis.SlowLink, analysis.UnnamedAdapter, analysis.LinkErrors}, f.Problem) {
			got = append(got, fmt.Sprintf("%s %s", f.Problem, placeOf(f.Port).Name))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the findings are %q, want %q", got, want)
	}
}

// wantEvents compares the timeline, less the rows for counters and routes.
func wantEvents(t *testing.T, s *State, want ...string) {
	t.Helper()
	var got []string
	for _, e := range s.Timeline {
		if kind := analysis.ChangeKind(e.Kind); kind.IsCounter() || kind == analysis.RoutesChanged {
			continue
		}
		row := string(e.Kind)
		if e.Port.Name != "" {
			row += " " + e.Port.Name
		}
		got = append(got, row)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the timeline has %q, want %q", got, want)
	}
}

func portOf(s *snapshot.Snapshot, node string, number int) *snapshot.Port {
	i := slices.IndexFunc(s.Nodes, func(n *snapshot.Node) bool { return placeOf(&n.Ports[0]).Name == node })
	return s.Nodes[i].Port(number)
}
