//go:build ibverbs && cgo && linux

package ibverbs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A waiter parks one goroutine in Go's poller until a descriptor is readable.
// It keeps what a wait needs, so that only a new context makes it allocate.
type waiter struct {
	// file is a duplicate of the descriptor, as Go and libibverbs each close their own.
	file    *os.File
	conn    syscall.RawConn
	poll    func(fd uintptr) (done bool)
	pollErr error

	watched <-chan struct{} // the Done of the context that ends waits
	unwatch func()
}

// newWaiter makes fd non-blocking.
func newWaiter(fd int) (*waiter, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	w := &waiter{file: os.NewFile(uintptr(duplicate), "completion channel"), unwatch: func() {}}
	if w.conn, err = w.file.SyscallConn(); err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	w.poll = func(fd uintptr) (ready bool) {
		ready, w.pollErr = readable(fd)
		return ready || w.pollErr != nil
	}
	return w, nil
}

func (w *waiter) wait(ctx context.Context) error {
	if ctx.Done() != w.watched {
		if err := w.watch(ctx); err != nil {
			return err
		}
	}
	err := w.conn.Read(w.poll)
	return cmp.Or(ctx.Err(), err, w.pollErr)
}

// watch makes the end of ctx, and of no earlier context, interrupt reads.
func (w *waiter) watch(ctx context.Context) error {
	w.unwatch()
	w.watched, w.unwatch = nil, func() {}
	if err := w.file.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = w.file.SetReadDeadline(time.Unix(1, 0)) // fails only on a closed file, which ends the wait too
		close(interrupted)
	})
	w.watched, w.unwatch = ctx.Done(), func() {
		if !stop() {
			<-interrupted // or its deadline could end the next wait
		}
	}
	return nil
}

func (w *waiter) close() error {
	w.unwatch()
	return w.file.Close()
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
