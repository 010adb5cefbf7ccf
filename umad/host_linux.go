package umad

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// errNoGID refuses a packet whose source GID index is empty.
const errNoGID = unix.ENODATA

var thisHost = &host{
	class: os.DirFS("/sys/class"),
	access: func(node string) error {
		return unix.Faccessat(unix.AT_FDCWD, node, unix.R_OK|unix.W_OK, unix.AT_EACCESS)
	},
	// A blocking read would outlast the device's removal, and a blocking open of issm its holder.
	openNode: func(node string) (*os.File, error) { return os.OpenFile(node, os.O_RDWR|unix.O_NONBLOCK, 0) },
	ioctl: func(fd uintptr, request ioctl, arg unsafe.Pointer) error {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request.code(), uintptr(arg)); errno != 0 {
			return errno
		}
		return nil
	},
}

func read(fd uintptr, b []byte) (int, error) {
	for {
		if n, err := unix.Read(int(fd), b); err != unix.EINTR {
			return n, err
		}
	}
}
