package verbs

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/madstack/madstack/verbs/internal/fifo"
)

// A CQ is a completion queue, which any number of QPs may share. It cannot
// overrun: work is refused unless the CQ has room for its completion.
type CQ struct {
	resource
	handle  CQHandle
	channel *Channel
	size    int

	posters map[WorkID]*QP         // of the work that the device holds, by token
	ready   fifo.Queue[Completion] // taken from the device, not yet collected
	waiters atomic.Int32
	wake    chan struct{}       // holds a token when a waiter should look again
	ended   map[*resource]error // the QPs whose watched connections have, and why
}

// NewCQ makes a CQ with room for size completions: the sum of the depths of the
// queues that use it is always enough. With a nil channel it can only be polled.
func (c *Context) NewCQ(size int, channel *Channel) (*CQ, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.usable(); err != nil {
		return nil, err
	}
	if size < 1 || size > maxCount {
		return nil, fmt.Errorf("CQ size %d is not from 1 to %d", size, maxCount)
	}
	var events ChannelHandle
	var uses []*resource
	if channel != nil {
		if err := channel.usableIn(c); err != nil {
			return nil, err
		}
		events, uses = channel.handle, []*resource{&channel.resource}
	}
	handle, err := c.device.CreateCQ(size, events)
	if err != nil {
		return nil, fmt.Errorf("create CQ of %d entries: %w", size, err)
	}
	cq := &CQ{handle: handle, channel: channel, size: size, posters: map[WorkID]*QP{}, wake: make(chan struct{}, 1)}
	c.add(&cq.resource, kindCQ, "CQ", cq.teardown, uses...)
	if channel != nil {
		channel.cqs[handle] = cq
	}
	return cq, nil
}

// Close destroys the CQ with any completions left in it, and ends each Wait
// with [ErrClosed]. While QPs use the CQ it returns an [InUseError].
func (cq *CQ) Close() error { return cq.close() }

func (cq *CQ) teardown() (bool, error) {
	cq.wakeAll()
	if cq.channel != nil {
		delete(cq.channel.cqs, cq.handle)
	}
	return cq.destroyed(cq.owner.device.DestroyCQ(cq.handle))
}

// Poll returns the oldest completion, if there is one, without waiting.
func (cq *CQ) Poll() (completion Completion, ok bool, err error) {
	cq.owner.mu.Lock()
	defer cq.owner.mu.Unlock()
	return cq.take()
}

// Wait returns the oldest completion, waiting for one if need be. Work that
// failed is a completion like any other: see [Completion.Err]. When Wait itself
// returns an error, such as ctx's or [ErrClosed], it has consumed nothing.
// To have it end with the connection, call [QP.Watch].
func (cq *CQ) Wait(ctx context.Context) (Completion, error) {
	cq.waiters.Add(1)
	defer cq.leave()
	for ctx.Err() == nil {
		completion, wake, err := cq.takeOrArm()
		if wake == nil {
			return completion, err
		}
		select {
		case <-wake: // the event may be stale, or another waiter quicker
		case <-ctx.Done():
		}
	}
	return Completion{}, ctx.Err()
}

// takeOrArm returns a completion, an error, or a channel to sleep on.
func (cq *CQ) takeOrArm() (Completion, <-chan struct{}, error) {
	cq.owner.mu.Lock()
	defer cq.owner.mu.Unlock()
	if cq.channel == nil {
		return Completion{}, nil, fmt.Errorf("%s has no channel to wait on: use Poll", cq.name)
	}
	if completion, ok, err := cq.take(); ok || err != nil {
		return completion, nil, err
	}
	if err := cq.endedErr(); err != nil {
		return Completion{}, nil, err
	}
	if cq.channel.err != nil {
		return Completion{}, nil, cq.channel.err
	}
	if err := cq.owner.device.ArmCQ(cq.handle); err != nil {
		return Completion{}, nil, wrap(err, "arm", cq.name)
	}
	// What arrived between the poll and the arming raises no event.
	if completion, ok, err := cq.take(); ok || err != nil {
		return completion, nil, err
	}
	select {
	case <-cq.wake: // left by work that has been collected since
	default:
	}
	return Completion{}, cq.wake, nil
}

// wakeAll wakes one waiter, which either finds nothing and arms the CQ for all
// of them, or leaves and so wakes the next.
func (cq *CQ) wakeAll() {
	select {
	case cq.wake <- struct{}{}:
	default:
	}
}

func (cq *CQ) leave() {
	if cq.waiters.Add(-1) > 0 {
		cq.wakeAll()
	}
}

func (cq *CQ) take() (Completion, bool, error) {
	if err := cq.usable(); err != nil {
		return Completion{}, false, err
	}
	for cq.ready.Len() == 0 {
		if ok, err := cq.reap(); !ok || err != nil {
			return Completion{}, false, err
		}
	}
	return cq.ready.Pop(), true, nil
}

// reap moves one completion from the device to ready, if the device has one.
func (cq *CQ) reap() (bool, error) {
	raw, ok, err := cq.owner.device.PollCQ(cq.handle)
	if !ok || err != nil {
		return false, wrap(err, "poll", cq.name)
	}
	qp := cq.posters[raw.ID]
	if qp == nil {
		return true, nil // a late flush of work that Reset or Close has completed
	}
	qp.complete(raw)
	if raw.Status != StatusSuccess {
		return true, qp.fail()
	}
	return true, nil
}

func (cq *CQ) drain() error {
	for {
		if ok, err := cq.reap(); !ok || err != nil {
			return err
		}
	}
}
