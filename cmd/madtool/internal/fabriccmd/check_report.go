package fabriccmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

func findingLayout() output.Layout[analysis.Finding] {
	type finding = analysis.Finding
	layout := output.Layout[finding]{Columns: slices.Concat(
		[]output.Column[finding]{output.Text("problem", func(f finding) string { return string(f.Problem) })},
		portColumns("", func(f finding) *snapshot.Port { return f.Port }),
		portColumns("peer_", func(f finding) *snapshot.Port { return f.Peer }),
		[]output.Column[finding]{
			output.Text("detail", func(f finding) string { return f.Detail }),
			output.Text("severity", func(f finding) string { return f.Severity.String() }),
			output.Text("hosts", func(f finding) string { return hosts.Fold(f.Hosts) }),
			output.Text("advice", func(f finding) string { return f.Advice }),
		},
	)}
	layout.Brief = layout.Pick("problem", "name", "port", "peer_name", "peer_port", "detail")
	return layout
}

// portColumns returns the columns for one end of a cable, which are empty where it is unknown.
func portColumns[R any](prefix string, end func(R) *snapshot.Port) (columns []output.Column[R]) {
	type port = *snapshot.Port
	for _, c := range []output.Column[port]{
		output.Text("name", func(p port) string { return p.Node.Name() }),
		output.Uint("port", func(p port) uint8 { return p.Number }),
		output.Text("node_guid", func(p port) string { return p.Node.Info.NodeGUID.String() }),
		output.Uint("lid", func(p port) mad.LID { return p.EndPort().LID }),
	} {
		columns = append(columns, output.Column[R]{Name: prefix + c.Name, Kind: c.Kind, Append: func(dst []byte, row R) []byte {
			if p := end(row); p != nil {
				return c.Append(dst, p)
			}
			return dst
		}})
	}
	return columns
}

// summarize says what to do, what was left out and what the verdict is. It returns the error that sets the exit status.
func (o *checkOptions) summarize(a *cli.App, s *snapshot.Snapshot, report analysis.Report) error {
	if o.format.isTable() {
		noteAdvice(a, report.Findings)
	}
	for _, stale := range report.Stale {
		a.Notef("%s:%d: no finding matches: %v", o.files.Policy, stale.Line, stale)
	}
	if len(report.Unexamined) > 0 {
		a.Notef("not examined: %s", strings.Join(report.Unexamined, "; "))
	}
	cables := 0
	for range s.Links() {
		cables++
	}
	verdict := fmt.Sprintf("%s in %d nodes and %d cables%s", countFindings(len(report.Findings)), len(s.Nodes), cables, breakDown(report))
	switch {
	case report.Worst() >= o.failOn:
		return cli.WithStatus(cli.ExitPartial, errors.New(verdict))
	case report.Partial:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%s, but the check is partial: --routes could not follow every route", verdict))
	case report.PartialCables:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%s, but the check is partial: --cables could not read every module", verdict))
	case o.read.Interval > 0 && !hasInterval(s):
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%s, but the check is partial: --interval has no two readings of the counters", verdict))
	case s.Source == snapshot.FromSA && !o.choseFailOn:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%s, but the check is partial: the SA does not show duplicate GUIDs, "+
			"changes that the subnet manager has missed, or other partitions; run it on a physical port", verdict))
	case len(report.Findings) == 0 && s.Source == snapshot.FromNodes && s.Parts.Has(o.read.Parts):
		verdict = "healthy: " + verdict
	}
	if !o.format.isTable() || len(report.Findings) > 0 {
		a.Notef("%s", verdict)
		return nil
	}
	// The table of a fabric with no findings is empty, so the verdict takes its place.
	_, err := fmt.Fprintln(a.Stdout, verdict)
	return err
}

func hasInterval(s *snapshot.Snapshot) bool {
	for p := range s.Ports() {
		if p.Earlier != nil {
			return true
		}
	}
	return false
}

// noteAdvice gives each problem a line with its severity, its hosts and the next step, for which the table has no room.
func noteAdvice(a *cli.App, findings []analysis.Finding) {
	type step struct {
		severity analysis.Severity
		problem  analysis.Problem
		advice   string
	}
	var steps []step
	touched := map[step][]string{}
	for _, f := range findings {
		s := step{f.Severity, f.Problem, f.Advice}
		if _, seen := touched[s]; !seen {
			steps = append(steps, s)
		}
		touched[s] = append(touched[s], f.Hosts...)
	}
	for _, s := range steps {
		if list := hosts.Fold(touched[s]); list != "" {
			a.Notef("%v: %s touches %s: %s", s.severity, s.problem, list, s.advice)
		} else {
			a.Notef("%v: %s: %s", s.severity, s.problem, s.advice)
		}
	}
}

func countFindings(n int) string {
	switch n {
	case 0:
		return "no findings"
	case 1:
		return "1 finding"
	}
	return strconv.Itoa(n) + " findings"
}

// breakDown counts the findings of each severity, and those that the policy accepts.
func breakDown(report analysis.Report) string {
	var parts []string
	for severity := analysis.Error; severity >= analysis.Note; severity-- {
		n := 0
		for _, f := range report.Findings {
			if f.Severity == severity {
				n++
			}
		}
		if n == 1 {
			parts = append(parts, fmt.Sprintf("1 %v", severity))
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %vs", n, severity))
		}
	}
	if len(report.Accepted) > 0 {
		parts = append(parts, fmt.Sprintf("%d accepted by the policy", len(report.Accepted)))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
