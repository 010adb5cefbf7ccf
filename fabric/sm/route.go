package sm

import (
	"context"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// switchesAtOnce is how many empty tables are written side by side: enough to fill the window, and few enough to stay in the cache.
const switchesAtOnce = 128

// readRoutes reads the tables that another manager wrote, so that few of their routes move.
// A block that cannot be read is written.
func (m *Manager) readRoutes(ctx context.Context, s *snapshot.Snapshot) error {
	unknown := slices.DeleteFunc(switchesOf(s), func(n *snapshot.Node) bool { return n.Forwarding != nil || !inUse(&n.Ports[0]) })
	return collect.Forwarding(ctx, m.client, &snapshot.Snapshot{Nodes: unknown}, collect.Config{Window: m.config.Window})
}

func hasRoutes(s *snapshot.Snapshot) bool {
	return slices.ContainsFunc(s.Nodes, func(n *snapshot.Node) bool { return n.Forwarding != nil })
}

// mendRoutes restores the routes that failed links have broken, if the engine can do that sooner than it
// routes. Tables that are refused are dropped without a word, since routing follows.
func (m *Manager) mendRoutes(ctx context.Context, p *programmer) {
	engine, mends := m.settings.routing.(routing.Mender)
	if !mends || !p.light || !m.memory.routed || m.routesHold(p.Snapshot) {
		return
	}
	if tables, err := auditedTables(ctx, engine.Mend, p.Snapshot, nil); err == nil {
		m.stale, p.mended = true, tables
		p.writeRoutes(tables)
	}
}

// routesHold reports whether the published tables are still those that the engine would give.
func (m *Manager) routesHold(s *snapshot.Snapshot) bool {
	last := m.current.Load()
	return last != nil && m.memory.routed && sameCabling(last.Snapshot, s)
}

// route returns audited tables by the index of their nodes, or an error that wraps [ErrRoutesRefused].
func (m *Manager) route(ctx context.Context, p *programmer) ([]*snapshot.Table, error) {
	if m.routesHold(p.Snapshot) {
		tables := make([]*snapshot.Table, len(p.Nodes))
		for i, n := range m.current.Load().Nodes {
			tables[i] = n.Forwarding
		}
		return tables, nil
	}
	return auditedTables(ctx, m.settings.routing.Route, p.Snapshot, p.mended)
}

// auditedTables runs an engine. If it gives the tables that have already passed for s, they need no second audit.
func auditedTables(ctx context.Context, engine routing.EngineFunc, s *snapshot.Snapshot, passed []*snapshot.Table) ([]*snapshot.Table, error) {
	tables, err := engine(ctx, s)
	if err == nil && passed != nil && slices.EqualFunc(tables, passed, sasubnet.SameTable) {
		return passed, nil
	} else if err == nil {
		tables = copyTables(tables)
		err = audit(s, tables)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRoutesRefused, err)
	}
	return tables, nil
}

// copyTables lets an engine edit the tables that it gave last time. The SA reads the
// manager's, and they are the record of what the switches hold.
func copyTables(tables []*snapshot.Table) []*snapshot.Table {
	tables = slices.Clone(tables)
	for i, t := range tables {
		if t != nil {
			tables[i] = &snapshot.Table{Ports: slices.Clone(t.Ports), Unread: slices.Clone(t.Unread)}
		}
	}
	return tables
}

// audit returns the first reason for which tables must not be written.
func audit(s *snapshot.Snapshot, tables []*snapshot.Table) error {
	if len(tables) != len(s.Nodes) {
		return fmt.Errorf("the engine gave %d tables, want a place for each of %d nodes", len(tables), len(s.Nodes))
	}
	for _, n := range switchesOf(s) {
		if t := tables[n.Index]; t == nil || slices.Contains(t.Unread, true) {
			return fmt.Errorf("the engine gave no whole table for %v", n)
		}
	}
	switch a := analysis.AuditRoutes(s, analysis.AuditConfig{Switches: true, Tables: tables, AssumeActive: true}); {
	case len(a.Faults) > 0:
		f := a.Faults[0]
		return fmt.Errorf("%d of %d pairs of ports are cut off, such as %v from %v: %w", a.Unreachable, a.Pairs, f.To, f.From, f.Err)
	case a.Unreachable+a.Unread > 0:
		return fmt.Errorf("the routes of %d of %d pairs of ports could not be followed", a.Unreachable+a.Unread, a.Pairs)
	case len(a.CreditLoops) > 0:
		return fmt.Errorf("they can deadlock in a credit loop of %d ports, through %v", len(a.CreditLoops[0]), a.CreditLoops[0][0])
	}
	return nil
}

// writeRoutes writes the blocks that differ. Without tables, the switches keep theirs.
func (p *programmer) writeRoutes(tables []*snapshot.Table) {
	used := usedLIDs(p.Snapshot)
	for _, n := range p.switches {
		want := *n.Switch
		if want.Lifetime = packetLifetime; tables != nil {
			want.LinearFDBTop = mad.LID(len(used) - 1)
		}
		// Writing back a PortStateChange that is set clears it.
		if want != *n.Switch || want.PortStateChange {
			known, answer := p.known(n), new(wire.SwitchInfo)
			known.unverified = known.unverified || want.PortStateChange
			p.set(call{port: &n.Ports[0], answer: answer, done: func() { n.Switch = answer }}, &want, 0)
		}
	}
	if p.wait(); tables != nil {
		changed := slices.DeleteFunc(slices.Clone(p.switches), func(n *snapshot.Node) bool { return n.Forwarding == tables[n.Index] })
		atOnce := switchesAtOnce
		if slices.ContainsFunc(changed, func(n *snapshot.Node) bool { return n.Forwarding != nil }) {
			// A mix of old and new routes to a LID may loop, so it changes on all switches together.
			atOnce = len(changed)
		}
		for some := range slices.Chunk(changed, atOnce) {
			p.writeBlocks(some, tables, used)
		}
	}
	p.settle(func(n *snapshot.Node, known *knownSwitch) {
		known.top, known.linear = n.Switch.LinearFDBTop, n.Forwarding
	})
}

// writeBlocks goes block by block, so that the window is spread over many switches.
func (p *programmer) writeBlocks(switches []*snapshot.Node, tables []*snapshot.Table, used []bool) {
	var want wire.LinearFT
	number := 0
	for lids := range slices.Chunk(used, snapshot.BlockSize) {
		// A stray high LID then costs each switch one block, rather than all those below it.
		needed := slices.Contains(lids, true)
		for _, n := range switches {
			want, _ = sasubnet.RouteBlock(tables[n.Index], number)
			if held, known := sasubnet.RouteBlock(n.Forwarding, number); known && held != want || !known && needed {
				p.set(call{port: &n.Ports[0]}, &want, uint32(number))
			}
		}
		number++
	}
	for _, n := range switches {
		n.Forwarding = tables[n.Index]
	}
}
