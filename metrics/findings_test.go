package metrics_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/metrics"
	"github.com/madstack/madstack/qp1/pm"
)

func TestFindingsAreThoseOfCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		service := subnet.Client("")
		policy, err := analysis.ReadPolicy(strings.NewReader("SymbolErrorCounter=10\n"), "policy")
		must(t, err)
		e := newExporterWith(t, service, metrics.ExporterConfig{Policy: policy})
		must(t, e.Sweep(t.Context()))
		must(t, subnet.SetCounter("gpu01 mlx5_0", 1, pm.SymbolErrors, 10))
		must(t, subnet.SetCounter("gpu01 mlx5_1", 1, pm.SymbolErrors, 11))
		must(t, subnet.LinkDown("gpu04 mlx5_2", 1))
		time.Sleep(time.Second)
		must(t, e.Sweep(t.Context()))
		p := sweep(t, e) // the errors no longer grow, and the P_Keys are an earlier sweep's

		s, err := collect.Fabric(t.Context(), service, collect.Config{Parts: policy.Parts()})
		must(t, err)
		report := analysis.Check(s, analysis.Config{Policy: policy})
		counts := map[analysis.Severity]float64{}
		for _, f := range report.Findings {
			counts[f.Severity]++
			p.want(t, 1, "finding", fmt.Sprint("problem=", f.Problem), fmt.Sprint("severity=", f.Severity),
				fmt.Sprint("guid=", f.Port.Node.Info.NodeGUID), fmt.Sprint("port=", f.Port.Number), "name="+f.Port.Node.Name())
		}
		for severity := analysis.Note; severity <= analysis.Error; severity++ {
			p.want(t, counts[severity], "findings", fmt.Sprint("severity=", severity))
		}
		if got := len(p.values("finding")); got != len(report.Findings) {
			t.Errorf("%d findings are listed, want %d", got, len(report.Findings))
		}
		p.want(t, 1, "findings_by_problem", "problem=link_errors")
		p.want(t, 2, "findings_by_problem", "problem=slow_link")
		p.want(t, 1, "findings_complete")
	})
}

func TestAPartialOrFailedSweepIsNotHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const local, other = "gpu01 mlx5_0", "gpu02 mlx5_0"
		subnet := simtest.Start(t, sim.Demo())
		e := newExporterWith(t, subnet.Client(local), metrics.ExporterConfig{Lean: true})
		wantNoVerdict := func(p page) {
			t.Helper()
			p.want(t, 0, "findings_complete")
			p.wantNo(t, "findings")
			p.wantNo(t, "finding")
		}
		wantNoVerdict(scrape(t, e))
		p := sweep(t, e)
		p.want(t, 1, "findings_complete")
		cable := p.cableTo(t, other)

		must(t, subnet.Silence(other, true))
		p = sweep(t, e)
		p.want(t, 0, "findings_complete")
		p.want(t, 1, "finding", append(cable, "problem=silent_node")...)
		must(t, subnet.Silence(other, false))

		must(t, subnet.Silence(local, true))
		if e.Sweep(t.Context()) == nil {
			t.Fatal("a silent port swept")
		}
		p = scrape(t, e)
		wantNoVerdict(p)
		p.want(t, 0, "cable_state", cable...)
		must(t, subnet.Silence(local, false))
		sweep(t, e).want(t, 1, "findings_complete")

		must(t, subnet.LinkDown(local, 1))
		p = sweep(t, e)
		wantNoVerdict(p)
		p.want(t, 0, "cable_state", cable...)
		p.want(t, 1, "cable_state", p.cableTo(t, local)...)
	})
}
