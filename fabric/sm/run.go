package sm

import (
	"context"
	"time"

	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// trapPause lets a burst of traps, such as those from both ends of a cable, share a sweep.
	trapPause = 20 * time.Millisecond
	// retryPause follows a sweep that failed, or found the managers unsettled.
	retryPause = time.Second
)

// A signal is a pending piece of work. Raising it twice is the same as once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) lower() {
	select {
	case <-s:
	default:
	}
}

// run does all that follows the first sweep, until ctx or the service ends.
func (m *Manager) run(ctx context.Context) {
	for {
		if m.leader != nil {
			m.follow(ctx, m.leader)
		} else {
			m.serveUntilSweep(ctx)
		}
		if err := m.bringUp(ctx); paced.IsFatal(ctx, err) {
			return
		} else if err != nil {
			m.config.Logger.WarnContext(ctx, "the sweep failed", "error", err)
			m.unsettled = true
		}
	}
}

// serveUntilSweep keeps multicast forwarding up to date until a sweep is due.
func (m *Manager) serveUntilSweep(ctx context.Context) {
	var due <-chan time.Time
	if m.unsettled {
		due = time.After(retryPause)
	} else if m.config.SweepInterval > 0 {
		due = time.After(m.config.SweepInterval)
	}
	for trapped := m.trapped; ; {
		select {
		case <-ctx.Done():
			return
		case <-due:
			return
		case <-trapped:
			due, trapped = time.After(trapPause), nil
		case <-m.groupsChanged:
			if !m.updateMulticast(ctx) {
				return
			}
		}
	}
}

// receiveTrap passes a trap on to the SA's subscribers, and asks for a sweep if the subnet has changed.
func (m *Manager) receiveTrap(notice wire.Notice) {
	if trap := notice.Trap; notice.IsGeneric && (trap == wire.TrapLinkState || trap == wire.TrapLocalChange || trap == wire.TrapSystemImage) {
		m.trapped.raise()
	}
	m.server.Notify(notice)
}
