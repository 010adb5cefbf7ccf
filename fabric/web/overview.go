package web

import (
	"net/url"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
)

// maxListed bounds the findings of one problem and severity in the first screen. The map still marks them all.
const maxListed = 200

// An overview answers "what is wrong?".
type overview struct {
	Hosts    int `json:"hosts"`
	Adapters int `json:"adapters"`
	Switches int `json:"switches"`
	Cables   int `json:"cables"`

	// Counts has every severity, and counts the findings that are not listed too.
	Counts   map[analysis.Severity]int `json:"counts"`
	Findings []finding                 `json:"findings"`
	// Unlisted counts, by problem, what Findings leaves out.
	Unlisted   map[analysis.Problem]int `json:"unlisted"`
	Accepted   int                      `json:"accepted"`
	Unexamined []string                 `json:"unexamined"`
	// Healthy is more than a lack of findings: the nodes themselves were read, with all that was asked for.
	Healthy bool `json:"healthy"`
}

func (v *view) overview(url.Values) (any, error) {
	o := overview{
		Hosts: len(v.layout.Hosts), Counts: map[analysis.Severity]int{analysis.Error: 0, analysis.Warning: 0, analysis.Note: 0},
		Findings: []finding{}, Unlisted: map[analysis.Problem]int{}, Accepted: len(v.report.Accepted),
		Unexamined: append([]string{}, v.report.Unexamined...), Healthy: v.healthy(),
	}
	if v.state.Err != nil {
		o.Unexamined = append(o.Unexamined, "the fabric as it is now, since the last sweep failed")
	}
	for _, n := range v.snapshot.Nodes {
		if n.IsSwitch() {
			o.Switches++
		} else {
			o.Adapters++
		}
	}
	for range v.snapshot.Links() {
		o.Cables++
	}
	type kind struct {
		analysis.Problem
		analysis.Severity
	}
	seen := map[kind]int{}
	for _, f := range v.report.Findings {
		k := kind{f.Problem, f.Severity}
		o.Counts[f.Severity]++
		seen[k]++
		if seen[k] > maxListed {
			o.Unlisted[f.Problem]++
			continue
		}
		o.Findings = append(o.Findings, v.finding(f))
	}
	return o, nil
}

func (v *view) healthy() bool {
	s, r := v.snapshot, v.report
	return len(r.Findings) == 0 && !r.Partial && !r.PartialCables && !v.state.BaselineDamaged && v.state.Err == nil &&
		s.Source == snapshot.FromNodes && s.Parts.Has(analysis.Policy{}.Parts())
}
