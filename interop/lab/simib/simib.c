// SPDX-License-Identifier: GPL-2.0
// Each open /dev/simib is the cable of an InfiniBand adapter with one port, QP0 and QP1.
// This is a fixture for a test guest. It is no part of the library or of a release.
#include <asm/unaligned.h>
#include <linux/kfifo.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "cable.h"

struct buffer { struct ib_cqe *cqe; u8 *data; };
struct sim_pd { struct ib_pd ib; };
struct sim_ah { struct ib_ah ib; struct rdma_ah_attr attr; };
struct sim_cq { struct ib_cq ib; bool armed; DECLARE_KFIFO_PTR(done, struct ib_wc); };
struct sim_qp { struct ib_qp ib; DECLARE_KFIFO_PTR(posted, struct buffer); };

struct adapter {
	struct ib_device ib;
	bool registered;
	struct port_state state;
	struct sim_qp *qps[2];
	DECLARE_KFIFO_PTR(out, struct message);
	wait_queue_head_t readable;
	struct mutex sma_lock; // one local SMP at a time
	struct completion sma_done;
	u8 sma_answer[256];
};

#define adapter_of(device) container_of(device, struct adapter, ib)
#define ah_of(ah) container_of(ah, struct sim_ah, ib)
#define cq_of(cq) container_of(cq, struct sim_cq, ib)
#define qp_of(qp) container_of(qp, struct sim_qp, ib)

static DEFINE_SPINLOCK(lock); // guards every queue

static void emit(struct adapter *a, struct message *m)
{
	WARN_ON_ONCE(!kfifo_in_spinlocked(&a->out, m, 1, &lock));
	wake_up(&a->readable);
}

static void complete_work(struct ib_cq *ib, struct ib_wc *wc)
{
	struct sim_cq *cq = cq_of(ib);
	unsigned long flags;
	bool armed;

	spin_lock_irqsave(&lock, flags);
	WARN_ON_ONCE(!kfifo_in(&cq->done, wc, 1));
	armed = cq->armed;
	cq->armed = false;
	spin_unlock_irqrestore(&lock, flags);
	if (armed)
		ib->comp_handler(ib, ib->cq_context);
}

static int query_device(struct ib_device *d, struct ib_device_attr *attr, struct ib_udata *u)
{
	attr->max_pkeys = 32;
	attr->max_cqe = attr->max_qp_wr = 4096;
	attr->max_send_sge = attr->max_recv_sge = 2;
	return 0;
}

static void get_dev_fw_str(struct ib_device *d, char *version)
{
	strscpy(version, "28.39.1002", IB_FW_VERSION_NAME_MAX);
}

static int query_port(struct ib_device *d, u32 port, struct ib_port_attr *attr)
{
	struct port_state *state = &adapter_of(d)->state;
	u8 *info = state->info;

	attr->lid = get_unaligned_be16(info + 16);
	attr->sm_lid = get_unaligned_be16(info + 18);
	attr->port_cap_flags = get_unaligned_be32(info + 20) | (state->vf ? IB_PORT_SM_DISABLED : 0);
	attr->active_width = info[31];
	attr->state = info[32] & 15;
	attr->phys_state = info[33] >> 4;
	attr->lmc = info[34] & 7;
	attr->active_speed = info[35] >> 4;
	attr->sm_sl = info[36] & 15;
	attr->subnet_timeout = info[51] & 31;
	attr->max_mtu = attr->active_mtu = IB_MTU_2048;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = ARRAY_SIZE(state->pkeys);
	return 0;
}

static int get_port_immutable(struct ib_device *d, u32 port, struct ib_port_immutable *fixed)
{
	struct port_state *state = &adapter_of(d)->state;

	fixed->gid_tbl_len = 1;
	fixed->pkey_tbl_len = ARRAY_SIZE(state->pkeys);
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB | (state->grh ? RDMA_CORE_CAP_IB_GRH_REQUIRED : 0);
	return 0;
}

static int query_gid(struct ib_device *d, u32 port, int index, union ib_gid *gid)
{
	memcpy(gid->raw, adapter_of(d)->state.info + 8, 8);
	gid->global.interface_id = adapter_of(d)->state.guid;
	return 0;
}

static int query_pkey(struct ib_device *d, u32 port, u16 index, u16 *pkey)
{
	*pkey = be16_to_cpu(adapter_of(d)->state.pkeys[index]);
	return 0;
}

static int modify_port(struct ib_device *d, u32 port, int mask, struct ib_port_modify *change)
{
	struct message m = { .kind = IS_SM, .is_sm = !!(change->set_port_cap_mask & IB_PORT_SM) };

	if ((change->set_port_cap_mask | change->clr_port_cap_mask) & IB_PORT_SM)
		emit(adapter_of(d), &m);
	return 0;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *u)
{
	ah_of(ah)->attr = *init->ah_attr;
	return 0;
}

// ib_mad matches a response with its request's address, so it needs this.
static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = ah_of(ah)->attr;
	return 0;
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *init, struct ib_udata *u)
{
	return kfifo_alloc(&cq_of(cq)->done, 2048, GFP_KERNEL);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *u)
{
	kfifo_free(&cq_of(cq)->done);
	return 0;
}

