package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A Finding is one thing wrong with a fabric. One cause is one finding, however many ports show it.
type Finding struct {
	Problem  Problem
	Severity Severity
	// Port is where it is, and Peer the other end of that cable. Each is nil if it is not known,
	// and belongs to the baseline or the plan if it is not in the fabric.
	Port, Peer *snapshot.Port
	// Others has the further ports that show the same cause.
	Others []*snapshot.Port
	// Hosts names the hosts that it touches, each once.
	Hosts []string
	// Detail says what is wrong, and Advice what to do next. Both are phrases
	// for people, and may hold node descriptions, which are untrusted.
	Detail, Advice string
}

// newFinding returns a finding at a port, which may be nil, with its problem's usual severity and advice.
func newFinding(problem Problem, port *snapshot.Port, format string, args ...any) Finding {
	k := kinds[problem.rank()]
	f := Finding{Problem: problem, Severity: k.severity, Port: port, Detail: fmt.Sprintf(format, args...), Advice: k.advice}
	if port != nil {
		f.Peer = port.Peer
	}
	return f
}

// sortFindings puts the gravest first, and otherwise keeps their order.
func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Problem.rank(), b.Problem.rank()))
	})
}

// hostsAt names the hosts at either end of the ports' cables. A port may be nil.
func (c *checker) hostsAt(ports ...*snapshot.Port) (names []string) {
	for _, p := range ports {
		if p == nil {
			continue
		}
		for _, end := range [...]*snapshot.Port{p, p.Peer} {
			if end != nil && isIn(c.s, end.Node) && c.layout.HostOf(end.Node) != nil {
				names = append(names, c.layout.HostOf(end.Node).Name)
			}
		}
	}
	return names
}

// hostsOn names the hosts that are cabled to a switch, or that of an adapter.
func (c *checker) hostsOn(n *snapshot.Node) (names []string) {
	for number := range n.Ports {
		names = append(names, c.hostsAt(&n.Ports[number])...)
	}
	return names
}

// listNodes names the first few nodes, and counts the rest.
func listNodes(nodes []*snapshot.Node) string {
	const shown = 3
	var names []string
	for _, n := range nodes[:min(shown, len(nodes))] {
		names = append(names, strconv.Quote(hosts.ShortName(n)))
	}
	if len(nodes) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(nodes)-shown)
	}
	return strings.Join(names, ", ")
}

// describe names a port as a person would.
func describe(p *snapshot.Port) string { return fmt.Sprintf("%q port %d", p.Node.Name(), p.Number) }
