//go:build ibverbs && cgo && linux

package ibverbs

// #include <infiniband/verbs.h>
import "C"

import (
	"cmp"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

func (d *device) CreateQP(domain verbs.PDHandle, sends, receives verbs.CQHandle, maxSend, maxRecv int) (verbs.QPHandle, mad.QPN, error) {
	pd, pdErr := d.pds.get(domain)
	sendCQ, sendErr := d.cqs.get(sends)
	recvCQ, recvErr := d.cqs.get(receives)
	if err := cmp.Or(pdErr, sendErr, recvErr, checkSize("a send queue", maxSend), checkSize("a receive queue", maxRecv)); err != nil {
		return 0, 0, err
	}
	attr := C.struct_ibv_qp_init_attr{
		send_cq: sendCQ, recv_cq: recvCQ, qp_type: C.IBV_QPT_RC, sq_sig_all: 1,
		cap: C.struct_ibv_qp_cap{max_send_wr: C.uint32_t(maxSend), max_recv_wr: C.uint32_t(maxRecv), max_send_sge: 1, max_recv_sge: 1},
	}
	qp, errno := C.ibv_create_qp(pd, &attr)
	if qp == nil {
		return 0, 0, failure("ibv_create_qp", errno)
	}
	return d.qps.add(qp), mad.QPN(qp.qp_num), nil
}

func (d *device) DestroyQP(handle verbs.QPHandle) error {
	_, err := d.qps.remove(handle, func(qp *C.struct_ibv_qp) error {
		code, errno := C.ibv_destroy_qp(qp)
		return result("ibv_destroy_qp", code, errno)
	})
	return err
}

func (d *device) ModifyQP(handle verbs.QPHandle, to verbs.State, attrs cm.QPAttrs) error {
	const rnrTimer640us = 12
	qp, err := d.qps.get(handle)
	if err != nil {
		return err
	}
	attr, mask := C.struct_ibv_qp_attr{qp_state: C.enum_ibv_qp_state(to)}, C.int(C.IBV_QP_STATE)
	switch to {
	case verbs.StateInit:
		attr.port_num, attr.pkey_index = C.uint8_t(attrs.Init.Port), C.uint16_t(attrs.Init.PKeyIndex)
		attr.qp_access_flags = C.IBV_ACCESS_REMOTE_READ | C.IBV_ACCESS_REMOTE_WRITE
		mask |= C.IBV_QP_PORT | C.IBV_QP_PKEY_INDEX | C.IBV_QP_ACCESS_FLAGS
	case verbs.StateRTR:
		rtr := attrs.RTR
		if attr.ah_attr, err = addressVector(qp, rtr); err != nil {
			return err
		}
		attr.path_mtu, attr.dest_qp_num, attr.rq_psn = C.enum_ibv_mtu(rtr.MTU), C.uint32_t(rtr.Peer.QP), C.uint32_t(rtr.ReceivePSN)
		attr.max_dest_rd_atomic, attr.min_rnr_timer = C.uint8_t(rtr.ResponderResources), rnrTimer640us
		mask |= C.IBV_QP_AV | C.IBV_QP_PATH_MTU | C.IBV_QP_DEST_QPN | C.IBV_QP_RQ_PSN | C.IBV_QP_MAX_DEST_RD_ATOMIC | C.IBV_QP_MIN_RNR_TIMER
	case verbs.StateRTS:
		rts := attrs.RTS
		attr.sq_psn, attr.timeout, attr.max_rd_atomic = C.uint32_t(rts.SendPSN), C.uint8_t(rts.AckTimeout), C.uint8_t(rts.InitiatorDepth)
		attr.retry_cnt, attr.rnr_retry = C.uint8_t(rts.RetryCount), C.uint8_t(rts.RNRRetryCount)
		mask |= C.IBV_QP_SQ_PSN | C.IBV_QP_TIMEOUT | C.IBV_QP_MAX_QP_RD_ATOMIC | C.IBV_QP_RETRY_CNT | C.IBV_QP_RNR_RETRY
	}
	code, errno := C.ibv_modify_qp(qp, &attr, mask)
	return result("ibv_modify_qp", code, errno)
}

// addressVector leads to the peer from the port that the QP was given at INIT.
func addressVector(qp *C.struct_ibv_qp, rtr cm.RTRAttrs) (C.struct_ibv_ah_attr, error) {
	current, err := query(qp, C.IBV_QP_PORT)
	peer, grh := rtr.Peer, rtr.Peer.GRH
	vector := C.struct_ibv_ah_attr{
		dlid: C.uint16_t(peer.LID), sl: C.uint8_t(peer.SL), src_path_bits: C.uint8_t(peer.PathBits),
		static_rate: C.uint8_t(rtr.Rate), port_num: current.port_num,
	}
	if !grh.GID.IsZero() {
		vector.is_global = 1
		vector.grh = C.struct_ibv_global_route{
			dgid: C.union_ibv_gid(grh.GID), sgid_index: C.uint8_t(grh.LocalIndex), hop_limit: C.uint8_t(grh.HopLimit),
			traffic_class: C.uint8_t(grh.TrafficClass), flow_label: C.uint32_t(grh.FlowLabel),
		}
	}
	return vector, err
}

func query(qp *C.struct_ibv_qp, mask C.int) (C.struct_ibv_qp_attr, error) {
	var attr C.struct_ibv_qp_attr
	var unused C.struct_ibv_qp_init_attr
	code, errno := C.ibv_query_qp(qp, &attr, mask, &unused)
	return attr, result("ibv_query_qp", code, errno)
}

func (d *device) QPState(handle verbs.QPHandle) (verbs.State, error) {
	qp, err := d.qps.get(handle)
	if err != nil {
		return 0, err
	}
	attr, err := query(qp, C.IBV_QP_STATE)
	return verbs.State(attr.qp_state), err
}
