package sa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var (
	// ErrNoticesLost is wrapped by the error that stands in for notices that a slow reader missed.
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
type Subscription struct {
	holder  holder
	filters []noticeFilter
	unread  chan unreadNotice
	closed  chan struct{}

	mu      sync.Mutex
	lastGap *int // the count of the gap that ends unread, if one does
}

// An unreadNotice is a notice, or a gap where some were lost.
type unreadNotice struct {
	notice wire.Notice
	lost   *int // under the subscription's mutex
}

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
	s := &Subscription{
		holder: holder{client: c}, filters: filters,
		unread: make(chan unreadNotice, maxUnreadNotices+1), closed: make(chan struct{}),
	}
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
	}
	return s, nil
}

// deliver never waits: the last place in the queue is kept for a gap.
func (s *Subscription) deliver(n *wire.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.unread) < maxUnreadNotices:
		s.lastGap = nil
		s.unread <- unreadNotice{notice: *n}
	case s.lastGap == nil:
		s.lastGap = new(1)
		s.unread <- unreadNotice{lost: s.lastGap}
	default:
		*s.lastGap++
	}
}

// Next waits for a notice. Up to 4,096 are kept unread. In place of any beyond
// that comes one error that wraps [ErrNoticesLost], and then Next goes on.
func (s *Subscription) Next(ctx context.Context) (wire.Notice, error) {
	select {
	case <-s.closed:
		return wire.Notice{}, ErrSubscriptionClosed
	default:
	}
	service := s.holder.client.service
	select {
	case next := <-s.unread:
		if next.lost == nil {
			return next.notice, nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return wire.Notice{}, fmt.Errorf("%w: %d came while %d were unread", ErrNoticesLost, *next.lost, maxUnreadNotices)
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
