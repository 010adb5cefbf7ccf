package memory

import (
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
)

const (
	maxAckTimeout = 31
	maxRetries    = 7 // which for RNR means for ever
	rnrDelay      = 640 * time.Microsecond
	psnMask       = 1<<24 - 1
)

// transmit delivers requests in order, until one has to wait or fails the QP.
func (qp *queuePair) transmit() {
	for qp.send.work.Len() > 0 {
		request := qp.send.work.Peek()
		if request.Op == verbs.OpRead && qp.rts.InitiatorDepth == 0 {
			return // it waits for a turn that never comes
		}
		local, ok := qp.buffer(request.Work)
		if !ok {
			qp.abort(verbs.StatusLocalProtection)
			return
		}
		switch peer := qp.responder(); {
		case peer == nil:
			qp.unanswered()
			return
		case needsReceive(request) && peer.recv.work.Len() == 0:
			qp.refused()
			return
		default:
			qp.deliver(peer, request, local)
		}
	}
}

func (qp *queuePair) buffer(work verbs.Work) ([]byte, bool) {
	r := qp.device.regions[work.Region]
	if r == nil || r.pd != qp.pd || work.Offset < 0 || work.Length < 0 || work.Length > len(r.bytes)-work.Offset {
		return nil, false
	}
	return r.bytes[work.Offset:][:work.Length], true
}

// responder returns the QP that would get our next packet and whose answer
// would reach us, or nil.
func (qp *queuePair) responder() *queuePair {
	network := qp.device.network
	peer := network.qps[qp.rtr.Peer.QP]
	if peer == nil || peer.state != verbs.StateRTR && peer.state != verbs.StateRTS {
		return nil
	}
	if peer.rtr.Peer.QP != qp.number || (peer.rtr.ReceivePSN^qp.rts.SendPSN)&psnMask != 0 {
		return nil
	}
	from, to := peer.rtr.Peer.LID, qp.rtr.Peer.LID
	if !qp.port.answersTo(from) || !peer.port.answersTo(to) || !network.connects(from, to) {
		return nil
	}
	return peer
}

func (p Port) answersTo(lid mad.LID) bool {
	now := p.State()
	return now.State == mad.PortActive && lid.IsUnicast() && lid>>now.LMC == now.LID>>now.LMC
}

func (qp *queuePair) deliver(peer *queuePair, request verbs.Request, local []byte) {
	if status := peer.respond(request, local); status != verbs.StatusSuccess {
		qp.abort(status)
		peer.fail()
		return
	}
	qp.send.end(verbs.StatusSuccess)
	mtu := qp.rtr.MTU.Bytes()
	packets := uint32(max(1, (len(local)+mtu-1)/mtu))
	qp.rts.SendPSN += packets
	peer.rtr.ReceivePSN += packets
	qp.stopRetrying()
}

// abort fails the oldest send, and the QP with it.
func (qp *queuePair) abort(status verbs.Status) {
	qp.send.end(status)
	qp.fail()
}

func (qp *queuePair) unanswered() {
	if qp.rts.AckTimeout == 0 {
		return // which means no timeout: the send hangs until it is flushed
	}
	qp.after(qp.rts.AckTimeout.Duration(), func() {
		if qp.timeouts == qp.rts.RetryCount {
			qp.abort(verbs.StatusRetryExceeded)
			return
		}
		qp.timeouts++
		qp.transmit()
	})
}

// refused handles the answer "receiver not ready".
func (qp *queuePair) refused() {
	if qp.rts.RNRRetryCount != maxRetries {
		if qp.refusals == qp.rts.RNRRetryCount {
			qp.abort(verbs.StatusRNRRetryExceeded)
			return
		}
		qp.refusals++
	}
	qp.after(rnrDelay, qp.transmit)
}

func (qp *queuePair) after(delay time.Duration, f func()) {
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		qp.device.network.mu.Lock()
		defer qp.device.network.mu.Unlock()
		if qp.retry == timer { // or else it was stopped too late
			qp.retry = nil
			f()
		}
	})
	qp.retry = timer
}

func (qp *queuePair) stopRetrying() {
	if qp.retry != nil {
		qp.retry.Stop()
	}
	qp.retry, qp.timeouts, qp.refusals = nil, 0, 0
}
