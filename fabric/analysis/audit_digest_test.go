package analysis_test

import (
	"fmt"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

func TestTheLastReportHidesNoFault(t *testing.T) {
	verdict := func(r *routedFabric, last *analysis.Report) string {
		report := analysis.Check(r.Snapshot, analysis.Config{Routes: true, Last: last})
		return fmt.Sprint(report.Findings, report.Unexamined, report.Partial)
	}
	swap := func(a, b *snapshot.Port) { a.Peer, b.Peer, a.Peer.Peer, b.Peer.Peer = b.Peer, a.Peer, b, a }
	sound := analysis.Check(routedLine(4, 3).Snapshot, analysis.Config{Routes: true})
	for name, damage := range map[string]func(r *routedFabric){
		"entry":         func(r *routedFabric) { r.switches[1].Forwarding.Ports[r.hosts[11].LID] = snapshot.NoRoute },
		"unread block":  func(r *routedFabric) { r.switches[1].Forwarding.Unread = []bool{true} },
		"unread table":  func(r *routedFabric) { r.switches[1].Forwarding = nil },
		"link state":    func(r *routedFabric) { r.switches[0].Ports[1].State = mad.PortInit },
		"LIDs":          func(r *routedFabric) { r.hosts[11].LID += 20 },
		"LMC":           func(r *routedFabric) { r.hosts[4].LMC = 1 },
		"hosts' cables": func(r *routedFabric) { swap(r.hosts[0], r.hosts[1]) },
		"uplinks":       func(r *routedFabric) { swap(&r.switches[1].Ports[1], &r.switches[1].Ports[2]) },
	} {
		r := routedLine(4, 3)
		damage(r)
		want := verdict(r, nil)
		if got := verdict(r, &sound); got != want || got == verdict(routedLine(4, 3), nil) {
			t.Errorf("%s: after a sound report got %s, want %s", name, got, want)
		}
		if broken := analysis.Check(r.Snapshot, analysis.Config{Routes: true}); verdict(r, &broken) != want {
			t.Errorf("%s: the second report differs from the first", name)
		}
	}
}

func TestSoundRoutesAreAuditedOnce(t *testing.T) {
	last := analysis.Check(routedLine(4, 3).Snapshot, analysis.Config{Routes: true})
	s := routedLine(4, 3).Snapshot
	cost := func(last *analysis.Report) float64 {
		return testing.AllocsPerRun(10, func() { analysis.Check(s, analysis.Config{Routes: true, Last: last}) })
	}
	if again, first := cost(&last), cost(nil); again > first-10 {
		t.Errorf("a check takes %v allocations, and %v with the last report", first, again)
	}
}
