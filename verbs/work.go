package verbs

import (
	"cmp"
	"errors"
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
	return qp.postOne("PostSend", Transfer{ID: id, Op: OpSend, Region: region, Offset: offset, Length: length})
}

func (qp *QP) postOne(call string, transfer Transfer) error {
	_, err := qp.postTransfers(call, []Transfer{transfer})
	return err
}

// postTransfers posts to the send queue for the method named call.
func (qp *QP) postTransfers(call string, transfers []Transfer) (n int, err error) {
	err = qp.locked(func() error {
		if qp.state != StateRTS && qp.state != StateError {
			return qp.wrongState(call, "Connect")
		}
		n, err = qp.post(&qp.send, transfers)
		return err
	})
	return n, err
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
		_, err := qp.post(&qp.recv, []Transfer{{ID: id, Op: OpRecv, Region: region, Offset: offset, Length: length}})
		return err
	})
}

// post gives the device the transfers that can be admitted, and records those that it takes.
func (qp *QP) post(queue *workQueue, transfers []Transfer) (int, error) {
	var refusal error
	qp.requests = qp.requests[:0]
	for ahead, t := range transfers {
		if refusal = qp.admit(queue, t, ahead); refusal != nil {
			break
		}
		qp.owner.lastToken++
		work := Work{qp.owner.lastToken, t.Region.info.Handle, t.Offset, t.Length}
		qp.requests = append(qp.requests, Request{work, t.Op, t.Remote, t.Immediate, t.HasImmediate})
	}
	n, err := qp.submit(qp.requests)
	for i, t := range transfers[:n] {
		token := qp.requests[i].ID
		qp.pending[token] = posted{t.ID, t.Op, queue, t.Region, t.Length}
		queue.used++
		queue.cq.posters[token] = qp
		t.Region.retain(&qp.resource)
	}
	if n < len(transfers) {
		return n, fmt.Errorf("post %v %d on %s: %w", transfers[n].Op, transfers[n].ID, qp.name, cmp.Or(err, refusal))
	}
	return n, nil
}

func (qp *QP) submit(requests []Request) (int, error) {
	device := qp.owner.device
	if oneSided, ok := device.(OneSidedDevice); ok && len(requests) > 0 && requests[0].Op != OpRecv {
		return oneSided.PostRequests(qp.handle, requests)
	}
	for i, request := range requests {
		err := errNotOneSided
		if request.Op == OpRecv {
			err = device.PostRecv(qp.handle, request.Work)
		} else if request.Op == OpSend && !request.HasImmediate {
			err = device.PostSend(qp.handle, request.Work)
		}
		if err != nil {
			return i, err
		}
	}
	return len(requests), nil
}

// admit says why work cannot follow the given number that are about to be posted.
func (qp *QP) admit(queue *workQueue, work Transfer, ahead int) error {
	region, offset, cq := work.Region, work.Offset, queue.cq
	if queue == &qp.send && work.Op != OpSend && work.Op != OpWrite && (work.Op != OpRead || work.HasImmediate) {
		return errors.New("a transfer is a send, a write, or a read without immediate data")
	}
	if region == nil {
		return fmt.Errorf("no region for its %d bytes", work.Length)
	}
	if err := region.usableIn(qp.owner); err != nil {
		return err
	}
	switch size := len(region.info.Bytes); {
	case region.pd != qp.pd:
		return fmt.Errorf("%s is in %s, but the QP is in %s", region.name, region.pd.name, qp.pd.name)
	case offset < 0 || work.Length < 0 || work.Length > size-offset:
		return fmt.Errorf("%d bytes at offset %d are outside the %d of %s", work.Length, offset, size, region.name)
	case work.Length > maxCount:
		return fmt.Errorf("%d bytes are over a message's limit of %d", work.Length, maxCount)
	case queue.used+ahead == queue.depth:
		return fmt.Errorf("%w: its depth is %d", ErrQueueFull, queue.depth)
	case len(cq.posters)+cq.ready.Len()+ahead == cq.size:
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
