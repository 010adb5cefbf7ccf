package umad

import (
	"io/fs"
	"os"
	"unsafe"
)

// A host is all that the package takes from the operating system, so that tests can stand in for it.
type host struct {
	unsupported error // why nothing below works, if so
	class       fs.FS // /sys/class
	access      func(node string) error
	openNode    func(node string) (*os.File, error)
	ioctl       func(fd uintptr, request ioctl, arg unsafe.Pointer) error
	write       func(node *os.File, packet []byte) (int, error)
	writeTorn   func(fd uintptr, start []byte) error // writes a packet of which only the start can be read
}
