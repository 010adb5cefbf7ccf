//go:build ibverbs && cgo && linux

package ibverbs

/*
#cgo noescape ibv_poll_cq
#cgo nocallback ibv_poll_cq
#cgo noescape immediate
#cgo nocallback immediate
#include <endian.h>
#include <infiniband/verbs.h>

// cgo cannot name a member of an anonymous union.
static uint32_t immediate(const struct ibv_wc *wc) { return be32toh(wc->imm_data); }
*/
import "C"

import (
	"fmt"
	"math"
	"syscall"

	"github.com/madstack/madstack/verbs"
)

// checkSize refuses a size that C's 32 bits would silently change.
func checkSize(what string, size int) error {
	if size < 0 || size > math.MaxInt32 {
		return fmt.Errorf("%s of %d is outside 0 to %d: %w", what, size, math.MaxInt32, syscall.EINVAL)
	}
	return nil
}

func (d *device) CreateCQ(size int, events verbs.ChannelHandle) (verbs.CQHandle, error) {
	if d.context == nil {
		return 0, errClosed
	}
	if err := checkSize("a CQ size", size); err != nil {
		return 0, err
	}
	var notify *C.struct_ibv_comp_channel
	if events != 0 {
		c, err := d.channels.get(events)
		if err != nil {
			return 0, err
		}
		notify = c.c
	}
	cq, errno := C.ibv_create_cq(d.context, C.int(size), nil, notify, 0)
	if cq == nil {
		return 0, failure("ibv_create_cq", errno)
	}
	d.cqHandles[cq] = d.cqs.add(cq)
	return d.cqHandles[cq], nil
}

func (d *device) DestroyCQ(handle verbs.CQHandle) error {
	cq, err := d.cqs.remove(handle, func(cq *C.struct_ibv_cq) error {
		code, errno := C.ibv_destroy_cq(cq)
		return result("ibv_destroy_cq", code, errno)
	})
	if err == nil {
		delete(d.cqHandles, cq)
	}
	return err
}

func (d *device) ArmCQ(handle verbs.CQHandle) error {
	cq, err := d.cqs.get(handle)
	if err != nil {
		return err
	}
	code, errno := C.ibv_req_notify_cq(cq, 0)
	return result("ibv_req_notify_cq", code, errno)
}

func (d *device) PollCQ(handle verbs.CQHandle) (verbs.Completion, bool, error) {
	cq, err := d.cqs.get(handle)
	if err != nil {
		return verbs.Completion{}, false, err
	}
	var wc C.struct_ibv_wc
	n, errno := C.ibv_poll_cq(cq, 1, &wc)
	if n <= 0 {
		return verbs.Completion{}, false, result("ibv_poll_cq", n, errno)
	}
	completion := verbs.Completion{ID: verbs.WorkID(wc.wr_id), Status: verbs.Status(wc.status)}
	if wc.status == C.IBV_WC_SUCCESS && wc.opcode&C.IBV_WC_RECV != 0 {
		completion.Length = int(wc.byte_len)
		if wc.wc_flags&C.IBV_WC_WITH_IMM != 0 {
			completion.Immediate, completion.HasImmediate = uint32(C.immediate(&wc)), true
		}
		if wc.opcode == C.IBV_WC_RECV_RDMA_WITH_IMM {
			completion.Op = verbs.OpRecvWrite
		}
	}
	return completion, true, nil
}
