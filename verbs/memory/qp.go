package memory

import (
	"syscall"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/fifo"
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
	work        fifo.Queue[verbs.Request]
}

func (q *workQueue) push(work verbs.Request) error {
	if q.used == q.depth {
		return syscall.ENOMEM
	}
	q.used++
	q.work.Push(work)
	return nil
}

// complete ends the oldest work, telling no more than a provider must.
func (q *workQueue) complete(completion verbs.Completion) {
	completion.ID = q.work.Pop().ID
	q.cq.add(entry{completion, q})
}

func (q *workQueue) end(status verbs.Status) { q.complete(verbs.Completion{Status: status}) }

func (q *workQueue) flush() {
	for q.work.Len() > 0 {
		q.end(verbs.StatusFlushed)
	}
}

// purge drops the queue's work and its unpolled completions, as mlx5 does.
func (q *workQueue) purge() {
	q.cq.entries.DeleteFunc(func(e entry) bool { return e.queue == q })
	q.work, q.used = fifo.Queue[verbs.Request]{}, 0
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
	return d.post(handle, verbs.Request{Work: work, Op: verbs.OpSend})
}

func (d *device) PostRequests(handle verbs.QPHandle, requests []verbs.Request) (int, error) {
	for i, request := range requests {
		if err := d.post(handle, request); err != nil {
			return i, err
		}
	}
	return len(requests), nil
}

func (d *device) post(handle verbs.QPHandle, request verbs.Request) error {
	if request.Op != verbs.OpSend && request.Op != verbs.OpWrite && (request.Op != verbs.OpRead || request.HasImmediate) {
		return syscall.EINVAL
	}
	return with(d, d.qps, handle, func(qp *queuePair) error {
		if qp.state < verbs.StateRTS {
			return syscall.EINVAL
		}
		if err := qp.send.push(request); err != nil {
			return err
		}
		if qp.state == verbs.StateError {
			qp.send.flush()
		} else if qp.send.work.Len() == 1 { // or else it waits behind a retry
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
		return qp.recv.push(verbs.Request{Work: work})
	})
}
