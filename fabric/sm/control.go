package sm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/sa"
)

// Snapshot returns the subnet as the manager last left it, with its forwarding and P_Key
// tables, or nil unless it is master. What the manager could not use is left out, behind
// a gap. Do not change the snapshot.
func (m *Manager) Snapshot() *snapshot.Snapshot {
	if s := m.current.Load(); s != nil {
		return s.Snapshot
	}
	return nil
}

// Subnet returns what the SA now answers from, or nil unless the manager is master.
func (m *Manager) Subnet() sa.Subnet {
	if s := m.current.Load(); s != nil {
		return s
	}
	return nil
}

// Sweep reads every port anew, writes what differs, and returns once the SA knows the
// result. It fails with [ErrNotMaster] on a standby, and with [ErrRoutesRefused] if the old routes stay.
// If ctx ends, the sweep goes on.
func (m *Manager) Sweep(ctx context.Context) error { return m.request(ctx, nil) }

// Reconfigure replaces the manager's Routing, LIDs, Partitions, Prefix and SweepInterval with those
// of config, whose other fields it ignores. A master then sweeps, as for [Manager.Sweep]. A standby
// keeps them for when it takes over. They stay in force even if the sweep fails.
func (m *Manager) Reconfigure(ctx context.Context, config Config) error {
	if err := m.request(ctx, new(settingsOf(config))); !errors.Is(err, ErrNotMaster) {
		return err
	}
	return nil
}

// settings is the part of a [Config] that can change.
type settings struct {
	routing    routing.Engine
	lids       LIDPolicy
	partitions PartitionPolicy
	prefix     mad.GIDPrefix
	interval   time.Duration
}

func settingsOf(c Config) settings {
	if c.Routing == nil {
		c.Routing = routing.Auto()
	}
	return settings{c.Routing, c.LIDs, c.Partitions, c.Prefix, cmp.Or(c.SweepInterval, DefaultSweepInterval)}
}

// request asks for a full sweep, under new settings if there are any, and waits for its end.
func (m *Manager) request(ctx context.Context, next *settings) error {
	done := make(chan error, 1)
	m.inbox.add(func(w *work) {
		w.full, w.settings, w.waiters = true, cmp.Or(next, w.settings), append(w.waiters, done)
	})
	if !m.isMaster() {
		m.inbox.release(ErrNotMaster)
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("wait for the sweep: %w", context.Cause(ctx))
	case <-m.life.Done():
		return fmt.Errorf("wait for the sweep: %w", mad.ErrClosed)
	}
}
