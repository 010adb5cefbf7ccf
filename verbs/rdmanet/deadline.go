package rdmanet

import (
	"sync"
	"time"
)

// A deadline wakes the waiters of a Cond when it passes. The Cond's lock guards it.
type deadline struct {
	at    time.Time
	timer *time.Timer
}

func (d *deadline) set(at time.Time, waiters *sync.Cond) {
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.at = at; at.IsZero() {
		return
	}
	// Like the timer, the deadline must follow the monotonic clock.
	now := time.Now()
	left := at.Sub(now)
	d.at = now.Add(left)
	if d.timer != nil {
		d.timer.Reset(left)
		return
	}
	d.timer = time.AfterFunc(left, func() {
		waiters.L.Lock()
		defer waiters.L.Unlock()
		waiters.Broadcast()
	})
}

func (d *deadline) passed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }
