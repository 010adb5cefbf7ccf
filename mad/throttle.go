package mad

import "time"

const (
	// roundTime is the shortest pause that Go's timers keep in an idle process.
	roundTime = time.Millisecond
	// perRound is how many requests of a throttled peer are served in a round.
	perRound = 32
	// peerMemory is how long a peer counts as busy, or as active, after it last was.
	peerMemory = 100 * time.Millisecond
	// maxHeld bounds the delay that the throttle adds, to maxHeld/perRound rounds.
	maxHeld = 512
)

// A throttle slows busy peers down while a light one is active.
//
// Taking turns at the workers does little against a flood of cheap requests.
// Each answer brings the next request, so the flood's whole window stands in the
// queues of the port and the link, which serve in order. Answering more slowly
// than they drain moves it into the backlog, where others can pass it.
//
// Peers are told apart by their rate, since the backlog cannot see what waits in
// the kernel. Busy peers alone, however many, are not throttled.
type throttle struct {
	on      bool
	round   time.Time // when it began
	usage   map[peer]usage
	anyBusy bool

	light      peer // the last one that asked
	lightUntil time.Time
}

// usage is how much one peer has been served lately.
type usage struct {
	served int       // in this round
	busyAt time.Time // the last round in which it was busy, or zero
}

func (u usage) busy() bool { return !u.busyAt.IsZero() }

// arrived notes a request, and reports whether it turned the throttle on.
// The caller must then call nextRound on time, until that reports false.
func (t *throttle) arrived(from peer, now time.Time) bool {
	if !t.on && now.Sub(t.round) >= roundTime {
		t.beginRound(now)
	}
	if !t.anyBusy || t.usage[from].busy() {
		return false
	}
	wasOn := t.on
	t.on, t.light, t.lightUntil = true, from, now.Add(peerMemory)
	return !wasOn
}

// serving counts a request that goes to a worker. A peer that waits for each
// answer has no more queued, so it is never busy, however fast it asks.
func (t *throttle) serving(from peer, moreQueued bool) {
	u := t.usage[from]
	u.served++
	if moreQueued && u.served > perRound/2 {
		u.busyAt, t.anyBusy = t.round, true
		if from == t.light {
			t.lightUntil = time.Time{} // it had only just begun
		}
	}
	t.usage[from] = u
}

// holds reports whether a peer must wait for the next round.
func (t *throttle) holds(p peer) bool {
	if !t.on {
		return false
	}
	u := t.usage[p]
	return u.busy() && u.served >= perRound
}

// nextRound lets the held peers go on, and reports whether the throttle stays on.
func (t *throttle) nextRound(now time.Time) bool {
	t.beginRound(now)
	t.on = t.anyBusy && now.Before(t.lightUntil)
	return t.on
}

func (t *throttle) beginRound(now time.Time) {
	for p, u := range t.usage {
		if u.busy() && now.Sub(u.busyAt) < peerMemory {
			t.usage[p] = usage{busyAt: u.busyAt}
		} else {
			delete(t.usage, p)
		}
	}
	t.round, t.anyBusy = now, len(t.usage) > 0
}
