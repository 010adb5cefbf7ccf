package verbs

import (
	"context"
	"errors"
	"syscall"
)

// A Channel carries the events that wake [CQ.Wait], for any number of CQs. Its
// one goroutine reads and acknowledges each event as it comes.
type Channel struct {
	resource
	handle  ChannelHandle
	cqs     map[CQHandle]*CQ
	stop    context.CancelFunc
	stopped chan struct{}
	err     error // why the reader gave up
}

// NewChannel makes a completion channel.
func (c *Context) NewChannel() (*Channel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.usable(); err != nil {
		return nil, err
	}
	handle, err := c.device.CreateChannel()
	if err != nil {
		return nil, wrap(err, "create", "channel")
	}
	ctx, stop := context.WithCancel(context.Background())
	ch := &Channel{handle: handle, cqs: map[CQHandle]*CQ{}, stop: stop, stopped: make(chan struct{})}
	c.add(&ch.resource, kindChannel, "channel", ch.teardown)
	go ch.read(ctx)
	return ch, nil
}

// Close destroys the channel, or returns an [InUseError] while it has CQs.
func (ch *Channel) Close() error { return ch.close() }

func (ch *Channel) teardown() (bool, error) {
	ch.stop()
	ch.owner.mu.Unlock()
	<-ch.stopped
	ch.owner.mu.Lock()
	return ch.destroyed(ch.owner.device.DestroyChannel(ch.handle), ch.err)
}

func (ch *Channel) read(ctx context.Context) {
	defer close(ch.stopped)
	for {
		err := ch.owner.device.WaitEvent(ctx, ch.handle)
		if ctx.Err() != nil || !ch.dispatch(err) {
			return
		}
	}
}

// dispatch acts on the result of a WaitEvent, and reports whether to read on.
func (ch *Channel) dispatch(err error) bool {
	ch.owner.mu.Lock()
	defer ch.owner.mu.Unlock()
	for err == nil {
		err = ch.takeEvent()
	}
	if errors.Is(err, syscall.EAGAIN) {
		return true
	}
	ch.err = wrap(err, "read events of", ch.name)
	for _, cq := range ch.cqs {
		cq.wakeAll()
	}
	return false
}

// takeEvent gets and acknowledges an event in one hold of the lock, so that no
// CQ is ever destroyed between the two.
func (ch *Channel) takeEvent() error {
	handle, err := ch.owner.device.GetEvent(ch.handle)
	if err != nil {
		return err
	}
	if cq := ch.cqs[handle]; cq != nil {
		cq.wakeAll()
	}
	return ch.owner.device.AckEvent(handle)
}
