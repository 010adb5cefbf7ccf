package ibsimwire

import (
	"cmp"
	"errors"
	"net"
	"os"
	"structs"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	_      structs.HostLayout
	header unix.Msghdr
	length uint32
}

// A batch is frames, ready for sendmmsg or recvmmsg. It points into itself, so it cannot be copied.
type batch struct {
	frames   [BatchSize]Frame
	vectors  [BatchSize]unix.Iovec
	messages [BatchSize]mmsghdr
}

func (b *batch) init() {
	for i := range b.frames {
		b.vectors[i].Base = &b.frames[i][0]
		b.vectors[i].SetLen(FrameSize)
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

// ReadFrames lends deliver each batch that arrives, until the socket fails or is
// closed. A read deadline ends it too, once it has delivered all that had arrived.
func ReadFrames(conn *net.UnixConn, deliver func([]*Frame)) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	b := new(batch)
	b.init()
	whole := make([]*Frame, 0, BatchSize)
	var failure error
	var pace pacer
	// Staying inside one Read keeps the poller's edge, which saves a call that only finds EAGAIN.
	drain := func(fd uintptr) (done bool) {
		pace.wait()
		n, errno := b.transfer(unix.SYS_RECVMMSG, fd, 0, BatchSize)
		pace.note(n)
		if errno == unix.EAGAIN {
			return false
		} else if errno != 0 {
			failure = os.NewSyscallError("recvmmsg", errno)
			return true
		}
		whole = whole[:0]
		for i := range n {
			if m := &b.messages[i]; m.length == FrameSize && m.header.Flags&unix.MSG_TRUNC == 0 {
				whole = append(whole, &b.frames[i])
			}
		}
		deliver(whole)
		// The pacer's wait stands in for the poller's, so that a batch costs one sleep and ibsim no wake-up.
		return n == BatchSize || pace.gathering
	}
	for err == nil && failure == nil {
		err = raw.Read(drain)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = raw.Control(func(fd uintptr) { // a closed socket has nothing left
			for more := true; more; {
				more = drain(fd) && failure == nil
			}
		})
	}
	return cmp.Or(failure, err)
}

// A Writer sends its frames. The arguments of its callback are fields, so that no call allocates.
type Writer struct {
	batch
	raw      syscall.RawConn
	callback func(fd uintptr) bool
	next     int
	end      int
	wait     bool
	errno    syscall.Errno
}

// NewWriter returns a writer on a connected socket.
func NewWriter(conn *net.UnixConn) *Writer {
	w := new(Writer)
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

// Frame returns one of the writer's [BatchSize] frames, to be filled in.
func (w *Writer) Frame(i int) *Frame { return &w.frames[i] }

// Write sends some of the frames in [from, to), and returns the index of the first that it did not.
// With wait, it sends at least one or fails.
func (w *Writer) Write(from, to int, wait bool) (int, error) {
	w.next, w.end, w.wait = from, to, wait
	err := w.raw.Write(w.callback)
	if err == nil && w.errno != 0 && w.errno != unix.EAGAIN {
		err = os.NewSyscallError("sendmmsg", w.errno)
	}
	return w.next, err
}

// Answer sends c from the control socket to a client's. It never waits.
func Answer(conn *net.UnixConn, to string, c Control) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		err = unix.Sendto(int(fd), c.Bytes(), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, &unix.SockaddrUnix{Name: to})
	})
	return cmp.Or(closed, os.NewSyscallError("sendto", err))
}
