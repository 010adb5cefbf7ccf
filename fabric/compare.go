package fabric

import "github.com/madstack/madstack/fabric/analysis"

// Compare finds the cables that are missing from current, new in it, or moved
// at one end since saved. A cable that leads to another node, as after an
// adapter was replaced, counts as moved. [analysis.Diff] gives one change for each cause.
func Compare(saved, current *Topology) (findings []Finding) {
	before := saved.Snapshot()
	before.SetNames(current.Names)
	for _, f := range analysis.CompareCables(before, current.Snapshot()) {
		owner := current
		if f.Problem == analysis.MissingCable {
			owner = saved
		}
		findings = append(findings, Finding{Problem(f.Problem), owner.portOf(f.Port), f.Detail})
	}
	return findings
}
