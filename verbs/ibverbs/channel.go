//go:build ibverbs && cgo && linux

package ibverbs

// #include <infiniband/verbs.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/verbs"
)

type channel struct {
	c *C.struct_ibv_comp_channel
	// file is a duplicate of c's descriptor, as Go and libibverbs each close their own.
	file *os.File
}

func (d *device) CreateChannel() (verbs.ChannelHandle, error) {
	if d.context == nil {
		return 0, errClosed
	}
	c, errno := C.ibv_create_comp_channel(d.context)
	if c == nil {
		return 0, failure("ibv_create_comp_channel", errno)
	}
	file, err := pollable(int(c.fd))
	if err != nil {
		return 0, errors.Join(err, destroyChannel(c))
	}
	return d.channels.add(&channel{c, file}), nil
}

// pollable makes fd non-blocking, and returns a duplicate that is in Go's poller.
func pollable(fd int) (*os.File, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(duplicate), "completion channel"), nil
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
	return c.file.Close()
}

func (d *device) WaitEvent(ctx context.Context, handle verbs.ChannelHandle) error {
	c, err := d.channels.get(handle)
	if err != nil {
		return err
	}
	conn, err := c.file.SyscallConn()
	if err != nil {
		return err
	}
	if err := c.file.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.file.SetReadDeadline(time.Unix(1, 0)) // fails only on a closed file, which ends the wait too
		close(interrupted)
	})
	var pollErr error
	err = conn.Read(func(fd uintptr) (ready bool) {
		ready, pollErr = readable(fd)
		return ready || pollErr != nil
	})
	if !stop() {
		<-interrupted // or its deadline could end the next wait
		return ctx.Err()
	}
	return cmp.Or(err, pollErr)
}

// readable looks for an event without taking it: Go's poller reports only new ones.
func readable(fd uintptr) (bool, error) {
	for {
		fds := [...]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if n, err := unix.Poll(fds[:], 0); !errors.Is(err, unix.EINTR) {
			return n > 0, os.NewSyscallError("poll", err)
		}
	}
}

func (d *device) GetEvent(handle verbs.ChannelHandle) (verbs.CQHandle, error) {
	c, err := d.channels.get(handle)
	if err != nil {
		return 0, err
	}
	var cq *C.struct_ibv_cq
	var unused unsafe.Pointer
	code, errno := C.ibv_get_cq_event(c.c, &cq, &unused)
	return d.cqHandles[cq], result("ibv_get_cq_event", code, errno)
}

func (d *device) AckEvent(handle verbs.CQHandle) error {
	cq, err := d.cqs.get(handle)
	if err == nil {
		C.ibv_ack_cq_events(cq, 1)
	}
	return err
}
