package metrics

import (
	"errors"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// maxListed bounds the findings of each problem, so that a flood of one hides no other.
const maxListed = 100

var (
	completeDesc  = describe("findings_complete", "Whether the last sweep read all that the findings need.")
	findingsDesc  = describe("findings", "Findings of the last sweep, by the rules of madtool check.", "severity")
	byProblemDesc = describe("findings_by_problem", "Findings of the last sweep, whether listed or not.", "problem", "severity")
	findingDesc   = describe("finding", "Present for each finding, up to 100 of one problem.",
		"problem", "severity", "guid", "port", "name", "peer_guid", "peer_port", "peer_name")
)

// A verdict is the series of a report.
type verdict struct {
	complete bool
	series   []prometheus.Metric
}

func newVerdict(s *snapshot.Snapshot, report analysis.Report) *verdict {
	type kind struct {
		problem  analysis.Problem
		severity analysis.Severity
	}
	v := &verdict{complete: isWhole(s)}
	bySeverity, byKind, listed := map[analysis.Severity]int{}, map[kind]int{}, map[analysis.Problem]int{}
	seen := map[[8]string]bool{} // a repeated series would fail the whole scrape
	for _, f := range report.Findings {
		bySeverity[f.Severity]++
		byKind[kind{f.Problem, f.Severity}]++
		if listed[f.Problem] == maxListed {
			continue
		}
		labels := [8]string(slices.Concat([]string{string(f.Problem), f.Severity.String()}, portLabels(f.Port), portLabels(f.Peer)))
		if !seen[labels] {
			seen[labels] = true
			listed[f.Problem]++
			v.series = append(v.series, gauge(findingDesc, 1, labels[:]...))
		}
	}
	for severity := analysis.Note; severity <= analysis.Error; severity++ {
		v.series = append(v.series, gauge(findingsDesc, float64(bySeverity[severity]), severity.String()))
	}
	for k, n := range byKind {
		v.series = append(v.series, gauge(byProblemDesc, float64(n), string(k.problem), k.severity.String()))
	}
	return v
}

// portLabels returns a port's GUID, number and name, which are empty for nil.
func portLabels(p *snapshot.Port) []string {
	if p == nil {
		return make([]string, 3)
	}
	return []string{p.Node.Info.NodeGUID.String(), strconv.Itoa(int(p.Number)), printable(p.Node.Name())}
}

// isWhole reports whether the nodes themselves answered all that check asks by default.
// A refusal of P_Keys is an answer: as with check, it is no fault, and asking again would not change it.
func isWhole(s *snapshot.Snapshot) bool {
	unanswered := func(gap snapshot.Gap) bool {
		_, refused := errors.AsType[mad.Status](gap.Err)
		return !refused || gap.Missing != snapshot.ItemPKeys
	}
	return s.Source == snapshot.FromNodes && s.Around == nil && s.Parts.Has(analysis.Policy{}.Parts()) && !slices.ContainsFunc(s.Gaps, unanswered)
}

// collect gives no counts for a nil verdict, since zeros would pass for health.
func (v *verdict) collect(out chan<- prometheus.Metric) {
	out <- gauge(completeDesc, float64(oneIf(v != nil && v.complete)))
	if v == nil {
		return
	}
	for _, metric := range v.series {
		out <- metric
	}
}
