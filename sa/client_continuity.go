package sa

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var errOutageOver = errors.New("the SA answers again after an outage")

// continuity is what a client last saw of the subnet manager and of its own
// port, by which it finds out that notices may have been lost. The claim set's turn guards it.
type continuity struct {
	checked time.Time // zero before the first check
	port    mad.Port
	manager wire.SMInfo // zero if the SA does not say
	// epoch counts the changes seen. A filter that was set in an earlier one is set again.
	epoch uint64
}

// A managerPoll is the claim of a subscription that gets no Reports. It has nothing at the SA.
type managerPoll struct{}

func (managerPoll) String() string { return "the check of the subnet manager" }

func (managerPoll) withdraw(context.Context, *Client) error { return nil }

// isRefusal reports whether the SA answered, and will not do what was asked.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*mad.StatusError](err)
	return refused && !errors.Is(err, mad.StatusBusy)
}

// checkManager asks in one packet who the subnet manager is, and notes a loss if that has changed. It needs the turn.
func (c *Client) checkManager(ctx context.Context) error {
	last := &c.continuity
	if !last.checked.IsZero() && time.Since(last.checked) < c.config.CheckInterval/8 {
		return nil // the claims of one round share a check
	}
	record, err := Get(ctx, c, wire.SM.LID.Is(c.Port().SMLID))
	if err != nil && !isRefusal(err) {
		return err
	}
	port := c.Port()
	if cause := last.change(port, record.SMInfo); cause != nil {
		last.epoch++
		c.inbox.noteLoss(cause)
	}
	last.checked, last.port, last.manager = time.Now(), port, record.SMInfo
	return nil
}

func (last *continuity) change(port mad.Port, manager wire.SMInfo) error {
	known := manager.GUID != 0 && last.manager.GUID != 0
	switch {
	case last.checked.IsZero():
		return nil
	case port.SMLID != last.port.SMLID:
		return fmt.Errorf("the subnet manager moved from LID %d to LID %d", last.port.SMLID, port.SMLID)
	case known && manager.GUID != last.manager.GUID:
		return fmt.Errorf("the subnet manager changed from %v to %v", last.manager.GUID, manager.GUID)
	case known && int32(manager.ActivityCount-last.manager.ActivityCount) < 0: // the count wraps
		return errors.New("the subnet manager restarted")
	case port.LID != last.port.LID || port.GID != last.port.GID:
		return errors.New("the local port has a new address")
	}
	return nil
}

// checkFilter notes a loss unless the SA still has f, and returns whether it is
// known to. Setting f again would not tell: the answer is the same either way.
func (c *Client) checkFilter(ctx context.Context, f noticeFilter) (listed bool, _ error) {
	for record, err := range Table(ctx, c, wire.Subscription.SubscriberGID.Is(c.Port().GID)) {
		if isRefusal(err) {
			return false, nil // the record is optional, and checkManager remains
		} else if err != nil {
			return false, err
		}
		// An SA hides the QPN, and may keep a time of its own.
		record.Subscribe, record.QPN, record.RespTime = f.Subscribe, f.QPN, f.RespTime
		listed = listed || noticeFilter(record.InformInfo) == f
	}
	if !listed {
		c.inbox.noteLoss(errors.New("the SA had dropped the subscription, as it does when the subnet manager restarts"))
	}
	return listed, nil
}

// filterRenewal returns what keeps f at the SA, which has just granted it. It needs the turn.
func (c *Client) filterRenewal(f noticeFilter) func(context.Context) error {
	epoch := c.continuity.epoch
	return c.notingOutages(func(ctx context.Context) error {
		err := c.checkManager(ctx)
		listed := false
		if err == nil {
			listed, err = c.checkFilter(ctx, f)
		}
		if listed && epoch == c.continuity.epoch {
			return nil
		}
		if setErr := f.set(ctx, c); setErr != nil {
			return setErr
		}
		if epoch = c.continuity.epoch; err != nil {
			c.inbox.noteLoss(fmt.Errorf("the subscription could not be checked: %w", err))
		}
		return nil
	})
}

// notingOutages notes a loss when renew begins to fail, and again when it
// works: only then can the user read what has changed.
func (c *Client) notingOutages(renew func(context.Context) error) func(context.Context) error {
	failing := false
	return func(ctx context.Context) error {
		err := renew(ctx)
		switch {
		case ctx.Err() != nil:
			return err
		case err != nil && !failing:
			c.inbox.noteLoss(fmt.Errorf("out of touch with the SA: %w", err))
		case err == nil && failing:
			c.inbox.noteLoss(errOutageOver)
		}
		failing = err != nil
		return err
	}
}

// subscribeOrPoll is Subscribe, but if another agent owns the port's Reports it
// returns a subscription with no filters, which gets only the losses.
func (c *Client) subscribeOrPoll(ctx context.Context, traps ...wire.TrapNumber) (*Subscription, error) {
	s, err := c.Subscribe(ctx, traps...)
	if !errors.Is(err, mad.ErrRouteTaken) {
		return s, err
	}
	if err := c.claims.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer c.claims.endTurn()
	if err := c.checkManagerAtStart(ctx); err != nil {
		return nil, fmt.Errorf("begin %v: %w", managerPoll{}, err)
	}
	if _, failure := c.claims.status(c.claims.find(managerPoll{})); failure != nil {
		c.inbox.noteLoss(errOutageOver)
	}
	c.inbox.announceLoss()
	s = newSubscription(c, nil)
	c.inbox.add(s)
	s.begun.Store(true)
	s.holder.hold(c.claims.note(managerPoll{}, false), c.config.CheckInterval, c.notingOutages(c.checkManager))
	return s, nil
}

// checkManagerAtStart gives a new subscription a first reading to compare later ones with. It needs the turn.
func (c *Client) checkManagerAtStart(ctx context.Context) error {
	if !c.inbox.anyBegun() {
		c.continuity.checked = time.Time{} // nobody has missed what changed before now
	}
	return c.checkManager(ctx)
}
