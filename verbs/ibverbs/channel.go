//go:build ibverbs && cgo && linux

package ibverbs

/*
#cgo noescape ibv_get_cq_event
#cgo nocallback ibv_get_cq_event
#include <infiniband/verbs.h>
*/
import "C"

import (
	"context"
	"errors"
	"syscall"
	"unsafe"

	"github.com/madstack/madstack/verbs"
)

type channel struct {
	c *C.struct_ibv_comp_channel
	*waiter
}

func (d *device) CreateChannel() (verbs.ChannelHandle, error) {
	if d.context == nil {
		return 0, errClosed
	}
	c, errno := C.ibv_create_comp_channel(d.context)
	if c == nil {
		return 0, failure("ibv_create_comp_channel", errno)
	}
	w, err := newWaiter(int(c.fd))
	if err != nil {
		return 0, errors.Join(err, destroyChannel(c))
	}
	return d.channels.add(&channel{c, w}), nil
}

func destroyChannel(c *C.struct_ibv_comp_channel) error {
	code, errno := C.ibv_destroy_comp_channel(c)
	return result("ibv_destroy_comp_channel", code, errno)
}

func (d *device) DestroyChannel(handle verbs.ChannelHandle) error {
	c, err := d.channels.remove(handle, func(c *channel) error { return destroyChannel(c.c) })
	if err != nil {
		return err
	}
	return c.close()
}

func (d *device) WaitEvent(ctx context.Context, handle verbs.ChannelHandle) error {
	c, err := d.channels.get(handle)
	if err != nil {
		return err
	}
	return c.wait(ctx)
}

func (d *device) GetEvent(handle verbs.ChannelHandle) (verbs.CQHandle, error) {
	c, err := d.channels.get(handle)
	if err != nil {
		return 0, err
	}
	var cq *C.struct_ibv_cq
	var unused unsafe.Pointer
	code, errno := C.ibv_get_cq_event(c.c, &cq, &unused)
	if code != 0 && errors.Is(errno, syscall.EAGAIN) {
		return 0, syscall.EAGAIN // bare, because it ends every round of events and wrapping allocates
	}
	return d.cqHandles[cq], result("ibv_get_cq_event", code, errno)
}

func (d *device) AckEvent(handle verbs.CQHandle) error {
	cq, err := d.cqs.get(handle)
	if err == nil {
		C.ibv_ack_cq_events(cq, 1)
	}
	return err
}
