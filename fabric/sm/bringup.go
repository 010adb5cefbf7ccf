package sm

import (
	"context"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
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
func (m *Manager) bringUp(ctx context.Context) error {
	failures := map[portID]int{}
	log := m.config.Logger
	for round := 1; ; round++ {
		m.trapped.lower()
		found, err := m.sweep(ctx)
		if err != nil {
			return err
		}
		peers, leader, err := m.elect(ctx, found)
		if err != nil {
			return err
		}
		if m.takeRole(ctx, peers, leader); leader != nil {
			return nil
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
			if last := m.current; last == nil || len(last.ends) != len(s.ends) || len(last.cabled) != len(s.cabled) {
				log.InfoContext(ctx, "subnet up", "end_ports", len(s.ends), "switches", len(s.switches), "cables", len(s.cabled)/2, "sm_lid", s.ends[0].lid)
			}
			m.memory.rememberPorts(s)
			s.peers, s.tables, m.stale = peers, m.newPortTables(m.life), false
			s.describe(m.config.Prefix, m.info)
			m.publish(s)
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

// sweep returns a snapshot that is the manager's alone, and has the M_Keys:
// writing back a PortInfo without its key would leave the port unprotected.
func (m *Manager) sweep(ctx context.Context) (*snapshot.Snapshot, error) {
	found, keys, err := collect.Cabling(ctx, m.client, collect.Config{Window: m.config.Window, SkipFDR10: true})
	for port, key := range keys {
		port.Info.MKey = key
	}
	return found, err
}

func (m *Manager) publish(s *subnet) {
	m.current = s
	m.server.Publish(s)
}

// takeRole makes the manager standby if there is a leader, and otherwise master.
func (m *Manager) takeRole(ctx context.Context, peers []*peer, leader *peer) {
	has := func(state wire.SMState) bool {
		return slices.ContainsFunc(peers, func(p *peer) bool { return p.info.State == state })
	}
	// Until a rival master has given way, it may write to any switch.
	contested := has(wire.SMMaster)
	if contested || m.contested {
		m.memory.switches = nil
	}
	m.leader, m.contested, m.unsettled = leader, contested, contested || has(wire.SMDiscovering)
	if leader == nil {
		if wire.SMState(m.state.Swap(uint32(wire.SMMaster))) == wire.SMStandby {
			m.config.Logger.InfoContext(ctx, "taking over as master")
		}
		return
	}
	if wire.SMState(m.state.Swap(uint32(wire.SMStandby))) != wire.SMStandby {
		m.config.Logger.InfoContext(ctx, "standing by", "leader", leader.info.GUID, "priority", leader.info.Priority)
		m.memory = memory{}
		m.current = nil
		m.server.Publish(nil)
	}
}
