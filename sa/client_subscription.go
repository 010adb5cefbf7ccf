package sa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var (
	// ErrNoticesLost is wrapped by the error that stands in for notices that were or may
	// have been lost. What its reader has learnt from notices may be out of date.
	ErrNoticesLost = errors.New("notices were lost")
	// ErrSubscriptionClosed is what [Subscription.Next] returns after Close.
	ErrSubscriptionClosed = errors.New("subscription closed")
)

const (
	maxUnreadNotices = 4096
	// reportRespTime, about a second, is how long the SA should wait for us to acknowledge a Report.
	reportRespTime wire.TimeCode = 18
)

// A Subscription receives the SA's notices. It is safe for concurrent use.
//
// Each notice arrives once, however often its Report does, except in the moment
// when a wider subscription of the client replaces one that it overlaps. Notices
// that arrive together keep their order only if the service has one worker. A new
// subnet manager reports nothing until the subscription is restored: see [Config].CheckInterval.
// [Subscription.Next] tells of that gap, and a [Watch] also fills it.
type Subscription struct {
	holder  holder
	filters []noticeFilter
	unread  chan unreadNotice
	closed  chan struct{}
	begun   atomic.Bool // its user has it, and so can have missed something

	mu      sync.Mutex
	lastGap *gap // the gap that ends unread, if one does
}

// An unreadNotice is a notice, or a gap where some were lost.
type unreadNotice struct {
	notice wire.Notice
	gap    *gap // under the subscription's mutex
}

// A gap is a place where notices may be missing.
type gap struct {
	overflowed int   // notices that found the queue full
	cause      error // the latest other reason, if any
}

// A lossError says why notices may have been lost. It does not wrap the cause,
// such as a timeout, which a reader could take for the end of its subscription.
type lossError struct{ cause error }

func (e lossError) Error() string { return "notices may have been lost: " + e.cause.Error() }

func (lossError) Unwrap() error { return ErrNoticesLost }

func newSubscription(c *Client, filters []noticeFilter) *Subscription {
	return &Subscription{
		holder: holder{client: c}, filters: filters,
		unread: make(chan unreadNotice, maxUnreadNotices+1), closed: make(chan struct{}),
	}
}

// polls reports whether s gets no Reports, and only hears of losses.
func (s *Subscription) polls() bool { return len(s.filters) == 0 }

// Subscribe asks for the generic notices with the given trap numbers, or with none for all.
//
// Notices come as Reports, of which a port has one owner. All subscriptions of
// a client share that; if another has it, the error wraps [mad.ErrRouteTaken].
func (c *Client) Subscribe(ctx context.Context, traps ...wire.TrapNumber) (*Subscription, error) {
	if len(traps) == 0 || slices.Contains(traps, wire.AnyTrap) {
		traps = []wire.TrapNumber{wire.AnyTrap}
	}
	filters := make([]noticeFilter, len(traps))
	for i, trap := range traps {
		filters[i] = noticeFilter{LIDRangeBegin: anyIssuerLID, IsGeneric: true, Type: wire.AnyNoticeType, Trap: trap, Producer: wire.AnyProducer}
	}
	return c.subscribe(ctx, filters)
}

// SubscribeMatching is [Client.Subscribe] for the notices that info selects,
// whose wildcards are all ones. The client sets its Subscribe, QPN and RespTime.
func (c *Client) SubscribeMatching(ctx context.Context, info wire.InformInfo) (*Subscription, error) {
	return c.subscribe(ctx, []noticeFilter{noticeFilter(info)})
}

func (c *Client) subscribe(ctx context.Context, filters []noticeFilter) (*Subscription, error) {
	for i := range filters {
		// OpenSM stores the sender's QP, and unsubscribes only if every field agrees.
		filters[i].Subscribe, filters[i].QPN, filters[i].RespTime = true, 1, reportRespTime
	}
	s := newSubscription(c, filters)
	if err := c.inbox.attach(c.service, s); errors.Is(err, mad.ErrRouteTaken) {
		return nil, fmt.Errorf("subscribe: another program or client already receives the SA's Reports on %v: %w", c.Port(), err)
	} else if err != nil {
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	for _, f := range filters {
		if err := s.holder.acquireFilter(ctx, f); err != nil {
			_ = s.Close(ctx) // what this cannot undo is left to the client's Close
			return nil, fmt.Errorf("begin %v: %w", f, err)
		}
		s.begun.Store(true)
	}
	return s, nil
}

// deliver never waits: the last place in the queue is kept for a gap.
func (s *Subscription) deliver(n *wire.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) >= maxUnreadNotices {
		s.openGap().overflowed++
		return
	}
	s.lastGap = nil
	s.unread <- unreadNotice{notice: *n}
}

func (s *Subscription) deliverLoss(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openGap().cause = cause
}

// openGap returns the gap that ends unread, and adds one if need be. It needs the mutex.
func (s *Subscription) openGap() *gap {
	if s.lastGap == nil {
		s.lastGap = new(gap)
		s.unread <- unreadNotice{gap: s.lastGap}
	}
	return s.lastGap
}

// closeGap returns the error for a gap that has been read. Later losses get a new one.
func (s *Subscription) closeGap(g *gap) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastGap == g {
		s.lastGap = nil
	}
	if g.overflowed > 0 {
		return fmt.Errorf("%w: %d came while %d were unread", ErrNoticesLost, g.overflowed, maxUnreadNotices)
	}
	return lossError{g.cause}
}

// Next waits for a notice. Where some may be missing it returns an error that
// wraps [ErrNoticesLost], and then goes on. That is when more than 4,096 were
// unread, when the subnet manager has restarted or changed or the subscription
// had lapsed, and both when the SA stops answering and when it answers again.
func (s *Subscription) Next(ctx context.Context) (wire.Notice, error) {
	select {
	case <-s.closed:
		return wire.Notice{}, ErrSubscriptionClosed
	default:
	}
	service := s.holder.client.service
	select {
	case next := <-s.unread:
		if next.gap == nil {
			return next.notice, nil
		}
		return wire.Notice{}, s.closeGap(next.gap)
	case <-s.closed:
		return wire.Notice{}, ErrSubscriptionClosed
	case <-service.Done():
		return wire.Notice{}, service.Err()
	case <-ctx.Done():
		return wire.Notice{}, ctx.Err()
	}
}

// Err returns why the last attempt to restore the subscription failed, or nil. Attempts go on.
func (s *Subscription) Err() error { return s.holder.err() }

// Close unsubscribes from what no other Subscription of the client wants, and
// ends [Subscription.Next]. After an error it may be called again.
func (s *Subscription) Close(ctx context.Context) error {
	return errors.Join(s.holder.close(ctx), s.holder.client.inbox.detach(s))
}
