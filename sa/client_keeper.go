package sa

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const defaultCheckInterval = 10 * time.Second

// A keeper is the goroutine that asserts a client's claims again and again.
// Nothing on the wire reliably tells of a restart that kept the subnet
// manager's LID, and an assertion costs one request, as a question would.
type keeper struct {
	client *Client
	cancel context.CancelFunc
	done   chan struct{}

	// The claim set's mutex guards these.
	timer *time.Timer
	next  time.Time // when the timer fires; zero if it is not set
}

func startKeeper(c *Client) *keeper {
	ctx, cancel := context.WithCancel(context.Background())
	k := &keeper{client: c, cancel: cancel, done: make(chan struct{}), timer: time.NewTimer(c.config.CheckInterval)}
	go k.run(ctx)
	return k
}

func (k *keeper) stop() {
	k.cancel()
	<-k.done
}

func (k *keeper) wakeBy(due time.Time) {
	if k.next.IsZero() || due.Before(k.next) {
		k.next = due
		k.timer.Reset(time.Until(due))
	}
}

func (k *keeper) run(ctx context.Context) {
	defer close(k.done)
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.client.service.Done():
			return
		case <-k.timer.C:
		}
		// This finds a new SM without a timeout. If it fails, so will the assertions, which report it.
		_, _ = k.client.refresh(ctx)
		// One draw for the round keeps its claims together, while hosts that began together drift apart.
		share := 1 - rand.Float64()/4
		for _, cl := range k.dueClaims() {
			k.renew(ctx, cl, share)
		}
		// Only now, so that whoever reads the tables on hearing of it is subscribed again.
		k.client.inbox.announceLoss()
	}
}

// dueClaims returns the claims to assert now, longest due first, and sets the timer for the others.
func (k *keeper) dueClaims() (due []*claim) {
	s := &k.client.claims
	s.mu.Lock()
	defer s.mu.Unlock()
	k.next = time.Time{}
	now := time.Now()
	for _, cl := range s.byKey {
		switch {
		case len(cl.holders) == 0:
		case cl.due.Sub(now) > cl.period/8: // those nearly due share this round
			k.wakeBy(cl.due)
		default:
			due = append(due, cl)
		}
	}
	slices.SortFunc(due, func(a, b *claim) int { return a.due.Compare(b.due) })
	return due
}

// renew asserts a claim, and has it asserted again after a share of its period.
func (k *keeper) renew(ctx context.Context, cl *claim, share float64) {
	s, log := &k.client.claims, k.client.config.Logger
	if s.takeTurn(ctx) != nil {
		return
	}
	defer s.endTurn()
	s.mu.Lock()
	assert, held, failed := cl.assert, len(cl.holders) > 0, cl.err != nil
	s.mu.Unlock()
	if !held {
		return
	}
	began := time.Now()
	err := assert(ctx)
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		if err = fmt.Errorf("renew %v: %w", cl.key, err); !failed {
			log.Warn("cannot renew at the SA; still trying", "error", err)
		}
	case failed:
		log.Info("restored at the SA", "what", cl.key.String())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	cl.err, cl.due = err, began.Add(time.Duration(share*float64(cl.period)))
	k.wakeBy(cl.due)
}
