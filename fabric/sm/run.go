package sm

import (
	"context"
	"errors"
	"time"

	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad/wire"
)

// The loop leaves the choice of role to election.go, of which it calls three methods:
//
//   - standBy, before it waits for work, blocks for as long as the manager should not sweep.
//   - mayConfigure, after each reading and before any write, says whether to go on, and lists the managers.
//   - isMaster.
//
// It also calls the election's beginSweep before it reads, checkWrite before each write, and configured after the last.
// The election in turn may call requestSweep from anywhere, and from those methods distrust and stepDown.

const (
	// trapPause lets a burst of traps, such as those from both ends of a cable, share a sweep.
	trapPause = 20 * time.Millisecond
	// retryPause follows a sweep that failed, or found the managers unsettled.
	retryPause = time.Second
	// maxHeldTraps bounds the traps that wait for a sweep. Any more are reported at once.
	maxHeldTraps = 1 << 16
)

// run does all that follows the first sweep, until ctx or the service ends.
func (m *Manager) run(ctx context.Context) {
	for {
		if !m.standBy(ctx) {
			m.serveUntilSweep(ctx)
		}
		if err := m.sweep(ctx); paced.IsFatal(ctx, err) {
			return
		} else if err != nil {
			m.config.Logger.WarnContext(ctx, "the sweep failed", "error", err)
			m.unsettled = m.unsettled || !errors.Is(err, ErrRoutesRefused)
		}
	}
}

// sweep does the work that has gathered.
func (m *Manager) sweep(ctx context.Context) error {
	m.election.beginSweep()
	w := m.inbox.take()
	w.traps = append(m.heldTraps, w.traps...)
	if w.settings != nil {
		m.adopt(*w.settings)
	}
	err := m.bringUp(ctx, &w)
	for errors.Is(err, errOutdated) {
		m.election.beginSweep()
		w.full = true
		err = m.bringUp(ctx, &w)
	}
	if m.heldTraps = nil; err != nil && !errors.Is(err, ErrRoutesRefused) && m.isMaster() {
		m.heldTraps, w.traps = w.traps[:min(len(w.traps), maxHeldTraps)], nil
	}
	for _, trap := range w.traps {
		m.server.Notify(trap)
	}
	if errors.Is(err, ErrNotMaster) {
		w.answer(err)
		m.inbox.release(err)
		return nil
	}
	if err != nil && ctx.Err() == nil {
		m.emit(Event{Kind: SweepFailed, Err: err})
	}
	w.answer(err)
	return err
}

// serveUntilSweep keeps multicast forwarding up to date until a sweep is due.
func (m *Manager) serveUntilSweep(ctx context.Context) {
	var due <-chan time.Time
	if m.unsettled {
		due = time.After(retryPause)
	} else if m.settings.interval > 0 {
		due = time.After(m.settings.interval)
	}
	var gathered <-chan time.Time
	for filled := m.inbox.filled; ; {
		select {
		case <-ctx.Done():
			return
		case <-due:
			m.inbox.add(func(w *work) { w.periodic = true })
			return
		case <-filled:
			gathered, filled = time.After(trapPause), nil
		case <-gathered:
			return
		case <-m.groupsChanged:
			if !m.updateMulticast(ctx) {
				return
			}
		}
	}
}

// requestSweep asks for a sweep that reads every port, and does not wait for it.
func (m *Manager) requestSweep() { m.inbox.add(func(w *work) { w.full = true }) }

// receiveTrap passes a trap on to the SA's subscribers. One that tells of a
// change waits for the sweep, so that whoever then asks the SA sees that change.
func (m *Manager) receiveTrap(notice wire.Notice) {
	held := false
	if trap := notice.Trap; notice.IsGeneric && (trap == wire.TrapLinkState || trap == wire.TrapLocalChange || trap == wire.TrapSystemImage) {
		m.inbox.add(func(w *work) {
			if held = len(w.traps) < maxHeldTraps; held {
				w.traps = append(w.traps, notice)
			} else {
				w.full = true
			}
		})
	}
	if !held {
		m.server.Notify(notice)
	}
}

// distrust forgets what the hardware holds, because another manager may have written to it.
func (m *Manager) distrust() { m.memory.settled, m.memory.switches, m.memory.pkeys = false, nil, nil }

// stepDown silences the SA, and forgets all about the subnet.
func (m *Manager) stepDown() {
	m.memory = memory{}
	m.current.Store(nil)
	m.server.Publish(nil)
	m.inbox.release(ErrNotMaster)
}

func (m *Manager) adopt(next settings) {
	m.settings, m.memory.routed, m.memory.lidsLoaded = next, false, false
}
