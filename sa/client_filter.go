package sa

import (
	"context"
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const anyIssuerLID = mad.PermissiveLID

// A noticeFilter is one subscription at the SA.
type noticeFilter wire.InformInfo

func (f noticeFilter) String() string {
	if f.Trap == wire.AnyTrap {
		return "the subscription to all traps"
	}
	return fmt.Sprintf("the subscription to trap %d", f.Trap)
}

func (f noticeFilter) query(subscribe bool) wire.Query[wire.InformInfo] {
	f.Subscribe = subscribe
	return wire.Query[wire.InformInfo]{Record: wire.InformInfo(f)}
}

func (f noticeFilter) set(ctx context.Context, c *Client) error {
	_, err := callWith(ctx, c, mad.Set, f.query(true))
	return err
}

func (f noticeFilter) withdraw(ctx context.Context, c *Client) error {
	return remove(ctx, c, mad.Set, f.query(false))
}

func (f noticeFilter) admits(n *wire.Notice) bool {
	issuer := f.GID == n.IssuerGID
	if f.GID.IsZero() {
		issuer = f.LIDRangeBegin == anyIssuerLID || f.LIDRangeBegin <= n.IssuerLID && n.IssuerLID <= max(f.LIDRangeBegin, f.LIDRangeEnd)
	}
	return issuer && f.IsGeneric == n.IsGeneric &&
		(f.Type == wire.AnyNoticeType || f.Type == n.Type) &&
		(f.Trap == wire.AnyTrap || f.Trap == n.Trap) &&
		(f.Producer == wire.AnyProducer || f.Producer == n.Producer)
}

// union returns a filter that admits all that f and g do, and whether some notice may pass both.
func (f noticeFilter) union(g noticeFilter) (_ noticeFilter, overlap bool) {
	overlap = f.IsGeneric == g.IsGeneric && (f.GID == g.GID || f.GID.IsZero() || g.GID.IsZero()) &&
		uniteField(&f.Type, g.Type, wire.AnyNoticeType) &&
		uniteField(&f.Trap, g.Trap, wire.AnyTrap) &&
		uniteField(&f.Producer, g.Producer, wire.AnyProducer)
	if f.GID != g.GID || f.LIDRangeBegin != g.LIDRangeBegin || f.LIDRangeEnd != g.LIDRangeEnd {
		f.GID, f.LIDRangeBegin, f.LIDRangeEnd = mad.GID{}, anyIssuerLID, 0
	}
	return f, overlap
}

func uniteField[T comparable](field *T, other, wildcard T) (overlap bool) {
	if other == wildcard {
		*field = wildcard
	}
	return *field == other || *field == wildcard
}

// widen returns a filter that includes f and overlaps no held filter but those that it replaces.
func (s *claimSet) widen(f noticeFilter) (_ noticeFilter, replaced []*claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for grown := true; grown; {
		grown = false
		for key, cl := range s.byKey {
			if held, ok := key.(noticeFilter); ok && len(cl.holders) > 0 && !slices.Contains(replaced, cl) {
				if union, overlap := f.union(held); overlap {
					f, replaced, grown = union, append(replaced, cl), true
				}
			}
		}
	}
	return f, slices.DeleteFunc(replaced, func(cl *claim) bool { return cl.key == f })
}

// acquireFilter has the SA report what f admits. OpenSM sends a Report for each
// filter that matches, and copies cannot be told from an event that recurs; so
// filters that overlap are replaced with one.
func (h *holder) acquireFilter(ctx context.Context, f noticeFilter) error {
	c := h.client
	if err := c.claims.takeTurn(ctx); err != nil {
		return err
	}
	defer c.claims.endTurn()
	f, replaced := c.claims.widen(f)
	defer c.inbox.announceLoss()
	if err := c.checkBeforeSetting(ctx, f, replaced); err != nil {
		return err
	}
	if err := f.set(ctx, c); err != nil {
		if mayHaveApplied(err) {
			c.claims.note(f, false)
		}
		return err
	}
	h.hold(c.claims.note(f, false), c.config.CheckInterval, c.filterRenewal(f))
	for _, cl := range replaced {
		c.claims.transfer(cl, c.claims.find(f))
	}
	return c.withdrawInTurn(ctx, replaced)
}

// checkBeforeSetting checks the held filters that f is or replaces. Setting f
// would hide from their holders that they had lapsed. It needs the turn.
func (c *Client) checkBeforeSetting(ctx context.Context, f noticeFilter, replaced []*claim) error {
	_ = c.checkManagerAtStart(ctx) // the record is optional, and setting f shows whether the SA is there
	for _, cl := range append(slices.Clip(replaced), c.claims.find(f)) {
		held, failure := c.claims.status(cl)
		if !held {
			continue
		}
		if failure != nil {
			c.inbox.noteLoss(errOutageOver)
		}
		if _, err := c.checkFilter(ctx, cl.key.(noticeFilter)); err != nil {
			return err
		}
	}
	return nil
}
