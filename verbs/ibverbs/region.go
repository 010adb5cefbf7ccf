//go:build ibverbs && cgo && linux

package ibverbs

/*
#include <infiniband/verbs.h>

// cgo cannot call a macro.
static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned access) {
	return ibv_reg_mr(pd, addr, length, access);
}
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"runtime/cgo"
	"syscall"
	"unsafe"

	"github.com/madstack/madstack/verbs"
)

func (d *device) CreatePD() (verbs.PDHandle, error) {
	if d.context == nil {
		return 0, errClosed
	}
	pd, errno := C.ibv_alloc_pd(d.context)
	if pd == nil {
		return 0, failure("ibv_alloc_pd", errno)
	}
	return d.pds.add(pd), nil
}

func (d *device) DestroyPD(handle verbs.PDHandle) error {
	_, err := d.pds.remove(handle, func(pd *C.struct_ibv_pd) error {
		code, errno := C.ibv_dealloc_pd(pd)
		return result("ibv_dealloc_pd", code, errno)
	})
	return err
}

// A region is pinned Go memory, so a slice that outlives it is still safe to use.
type region struct {
	mr     *C.struct_ibv_mr
	pinner runtime.Pinner
	keep   cgo.Handle // holds the pin even if the device is dropped unclosed
}

func (d *device) CreateRegion(domain verbs.PDHandle, size int, access verbs.Access) (verbs.RegionInfo, error) {
	pd, err := d.pds.get(domain)
	if err != nil {
		return verbs.RegionInfo{}, err
	}
	if err := checkRegionSize(size); err != nil {
		return verbs.RegionInfo{}, err
	}
	r, bytes := new(region), make([]byte, size)
	r.pinner.Pin(&bytes[0])
	mr, errno := C.reg_mr(pd, unsafe.Pointer(&bytes[0]), C.size_t(size), C.IBV_ACCESS_LOCAL_WRITE|C.uint(access))
	if mr == nil {
		r.pinner.Unpin()
		return verbs.RegionInfo{}, failure("ibv_reg_mr", errno)
	}
	r.mr, r.keep = mr, cgo.NewHandle(r)
	return verbs.RegionInfo{Handle: d.regions.add(r), Bytes: bytes, Address: uint64(uintptr(mr.addr)), RemoteKey: uint32(mr.rkey)}, nil
}

// checkRegionSize refuses what could never be pinned, as Go cannot recover from a failed allocation.
func checkRegionSize(size int) error {
	if size <= 0 {
		return fmt.Errorf("a region of %d bytes: %w", size, syscall.EINVAL)
	}
	var machine syscall.Sysinfo_t
	if err := syscall.Sysinfo(&machine); err != nil {
		return os.NewSyscallError("sysinfo", err)
	}
	if memory := int64(machine.Totalram) * int64(machine.Unit); int64(size) > memory {
		return fmt.Errorf("a region of %d bytes exceeds the machine's %d: %w", size, memory, syscall.ENOMEM)
	}
	return nil
}

func (d *device) DestroyRegion(handle verbs.RegionHandle) error {
	r, err := d.regions.remove(handle, func(r *region) error {
		code, errno := C.ibv_dereg_mr(r.mr)
		return result("ibv_dereg_mr", code, errno)
	})
	if err == nil {
		r.pinner.Unpin()
		r.keep.Delete()
	}
	return err
}
