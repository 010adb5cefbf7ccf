//go:build ibverbs && cgo && linux

package ibverbs

/*
#cgo noescape post_sends
#cgo nocallback post_sends
#include <endian.h>
#include <infiniband/verbs.h>

enum { max_list = 64 };

struct request {
	uint64_t id, remote_addr;
	struct ibv_sge sge;
	uint32_t rkey, immediate;
	enum ibv_wr_opcode opcode;
};

// Work requests hold pointers, so they are built on the C stack. An entry of
// length 0 would mean 2 GiB to some adapters, so an empty message has none.
static int post_sends(struct ibv_qp *qp, struct request *requests, int count, int *posted) {
	struct ibv_send_wr list[max_list], *bad = list;
	for (int i = 0; i < count; i++) {
		struct request *r = &requests[i];
		list[i] = (struct ibv_send_wr){
			.wr_id = r->id, .next = i + 1 < count ? &list[i + 1] : NULL, .opcode = r->opcode,
			.sg_list = &r->sge, .num_sge = r->sge.length > 0,
			.imm_data = htobe32(r->immediate), .wr.rdma = {.remote_addr = r->remote_addr, .rkey = r->rkey},
		};
	}
	int code = ibv_post_send(qp, list, &bad);
	// A driver may name no request when the call as a whole fails.
	*posted = code == 0 ? count : bad ? bad - list : 0;
	return code;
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

// A requestList is where a device gathers the requests of one call into C.
type requestList [C.max_list]C.struct_request

func (d *device) PostSend(handle verbs.QPHandle, work verbs.Work) error {
	_, err := d.PostRequests(handle, []verbs.Request{{Work: work, Op: verbs.OpSend}})
	return err
}

func (d *device) PostRequests(handle verbs.QPHandle, requests []verbs.Request) (posted int, err error) {
	qp, err := d.qps.get(handle)
	for err == nil && posted < len(requests) {
		var n int
		n, err = d.postList(qp, requests[posted:min(posted+C.max_list, len(requests))])
		posted += n
	}
	return posted, err
}

// postList posts up to max_list requests, as far as they are valid.
func (d *device) postList(qp *C.struct_ibv_qp, requests []verbs.Request) (int, error) {
	var count, posted C.int
	var invalid error
	for _, request := range requests {
		opcode, opErr := opcodeOf(request)
		entry, entryErr := d.entry(request.Work)
		if invalid = cmp.Or(opErr, entryErr); invalid != nil {
			break
		}
		d.list[count] = C.struct_request{
			id: C.uint64_t(request.ID), opcode: opcode, sge: entry, immediate: C.uint32_t(request.Immediate),
			remote_addr: C.uint64_t(request.Remote.Address), rkey: C.uint32_t(request.Remote.Key),
		}
		count++
	}
	if count == 0 {
		return 0, invalid
	}
	code, errno := C.post_sends(qp, &d.list[0], count, &posted)
	return int(posted), cmp.Or(result("ibv_post_send", code, errno), invalid)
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
	qp, qpErr := d.qps.get(handle)
	entry, entryErr := d.entry(work)
	if err := cmp.Or(qpErr, entryErr); err != nil {
		return err
	}
	code, errno := C.post_recv(qp, C.uint64_t(work.ID), entry)
	return result("ibv_post_recv", code, errno)
}

// entry finds the bytes of some work. The adapter checks their bounds.
func (d *device) entry(work verbs.Work) (C.struct_ibv_sge, error) {
	r, regionErr := d.regions.get(work.Region)
	if err := cmp.Or(regionErr, checkSize("a message", work.Length)); err != nil {
		return C.struct_ibv_sge{}, err
	}
	address := uintptr(r.mr.addr) + uintptr(work.Offset)
	return C.struct_ibv_sge{addr: C.uint64_t(address), length: C.uint32_t(work.Length), lkey: r.mr.lkey}, nil
}
