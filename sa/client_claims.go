package sa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A claimKey is the identity of something that the SA keeps for a port. The SA
// does not count, so all who want the same thing share one claim.
type claimKey interface {
	fmt.Stringer
	// withdraw removes it from the SA.
	withdraw(ctx context.Context, c *Client) error
}

// A claim is one join-state bit of a group, one service or one subscription.
// One without holders may still be at the SA, and waits to be withdrawn.
type claim struct {
	key     claimKey
	foreign bool // another program may rely on it, so it is never withdrawn
	// joined is the latest answer to a join, which the Memberships share.
	joined atomic.Pointer[wire.MCMemberRecord]

	// The set's mutex guards the rest.
	holders map[*holder]struct{}
	assert  func(context.Context) error // puts it at the SA, whether or not it is there
	period  time.Duration
	due     time.Time
	err     error // of the last assert
}

// A holder is the share that one Membership, Advertisement or Subscription has in claims.
type holder struct {
	client *Client
	// The claim set's mutex guards these.
	claims []*claim
	closed bool
}

// A claimSet is all that a client has at the SA.
type claimSet struct {
	// turn is held across a change at the SA, so that a renewal cannot undo a
	// withdrawal. Queries never wait for it.
	turn chan struct{}

	mu     sync.Mutex
	byKey  map[claimKey]*claim
	held   int     // claims with holders
	keeper *keeper // runs while there are any
}

func (s *claimSet) takeTurn(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *claimSet) endTurn() { <-s.turn }

func (s *claimSet) find(key claimKey) *claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key]
}

// status returns whether a claim, which may be nil, has holders, and why its last assertion failed.
func (s *claimSet) status(cl *claim) (held bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cl == nil || len(cl.holders) == 0 {
		return false, nil
	}
	return true, cl.err
}

// note returns the claim for key, and enters it if it is new. It needs the turn.
func (s *claimSet) note(key claimKey, foreign bool) *claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		s.byKey[key] = &claim{key: key, foreign: foreign, holders: map[*holder]struct{}{}}
	}
	return s.byKey[key]
}

// mayHaveApplied reports whether the SA may have acted on a request that ended with err.
func mayHaveApplied(err error) bool {
	refusal, refused := errors.AsType[*mad.StatusError](err)
	return !refused || refusal.Retries > 0
}

// hold gives h a share in a claim that the SA has just granted, and has it
// asserted every period from now on. It needs the turn.
func (h *holder) hold(cl *claim, period time.Duration, assert func(context.Context) error) {
	s := &h.client.claims
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(cl.holders) == 0 {
		s.held++
	}
	cl.holders[h] = struct{}{}
	cl.assert, cl.period, cl.due, cl.err = assert, period, time.Now().Add(period), nil
	h.claims = append(h.claims, cl)
	if s.keeper == nil {
		s.keeper = startKeeper(h.client)
	}
	s.keeper.wakeBy(cl.due)
}

// acquire asserts a claim for the first time, and holds it. It needs the turn.
func (h *holder) acquire(ctx context.Context, key claimKey, period time.Duration, assert func(context.Context) error) error {
	s := &h.client.claims
	err := assert(ctx)
	if err == nil {
		h.hold(s.note(key, false), period, assert)
	} else if mayHaveApplied(err) {
		s.note(key, false)
	}
	return err
}

// err returns why one of h's claims could not be asserted the last time.
func (h *holder) err() error {
	s := &h.client.claims
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cl := range h.claims {
		if cl.err != nil {
			return cl.err
		}
	}
	return nil
}

func (h *holder) close(ctx context.Context) error {
	s := &h.client.claims
	s.mu.Lock()
	h.closed = true
	claims := h.claims
	s.mu.Unlock()
	s.disown(claims, h)
	return h.client.withdraw(ctx, claims)
}

// transfer moves the holders of one claim to another, which is held already.
func (s *claimSet) transfer(from, to *claim) {
	s.mu.Lock()
	for h := range from.holders {
		if !h.closed {
			to.holders[h], h.claims = struct{}{}, append(h.claims, to)
		}
	}
	from.err = nil
	s.mu.Unlock()
	s.disown([]*claim{from}, nil)
}

// disown ends one holder's share in the claims, or with nil everybody's.
func (s *claimSet) disown(claims []*claim, h *holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cl := range claims {
		if len(cl.holders) == 0 {
			continue
		}
		if delete(cl.holders, h); h == nil {
			clear(cl.holders)
		}
		if len(cl.holders) == 0 {
			s.held--
		}
	}
}

// stopIdleKeeper ends the keeper if nothing is held. Without the turn that may
// abandon a renewal in flight, which the SA could apply after a withdrawal.
func (s *claimSet) stopIdleKeeper() {
	s.mu.Lock()
	var idle *keeper
	if s.held == 0 {
		idle, s.keeper = s.keeper, nil
	}
	s.mu.Unlock()
	if idle != nil {
		idle.stop()
	}
}

// forget drops the claim for key, if any, whoever holds it. It needs the turn.
func (s *claimSet) forget(key claimKey) {
	if cl := s.find(key); cl != nil {
		s.disown([]*claim{cl}, nil)
		s.stopIdleKeeper()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byKey, key)
	}
}

func (s *claimSet) abandoned(claims []*claim) []*claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(claims), func(cl *claim) bool { return len(cl.holders) > 0 || s.byKey[cl.key] != cl })
}

// withdraw removes from the SA those of the claims that nobody holds. Any that
// fails stays in the set, for a later Close.
func (c *Client) withdraw(ctx context.Context, claims []*claim) error {
	s := &c.claims
	if len(s.abandoned(claims)) == 0 {
		return nil
	}
	if err := s.takeTurn(ctx); err != nil {
		s.stopIdleKeeper() // no withdrawal follows
		return fmt.Errorf("clean up at the SA: %w", err)
	}
	defer s.endTurn()
	return c.withdrawInTurn(ctx, claims)
}

func (c *Client) withdrawInTurn(ctx context.Context, claims []*claim) error {
	s := &c.claims
	s.stopIdleKeeper()
	var failures []error
	for _, cl := range s.abandoned(claims) {
		var err error
		if !cl.foreign {
			err = cl.key.withdraw(ctx, c)
		}
		if err == nil {
			s.forget(cl.key)
			continue
		}
		failures = append(failures, fmt.Errorf("end %v: %w", cl.key, err))
		if _, refused := errors.AsType[*mad.StatusError](err); !refused {
			break // the rest would wait as long, in vain
		}
	}
	return errors.Join(failures...)
}

// remove sends a request that takes a record away, and is content if it was not there.
func remove[T any, P wire.Pointer[T]](ctx context.Context, c *Client, method mad.Method, q wire.Query[T]) error {
	record, err := callWith[T, P](ctx, c, method, q)
	if meansGone(P(&record).AttrID(), err) {
		return nil
	}
	return err
}

// Close closes every [Membership], [Advertisement], [Subscription], [Watch] and
// [PathCache] of the client, and undoes those that failed in a way that leaves the outcome open.
// Even if ctx ends, nothing is renewed any more; a later Close tries again to
// remove what is left at the SA. The client stays usable, and its service open.
func (c *Client) Close(ctx context.Context) error {
	s := &c.claims
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.byKey))
	s.mu.Unlock()
	subscriptions := c.inbox.current()
	s.disown(all, nil)
	return errors.Join(c.withdraw(ctx, all), c.inbox.detach(subscriptions...))
}
