package ibsim

import (
	"cmp"
	"net"
	"os"
	"structs"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/internal/ibsimwire"
)

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	_      structs.HostLayout
	header unix.Msghdr
	length uint32
}

// A batch is frames, ready for sendmmsg or recvmmsg. It points into itself, so it cannot be copied.
type batch struct {
	frames   [batchSize]ibsimwire.Frame
	vectors  [batchSize]unix.Iovec
	messages [batchSize]mmsghdr
}

func (b *batch) init() {
	for i := range b.frames {
		b.vectors[i].Base = &b.frames[i][0]
		b.vectors[i].SetLen(ibsimwire.FrameSize)
		b.messages[i].header.Iov = &b.vectors[i]
		b.messages[i].header.SetIovlen(1)
	}
}

// transfer moves some of frames[from:to]. It never blocks, so the scheduler need not be told.
func (b *batch) transfer(call, fd uintptr, from, to int) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&b.messages[from])), uintptr(to-from),
			unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			return int(n), 0
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// readFrames lends deliver each batch that arrives, until the socket fails or is closed.
func readFrames(conn *net.UnixConn, deliver func([]*ibsimwire.Frame)) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	b := new(batch)
	b.init()
	whole := make([]*ibsimwire.Frame, 0, batchSize)
	var failure error
	// Staying inside one Read keeps the poller's edge, which saves a call that only finds EAGAIN.
	drain := func(fd uintptr) (done bool) {
		n, errno := b.transfer(unix.SYS_RECVMMSG, fd, 0, batchSize)
		if errno == unix.EAGAIN {
			return false
		} else if errno != 0 {
			failure = os.NewSyscallError("recvmmsg", errno)
			return true
		}
		whole = whole[:0]
		for i := range n {
			if m := &b.messages[i]; m.length == ibsimwire.FrameSize && m.header.Flags&unix.MSG_TRUNC == 0 {
				whole = append(whole, &b.frames[i])
			}
		}
		deliver(whole)
		return n == batchSize
	}
	for err == nil && failure == nil {
		err = raw.Read(drain)
	}
	return cmp.Or(failure, err)
}

// A writer sends its frames. The arguments of its callback are fields, so that no call allocates.
type writer struct {
	batch
	raw      syscall.RawConn
	callback func(fd uintptr) bool
	next     int
	end      int
	wait     bool
	errno    syscall.Errno
}

func newWriter(conn *net.UnixConn) *writer {
	w := new(writer)
	w.init()
	w.raw, _ = conn.SyscallConn() // fails only for a nil conn
	w.callback = func(fd uintptr) (done bool) {
		var n int
		n, w.errno = w.transfer(unix.SYS_SENDMMSG, fd, w.next, w.end)
		w.next += n
		return w.errno != unix.EAGAIN || !w.wait
	}
	return w
}

// write sends some of frames[from:to], and returns the index of the first that it did not.
// With wait, it sends at least one or fails.
func (w *writer) write(from, to int, wait bool) (int, error) {
	w.next, w.end, w.wait = from, to, wait
	err := w.raw.Write(w.callback)
	if err == nil && w.errno != 0 && w.errno != unix.EAGAIN {
		err = os.NewSyscallError("sendmmsg", w.errno)
	}
	return w.next, err
}

// connectSocket gives a bound socket its peer, which package net can do only at its creation.
func connectSocket(conn *net.UnixConn, address string) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = unix.Connect(int(fd), &unix.SockaddrUnix{Name: address}) })
	return cmp.Or(closed, os.NewSyscallError("connect", err))
}

// sendEmpty sends a datagram of no bytes, without waiting.
func sendEmpty(raw syscall.RawConn) error {
	var err error
	closed := raw.Control(func(fd uintptr) { err = unix.Send(int(fd), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
	return cmp.Or(closed, err)
}

// hasUnread reports whether the peer has yet to read something that conn sent.
func hasUnread(conn *net.UnixConn) bool {
	queued := 0
	if raw, err := conn.SyscallConn(); err == nil {
		// On any failure there is nothing to wait for.
		_ = raw.Control(func(fd uintptr) {
			n, _ := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
			queued = int(n)
		})
	}
	return queued > 0
}
