package monitor

import (
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A memory is what a monitor knows beyond its last sweep, and what a state directory keeps.
// Its values are replaced and never changed, since states share them.
type memory struct {
	// baseline is the cabling to expect.
	baseline *snapshot.Snapshot
	// known is the last sweep, with what that could not see as it was last seen.
	// So a link that goes down behind a silent switch is told when the switch answers again.
	known *snapshot.Snapshot
	// changes counts how often known has changed, counters aside.
	changes  int
	timeline timeline
}

// observe adds what has changed in s to the timeline, and returns it.
func (m *memory) observe(s *snapshot.Snapshot, now time.Time) []analysis.Change {
	if m.known == nil {
		m.known = s
		m.changes++
		return nil
	}
	diff := analysis.Diff(m.known, s)
	m.timeline = m.timeline.add(eventsOf(diff.Changes, now)...)
	before := m.known
	m.known = s
	if _, hides := hidingGap(s); hides {
		m.known = withUnseen(s, before)
	}
	if diff.Changed() || len(m.known.Nodes) != len(before.Nodes) {
		m.changes++
	}
	return diff.Changes
}

// hidingGap returns the first gap of s behind which there may be more nodes.
func hidingGap(s *snapshot.Snapshot) (gap snapshot.Gap, found bool) {
	for _, gap := range s.Gaps {
		if (gap.Missing == snapshot.ItemNeighbour || gap.Missing == snapshot.ItemPortInfo) && gap.Port.Peer == nil {
			return gap, true
		}
	}
	return gap, false
}

// withUnseen returns a copy of s that has, behind each port that hides something, what was there before.
func withUnseen(s, before *snapshot.Snapshot) *snapshot.Snapshot {
	whole := clone(s)
	graft(whole, before, func(p *snapshot.Port) bool {
		// An adapter's port that was not reached hides nothing, as a sweep never passes through an adapter.
		return p.Peer == nil && p.State != mad.PortDown && (p.Node.IsSwitch() || p.HasLink())
	})
	return whole
}

// learn adds to the baseline the cables of s that are in ports where it has none, and
// higher rates, and returns it. What is missing, moved, replaced or slower stays a finding.
func (m *memory) learn(s *snapshot.Snapshot) *snapshot.Snapshot {
	if m.baseline == nil {
		m.baseline = cablingOf(s)
	}
	if !teaches(s, m.baseline) {
		return m.baseline
	}
	grown := clone(m.baseline)
	changed := graft(grown, s, func(p *snapshot.Port) bool { return p.Peer == nil })
	for p, now := range twins(grown, s) {
		if isFaster(now, p) {
			p.Rate, p.Info, p.Mellanox, changed = now.Rate, now.Info, now.Mellanox, true
		}
		if isRenamed(now.Node, p.Node) {
			p.Node.Description, changed = now.Node.Description, true
		}
	}
	if changed {
		m.baseline = cablingOf(grown)
	}
	return m.baseline
}

// teaches reports whether s may have something for the baseline. It spares most sweeps a copy of that.
func teaches(s, baseline *snapshot.Snapshot) bool {
	for p, old := range twins(s, baseline) {
		if p.Peer != nil && old.Peer == nil || isFaster(p, old) || isRenamed(p.Node, old.Node) {
			return true
		}
	}
	return false
}

func isFaster(p, old *snapshot.Port) bool {
	return p.Peer != nil && samePeer(p, old) && p.Rate.Mbps() > old.Rate.Mbps()
}

// isRenamed passes over the factory name that an adapter has while its host boots.
func isRenamed(n, old *snapshot.Node) bool {
	return n.Description != old.Description && n.Description != "" && !hosts.HasFactoryName(n)
}

// cablingOf returns a copy of s without what is large and soon out of date.
func cablingOf(s *snapshot.Snapshot) *snapshot.Snapshot {
	c := clone(s)
	c.Parts &= snapshot.Managers | snapshot.PKeys
	c.Gaps = slices.DeleteFunc(c.Gaps, func(g snapshot.Gap) bool {
		return g.Missing == snapshot.ItemCounters || g.Missing == snapshot.ItemForwarding || g.Missing == snapshot.ItemRegister
	})
	for _, n := range c.Nodes {
		n.Forwarding, n.Registers = nil, nil
		for i := range n.Ports {
			p := &n.Ports[i]
			p.Counters, p.Earlier, p.Registers = nil, nil, nil
		}
	}
	return c
}
