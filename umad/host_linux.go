package umad

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/mad"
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
	write:     (*os.File).Write,
	writeTorn: writeTorn,
}

// writeTorn puts start just before a page that cannot be read, and writes a whole packet from there.
func writeTorn(fd uintptr, start []byte) error {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return err
	}
	packet := memory[page-len(start):][:headerSize+mad.Size]
	copy(packet, start)
	if err = unix.Mprotect(memory[page:], unix.PROT_NONE); err == nil {
		_, err = unix.Write(int(fd), packet)
	}
	return errors.Join(err, unix.Munmap(memory))
}

// watchAll returns a file that is readable whenever one of the devices is.
func watchAll(devices ...syscall.RawConn) (*os.File, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(epoll, true) // so that Go's poller takes it
	for _, device := range devices {
		var refused error
		closed := device.Control(func(fd uintptr) {
			refused = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN})
		})
		err = errors.Join(err, closed, refused)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	return os.NewFile(uintptr(epoll), "umad devices"), nil
}

func read(fd uintptr, b []byte) (int, error) {
	for {
		if n, err := unix.Read(int(fd), b); err != unix.EINTR {
			return n, err
		}
	}
}

// discard takes a message off the queue, which it would otherwise block for
// good. Only a read of all of it does that, so it is read into an address range
// that shows the same mebibyte of memory over and over.
func discard(fd uintptr, size int) error {
	const tile = 1 << 20
	memory, err := unix.MemfdCreate("umad-discard", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("discard %d bytes: %w", size, err)
	}
	defer unix.Close(memory) //nolint:errcheck // it holds nothing of value
	sink, err := unix.Mmap(-1, 0, (size/tile+1)*tile, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("discard %d bytes: %w", size, err)
	}
	err = unix.Ftruncate(memory, tile)
	for at := 0; at < len(sink) && err == nil; at += tile {
		_, err = unix.MmapPtr(memory, 0, unsafe.Pointer(&sink[at]), tile, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	}
	if err == nil {
		_, err = read(fd, sink)
	}
	if err := errors.Join(err, unix.Munmap(sink)); err != nil {
		return fmt.Errorf("discard %d bytes: %w", size, err)
	}
	return nil
}
