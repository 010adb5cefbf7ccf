package linkctl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

const (
	pollInterval = 100 * time.Millisecond
	// knowsExtendedSpeeds is the bit of the modifier without which a port may ignore the fields of FDR and up.
	knowsExtendedSpeeds = 1 << 31
)

// errSkipped is the error of the steps after one that failed.
var errSkipped = errors.New("was left alone")

// A Result is what became of a step.
type Result struct {
	Step
	// Now is the port as it was last read back, or nil if it was not.
	Now *snapshot.Port
	// Written is set if the port took the Set, or may have.
	Written bool
	// Err ends a sentence about the port, if that is not as it should be.
	Err error

	unanswered error // the Set's timeout
	wentDown   bool
}

// Apply carries out the plan, whatever its objections. The snapshot must be a sweep from the client's port.
//
// It takes down one link at a time, waits up to wait for it to be as it should, and stops at the
// first that is not. Ports that had no link are awaited together, at the end.
func (plan *Plan) Apply(ctx context.Context, client *qp0.Client, wait time.Duration) []Result {
	w := writer{plan, client}
	results := make([]Result, len(plan.Steps))
	var training []*Result
	stopped := false
	for i, step := range plan.Steps {
		r := &results[i]
		if r.Step = step; stopped || ctx.Err() != nil {
			r.Err = errSkipped
			continue
		}
		switch r.Err = w.write(ctx, r); {
		case r.Err != nil:
			stopped = true
		case plan.action == Disable || plan.action != Enable && step.Port.HasLink():
			r.Err = w.await(ctx, r, time.Now().Add(wait))
			stopped = r.Err != nil
		default:
			training = append(training, r)
		}
	}
	deadline := time.Now().Add(wait)
	for _, r := range training {
		r.Err = w.await(ctx, r, deadline)
	}
	return results
}

type writer struct {
	*Plan
	client *qp0.Client
}

func (w writer) target(p *snapshot.Port) qp0.Target { return qp0.Target{Path: w.routes.to(p).path} }

func (w writer) write(ctx context.Context, r *Result) error {
	if r.Needless {
		return nil
	}
	if peer, lifted := r.Port.Peer, w.limit.lifted(); w.action == Set && peer != nil && lifted != (Limit{}) {
		if err := w.liftAt(ctx, peer, lifted); err != nil {
			return fmt.Errorf("was left alone, since its peer could not be set: %w", err)
		}
	}
	now, err := w.identify(ctx, r.Port)
	if err != nil {
		return fmt.Errorf("was left alone: %w", err)
	}
	if now.State > mad.PortDown && !r.Port.HasLink() || isDisabled(now) && !isDisabled(r.Port) {
		return fmt.Errorf("was left alone: it has become %s since the sweep", Condition(now))
	}
	set := now.Info.ForSet()
	switch {
	case w.action == Disable:
		set.PhysState = wire.PhysDisabled
	case w.action == Enable || !isDisabled(now):
		set.PhysState = wire.PhysPolling
	}
	if w.action == Set {
		w.limit.put(&set, r.Port.EndPort().Info)
	}
	err = w.client.Set(ctx, w.target(r.Port), &set, modifier(r.Port))
	if _, refused := errors.AsType[*mad.StatusError](err); refused {
		r.Now, _ = w.read(ctx, r.Port) // the refusal is the news
		return fmt.Errorf("refused the change: %w", err)
	}
	// Without an answer, only reading back can tell whether the port obeyed.
	r.Written, r.unanswered = true, err
	r.wentDown = now.State == mad.PortDown || isDisabled(now) || err == nil && set.State < now.State
	return nil
}

// liftAt changes what p has enabled, and leaves its link up.
func (w writer) liftAt(ctx context.Context, p *snapshot.Port, lifted Limit) error {
	now, err := w.identify(ctx, p)
	if err != nil {
		return err
	}
	if p.EndPort().Info == nil {
		return errors.New("its capabilities were not read")
	}
	if lifted.verify(now) == nil {
		return nil
	}
	set := now.Info.ForSet()
	lifted.put(&set, p.EndPort().Info)
	return w.client.Set(ctx, w.target(p), &set, modifier(p))
}

