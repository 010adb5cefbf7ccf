package memory

import "github.com/madstack/madstack/verbs"

func needsReceive(request verbs.Request) bool {
	return request.Op == verbs.OpSend || request.HasImmediate
}

// respond carries out a peer's request, whose bytes at the peer are given, and
// returns the status that the peer gets.
func (qp *queuePair) respond(request verbs.Request, theirs []byte) verbs.Status {
	switch request.Op {
	case verbs.OpRead:
		return qp.serveRead(request, theirs)
	case verbs.OpWrite:
		return qp.serveWrite(request, theirs)
	default:
		return qp.receive(request, theirs)
	}
}

func (qp *queuePair) receive(request verbs.Request, message []byte) verbs.Status {
	buffer, ok := qp.buffer(qp.recv.work.Peek().Work)
	switch {
	case !ok:
		qp.recv.end(verbs.StatusLocalProtection)
		return verbs.StatusRemoteOperation
	case len(message) > len(buffer):
		qp.recv.end(verbs.StatusLocalLength)
		return verbs.StatusRemoteInvalidRequest
	}
	qp.recv.complete(verbs.Completion{Length: copy(buffer, message), Immediate: request.Immediate, HasImmediate: request.HasImmediate})
	return verbs.StatusSuccess
}

func (qp *queuePair) serveWrite(request verbs.Request, data []byte) verbs.Status {
	target, ok := qp.exposed(request, verbs.RemoteWrite)
	if !ok {
		return verbs.StatusRemoteAccess
	}
	copy(target, data)
	if request.HasImmediate {
		qp.recv.complete(verbs.Completion{Op: verbs.OpRecvWrite, Length: len(data), Immediate: request.Immediate, HasImmediate: true})
	}
	return verbs.StatusSuccess
}

func (qp *queuePair) serveRead(request verbs.Request, buffer []byte) verbs.Status {
	if qp.rtr.ResponderResources == 0 {
		return verbs.StatusRemoteInvalidRequest
	}
	source, ok := qp.exposed(request, verbs.RemoteRead)
	if !ok {
		return verbs.StatusRemoteAccess
	}
	copy(buffer, source)
	return verbs.StatusSuccess
}

// exposed returns the bytes that a peer's request names, if the peer may have them.
func (qp *queuePair) exposed(request verbs.Request, need verbs.Access) ([]byte, bool) {
	if request.Length == 0 {
		return nil, true // an adapter checks no key for an empty range
	}
	r := qp.device.keys[request.Remote.Key]
	if r == nil || r.pd != qp.pd || r.access&need == 0 {
		return nil, false
	}
	offset, size := request.Remote.Address-r.start.Address, uint64(len(r.bytes)) // an address before the region wraps
	if offset > size || uint64(request.Length) > size-offset {
		return nil, false
	}
	return r.bytes[offset:][:request.Length], true
}
