// Package umad is a [mad.Transport] on a local port, through Linux's
// /dev/infiniband/umadN. It is pure Go and needs no libibumad. On other
// systems it compiles, and its functions return an error.
//
// An XDR adapter has one device for SMPs and another for the other classes. A
// Transport opens both, whichever of them is named, and sends each class by its own.
//
// It has run on Linux with Soft-RoCE and with an emulated InfiniBand adapter.
// It has not run on InfiniBand hardware.
package umad

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/madstack/madstack/mad"
)

// A Config selects a local port, and says how to use it. Its zero value takes the best InfiniBand port.
type Config struct {
	// Device names an adapter, such as mlx5_0. A RoCE port is used only if its device is named.
	Device string
	// Port counts from 1. Zero leaves the choice open, and so also finds a switch's port 0.
	Port uint8

	// KernelRMPP leaves segmentation and reassembly to the kernel, which saves
	// a system call for each segment. It is off by default, because it costs this:
	//
	//   - A call's timeout must cover its whole transfer.
	//   - Each lost packet of ours stalls its transfer for 2 s.
	//   - A STOP or ABORT from the peer shows only as a timeout, and none can be sent.
	//   - Nothing tells whether a message that awaits no response has arrived.
	//   - Closing a listener ends the replies that it is still sending.
	//   - The kernel holds a whole message before any limit can refuse it.
	KernelRMPP bool
	// MaxResponseBytes and MaxRequestBytes cap a message that the kernel has
	// reassembled: 1 GiB and 1 MiB by default. A longer one is discarded, and
	// reported in [mad.Packet].Discarded.
	MaxResponseBytes, MaxRequestBytes int
}

// A Transport is an open port.
type Transport struct {
	host   *host
	config Config
	local  LocalPort // as it was when opened
	file   *os.File
	raw    syscall.RawConn
	closed atomic.Bool

	pair  *pair // nil unless SMPs have a device of their own
	noSMI error // why SMPs cannot be sent, if that was known on opening
	pkeys pkeyCache

	sender   sender
	receiver receiver

	mu   sync.Mutex // guards issm
	issm *os.File
}

var _ mad.Transport = (*Transport)(nil)

// Open opens the port that [Choose] returns. Its link must be up, but it need
// not be active or have a subnet manager.
func Open(config Config) (*Transport, error) { return thisHost.open(config) }

func (h *host) open(config Config) (*Transport, error) {
	local, err := h.choose(config)
	if err != nil {
		return nil, err
	}
	if other, ok := h.otherHalf(local); ok {
		return h.openPair(config, local, other)
	}
	t, err := h.openDevice(config, local)
	if err == nil && local.noSMPs {
		t.noSMI = noSMPsError{"it is a virtual function (IsSMDisabled)"}
	}
	return t, err
}

func (h *host) openDevice(config Config, local LocalPort) (*Transport, error) {
	file, err := h.openNode(local.node("umad"))
	if err != nil {
		local.Problem = nodeProblem(local.node("umad"), err)
		return nil, &noPortError{ports: []LocalPort{local}}
	}
	t := &Transport{host: h, config: config, local: local, file: file}
	if t.raw, err = file.SyscallConn(); err == nil {
		err = t.ioctl(ioctlEnablePKey, nil)
	}
	if err != nil {
		return nil, errors.Join(t.failure("open", err), file.Close())
	}
	t.receiver.init(config, t.raw)
	return t, nil
}

// Port implements [mad.Transport]. It reads sysfs each time, because the
// device does not announce a new LID or subnet manager. A P_Key that is changed,
// removed or added in the next free entry shows at once, and any other within 10 s.
func (t *Transport) Port(ctx context.Context) (mad.Port, error) {
	if err := ctx.Err(); err != nil {
		return mad.Port{}, err
	}
	if t.closed.Load() {
		return mad.Port{}, t.failure("read", net.ErrClosed)
	}
	port, err := t.host.readPort(t.local, &t.pkeys)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", mad.ErrDeviceGone, err)
	}
	if err != nil {
		return mad.Port{}, fmt.Errorf("read %v: %w", t.local, err)
	}
	t.sender.mu.Lock()
	defer t.sender.mu.Unlock()
	port.NeedsGRH = t.needsGRH()
	return port, nil
}

// AdvertiseSM implements [mad.Transport], by holding /dev/infiniband/issmN open.
func (t *Transport) AdvertiseSM() (io.Closer, error) {
	const action = "advertise a subnet manager on"
	if t.pair != nil {
		return t.pair.smi.AdvertiseSM()
	} else if t.noSMI != nil {
		return nil, t.failure(action, t.noSMI)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed.Load() {
		return nil, t.failure(action, net.ErrClosed)
	}
	path := t.local.node("issm")
	issm, err := t.host.openNode(path)
	if errors.Is(err, syscall.EAGAIN) {
		return nil, t.failure(action, errors.New("another subnet manager holds this port"))
	} else if err != nil {
		return nil, t.failure(action, nodeProblem(path, err))
	}
	t.issm = issm
	return closerFunc(func() error { return closeOnce(issm) }), nil
}

// OffloadsRMPP implements [mad.Transport]. It reports [Config].KernelRMPP.
func (t *Transport) OffloadsRMPP() bool { return t.config.KernelRMPP }

// Close implements [mad.Transport]. The kernel forgets pending requests without a timeout report.
func (t *Transport) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed.Store(true)
	return errors.Join(t.pair.close(), closeOnce(t.issm), closeOnce(t.file))
}

// failure names the action and the port, and puts err in the terms of [mad.Transport].
func (t *Transport) failure(action string, err error) error {
	if path, ok := err.(*fs.PathError); ok { //nolint:errorlint // only a bare one says nothing more
		err = path.Err
	}
	switch {
	case t.closed.Load():
		err = net.ErrClosed
	case errors.Is(err, syscall.EIO), errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ENXIO):
		err = fmt.Errorf("%w: %w", mad.ErrDeviceGone, err)
	}
	return fmt.Errorf("%s %v: %w", action, t.local, err)
}

// A noSMPsError says why a port sends no SMPs. It wraps errors.ErrUnsupported.
type noSMPsError struct{ cause string }

func (e noSMPsError) Error() string {
	return e.cause + ", so it cannot send subnet management packets (SMPs): use a physical InfiniBand port, or ask the SA"
}

func (noSMPsError) Unwrap() error { return errors.ErrUnsupported }

// closeOnce closes a file that may be nil, or closed already.
func closeOnce(f *os.File) error {
	if f == nil {
		return nil
	}
	if err := f.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
