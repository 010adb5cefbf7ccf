package ibsim

import (
	"cmp"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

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
