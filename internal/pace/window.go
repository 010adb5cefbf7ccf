package pace

import "time"

const (
	// minWindow lets work go on beside one request that was lost.
	minWindow = 2
	// A request is overdue after this many of the slowest round trips: it may wait behind another.
	overdueRoundTrips = 3
	// The slowest round trip fades by this fraction with each faster one, so that
	// many quick hosts do not make the switches look silent.
	fadeDivisor = 256
	// Until a round trip is measured, a request is overdue after this fraction of the timeout.
	unmeasuredDivisor = 4
)

// A window is how many requests may be in flight that are not overdue. As in
// TCP it doubles with each round trip until the first loss, and then grows by one.
type window struct {
	size, max int
	lost      bool
	credit    int      // prompt answers since it last grew
	shrunkAt  sequence // of the last request that was sent before it shrank
}

func (w *window) grow() {
	w.credit++
	if !w.lost || w.credit >= w.size {
		w.size, w.credit = min(w.size+1, w.max), 0
	}
}

// shrink halves the window, once for all the requests that were in flight together.
func (w *window) shrink(lost, latest sequence) {
	if lost > w.shrunkAt {
		w.size = min(max(w.size/2, minWindow), w.max)
		w.lost, w.credit, w.shrunkAt = true, 0, latest
	}
}

// roundTrips follows the slowest answers.
type roundTrips struct {
	measured bool
	slowest  time.Duration
}

func (r *roundTrips) observe(took time.Duration) {
	r.measured, r.slowest = true, max(took, r.slowest-(r.slowest-took)/fadeDivisor)
}

// overdue returns how long an answer can take and still be prompt.
func (r *roundTrips) overdue(l *Limits) time.Duration {
	expected := l.Timeout / unmeasuredDivisor
	if r.measured {
		expected = min(overdueRoundTrips*r.slowest, l.Timeout)
	}
	return max(expected, l.MinOverdue)
}
