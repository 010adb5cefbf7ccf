package cm

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// An arrival is where a message came from. Its TID is only echoed: Linux
// rewrites the top half of every one, so messages are matched by their IDs.
type arrival struct {
	from mad.Addr
	tid  mad.TID
}

func (m *machine) answer(a arrival, message wire.Attribute) {
	m.outbox = append(m.outbox, packet{to: a.from, tid: a.tid, message: message})
}

// find returns the connection that a message names by both its IDs, or nil.
func (m *machine) find(ours, theirs wire.CommID) *connection {
	if c := m.byLocal[ours]; c != nil && c.remote == theirs && c.state != requestSent && c.state != lookupSent {
		return c
	}
	return nil
}

func (m *machine) receive(a arrival, message wire.Attribute) {
	switch message := message.(type) {
	case *wire.CMRequest:
		m.onRequest(a, message)
	case *wire.CMReply:
		m.onReply(a, message)
	case *wire.CMReceipt:
		m.onReceipt(message)
	case *wire.CMReject:
		m.onReject(message)
	case *wire.CMDisconnect:
		m.onDisconnect(a, message)
	case *wire.CMReady:
		if c := m.find(message.RemoteID, message.LocalID); c != nil && c.state == replySent {
			c.readyData = message.PrivateData[:]
			m.enter(c, established, time.Time{})
		}
	case *wire.CMDisconnectReply:
		if c := m.find(message.RemoteID, message.LocalID); c != nil && c.state == disconnectSent {
			c.partingData = message.PrivateData[:]
			m.end(c, ErrDisconnected)
		}
	case *wire.CMLookupReply:
		if c := m.byLocal[message.RequestID]; c != nil && c.state == lookupSent {
			c.found = *message
			m.enter(c, closed, time.Time{})
		}
	case *wire.CMAlternatePath:
		const unsupported = 2
		m.answer(a, &wire.CMAlternatePathReply{LocalID: message.RemoteID, RemoteID: message.LocalID, Status: unsupported})
	}
}

func (m *machine) onRequest(a arrival, request *wire.CMRequest) {
	c := &connection{remote: request.LocalID, peer: a.from, tid: a.tid, request: *request}
	id, qp := c.keys()
	if known := m.byRemote[id]; known != nil {
		m.onDuplicate(known, requestReceived, aboutRequest)
		return
	}
	var reason wire.RejectReason
	switch {
	case m.dropStale(qp):
		reason = wire.RejectStaleConnection
	case request.TransportType != 0:
		reason = wire.RejectBadTransportType
	case request.MTU.Bytes() == 0:
		reason = wire.RejectBadMTU
	default:
		reason = m.admit(c)
	}
	if reason != 0 {
		m.answer(a, &wire.CMReject{RemoteID: c.remote, Message: aboutRequest, Reason: reason})
		return
	}
	m.add(c)
	m.index(c)
	c.wait = min(request.LocalResponseTimeout, maxTimeCode).Duration()
	// By then the peer has given up, even with the time that our MRA asks for.
	patience := time.Duration(request.MaxCMRetries+1) * maxTimeCode.Duration()
	m.enter(c, requestReceived, m.now.Add(patience))
}

// onDuplicate takes a repeated REQ or REP, which shows that the peer has not heard from us.
func (m *machine) onDuplicate(c *connection, undecided state, about uint8) {
	switch c.last.(type) {
	case *wire.CMReject, *wire.CMReady:
		m.send(c, c.last)
	default:
		if c.state == undecided {
			m.send(c, &wire.CMReceipt{LocalID: c.local, RemoteID: c.remote, Message: about, ServiceTimeout: maxTimeCode})
		}
	}
}

// dropStale ends the connection that a remote QP already has, and reports whether it had one.
func (m *machine) dropStale(qp remoteQP) bool {
	old := m.byQP[qp]
	if old == nil || old.state == disconnectSent {
		return false
	}
	m.abandon(old, ErrStale)
	return true
}

func (m *machine) onReply(a arrival, reply *wire.CMReply) {
	c := m.byLocal[reply.RemoteID]
	switch {
	case c == nil:
		// Linux is silent here, which leaves the peer to wait out all its retries.
		m.answer(a, &wire.CMReject{LocalID: reply.RemoteID, RemoteID: reply.LocalID, Message: aboutReply, Reason: wire.RejectConsumer})
	case !c.dialed || c.state == lookupSent:
	case c.state != requestSent:
		if c.remote == reply.LocalID || c.remote == 0 {
			m.onDuplicate(c, replyReceived, aboutReply)
		}
	default:
		c.remote, c.reply = reply.LocalID, *reply
		m.enter(c, replyReceived, time.Time{})
		if _, qp := c.keys(); m.dropStale(qp) {
			m.reject(c, wire.CMReject{Reason: wire.RejectStaleConnection}, ErrStale)
		} else {
			m.index(c)
		}
	}
}

// onReceipt lengthens the wait for the remaining tries. Only the first MRA counts.
func (m *machine) onReceipt(receipt *wire.CMReceipt) {
	c := m.byLocal[receipt.RemoteID]
	if c == nil || c.extension != 0 {
		return
	}
	if c.state == requestSent && receipt.Message == aboutRequest ||
		c.state == replySent && receipt.Message == aboutReply && c.remote == receipt.LocalID {
		c.extension = min(receipt.ServiceTimeout, maxTimeCode).Duration() + min(c.request.AckTimeout, maxTimeCode).Duration()
		c.deadline, m.touched = m.now.Add(c.extension), append(m.touched, c)
	}
}

func (m *machine) onReject(reject *wire.CMReject) {
	c := m.find(reject.RemoteID, reject.LocalID)
	if asked := m.byLocal[reject.RemoteID]; asked != nil && asked.state == requestSent {
		c = asked // the peer has no ID yet, or one that we have not learnt
	} else if c == nil && reject.Reason == wire.RejectTimeout {
		c = m.byRemote[remoteID{mad.GUID(binary.BigEndian.Uint64(reject.Info[:])), reject.LocalID}]
	}
	if c != nil && !c.over() {
		info := reject.Info[:min(int(reject.InfoLength), len(reject.Info))]
		c.last = nil
		m.end(c, &RejectError{reject.Reason, slices.Clone(info), reject.PrivateData[:]})
	}
}

func (m *machine) onDisconnect(a arrival, message *wire.CMDisconnect) {
	c := m.find(message.RemoteID, message.LocalID)
	if c != nil && !c.over() {
		if c.state == requestReceived || message.RemoteQPN != c.localQPN() {
			return
		}
		// A DREQ stands for a lost RTU too: the peer may already have used the connection.
		c.wasEstablished = c.wasEstablished || c.state == replySent
		c.partingData, c.last = message.PrivateData[:], nil
		m.end(c, ErrDisconnected)
	}
	m.answer(a, &wire.CMDisconnectReply{LocalID: message.RemoteID, RemoteID: message.LocalID})
}
