package sm

import "time"

// SkipTime makes the election's clock jump, as it does when a stopped process goes on.
func (m *Manager) SkipTime(d time.Duration) {
	e := &m.election
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.now
	e.now = func() time.Time { return before().Add(d) }
}
