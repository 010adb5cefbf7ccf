package mad

import (
	"context"
	"time"
)

// Wait is the waiting half of [Pipeline.Next], for a caller with deadlines of
// its own. It sends what fits the window, and returns how many results Next can
// then give at once. That is 0 only if the pipeline is empty, or wake delivered first.
func (p *Pipeline[T]) Wait(ctx context.Context, wake <-chan time.Time) int {
	for woken := false; p.Len() > 0 && p.collected.Len() == 0; {
		err := cancellation(ctx)
		if p.exchange(err); p.collected.Len() > 0 || woken {
			break
		}
		cancelled := ctx.Done()
		if err != nil {
			cancelled = nil // only the transport is left to wait for
		}
		select {
		case <-p.group.wake:
		case <-cancelled:
		case <-wake:
			woken = true
		}
	}
	return p.collected.Len()
}