static int poll_cq(struct ib_cq *cq, int n, struct ib_wc *wc)
{
	return kfifo_out_spinlocked(&cq_of(cq)->done, wc, n, &lock);
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags wanted)
{
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&lock, flags);
	cq_of(cq)->armed = true;
	missed = (wanted & IB_CQ_REPORT_MISSED_EVENTS) && !kfifo_is_empty(&cq_of(cq)->done);
	spin_unlock_irqrestore(&lock, flags);
	return missed;
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *u)
{
	if (init->qp_type != IB_QPT_SMI && init->qp_type != IB_QPT_GSI)
		return -EOPNOTSUPP;
	if (kfifo_alloc(&qp_of(qp)->posted, init->cap.max_recv_wr, GFP_KERNEL))
		return -ENOMEM;
	qp->qp_num = init->qp_type == IB_QPT_GSI;
	adapter_of(qp->device)->qps[qp->qp_num] = qp_of(qp);
	return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *u)
{
	adapter_of(qp->device)->qps[qp->qp_num] = NULL;
	kfifo_free(&qp_of(qp)->posted);
	return 0;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct buffer b = { wr->wr_cqe, (u8 *)(uintptr_t)wr->sg_list[0].addr };

	return kfifo_in_spinlocked(&qp_of(qp)->posted, &b, 1, &lock) ? 0 : -ENOMEM;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct adapter *a = adapter_of(qp->device);
	struct rdma_ah_attr *to = &ah_of(ud_wr(wr)->ah)->attr;
	struct message m = { .kind = WIRE, .qp = qp->qp_num, .lid = rdma_ah_get_dlid(to) };
	int i, at = 0;

	if (a->state.vf && qp->qp_num == 0)
		return -EPERM;
	if (rdma_ah_get_ah_flags(to) & IB_AH_GRH)
		memcpy(m.gid, rdma_ah_read_grh(to)->dgid.raw, sizeof m.gid);
	for (i = 0; i < wr->num_sge; at += wr->sg_list[i++].length)
		memcpy(m.mad + at, (void *)(uintptr_t)wr->sg_list[i].addr, min_t(int, wr->sg_list[i].length, sizeof m.mad - at));
	emit(a, &m);
	complete_work(qp->send_cq, &(struct ib_wc){ .wr_cqe = wr->wr_cqe, .qp = qp, .opcode = IB_WC_SEND });
	return 0;
}

// The kernel wants the answer to a local SMP at once. SMInfo is for a subnet manager to answer.
static int process_mad(struct ib_device *d, int flags, u32 port, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *answer, size_t *size, u16 *pkey_index)
{
	struct adapter *a = adapter_of(d);
	const struct ib_mad_hdr *h = &in->mad_hdr;
	struct message m = { .kind = LOCAL, .lid = 0xffff };
	bool answered;

	if (h->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE || h->attr_id == IB_SMP_ATTR_SM_INFO ||
	    (h->method != IB_MGMT_METHOD_GET && h->method != IB_MGMT_METHOD_SET))
		return IB_MAD_RESULT_SUCCESS;
	if (a->state.vf)
		return IB_MAD_RESULT_FAILURE;
	memcpy(m.mad, in, sizeof m.mad);
	mutex_lock(&a->sma_lock);
	reinit_completion(&a->sma_done);
	emit(a, &m);
	answered = wait_for_completion_timeout(&a->sma_done, 30 * HZ);
	memcpy(answer, a->sma_answer, sizeof a->sma_answer);
	mutex_unlock(&a->sma_lock);
	return answered ? IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY : IB_MAD_RESULT_FAILURE;
}

// ib_mad passes over a device that lacks any of these, though they have nothing to do.
static int alloc_or_free_pd(struct ib_pd *pd, struct ib_udata *u) { return 0; }
static int destroy_ah(struct ib_ah *ah, u32 flags) { return 0; }
static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *u) { return 0; }
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access) { return kzalloc(sizeof(struct ib_mr), GFP_KERNEL) ?: ERR_PTR(-ENOMEM); }
static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 size, u64 at, int access, struct ib_udata *u) { return ERR_PTR(-EOPNOTSUPP); }
static int dereg_mr(struct ib_mr *mr, struct ib_udata *u) { kfree(mr); return 0; }

static const struct ib_device_ops ops = {
	.owner = THIS_MODULE,
	.query_device = query_device, .query_port = query_port, .get_port_immutable = get_port_immutable,
	.query_gid = query_gid, .query_pkey = query_pkey, .modify_port = modify_port, .get_dev_fw_str = get_dev_fw_str,
	.alloc_pd = alloc_or_free_pd, .dealloc_pd = alloc_or_free_pd,
	.create_ah = create_ah, .query_ah = query_ah, .destroy_ah = destroy_ah,
	.create_cq = create_cq, .destroy_cq = destroy_cq, .poll_cq = poll_cq, .req_notify_cq = req_notify_cq,
	.create_qp = create_qp, .modify_qp = modify_qp, .destroy_qp = destroy_qp,
	.post_send = post_send, .post_recv = post_recv, .process_mad = process_mad,
	.get_dma_mr = get_dma_mr, .reg_user_mr = reg_user_mr, .dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_ah, sim_ah, ib), INIT_RDMA_OBJ_SIZE(ib_cq, sim_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, sim_pd, ib), INIT_RDMA_OBJ_SIZE(ib_qp, sim_qp, ib),
};

