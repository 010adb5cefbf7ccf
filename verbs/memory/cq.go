package memory

import (
	"context"
	"fmt"
	"syscall"

	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/fifo"
)

var errOverrun = fmt.Errorf("CQ overrun: %w", syscall.EOVERFLOW)

type channel struct {
	users  int
	events fifo.Queue[verbs.CQHandle]
	signal chan struct{} // holds a token when events may have grown
}

type completionQueue struct {
	handle         verbs.CQHandle
	channel        *channel
	size           int
	users          int
	entries        fifo.Queue[entry]
	armed, overrun bool
	unacknowledged int
}

// An entry holds its place in the work queue until it is polled.
type entry struct {
	verbs.Completion
	queue *workQueue
}

func (cq *completionQueue) add(e entry) {
	if cq.entries.Len() == cq.size {
		cq.overrun = true
	} else {
		cq.entries.Push(e)
	}
	if !cq.armed || cq.channel == nil {
		return
	}
	cq.armed = false
	cq.channel.events.Push(cq.handle)
	select {
	case cq.channel.signal <- struct{}{}:
	default:
	}
}

func (d *device) CreateChannel() (handle verbs.ChannelHandle, err error) {
	err = d.locked(func() error {
		handle = verbs.ChannelHandle(d.network.newHandle())
		d.channels[handle] = &channel{signal: make(chan struct{}, 1)}
		return nil
	})
	return handle, err
}

func (d *device) DestroyChannel(handle verbs.ChannelHandle) error {
	return with(d, d.channels, handle, func(ch *channel) error {
		if ch.users > 0 {
			return syscall.EBUSY
		}
		delete(d.channels, handle)
		return nil
	})
}

func (d *device) WaitEvent(ctx context.Context, handle verbs.ChannelHandle) error {
	for {
		var signal chan struct{}
		err := with(d, d.channels, handle, func(ch *channel) error {
			if ch.events.Len() == 0 {
				signal = ch.signal
			}
			return nil
		})
		if signal == nil {
			return err
		}
		select {
		case <-signal:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *device) GetEvent(handle verbs.ChannelHandle) (cq verbs.CQHandle, err error) {
	err = with(d, d.channels, handle, func(ch *channel) error {
		if ch.events.Len() == 0 {
			return syscall.EAGAIN
		}
		cq = ch.events.Pop()
		d.cqs[cq].unacknowledged++
		return nil
	})
	return cq, err
}

func (d *device) AckEvent(handle verbs.CQHandle) error {
	return with(d, d.cqs, handle, func(cq *completionQueue) error {
		if cq.unacknowledged == 0 {
			return fmt.Errorf("no event to acknowledge: %w", syscall.EINVAL)
		}
		cq.unacknowledged--
		return nil
	})
}

func (d *device) CreateCQ(size int, events verbs.ChannelHandle) (handle verbs.CQHandle, err error) {
	err = d.locked(func() error {
		ch := d.channels[events]
		if size < 1 || size > maxQueue || ch == nil && events != 0 {
			return syscall.EINVAL
		}
		if ch != nil {
			ch.users++
		}
		handle = verbs.CQHandle(d.network.newHandle())
		d.cqs[handle] = &completionQueue{handle: handle, channel: ch, size: size}
		return nil
	})
	return handle, err
}

func (d *device) DestroyCQ(handle verbs.CQHandle) error {
	return with(d, d.cqs, handle, func(cq *completionQueue) error {
		if cq.users > 0 {
			return syscall.EBUSY
		}
		if cq.unacknowledged > 0 {
			return fmt.Errorf("libibverbs would hang on %d unacknowledged events: %w", cq.unacknowledged, syscall.EDEADLK)
		}
		if ch := cq.channel; ch != nil {
			ch.users--
			ch.events.DeleteFunc(func(h verbs.CQHandle) bool { return h == handle })
		}
		delete(d.cqs, handle)
		return nil
	})
}

func (d *device) ArmCQ(handle verbs.CQHandle) error {
	return with(d, d.cqs, handle, func(cq *completionQueue) error {
		cq.armed = true
		return nil
	})
}

func (d *device) PollCQ(handle verbs.CQHandle) (completion verbs.Completion, ok bool, err error) {
	err = with(d, d.cqs, handle, func(cq *completionQueue) error {
		if cq.overrun {
			return errOverrun
		}
		if ok = cq.entries.Len() > 0; ok {
			oldest := cq.entries.Pop()
			oldest.queue.used--
			completion = oldest.Completion
		}
		return nil
	})
	return completion, ok, err
}
