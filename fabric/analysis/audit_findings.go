package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// checkRoutes audits the forwarding tables.
func (c *checker) checkRoutes() {
	if !c.s.Parts.Has(snapshot.Forwarding) {
		c.skip("the routes, whose tables were not read")
		c.report.Partial = true
		return
	}
	audit := c.auditRoutes()
	c.add(audit.Findings(c.layout)...)
	c.report.Partial = audit.Unread > 0
	c.report.Unexamined = append(c.report.Unexamined, audit.Unexamined...)
}

// auditRoutes returns the last report's audit if that still holds, and otherwise a new one.
func (c *checker) auditRoutes() *Audit {
	g := newRouteGraph(c.s, AuditConfig{})
	digest := g.digest()
	if last := c.config.Last; last != nil && last.sound != nil && last.sound.digest == digest {
		c.report.sound = last.sound
		return &last.sound.audit
	}
	audit := newAuditor(g).run(false)
	// The rule for links reports an adapter whose own link is not Active.
	audit.Faults = slices.DeleteFunc(audit.Faults, func(f RouteFault) bool { return f.why == stopEndNotActive })
	if len(audit.Faults)+len(audit.CreditLoops) == 0 {
		c.report.sound = &soundRoutes{digest, Audit{Unread: audit.Unread, Unexamined: audit.Unexamined}}
	}
	return audit
}

// Findings returns one finding for each fault and credit loop. The layout is that of the audited snapshot.
func (a *Audit) Findings(layout *hosts.Layout) (findings []Finding) {
	for i := range a.Faults {
		f := a.Faults[i].finding()
		f.Hosts = hostsOfPorts(layout, a.Faults[i].CutOff)
		findings = append(findings, f)
	}
	// A ring has a credit loop in each direction, for one reason.
	rings := map[string]bool{}
	for _, cycle := range a.CreditLoops {
		ring := switchesKey(slices.SortedFunc(slices.Values(cycle), (*snapshot.Port).Compare))
		if rings[ring] {
			continue
		}
		rings[ring] = true
		f := newFinding(CreditLoop, cycle[0], "traffic on one lane can deadlock round %s", describeCycle(cycle))
		f.Hosts = hostsOfPorts(layout, neighboursOfCycle(cycle))
		findings = append(findings, f)
	}
	sortFindings(findings)
	return findings
}

func (f *RouteFault) finding() Finding {
	pairs := fmt.Sprintf("the route from %q to %q", f.From.Node.Name(), f.To.Node.Name())
	if f.Pairs > 1 {
		pairs = fmt.Sprintf("%d pairs, as on %s", f.Pairs, pairs)
	}
	if f.Loop != nil {
		return newFinding(ForwardingLoop, f.Port, "packets go round %s; that cuts %s", describeCycle(f.Loop), pairs)
	}
	cause := strings.TrimPrefix(f.Err.Error(), ErrNotActive.Error()+": ")
	if f.why >= stopUnrouted && len(f.CutOff) > 1 {
		cause += fmt.Sprintf(" (%d ports are like it)", len(f.CutOff))
	}
	return newFinding(Unreachable, f.Port, "%s; that cuts %s", cause, pairs)
}

func describeCycle(cycle []*snapshot.Port) string {
	ports := make([]string, len(cycle))
	for i, p := range cycle {
		ports[i] = describe(p)
	}
	return strings.Join(ports, ", ")
}

// neighboursOfCycle returns what is cabled to the switches of a cycle.
func neighboursOfCycle(cycle []*snapshot.Port) (peers []*snapshot.Port) {
	for _, p := range cycle {
		for i := range p.Node.Ports {
			if peer := p.Node.Ports[i].Peer; peer != nil {
				peers = append(peers, peer)
			}
		}
	}
	return peers
}

func hostsOfPorts(layout *hosts.Layout, ports []*snapshot.Port) (names []string) {
	for _, p := range ports {
		if host := layout.HostOf(p.Node); host != nil {
			names = append(names, host.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
