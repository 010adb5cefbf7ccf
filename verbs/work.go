package verbs

import (
	"fmt"
	"maps"
	"slices"
)

// A workQueue is one direction of a QP.
type workQueue struct {
	cq          *CQ
	depth, used int
}

// posted is work that the device holds. The device knows it by a token that is
// never reused, because a failed completion tells nothing else reliably.
type posted struct {
	id     WorkID
	op     Op
	queue  *workQueue
	region *Region
	length int
}

// PostSend sends length bytes of region from offset, and borrows them until the
// completion. The QP must have been connected; if it has failed, the send is
// flushed. Work that is refused with an error has no completion.
func (qp *QP) PostSend(id WorkID, region *Region, offset, length int) error {
	return qp.request("PostSend", region, Request{Work: Work{ID: id, Offset: offset, Length: length}, Op: OpSend})
}

// request posts to the send queue for the method named call.
func (qp *QP) request(call string, region *Region, request Request) error {
	return qp.locked(func() error {
		if qp.state != StateRTS && qp.state != StateError {
			return qp.wrongState(call, "Connect")
		}
		return qp.post(&qp.send, region, request)
	})
}

// PostRecv offers length bytes of region from offset for one message, and
// borrows them until the completion. The QP must be past RESET.
//
// After Fail, or once a failed completion has been collected, it returns a
// [WrongStateError]. A receive posted between the QP's failure and then is
// flushed at that moment, if not before.
func (qp *QP) PostRecv(id WorkID, region *Region, offset, length int) error {
	return qp.locked(func() error {
		switch qp.state {
		case StateReset:
			return qp.wrongState("PostRecv", "Init or Connect")
		case StateError:
			return qp.wrongState("PostRecv", "Reset")
		}
		return qp.post(&qp.recv, region, Request{Work: Work{ID: id, Offset: offset, Length: length}, Op: OpRecv})
	})
}

// post takes a request with the caller's ID, and gives it its token and region.
func (qp *QP) post(queue *workQueue, region *Region, request Request) error {
	work := posted{request.ID, request.Op, queue, region, request.Length}
	qp.owner.lastToken++
	token := qp.owner.lastToken
	err := qp.admit(work, request.Offset)
	if err == nil {
		request.ID, request.Region = token, region.info.Handle
		err = qp.submit(request)
	}
	if err != nil {
		return fmt.Errorf("post %v %d on %s: %w", work.op, work.id, qp.name, err)
	}
	qp.pending[token] = work
	work.queue.used++
	work.queue.cq.posters[token] = qp
	work.region.retain(&qp.resource)
	return nil
}

func (qp *QP) submit(request Request) error {
	device := qp.owner.device
	switch {
	case request.Op == OpRecv:
		return device.PostRecv(qp.handle, request.Work)
	case request.Op == OpSend && !request.HasImmediate:
		return device.PostSend(qp.handle, request.Work)
	}
	oneSided, ok := device.(OneSidedDevice)
	if !ok {
		return errNotOneSided
	}
	return oneSided.PostRequest(qp.handle, request)
}

func (qp *QP) admit(work posted, offset int) error {
	region, queue, cq := work.region, work.queue, work.queue.cq
	if region == nil {
		return fmt.Errorf("no region for its %d bytes", work.length)
	}
	if err := region.usableIn(qp.owner); err != nil {
		return err
	}
	switch size := len(region.info.Bytes); {
	case region.pd != qp.pd:
		return fmt.Errorf("%s is in %s, but the QP is in %s", region.name, region.pd.name, qp.pd.name)
	case offset < 0 || work.length < 0 || work.length > size-offset:
		return fmt.Errorf("%d bytes at offset %d are outside the %d of %s", work.length, offset, size, region.name)
	case work.length > maxCount:
		return fmt.Errorf("%d bytes are over a message's limit of %d", work.length, maxCount)
	case queue.used == queue.depth:
		return fmt.Errorf("%w: its depth is %d", ErrQueueFull, queue.depth)
	case len(cq.posters)+cq.ready.Len() == cq.size:
		return fmt.Errorf("%w: all %d entries of %s are spoken for", ErrQueueFull, cq.size, cq.name)
	}
	return nil
}

// complete is the one place where posted work ends. The ID of raw is a token.
func (qp *QP) complete(raw Completion) {
	token := raw.ID
	work := qp.pending[token]
	cq := work.queue.cq
	delete(qp.pending, token)
	delete(cq.posters, token)
	work.queue.used--
	work.region.release(&qp.resource)

	completion := Completion{ID: work.id, QP: qp.number, Op: work.op, Status: raw.Status}
	switch {
	case raw.Status != StatusSuccess:
	case work.op == OpRecv:
		completion.Length, completion.Immediate, completion.HasImmediate = raw.Length, raw.Immediate, raw.HasImmediate
		if raw.Op == OpRecvWrite {
			completion.Op = OpRecvWrite
		}
	default:
		completion.Length = work.length
	}
	cq.ready.Push(completion)
	cq.wakeAll()
}

// flush completes, in the order of posting, the work that the device dropped
// when the QP was reset or destroyed.
func (qp *QP) flush() error {
	err := qp.drain()
	for _, token := range slices.Sorted(maps.Keys(qp.pending)) {
		qp.complete(Completion{ID: token, Status: StatusFlushed})
	}
	return err
}
