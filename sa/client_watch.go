package sa

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// recordBudget is how many records a second an SA sends if every port of its subnet polls.
	recordBudget = 50_000
	// auditFactor is how much less often a watch that gets Reports reads the
	// tables. It must at times, as an SA gives up on a Report without a word.
	auditFactor = 30
)

// WatchConfig sets up a [Watch].
type WatchConfig struct {
	// Traps are the events wanted, by default all.
	Traps []wire.TrapNumber
	// Existing begins the watch with an inferred event for each port and group
	// that is there already, so that a list can be kept from events alone.
	Existing bool
	// Interval is the longest time between two readings of the SA's tables by a
	// watch that polls. By default it is the client's CheckInterval, or more on a large
	// subnet: enough that the SA sends about 50,000 records a second if every port polls.
	Interval time.Duration
}

// An Event is a change in the subnet.
type Event struct {
	Notice wire.Notice
	// Inferred marks a notice that the SA did not send. The watch made it from a
	// difference between two readings of the SA's tables, some time after the change.
	Inferred bool
}

// A Watch is a [Subscription] that catches up. After notices may have been lost,
// it reads the SA's tables and infers the events that it missed. If another agent
// owns the port's Reports, it infers all events by polling. It is safe for concurrent use.
//
// It can infer that a port came or went (traps 64 and 65), that a group was
// created or deleted (66 and 67), and that a switch's links changed (128). A port
// with a new LID goes and comes. A change that is undone between two readings
// is not seen, and one during a reading may come twice, inferred and reported.
type Watch struct {
	subscription *Subscription
	config       WatchConfig
	interval     time.Duration
	results      chan watchResult
	cancel       context.CancelFunc
	done         chan struct{}
	ended        error // set before done is closed
}

type watchResult struct {
	event Event
	err   error
}

// Watch reads the tables that the traps concern, and returns a watch, which must
// be closed. If it would have to poll and can infer none of the traps, the error wraps [mad.ErrRouteTaken].
func (c *Client) Watch(ctx context.Context, config WatchConfig) (*Watch, error) {
	config.Traps = slices.Clone(config.Traps)
	s, err := c.subscribeOrPoll(ctx, config.Traps...)
	if err != nil {
		return nil, err
	}
	w := &Watch{subscription: s, config: config, results: make(chan watchResult), done: make(chan struct{})}
	known, err := w.begin(ctx)
	if err != nil {
		_ = s.Close(ctx) // what this cannot undo is left to the client's Close
		return nil, fmt.Errorf("watch: %w", err)
	}
	w.interval = w.pollInterval(known)
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(w.done)
		if w.ended = w.run(ctx, known); ctx.Err() != nil {
			w.ended = ErrSubscriptionClosed
		}
	}()
	return w, nil
}

func (w *Watch) client() *Client { return w.subscription.holder.client }

func (w *Watch) begin(ctx context.Context) (*inventory, error) {
	if w.Polls() && !w.wants(wire.TrapGIDUp, wire.TrapGIDDown, wire.TrapGroupCreated, wire.TrapGroupDeleted, wire.TrapLinkState) {
		return nil, fmt.Errorf("another program or client already receives the SA's Reports on %v, and polling cannot find these events: %w",
			w.client().Port(), mad.ErrRouteTaken)
	}
	return w.read(ctx, new(inventory))
}

// wants reports whether the watch is for any of the traps.
func (w *Watch) wants(traps ...wire.TrapNumber) bool {
	return len(w.config.Traps) == 0 || slices.ContainsFunc(w.config.Traps, func(t wire.TrapNumber) bool {
		return t == wire.AnyTrap || slices.Contains(traps, t)
	})
}

// Polls reports whether the watch polls, because another agent owned the port's Reports when it began.
func (w *Watch) Polls() bool { return w.subscription.polls() }

// Interval returns [WatchConfig].Interval, or its default for the subnet as it was when the watch began.
func (w *Watch) Interval() time.Duration { return w.interval }

func (w *Watch) pollInterval(known *inventory) time.Duration {
	if w.config.Interval > 0 {
		return w.config.Interval
	}
	return max(w.client().config.CheckInterval, known.timeForAll())
}

// nextReading returns when to read the tables if nothing is lost until then.
func (w *Watch) nextReading(known *inventory) time.Time {
	wait := jitter(w.pollInterval(known))
	if !w.Polls() {
		wait *= auditFactor
	}
	return time.Now().Add(wait)
}

// run hands over events until the subscription ends, and returns why it did.
func (w *Watch) run(ctx context.Context, known *inventory) error {
	if w.config.Existing {
		w.infer(ctx, new(inventory), known)
	}
	for due, failing := w.nextReading(known), false; ctx.Err() == nil; {
		notice, err := w.awaitNotice(ctx, due)
		switch {
		case err == nil:
			known.apply(&notice)
			w.send(ctx, watchResult{event: Event{Notice: notice}})
		case errors.Is(err, ErrNoticesLost):
			w.send(ctx, watchResult{err: err})
			clear(known.reported)
			// Every host learns of a new subnet manager at about the same time.
			if soon := time.Now().Add(rand.N(min(known.timeForAll(), w.pollInterval(known)) + 1)); soon.Before(due) {
				due = soon
			}
		case errors.Is(err, errReadingDue):
			now, err := w.read(ctx, known)
			if err == nil {
				w.infer(ctx, known, now)
				known, due = now, w.nextReading(now)
			} else {
				if !failing && ctx.Err() == nil {
					w.send(ctx, watchResult{err: lossError{err}})
				}
				due = time.Now().Add(jitter(w.pollInterval(known)))
			}
			failing = err != nil
		default:
			return err
		}
	}
	return ctx.Err()
}

var errReadingDue = errors.New("it is time to read the tables")

// awaitNotice is [Subscription.Next] until due. Notices that wait come first, as they are older than the tables.
func (w *Watch) awaitNotice(ctx context.Context, due time.Time) (wire.Notice, error) {
	if len(w.subscription.unread) > 0 {
		return w.subscription.Next(ctx)
	}
	ctx, cancel := context.WithDeadline(ctx, due)
	defer cancel()
	notice, err := w.subscription.Next(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errReadingDue
	}
	return notice, err
}

func (w *Watch) infer(ctx context.Context, before, after *inventory) {
	for notice := range before.changes(after) {
		if w.wants(notice.Trap) {
			w.send(ctx, watchResult{event: Event{Notice: notice, Inferred: true}})
		}
	}
}

// send waits for the reader, unless the watch has ended.
func (w *Watch) send(ctx context.Context, result watchResult) {
	select {
	case w.results <- result:
	case <-ctx.Done():
	case <-w.subscription.closed:
	case <-w.client().service.Done():
	}
}

// Next waits for an event. An error that wraps [ErrNoticesLost] says why some may
// have been missed. Next then goes on, and what can be inferred follows, within
// [Watch.Interval] of when the SA answers. After Close the error is [ErrSubscriptionClosed].
func (w *Watch) Next(ctx context.Context) (Event, error) {
	select {
	case result := <-w.results:
		return result.event, result.err
	case <-w.done:
		return Event{}, w.ended
	case <-w.subscription.closed:
		return Event{}, ErrSubscriptionClosed
	case <-ctx.Done():
		return Event{}, ctx.Err()
	}
}

// Close ends the watch and its subscription. After an error it may be called again.
func (w *Watch) Close(ctx context.Context) error {
	w.cancel()
	<-w.done
	return w.subscription.Close(ctx)
}
