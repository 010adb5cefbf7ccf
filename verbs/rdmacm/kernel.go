package rdmacm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"github.com/madstack/madstack/qp1/cm"
)

// A kernel is all that the package asks of the host. Tests supply their own.
type kernel struct {
	open func() (*os.File, error)
	// write is the system call. The kernel finds reply by the address in message.
	write   func(fd uintptr, message, reply []byte) error
	devices fs.FS // /sys/class/infiniband
}

// uid is our name for every ID. The kernel drops the events of one whose name is zero.
const uid = 1

// An id is a kernel ID on a descriptor of its own. So its events need no
// dispatching, and closing the descriptor destroys it in any state.
type id struct {
	kernel *kernel
	handle handle
	file   *os.File
	raw    syscall.RawConn
	close  func() error
}

// openID returns an id that has no handle yet.
func (k *kernel) openID() (*id, error) {
	file, err := k.open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: is the rdma_ucm module loaded?", err)
	} else if err != nil {
		return nil, err
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &id{kernel: k, file: file, raw: raw, close: sync.OnceValue(file.Close)}, nil
}

func (k *kernel) createID() (*id, error) {
	i, err := k.openID()
	if err != nil {
		return nil, err
	}
	body := createID{uid: uid, ps: uint16(cm.SpaceTCP), qpType: qpTypeRC}
	if i.handle, err = ask[handle](i, cmdCreateID, &body, &body.response); err != nil {
		return nil, i.abandon(fmt.Errorf("create an ID: %w", err))
	}
	return i, nil
}

// adopt moves the ID of a request off its listener's descriptor, so that it
// outlives the listener. If that fails, it rejects the request.
func (i *id) adopt(request handle) (*id, error) {
	child, err := i.kernel.openID()
	if err == nil {
		child.handle = request
		err = i.control(func(fd uintptr) error {
			body := migrateID{id: request, fd: uint32(fd)}
			_, err := ask[uint32](child, cmdMigrateID, &body, &body.response)
			return err
		})
		if err == nil {
			return child, nil
		}
		err = child.abandon(err)
	}
	body := destroyID{id: request}
	_, _ = ask[uint32](i, cmdDestroyID, &body, &body.response) // it fails only if the ID is gone
	return nil, err
}

// abandon closes the ID because of err. The kernel rejects a handshake in progress.
func (i *id) abandon(err error) error {
	if closeErr := i.close(); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return err
}

// control keeps the descriptor open while f uses it.
func (i *id) control(f func(fd uintptr) error) (err error) {
	if i.raw.Control(func(fd uintptr) { err = f(fd) }) != nil {
		return cm.ErrClosed
	}
	return err
}

// tell runs a command that has no reply.
func tell[Body any](i *id, cmd command, body *Body) error {
	return i.control(func(fd uintptr) error { return i.kernel.run(fd, cmd, bytesOf(body), nil) })
}

// ask runs a command that has a reply. response is the field of body that tells the kernel where to put it.
func ask[Reply, Body any](i *id, cmd command, body *Body, response *uint64) (Reply, error) {
	reply := new(Reply)
	var pinner runtime.Pinner // the address travels as an integer, which the runtime would not update
	defer pinner.Unpin()
	pinner.Pin(reply)
	*response = uint64(uintptr(unsafe.Pointer(reply)))
	err := i.control(func(fd uintptr) error { return i.kernel.run(fd, cmd, bytesOf(body), bytesOf(reply)) })
	return *reply, err
}

func (k *kernel) run(fd uintptr, cmd command, body, reply []byte) error {
	head := header{cmd: cmd, in: uint16(len(body)), out: uint16(len(reply))}
	return k.write(fd, slices.Concat(bytesOf(&head), body), reply)
}