func modifier(p *snapshot.Port) uint32 {
	if p.EndPort().Info.CapabilityMask&wire.CapExtendedSpeeds != 0 {
		return uint32(p.Number) | knowsExtendedSpeeds
	}
	return uint32(p.Number)
}

// identify checks that the route still leads to p, and reads it. A Set writes every field, so it
// must start from this reading: the snapshot's lacks the M_Key, and what the manager has set since.
func (w writer) identify(ctx context.Context, p *snapshot.Port) (*snapshot.Port, error) {
	var node wire.NodeInfo
	if err := w.client.Get(ctx, w.target(p), &node, 0); err != nil {
		return nil, err
	}
	if node.NodeGUID != p.Node.Info.NodeGUID || !p.Node.IsSwitch() && node.LocalPort != p.Number {
		return nil, fmt.Errorf("%v now leads to port %d of %v", w.target(p), node.LocalPort, node.NodeGUID)
	}
	return w.read(ctx, p)
}

// read returns a copy of p as it is now.
func (w writer) read(ctx context.Context, p *snapshot.Port) (*snapshot.Port, error) {
	node := *p.Node // so that an adapter's port is its own end port
	node.Ports = slices.Clone(node.Ports)
	now := &node.Ports[p.Number]
	now.Node = &node
	now.Info, now.Mellanox = new(wire.PortInfo), nil
	if err := w.client.Get(ctx, w.target(p), now.Info, uint32(p.Number)); err != nil {
		return nil, err
	}
	if p.Mellanox != nil {
		now.Mellanox = new(wire.MellanoxPortInfo)
		if err := w.client.Get(ctx, w.target(p), now.Mellanox, uint32(p.Number)); err != nil {
			return nil, err
		}
	}
	now.Interpret()
	return now, nil
}

// await reads the port back until it is as it should be, or the deadline passes.
func (w writer) await(ctx context.Context, r *Result, deadline time.Time) (err error) {
	for {
		if r.Now, err = w.read(ctx, r.Port); err != nil {
			err = fmt.Errorf("could not be read back: %w", err)
		} else if err = w.settled(r); err == nil {
			break
		}
		if r.Needless || !time.Now().Before(deadline) || ctx.Err() != nil {
			if r.unanswered != nil {
				err = fmt.Errorf("%w; the Set went unanswered: %w", err, r.unanswered)
			}
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
	if w.action == Set {
		return w.limit.verify(r.Now)
	}
	return nil
}

// settled returns what the port has yet to do.
func (w writer) settled(r *Result) error {
	now := r.Now
	// A slow switch still shows the old link for a while, and its logical state for longer.
	r.wentDown = r.wentDown || now.State < r.Port.State
	switch {
	case isDisabled(now) && (w.action == Disable || w.action == Set && isDisabled(r.Port)):
	case isDisabled(now) || w.action == Disable:
		return fmt.Errorf("is %s", Condition(now))
	case now.State == mad.PortDown || now.Info.PhysState != wire.PhysLinkUp:
		return fmt.Errorf("has no link (%v): the far end may be disabled, off or unplugged", now.Info.PhysState)
	case r.Written && !r.wentDown && r.Port.State == mad.PortActive:
		return errors.New("was not seen to go down")
	case r.Written && !r.wentDown && r.unanswered != nil:
		return errors.New("may not have trained again")
	case now.State != mad.PortActive && w.hasMaster:
		return fmt.Errorf("is %v: it has a link, which the subnet manager has not made active", now.State)
	}
	return nil
}

// Condition describes a port that was read, as in "Active at 4x NDR", "Polling" or "Disabled".
func Condition(p *snapshot.Port) string {
	if p.State > mad.PortDown && p.Info.PhysState == wire.PhysLinkUp {
		return fmt.Sprintf("%v at %v", p.State, p.Rate)
	}
	return p.Info.PhysState.String()
}
