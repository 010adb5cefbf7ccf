//go:build !linux

package ibsim

import (
	"errors"
	"net"
	"syscall"

	"github.com/madstack/madstack/internal/ibsimwire"
)

// Dial refuses other systems before it reaches any of this.

type writer struct{ frames [batchSize]ibsimwire.Frame }

func newWriter(*net.UnixConn) *writer { return new(writer) }

func (*writer) write(from, _ int, _ bool) (int, error) { return from, errors.ErrUnsupported }

func readFrames(*net.UnixConn, func([]*ibsimwire.Frame)) error { return errors.ErrUnsupported }

func connectSocket(*net.UnixConn, string) error { return errors.ErrUnsupported }

func sendEmpty(syscall.RawConn) error { return errors.ErrUnsupported }

func hasUnread(*net.UnixConn) bool { return false }
