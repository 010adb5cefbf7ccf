//go:build ibverbs && cgo && linux

package ibverbs

/*
#include <endian.h>
#include <infiniband/verbs.h>

// Work requests hold pointers, so they are built on the C stack. An entry of
// length 0 would mean 2 GiB to some adapters, so an empty message has none.
static int post_send(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge, enum ibv_wr_opcode opcode,
		uint64_t remote_addr, uint32_t rkey, uint32_t immediate) {
	struct ibv_send_wr *bad, wr = {
		.wr_id = id, .sg_list = &sge, .num_sge = sge.length > 0, .opcode = opcode,
		.imm_data = htobe32(immediate), .wr.rdma = {.remote_addr = remote_addr, .rkey = rkey},
	};
	return ibv_post_send(qp, &wr, &bad);
}

static int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge) {
	struct ibv_recv_wr *bad, wr = {.wr_id = id, .sg_list = &sge, .num_sge = sge.length > 0};
	return ibv_post_recv(qp, &wr, &bad);
}
*/
import "C"

import (
	"cmp"
	"fmt"
	"syscall"

	"github.com/madstack/madstack/verbs"
)

func (d *device) PostSend(handle verbs.QPHandle, work verbs.Work) error {
	return d.PostRequest(handle, verbs.Request{Work: work, Op: verbs.OpSend})
}

func (d *device) PostRequest(handle verbs.QPHandle, request verbs.Request) error {
	opcode, err := opcodeOf(request)
	if err != nil {
		return err
	}
	qp, entry, err := d.resolve(handle, request.Work)
	if err != nil {
		return err
	}
	code, errno := C.post_send(qp, C.uint64_t(request.ID), entry, opcode,
		C.uint64_t(request.Remote.Address), C.uint32_t(request.Remote.Key), C.uint32_t(request.Immediate))
	return result("ibv_post_send", code, errno)
}

func opcodeOf(request verbs.Request) (C.enum_ibv_wr_opcode, error) {
	switch op, immediate := request.Op, request.HasImmediate; {
	case op == verbs.OpSend && immediate:
		return C.IBV_WR_SEND_WITH_IMM, nil
	case op == verbs.OpSend:
		return C.IBV_WR_SEND, nil
	case op == verbs.OpWrite && immediate:
		return C.IBV_WR_RDMA_WRITE_WITH_IMM, nil
	case op == verbs.OpWrite:
		return C.IBV_WR_RDMA_WRITE, nil
	case op == verbs.OpRead && !immediate:
		return C.IBV_WR_RDMA_READ, nil
	}
	return 0, fmt.Errorf("a send queue cannot take this %v: %w", request.Op, syscall.EINVAL)
}

func (d *device) PostRecv(handle verbs.QPHandle, work verbs.Work) error {
	qp, entry, err := d.resolve(handle, work)
	if err != nil {
		return err
	}
	code, errno := C.post_recv(qp, C.uint64_t(work.ID), entry)
	return result("ibv_post_recv", code, errno)
}

// resolve finds the QP and the bytes of some work. The adapter checks their bounds.
func (d *device) resolve(handle verbs.QPHandle, work verbs.Work) (*C.struct_ibv_qp, C.struct_ibv_sge, error) {
	qp, qpErr := d.qps.get(handle)
	r, regionErr := d.regions.get(work.Region)
	if err := cmp.Or(qpErr, regionErr, checkSize("a message", work.Length)); err != nil {
		return nil, C.struct_ibv_sge{}, err
	}
	address := uintptr(r.mr.addr) + uintptr(work.Offset)
	return qp, C.struct_ibv_sge{addr: C.uint64_t(address), length: C.uint32_t(work.Length), lkey: r.mr.lkey}, nil
}
