package analysis_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

func routeFindings(s *snapshot.Snapshot) (rows []string) {
	for _, f := range analysis.Check(s, analysis.Config{Routes: true}).Findings {
		if f.Problem == analysis.Unreachable || f.Problem == analysis.ForwardingLoop || f.Problem == analysis.CreditLoop {
			rows = append(rows, fmt.Sprintf("%s %s/%d %s", f.Problem, f.Port.Node.Name(), f.Port.Number, hosts.Fold(f.Hosts)))
		}
	}
	return rows
}

func TestOneCauseInTheRoutesIsOneFinding(t *testing.T) {
	wipe := func(n *snapshot.Node) { n.Forwarding = new(snapshot.Table) }
	// Four switches in a row have gpu00 to gpu11, three each.
	for want, damage := range map[string]func(r *routedFabric){
		"":                             func(*routedFabric) {},
		"unreachable sw1/0 gpu11":      func(r *routedFabric) { r.switches[1].Forwarding.Ports[r.hosts[11].LID] = snapshot.NoRoute },
		"unreachable sw0/0 gpu[00-11]": func(r *routedFabric) { wipe(r.switches[0]) },
		"unreachable sw0/0 gpu[00-02]": func(r *routedFabric) {
			r.switches[0].Forwarding.Ports = r.switches[0].Forwarding.Ports[:r.hosts[3].LID]
		},
		"unreachable gpu04 mlx5_0/1 gpu[04,09]": func(r *routedFabric) {
			r.setEverywhere(r.hosts[4].LID, snapshot.NoRoute)
			r.setEverywhere(r.hosts[9].LID, snapshot.NoRoute)
		},
		"unreachable gpu00 mlx5_0/1 gpu[00-11]": func(r *routedFabric) {
			for _, n := range r.switches {
				wipe(n)
			}
		},
		"unreachable gpu02 mlx5_0/1 gpu[02,07]": func(r *routedFabric) { r.hosts[2].LID, r.hosts[7].LID = 0, 0 },
		"forwarding_loop sw1/2 gpu[10-11]": func(r *routedFabric) {
			r.switches[2].Forwarding.Ports[r.hosts[10].LID], r.switches[2].Forwarding.Ports[r.hosts[11].LID] = 1, 1
		},
	} {
		r := routedLine(4, 3)
		damage(r)
		if got := fmt.Sprint(routeFindings(r.Snapshot)); got != "["+want+"]" {
			t.Errorf("got %s, want [%s]", got, want)
		}
	}
}

func TestACableThatIsNotActiveIsOneFaultInTheRoutes(t *testing.T) {
	r := routedLine(2, 2)
	r.switches[0].Ports[1].State = mad.PortInit
	if got := routeFindings(r.Snapshot); len(got) != 1 {
		t.Errorf("between switches, got %q", got)
	}
	r = routedLine(2, 2)
	r.hosts[0].State = mad.PortInit
	if got := routeFindings(r.Snapshot); got != nil {
		t.Errorf("an adapter's inactive link is reported again, as %q", got)
	}
}

func routedRing(switches int) *routedFabric {
	r := newRoutedFabric(switches, 0)
	for i := range switches {
		r.join(i, (i+1)%switches)
		r.addHost(i)
	}
	r.route()
	return r
}

func TestARingIsOneCreditLoopFinding(t *testing.T) {
	if got, want := routeFindings(routedRing(5).Snapshot), []string{"credit_loop sw0/1 gpu[00-04]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func ExampleAuditRoutes() {
	// Five switches in a ring, with one host each and the shortest routes.
	audit := analysis.AuditRoutes(routedRing(5).Snapshot, analysis.AuditConfig{})
	fmt.Println(audit.Unreachable, "of", audit.Pairs, "pairs are unreachable")
	for _, port := range audit.CreditLoops[0] {
		fmt.Print(port.Node.Name(), " ")
	}
	// Output:
	// 0 of 20 pairs are unreachable
	// sw0 sw1 sw2 sw3 sw4
}
