//go:build !linux

package umad

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
)

var errNoGID = errors.ErrUnsupported

var thisHost = &host{
	unsupported: fmt.Errorf("%w: local InfiniBand ports need Linux, and this is %s", errors.ErrUnsupported, runtime.GOOS),
}

func read(uintptr, []byte) (int, error) { return 0, thisHost.unsupported }

func watchAll(...syscall.RawConn) (*os.File, error) { return nil, errors.ErrUnsupported }

func discard(uintptr, int) error { return errors.ErrUnsupported }
