package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// WidenPipe lets a long table run ahead of its reader, instead of taking turns with it every 64 KiB.
func WidenPipe(f *os.File) {
	const usualLimit = 1 << 20
	if raw, err := f.SyscallConn(); err == nil {
		// It fails for anything but a pipe, which is fine.
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, usualLimit) })
	}
}
