package analysis

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// checkAgainst compares the fabric's nodes, cables and rates with a baseline's.
func (c *checker) checkAgainst(baseline *snapshot.Snapshot) {
	d := newDiffer(matchSnapshots(baseline, c.s), "the baseline", "this reading")
	d.diffCabling()
	d.diffRates()
	c.addChanges(d, func(change Change) Finding { return findingOf(change, "the baseline") })
}

// addChanges reports each change that is a fault, and keeps later rules from reporting its cause again.
func (c *checker) addChanges(d *differ, finding func(Change) Finding) {
	scope := d.scope()
	var explained []*snapshot.Port
	for _, change := range d.Changes {
		var ports []*snapshot.Port
		for _, p := range change.ends {
			if !isIn(c.s, p.Node) {
				p = d.ports[p]
			}
			if p != nil {
				ports = append(ports, p)
			}
		}
		isNew := slices.ContainsFunc(ports, func(p *snapshot.Port) bool { return !c.explained[p] }) || len(ports) == 0
		if !isNew || !isFault(change, d) {
			continue
		}
		if scope(change) {
			c.add(finding(change))
		}
		// These leave the cable where it was, so other rules may have more to say of it.
		if change.Kind != LinkSlower && change.Kind != NodeReplaced {
			explained = append(explained, ports...)
		}
	}
	for _, p := range explained {
		c.explained[p] = true
	}
	if c.s.Around != nil {
		return // the report says once that most of the fabric was not read
	}
	for _, phrase := range d.Uncompared {
		c.skip("%s", phrase)
	}
}

func isIn(s *snapshot.Snapshot, n *snapshot.Node) bool {
	return n.Index < len(s.Nodes) && s.Nodes[n.Index] == n
}

func isFault(change Change, d *differ) bool {
	switch change.Kind {
	case LinkFaster:
		return false
	case LinkSlower:
		_, slow := ExpectedRate(change.Port)
		return !slow // which is a finding already
	case CableAdded:
		// Nobody cables an aggregation node, so nobody writes it into a file.
		return !d.byName || !hosts.IsAggregationNode(change.Port.Node)
	}
	return true
}

// scope returns a test for the changes that bear on the hosts that were asked about.
// A neighbour on the same leaf does not, as a prolog must not fail for it.
func (d *differ) scope() func(Change) bool {
	if d.after.Around == nil {
		return func(Change) bool { return true }
	}
	nodes, names := map[*snapshot.Node]bool{}, map[string]bool{}
	for _, p := range d.after.Around {
		nodes[p.Node], names[d.hostOf[p.Node]] = true, true
	}
	delete(names, "")
	return func(change Change) bool {
		asked := func(p *snapshot.Port) bool { return nodes[p.Node] || nodes[d.nodes[p.Node]] || names[d.hostOf[p.Node]] }
		return change.Port.Node.IsSwitch() && (change.Peer == nil || change.Peer.Node.IsSwitch()) || slices.ContainsFunc(change.ends, asked)
	}
}

// findingOf words a change as a fault against source, which is "the baseline" or "the plan".
func findingOf(change Change, source string) (f Finding) {
	switch p := change.Port; change.Kind {
	case SwitchGone:
		f = newFinding(MissingSwitch, p, "is in %s, but not in the fabric, with %s", source, change.extent)
	case HostGone:
		f = newFinding(MissingHost, p, "is in %s, but not in the fabric, with %s", source, change.extent)
	case CableGone:
		f = newFinding(MissingCable, p, "is in %s, but not in the fabric", source)
	case SwitchAdded, HostAdded:
		f = newFinding(NewCable, p, "is not in %s, with %s", source, change.extent)
	case CableAdded:
		f = newFinding(NewCable, p, "is not in %s", source)
	case NodeReplaced:
		f = newFinding(Replaced, p, "%s", change.Detail)
	case LinkSlower:
		f = newFinding(SlowerLink, p, "runs at %s, but at %s in %s", change.After, change.Before, source)
	default:
		f = newFinding(MovedCable, p, "%s", change.Detail)
	}
	if f.Hosts = change.Hosts; change.swapWith != nil {
		f.Advice = swapAdvice(change) + ", or save a new baseline"
	}
	return f
}

func swapAdvice(change Change) string {
	return fmt.Sprintf("swap the cables in %s and %s", describe(change.Port), describe(change.swapWith))
}
