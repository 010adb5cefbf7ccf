//go:build ibverbs && cgo && linux

package ibverbs

/*
#cgo LDFLAGS: -libverbs
#include <infiniband/verbs.h>

// cgo cannot call a macro.
static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr) {
	return ibv_query_port(context, port, attr);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
)

type device struct {
	context  *C.struct_ibv_context // nil once closed
	channels table[verbs.ChannelHandle, *channel]
	cqs      table[verbs.CQHandle, *C.struct_ibv_cq]
	pds      table[verbs.PDHandle, *C.struct_ibv_pd]
	regions  table[verbs.RegionHandle, *region]
	qps      table[verbs.QPHandle, *C.struct_ibv_qp]
	// cqHandles names the CQ of an event.
	cqHandles map[*C.struct_ibv_cq]verbs.CQHandle
	list      *requestList
}

var errClosed = fmt.Errorf("the device is closed: %w", syscall.EBADF)

func open(name string) (verbs.Device, error) {
	var count C.int
	list, errno := C.ibv_get_device_list(&count)
	if list == nil {
		return nil, fmt.Errorf("%w: is the ib_uverbs module loaded? %w", syscall.ENODEV, failure("ibv_get_device_list", errno))
	}
	defer C.ibv_free_device_list(list)
	var others []string
	for _, candidate := range unsafe.Slice(list, count) {
		if other := C.GoString(C.ibv_get_device_name(candidate)); other != name {
			others = append(others, other)
			continue
		}
		context, errno := C.ibv_open_device(candidate)
		if context == nil {
			return nil, failure("ibv_open_device", errno)
		}
		return &device{context: context, cqHandles: map[*C.struct_ibv_cq]verbs.CQHandle{}, list: new(requestList)}, nil
	}
	slices.Sort(others)
	return nil, fmt.Errorf("%w; libibverbs finds %s", syscall.ENODEV, cmp.Or(strings.Join(others, ", "), "none"))
}

func (d *device) PortState(port uint8) (mad.PortState, error) {
	if d.context == nil {
		return 0, errClosed
	}
	var attr C.struct_ibv_port_attr
	code, errno := C.query_port(d.context, C.uint8_t(port), &attr)
	return mad.PortState(attr.state), result("ibv_query_port", code, errno)
}

func (d *device) Close() error {
	if d.context == nil {
		return errClosed
	}
	code, errno := C.ibv_close_device(d.context)
	errs := []error{result("ibv_close_device", code, errno)}
	// What could not be destroyed, as after the adapter's removal, must not keep
	// descriptors. Such a region stays pinned, as the adapter may still write to it.
	for _, c := range d.channels.clear() {
		errs = append(errs, c.close(), syscall.Close(int(c.c.fd)))
	}
	d.cqs.clear()
	d.pds.clear()
	d.regions.clear()
	d.qps.clear()
	d.context, d.cqHandles = nil, nil
	return errors.Join(errs...)
}

// failure is the error of a call that returned NULL.
func failure(call string, errno error) error {
	return fmt.Errorf("%s: %w", call, cmp.Or(errno, error(syscall.EIO)))
}

// result is the error of a call that returned code. Most return an errno, some
// return -1 and set it, and some drivers negate it.
func result(call string, code C.int, errno error) error {
	switch code {
	case 0:
		return nil
	case -1:
		return failure(call, errno)
	}
	return failure(call, syscall.Errno(max(code, -code)))
}
