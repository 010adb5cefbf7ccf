package web

import (
	"cmp"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/traffic"
)

// A weakLink is the link that is most likely to hold up some routes.
type weakLink struct {
	routeLink
	Why      weakness           `json:"why"`
	Problems []analysis.Problem `json:"problems,omitzero"`
}

// A weakness is the first measure by which the weakest link is worse than some other.
type weakness string

const (
	hasFinding weakness = "finding"
	slowest    weakness = "slowest"
	fullest    weakness = "fullest"
	mostShared weakness = "shared"
)

// harmful has the problems that harm what crosses a cable. Others, such as a name that is missing, do not.
var harmful = []analysis.Problem{
	analysis.InactiveLink, analysis.SlowLink, analysis.SlowerLink, analysis.LinkErrors, analysis.HighBER, analysis.LowLight, analysis.HotModule,
}

// cableSeverity returns that of the gravest finding that harms p's cable, or 0.
func (v *view) cableSeverity(p *snapshot.Port) analysis.Severity {
	for _, i := range v.byPort[p] {
		if f := v.report.Findings[i]; slices.Contains(harmful, f.Problem) {
			return f.Severity
		}
	}
	return 0
}

func (v *view) cableProblems(p *snapshot.Port) (problems []analysis.Problem) {
	for _, i := range v.byPort[p] {
		if problem := v.report.Findings[i].Problem; slices.Contains(harmful, problem) && !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	return problems
}

// weakest returns the port whose cable has the gravest finding, then the lowest rate, then the
// greatest load, and then the most routes. It is nil if nothing tells the ports apart.
func (v *view) weakest(ports []*snapshot.Port, leaving map[*snapshot.Port]int) (*snapshot.Port, weakness) {
	var why weakness
	for _, m := range []struct {
		why     weakness
		measure func(*snapshot.Port) float64
	}{
		{hasFinding, func(p *snapshot.Port) float64 { return float64(v.cableSeverity(p)) }},
		{slowest, func(p *snapshot.Port) float64 {
			if capacity := traffic.Capacity(p.Rate); capacity > 0 {
				return 1 / capacity
			}
			return 0
		}},
		{fullest, func(p *snapshot.Port) float64 {
			share, _ := traffic.Load{Port: p}.Share()
			return share
		}},
		{mostShared, func(p *snapshot.Port) float64 { return float64(leaving[p]) }},
	} {
		var most float64
		for _, p := range ports {
			most = max(most, m.measure(p))
		}
		worst := slices.DeleteFunc(slices.Clone(ports), func(p *snapshot.Port) bool { return m.measure(p) < most })
		if len(worst) < len(ports) || m.why == hasFinding && most > 0 {
			why = cmp.Or(why, m.why)
		}
		ports = worst
	}
	if why == "" {
		return nil, ""
	}
	return ports[0], why
}
