package sm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

const (
	// maxFailures is how many rounds a port may spoil before it is left out. One
	// proves little: its directed route may have crossed a switch that just died.
	maxFailures = 2
	// maxRounds ends the bring-up of a fabric in which new ports keep failing.
	maxRounds = 3 * maxFailures
)

// A portID names a port from one sweep to the next.
type portID struct {
	node   mad.GUID
	number uint8
}

func idOf(p *snapshot.Port) portID { return portID{p.Node.Info.NodeGUID, p.Number} }

// bringUp sweeps the subnet and, unless another manager leads, configures and
// publishes it. If a port fails on the way it starts again, so that no route
// leads through that port.
func (m *Manager) bringUp(ctx context.Context, _ *work) error {
	failures := map[portID]int{}
	log := m.config.Logger
	for round := 1; ; round++ {
		found, err := m.readAll(ctx)
		if err != nil {
			return err
		}
		if may, err := m.mayConfigure(ctx, found); err != nil || !may {
			return cmp.Or(err, ErrNotMaster)
		}
		s, err := plan(found, m.memory.ports, func(p *snapshot.Port) bool { return failures[idOf(p)] >= maxFailures })
		if err != nil {
			return err
		}
		m.stale = true
		m.groupsChanged.lower()
		failed, err := m.program(ctx, s)
		if err != nil {
			return err
		}
		if len(failed) == 0 {
			for _, gap := range found.Gaps {
				log.WarnContext(ctx, "part of the subnet could not be read", "error", gap)
			}
			if last := m.current.Load(); last == nil || len(last.ends) != len(s.ends) || len(last.cabled) != len(s.cabled) {
				log.InfoContext(ctx, "subnet up", "end_ports", len(s.ends), "switches", len(s.switches), "cables", len(s.cabled)/2, "sm_lid", s.ends[0].lid)
			}
			m.memory.rememberPorts(s)
			s.snapshot, s.tables, m.stale = found, m.newPortTables(m.life), false
			s.describe(cmp.Or(m.settings.prefix, mad.DefaultGIDPrefix), m.election.info)
			m.publish(s)
			m.emit(Event{Kind: SubnetChanged, Snapshot: found})
			return nil
		}
		for _, f := range failed {
			failures[idOf(f.Port)]++
			if round == maxRounds || f.Port == found.Origin && failures[idOf(f.Port)] == maxFailures {
				return fmt.Errorf("configure %w", f)
			}
			log.WarnContext(ctx, "a port could not be configured", "error", f, "left_out", failures[idOf(f.Port)] >= maxFailures)
		}
	}
}

// readAll returns a snapshot that is the manager's alone, and has the M_Keys:
// writing back a PortInfo without its key would leave the port unprotected.
func (m *Manager) readAll(ctx context.Context) (*snapshot.Snapshot, error) {
	found, keys, err := collect.Cabling(ctx, m.client, collect.Config{Window: m.config.Window, SkipFDR10: true})
	for port, key := range keys {
		port.Info.MKey = key
	}
	return found, err
}

func (m *Manager) publish(s *subnet) {
	m.current.Store(s)
	m.server.Publish(s)
}
