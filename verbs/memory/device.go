package memory

import (
	"fmt"
	"syscall"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
)

// An adapter has limits too.
const (
	maxQueue  = 1 << 22
	maxRegion = 1 << 30
)

// keyShift spaces keys out as adapters do, so that one that is slightly wrong opens nothing.
const keyShift = 8

type device struct {
	network  *Network
	ports    []Port
	closed   bool
	channels map[verbs.ChannelHandle]*channel
	cqs      map[verbs.CQHandle]*completionQueue
	pds      map[verbs.PDHandle]*domain
	regions  map[verbs.RegionHandle]*region
	keys     map[uint32]*region
	qps      map[verbs.QPHandle]*queuePair
}

type domain struct{ users int }

type region struct {
	pd     *domain
	bytes  []byte
	start  verbs.Remote
	access verbs.Access
}

// locked runs f under the network's lock, unless the device is closed.
func (d *device) locked(f func() error) error {
	d.network.mu.Lock()
	defer d.network.mu.Unlock()
	if d.closed {
		return syscall.EBADF
	}
	return f()
}

// with runs f, locked, on the object that handle names.
func with[H comparable, T any](d *device, objects map[H]*T, handle H, f func(*T) error) error {
	return d.locked(func() error {
		object := objects[handle]
		if object == nil {
			return syscall.ENOENT
		}
		return f(object)
	})
}

func (d *device) port(number uint8) (Port, error) {
	for _, port := range d.ports {
		if port.Number == number && port.State != nil {
			return port, nil
		}
	}
	return Port{}, fmt.Errorf("no port %d with a State function: %w", number, syscall.EINVAL)
}

func (d *device) PortState(number uint8) (state mad.PortState, err error) {
	err = d.locked(func() error {
		port, err := d.port(number)
		if err == nil {
			state = port.State().State
		}
		return err
	})
	return state, err
}

func (d *device) CreatePD() (handle verbs.PDHandle, err error) {
	err = d.locked(func() error {
		handle = verbs.PDHandle(d.network.newHandle())
		d.pds[handle] = &domain{}
		return nil
	})
	return handle, err
}

func (d *device) DestroyPD(handle verbs.PDHandle) error {
	return with(d, d.pds, handle, func(pd *domain) error {
		if pd.users > 0 {
			return syscall.EBUSY
		}
		delete(d.pds, handle)
		return nil
	})
}

func (d *device) CreateRegion(handle verbs.PDHandle, size int, access verbs.Access) (info verbs.RegionInfo, err error) {
	err = with(d, d.pds, handle, func(pd *domain) error {
		if size < 1 {
			return syscall.EINVAL
		}
		if size > maxRegion {
			return syscall.ENOMEM
		}
		id := d.network.newHandle()
		info = verbs.RegionInfo{Handle: verbs.RegionHandle(id), Bytes: make([]byte, size), Address: id * maxRegion, RemoteKey: uint32(id) << keyShift}
		d.regions[info.Handle] = &region{pd, info.Bytes, verbs.Remote{Address: info.Address, Key: info.RemoteKey}, access}
		d.keys[info.RemoteKey] = d.regions[info.Handle]
		pd.users++
		return nil
	})
	return info, err
}

func (d *device) DestroyRegion(handle verbs.RegionHandle) error {
	return with(d, d.regions, handle, func(r *region) error {
		r.pd.users--
		delete(d.regions, handle)
		delete(d.keys, r.start.Key)
		return nil
	})
}

// Close reports the objects that libibverbs would leak.
func (d *device) Close() error {
	return d.locked(func() error {
		d.closed = true
		for _, qp := range d.qps {
			qp.detach()
		}
		if len(d.qps)+len(d.regions)+len(d.cqs)+len(d.pds)+len(d.channels) > 0 {
			return fmt.Errorf("leaked %d QPs, %d regions, %d CQs, %d PDs and %d channels: %w",
				len(d.qps), len(d.regions), len(d.cqs), len(d.pds), len(d.channels), syscall.EBUSY)
		}
		return nil
	})
}
