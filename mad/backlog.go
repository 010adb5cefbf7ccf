package mad

import (
	"sync"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/intmap"
	"github.com/madstack/madstack/internal/ring"
)

// A lockedBacklog holds the requests that wait for one handler, and shares its
// workers among the peers. Its methods run under the engine's lock.
type lockedBacklog struct {
	room    quota
	inOrder bool // all peers share one lane
	idle    int  // workers
	closed  bool
	changed sync.Cond

	lanes intmap.Map[peer, *lane]
	turns ring.Queue[*lane] // those with a request waiting
	spare []*lane

	throttle throttle
	clock    *alarm.Clock[timed]
	roundEnd alarm.Alarm[timed] // set while the throttle is on
}

// A lane is one peer's requests.
type lane struct {
	peer    peer
	waiting ring.Queue[Request]
	running int
}

func newBacklog(lock sync.Locker, clock *alarm.Clock[timed], limit, workers int, inOrder bool) *lockedBacklog {
	b := &lockedBacklog{
		room: newQuota("another request", "Backlog", limit), inOrder: inOrder, idle: workers,
		changed:  sync.Cond{L: lock},
		throttle: throttle{usage: map[peer]usage{}}, clock: clock,
	}
	b.roundEnd.Owner = b
	return b
}

// add queues a request that room has allowed.
func (b *lockedBacklog) add(from peer, request *Request, now time.Time) {
	b.room.take(from, 1)
	if b.inOrder {
		from = 0
	}
	if b.throttle.arrived(from, now) {
		b.clock.Set(&b.roundEnd, now.Add(roundTime))
	}
	l := b.lanes.Get(from)
	if l == nil {
		if len(b.spare) == 0 {
			b.spare = append(b.spare, new(lane))
		}
		l = pop(&b.spare)
		l.peer, *b.lanes.At(from) = from, l
	}
	*l.waiting.Extend() = *request
	if l.waiting.Len() == 1 {
		b.turns.Push(l)
	}
	if b.mayRun(l) {
		b.changed.Signal()
	}
}

// expireIn ends a round of the throttle.
func (b *lockedBacklog) expireIn(e *lockedEngine) {
	if b.throttle.nextRound(e.now) {
		b.clock.Set(&b.roundEnd, e.now.Add(roundTime))
	}
	if b.advance() {
		b.changed.Signal()
	}
}

// mayRun gives a peer another worker while it has fewer than are idle. A lone peer thus gets half of them.
func (b *lockedBacklog) mayRun(l *lane) bool { return l.running < b.idle && !b.held(l) }

// held reports whether a lane waits for the throttle. None does once the backlog
// is an eighth full, which is half of a peer's share, lest a request be shed.
func (b *lockedBacklog) held(l *lane) bool {
	return b.throttle.holds(l.peer) && !b.closed && b.room.used <= min(b.room.limit/8, maxHeld)
}

// advance brings the next lane that may run to the front, and reports whether there is one.
// It passes over running and held lanes alone, which are few.
func (b *lockedBacklog) advance() bool {
	for i := 0; i < b.turns.Len() && b.idle > 0; i++ {
		if b.mayRun(*b.turns.Front()) {
			return true
		}
		b.turns.Push(b.turns.Pop())
	}
	return false
}

// await gives a worker its next request, and lets go of the lock while there is none.
// It returns the request's lane, or nil once the backlog is closed and empty.
func (b *lockedBacklog) await(request *Request) *lane {
	for !b.advance() {
		if b.closed {
			return nil // the workers that still run drain their lanes
		}
		b.changed.Wait()
	}
	l := b.turns.Pop()
	*request = l.waiting.Pop()
	if l.waiting.Len() > 0 {
		b.turns.Push(l)
	}
	b.throttle.serving(l.peer, l.waiting.Len() > 0)
	l.running++
	b.idle--
	b.room.give(peerOf(&request.From), 1)
	if b.advance() {
		b.changed.Signal()
	}
	return l
}

// done frees the worker that served a request of l.
func (b *lockedBacklog) done(l *lane) {
	l.running--
	b.idle++
	if l.running == 0 && l.waiting.Len() == 0 {
		b.lanes.Delete(l.peer)
		b.spare = append(b.spare, l)
	}
}

func (b *lockedBacklog) close() {
	b.closed = true
	b.changed.Broadcast()
}