static int set_state(struct adapter *a, struct port_state *state)
{
	static const enum ib_event_type events[] = { IB_EVENT_LID_CHANGE, IB_EVENT_GID_CHANGE, IB_EVENT_PKEY_CHANGE };
	int i, err;

	a->state = *state;
	if (!a->registered) {
		a->state.name[sizeof a->state.name - 1] = 0;
		a->ib.node_guid = state->guid;
		err = ib_register_device(&a->ib, a->state.name, NULL);
		a->registered = !err;
		return err;
	}
	// Without these the kernel's caches go stale.
	for (i = 0; i < ARRAY_SIZE(events); i++)
		ib_dispatch_event(&(struct ib_event){ .device = &a->ib, .element.port_num = 1, .event = events[i] });
	return 0;
}

// Like hardware, it drops a packet for which no buffer is posted.
static void receive(struct adapter *a, struct message *m)
{
	struct sim_qp *qp = a->qps[m->qp];
	struct ib_wc wc = { .opcode = IB_WC_RECV, .byte_len = sizeof(struct ib_grh) + sizeof m->mad,
			    .src_qp = m->qp, .slid = m->lid, .port_num = 1 };
	struct ib_grh grh = { .version_tclass_flow = cpu_to_be32(6 << 28), .next_hdr = 0x1b };
	struct buffer b;

	if (!qp || !kfifo_out_spinlocked(&qp->posted, &b, 1, &lock))
		return;
	if (memchr_inv(m->gid, 0, sizeof m->gid)) {
		wc.wc_flags = IB_WC_GRH;
		memcpy(grh.sgid.raw, m->gid, sizeof m->gid);
		query_gid(&a->ib, 1, 0, &grh.dgid);
		memcpy(b.data, &grh, sizeof grh);
	}
	memcpy(b.data + sizeof grh, m->mad, sizeof m->mad);
	wc.wr_cqe = b.cqe;
	wc.qp = &qp->ib;
	complete_work(qp->ib.recv_cq, &wc);
}

static ssize_t cable_write(struct file *f, const char __user *from, size_t n, loff_t *offset)
{
	struct adapter *a = f->private_data;
	struct message m;

	if (n != sizeof m || copy_from_user(&m, from, n) || m.qp > 1)
		return -EINVAL;
	switch (m.kind) {
	case STATE:
		return set_state(a, &m.state) ?: n;
	case LOCAL:
		memcpy(a->sma_answer, m.mad, sizeof m.mad);
		complete(&a->sma_done);
		return n;
	case WIRE:
		receive(a, &m);
		return n;
	}
	return -EINVAL;
}

static ssize_t cable_read(struct file *f, char __user *to, size_t n, loff_t *offset)
{
	struct adapter *a = f->private_data;
	struct message m;

	if (n < sizeof m || !kfifo_out_spinlocked(&a->out, &m, 1, &lock))
		return -EAGAIN;
	return copy_to_user(to, &m, sizeof m) ? -EFAULT : sizeof m;
}

static __poll_t cable_poll(struct file *f, poll_table *table)
{
	struct adapter *a = f->private_data;

	poll_wait(f, &a->readable, table);
	return kfifo_is_empty(&a->out) ? 0 : EPOLLIN;
}

static int cable_open(struct inode *inode, struct file *f)
{
	struct adapter *a = ib_alloc_device(adapter, ib);

	if (!a)
		return -ENOMEM;
	if (kfifo_alloc(&a->out, 4096, GFP_KERNEL)) {
		ib_dealloc_device(&a->ib);
		return -ENOMEM;
	}
	init_waitqueue_head(&a->readable);
	mutex_init(&a->sma_lock);
	init_completion(&a->sma_done);
	a->ib.node_type = RDMA_NODE_IB_CA;
	a->ib.phys_port_cnt = a->ib.num_comp_vectors = 1;
	ib_set_device_ops(&a->ib, &ops);
	f->private_data = a;
	return 0;
}

static int cable_release(struct inode *inode, struct file *f)
{
	struct adapter *a = f->private_data;

	if (a->registered)
		ib_unregister_device(&a->ib);
	kfifo_free(&a->out);
	ib_dealloc_device(&a->ib);
	return 0;
}

static const struct file_operations cable_ops = {
	.owner = THIS_MODULE, .open = cable_open, .release = cable_release,
	.read = cable_read, .write = cable_write, .poll = cable_poll,
};
static struct miscdevice cable = { MISC_DYNAMIC_MINOR, "simib", &cable_ops };
module_misc_device(cable);
MODULE_LICENSE("GPL");
