package web

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func routeOf(t *testing.T, s *snapshot.Snapshot, names string) routeView {
	t.Helper()
	return answerOf[routeView](t, s, "route", url.Values{"hosts": {names}})
}

func TestRoutesHaveTheirWeakestLink(t *testing.T) {
	s := readDemo(t)
	for _, c := range []struct {
		names         string
		pairs, cables int
		weakest       []string // either end
	}{
		{"gpu01:mlx5_2,gpu06:mlx5_2", 2, 2, []string{"leaf03/6", "gpu06 mlx5_2/1"}},
		{"gpu[01,02,07]:mlx5_3", 6, 3, []string{"leaf04/7", "gpu07 mlx5_3/1"}},
		{"gpu[06-07]:mlx5_[2-3]", 8, 0, []string{"leaf03/6", "gpu06 mlx5_2/1"}}, // it is slow too
		{"gpu[01-08]", 32 * 31, 64, []string{"leaf02/35", "spine01/7", "leaf03/6", "gpu06 mlx5_2/1"}},
	} {
		got := routeOf(t, s, c.names)
		if got.Pairs != c.pairs || got.Unreachable+got.Unread > 0 || c.cables > 0 && len(got.Cables) != c.cables {
			t.Errorf("%s: %d pairs, %d unreachable and %d unread, on %d cables", c.names, got.Pairs, got.Unreachable, got.Unread, len(got.Cables))
		}
		if w := got.Weakest; !slices.Contains(c.weakest, w.From.label()) || w.Why != hasFinding {
			t.Errorf("%s: the weakest is %s (%s), want one of %q", c.names, w.From.label(), w.Why, c.weakest)
		}
	}
}

func TestAmongSoundLinksTheSlowestIsWeakestAndThenTheFullest(t *testing.T) {
	s := readDemo(t)
	const names = "gpu[01-04]:mlx5_0"
	got := routeOf(t, s, names)
	for _, c := range got.Cables {
		if w := got.Weakest; w.Why != fullest || *c.Share > float32(*w.Sent.Share.Value) {
			t.Errorf("the weakest (%s) has the load %v, and another %v", w.Why, *w.Sent.Share.Value, *c.Share)
		}
	}
	// Without findings, as if both ends could do no better.
	p := portNamed(t, s, "leaf01/2")
	p.Rate.Speed, p.Peer.Rate.Speed, p.Earlier, p.Peer.Earlier = wire.EDR, wire.EDR, nil, nil
	value, err := newView(monitor.Still(s, analysis.Report{})).route(url.Values{"hosts": {names}})
	if err != nil {
		t.Fatal(err)
	}
	if w := value.(routeView).Weakest; w.Why != slowest || w.Rate != "4x EDR" {
		t.Errorf("the weakest is %+v", w)
	}
}

func TestABrokenRouteIsShownUpToWhereItStops(t *testing.T) {
	s := readDemo(t)
	to := portNamed(t, s, "gpu02:mlx5_1")
	for _, spine := range []string{"spine01", "spine02"} {
		portNamed(t, s, spine).Node.Forwarding.Ports[to.LID] = snapshot.NoRoute
	}
	got := routeOf(t, s, "gpu01,gpu02")
	if got.Pairs != 32 || got.Unreachable != 3 || got.Faults[0].To.Name != "gpu02 mlx5_1" || !strings.HasPrefix(got.Faults[0].At.Name, "spine") {
		t.Fatalf("%d of %d pairs are unreachable: %+v", got.Unreachable, got.Pairs, got.Faults)
	}
	for i, cell := range got.Matrix.Cells {
		if row, column := i/4, i%4; (cell.Outcome == unreachable) != (column == 1 && row != 1) {
			t.Errorf("from rail %d to rail %d: %+v", row, column, cell)
		}
	}
	there, back := got.Paths[0], got.Paths[1]
	if there.Outcome != unreachable || len(there.Hops) != 2 || !strings.Contains(there.Why, "no route to LID") || back.Outcome != arrives || len(back.Hops) != 4 {
		t.Errorf("there: %+v\nback: %+v", there, back)
	}
	// Each of the 3 hosts has 3 adapters on other leaves.
	if got := routeOf(t, s, "gpu[01,02,04]"); got.Unreachable != 9 || len(got.Faults) == 0 {
		t.Errorf("in a job, %d pairs are unreachable: %+v", got.Unreachable, got.Faults)
	}
}

func TestRoutesWithoutTablesAreNeitherSoundNorBroken(t *testing.T) {
	s := readDemo(t)
	for _, n := range s.Nodes {
		n.Forwarding = nil
	}
	for _, names := range []string{"gpu01,gpu02", "gpu*"} {
		if got := routeOf(t, s, names); got.Pairs == 0 || got.Unread != got.Pairs || got.Unreachable > 0 {
			t.Errorf("%s: of %d pairs, %d are unread and %d unreachable", names, got.Pairs, got.Unread, got.Unreachable)
		}
	}
}

func TestAJobIsToldWhatTheFabricLacks(t *testing.T) {
	s := readDemo(t, 5)
	got := routeOf(t, s, "gpu[04-10],leaf01")
	if got.Hosts.List != "gpu[04-08]" || got.Absent.List != "gpu[09-10]" || got.MissingRails.List != "gpu05:mlx5_2" || got.Switches != 1 {
		t.Errorf("the job is %+v", got.job)
	}
	if got := routeOf(t, s, "gpu[04-05]:mlx5_0"); got.MissingRails.Count > 0 {
		t.Errorf("a job on one rail lacks %v", got.MissingRails)
	}
	if got := routeOf(t, s, "gpu[1-9999],gpu01"); got.Absent.Count != 9999 || !got.Absent.Cut {
		t.Errorf("a huge hostlist lacks %v", got.Absent)
	}
}

func TestTooLargeAJobIsRefused(t *testing.T) {
	s := new(snapshot.Snapshot)
	for i := range maxRoutePorts + 1 {
		s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, NodeGUID: mad.GUID(i + 1)}, fmt.Sprintf("n%d mlx5_0", i))
	}
	_, err := newView(monitor.Still(s, analysis.Report{})).route(url.Values{"hosts": {"n*"}})
	if err == nil || !strings.Contains(err.Error(), "madtool routes") {
		t.Errorf("got %v, want a refusal that names the command", err)
	}
}
