package memory

import (
	"slices"
	"syscall"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

type queuePair struct {
	device     *device
	pd         *domain
	number     mad.QPN
	state      verbs.State
	port       Port
	rtr        cm.RTRAttrs // whose PSN advances with each message
	rts        cm.RTSAttrs // likewise
	send, recv workQueue

	timeouts, refusals uint8       // of the oldest send so far
	retry              *time.Timer // set while the oldest send waits
}

type workQueue struct {
	cq          *completionQueue
	depth, used int
	work        []verbs.Work
}

func (q *workQueue) push(work verbs.Work) error {
	if q.used == q.depth {
		return syscall.ENOMEM
	}
	q.used++
	q.work = append(q.work, work)
	return nil
}

// complete ends the oldest work, telling no more than a provider must.
func (q *workQueue) complete(status verbs.Status, received int) {
	q.cq.add(entry{verbs.Completion{ID: q.work[0].ID, Status: status, Length: received}, q})
	q.work = q.work[1:]
}

func (q *workQueue) flush() {
	for len(q.work) > 0 {
		q.complete(verbs.StatusFlushed, 0)
	}
}

// purge drops the queue's work and its unpolled completions, as mlx5 does.
func (q *workQueue) purge() {
	q.cq.entries = slices.DeleteFunc(q.cq.entries, func(e entry) bool { return e.queue == q })
	q.work, q.used = nil, 0
}

func (qp *queuePair) fail() {
	qp.state = verbs.StateError
	qp.stopRetrying()
	qp.send.flush()
	qp.recv.flush()
}

func (qp *queuePair) reset() {
	qp.state = verbs.StateReset
	qp.stopRetrying()
	qp.send.purge()
	qp.recv.purge()
}

func (qp *queuePair) detach() {
	qp.reset()
	delete(qp.device.network.qps, qp.number)
}

func (d *device) CreateQP(domainHandle verbs.PDHandle, sendCQ, recvCQ verbs.CQHandle, maxSend, maxRecv int) (handle verbs.QPHandle, number mad.QPN, err error) {
	err = with(d, d.pds, domainHandle, func(pd *domain) error {
		send, recv := workQueue{cq: d.cqs[sendCQ], depth: maxSend}, workQueue{cq: d.cqs[recvCQ], depth: maxRecv}
		if send.cq == nil || recv.cq == nil || min(maxSend, maxRecv) < 0 || max(maxSend, maxRecv) > maxQueue {
			return syscall.EINVAL
		}
		pd.users++
		send.cq.users++
		recv.cq.users++
		qp := &queuePair{device: d, pd: pd, send: send, recv: recv}
		d.network.attach(qp)
		handle, number = verbs.QPHandle(d.network.newHandle()), qp.number
		d.qps[handle] = qp
		return nil
	})
	return handle, number, err
}

func (d *device) DestroyQP(handle verbs.QPHandle) error {
	return with(d, d.qps, handle, func(qp *queuePair) error {
		qp.detach()
		qp.pd.users--
		qp.send.cq.users--
		qp.recv.cq.users--
		delete(d.qps, handle)
		return nil
	})
}

func (d *device) ModifyQP(handle verbs.QPHandle, to verbs.State, attrs cm.QPAttrs) error {
	return with(d, d.qps, handle, func(qp *queuePair) error {
		switch from := qp.state; {
		case to == verbs.StateReset:
			qp.reset()
		case to == verbs.StateError && from != verbs.StateReset:
			qp.fail()
		case to == verbs.StateInit && from <= verbs.StateInit:
			port, err := d.port(attrs.Init.Port)
			if err != nil {
				return err
			}
			qp.port = port
		case to == verbs.StateRTR && from == verbs.StateInit && attrs.RTR.MTU.Bytes() > 0:
			qp.rtr = attrs.RTR
		case to == verbs.StateRTS && from == verbs.StateRTR && validRTS(attrs.RTS):
			qp.rts = attrs.RTS
		default:
			return syscall.EINVAL
		}
		qp.state = to
		return nil
	})
}

func validRTS(attrs cm.RTSAttrs) bool {
	return attrs.AckTimeout <= maxAckTimeout && max(attrs.RetryCount, attrs.RNRRetryCount) <= maxRetries
}

func (d *device) QPState(handle verbs.QPHandle) (state verbs.State, err error) {
	err = with(d, d.qps, handle, func(qp *queuePair) error {
		state = qp.state
		return nil
	})
	return state, err
}

func (d *device) PostSend(handle verbs.QPHandle, work verbs.Work) error {
	return with(d, d.qps, handle, func(qp *queuePair) error {
		if qp.state < verbs.StateRTS {
			return syscall.EINVAL
		}
		if err := qp.send.push(work); err != nil {
			return err
		}
		if qp.state == verbs.StateError {
			qp.send.flush()
		} else if len(qp.send.work) == 1 { // or else it waits behind a retry
			qp.transmit()
		}
		return nil
	})
}

func (d *device) PostRecv(handle verbs.QPHandle, work verbs.Work) error {
	return with(d, d.qps, handle, func(qp *queuePair) error {
		if qp.state == verbs.StateReset {
			return syscall.EINVAL
		}
		return qp.recv.push(work)
	})
}
