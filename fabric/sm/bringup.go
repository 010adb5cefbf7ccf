package sm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
)

const (
	// maxFailures is how many rounds a port may spoil before it is left out. One is
	// not enough, as its directed route may have crossed a switch that just died.
	maxFailures = 2
	// maxRounds ends the bring-up of a fabric in which new ports keep failing.
	maxRounds = 3 * maxFailures
)

// A reading is a snapshot that is the manager's alone, with the M_Keys that it leaves out.
// Its attributes and tables may be shared with published snapshots: they are replaced, never edited.
type reading struct {
	*snapshot.Snapshot
	keys  collect.MKeys
	light bool
}

// bringUp reads the subnet and, unless another manager leads, routes it, writes the
// difference and publishes it. If a port fails on the way it starts again, so that no
// route leads through that port.
func (m *Manager) bringUp(ctx context.Context, w *work) error {
	failures := map[portid.ID]error{}
	counts := map[portid.ID]int{}
	for round := 1; ; round++ {
		found, err := m.readAsMaster(ctx, w)
		if m.memory.settled = false; err != nil {
			return err
		}
		if err := keepUsable(found.Snapshot, failures); err != nil {
			return err
		}
		failed, err := m.configure(ctx, found)
		if len(failed) == 0 {
			return err
		}
		for _, f := range failed {
			id := portid.Of(f.Port)
			counts[id]++
			if round == maxRounds || f.Port == found.Origin && counts[id] == maxFailures {
				return fmt.Errorf("configure %w", f)
			}
			if counts[id] == maxFailures {
				failures[id] = f.Err
			}
			m.config.Logger.WarnContext(ctx, "a port could not be configured", "error", f, "left_out", failures[id] != nil)
		}
	}
}

// readAsMaster reads as little as is safe, and fails with [ErrNotMaster] if the manager may not write.
func (m *Manager) readAsMaster(ctx context.Context, w *work) (reading, error) {
	found, err := m.read(ctx, w)
	if err != nil {
		return reading{}, err
	}
	m.election.setMKey(cmp.Or(found.keys[found.Origin], m.config.MKey))
	if may, err := m.mayConfigure(ctx, found.Snapshot); err != nil || !may {
		return reading{}, cmp.Or(err, ErrNotMaster)
	}
	// The election may have shown that the last sweep is nothing to build on.
	if found.light && !m.memory.settled {
		return reading{}, errOutdated
	}
	for _, gap := range found.Gaps {
		m.config.Logger.WarnContext(ctx, "part of the subnet could not be read", "error", gap)
	}
	return found, nil
}

func (m *Manager) read(ctx context.Context, w *work) (reading, error) {
	if last := m.current.Load(); last != nil && m.memory.settled && !w.full {
		if found, err := m.readLightly(ctx, last, w); !errors.Is(err, errNeedsFullSweep) {
			return found, err
		}
	}
	found, keys, err := collect.Cabling(ctx, m.client, collect.Config{Window: m.config.Window, SkipFDR10: true})
	if err != nil {
		return reading{}, err
	}
	m.memory.forgetUnverified()
	return reading{Snapshot: found, keys: keys}, nil
}

// configure plans all before it writes anything, apart from mended routes. It publishes the subnet, or returns the ports that failed.
func (m *Manager) configure(ctx context.Context, found reading) (failed []snapshot.Gap, err error) {
	if err := assignLIDs(found.Snapshot, m.rememberedLIDs()); err != nil {
		return nil, err
	}
	m.memory.recall(found.Snapshot)
	if err := m.readRoutes(ctx, found.Snapshot); err != nil {
		return nil, err
	}
	p := m.newProgrammer(ctx, found)
	defer func() { m.election.countSent(p.sent) }()
	if m.mendRoutes(ctx, p); !p.wait() {
		return p.outcome()
	}
	tables, refusal := m.route(ctx, p)
	if refusal != nil && (ctx.Err() != nil || !hasRoutes(found.Snapshot)) {
		return nil, refusal
	}

	m.stale = true
	steps := []func(){
		p.writePKeys, p.matchLinks, p.armPorts, func() { p.writeRoutes(tables) },
		func() { m.updateGroups(ctx, found.Snapshot) }, p.writeMulticast, p.activatePorts,
	}
	for _, step := range steps {
		if step(); !p.wait() {
			return p.outcome()
		}
	}
	m.election.configured()
	m.memory.settled, m.memory.routed, m.stale = true, refusal == nil, false
	m.announce(ctx, m.newSubnet(found, p.multicast), p.sent > 0)
	m.rememberLIDs(ctx, found.Snapshot)
	return nil, refusal
}

// announce publishes the result of a sweep, and tells of it if anything has changed.
func (m *Manager) announce(ctx context.Context, s *subnet, written bool) {
	last := m.current.Load()
	m.publish(s)
	recabled := last == nil || !sameCabling(last.Snapshot, s.Snapshot)
	if recabled {
		cables := 0
		for range s.Links() {
			cables++
		}
		m.config.Logger.InfoContext(ctx, "subnet up",
			"end_ports", len(s.view.EndPorts()), "switches", len(switchesOf(s.Snapshot)), "cables", cables, "sm_lid", s.Origin.LID)
	}
	if recabled || written || !sameNames(last.Snapshot, s.Snapshot) {
		m.emit(Event{Kind: SubnetChanged, Snapshot: s.Snapshot})
	}
}

func (m *Manager) publish(s *subnet) {
	m.current.Store(s)
	m.server.Publish(s)
}
