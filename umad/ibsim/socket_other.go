//go:build !linux

package ibsim

import (
	"errors"
	"net"
	"syscall"
)

// Dial refuses other systems before it reaches any of this.

func connectSocket(*net.UnixConn, string) error { return errors.ErrUnsupported }

func sendEmpty(syscall.RawConn) error { return errors.ErrUnsupported }

func hasUnread(*net.UnixConn) bool { return false }
