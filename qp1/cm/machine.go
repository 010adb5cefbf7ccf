package cm

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

type state uint8

const (
	closed state = iota
	requestSent
	replyReceived
	requestReceived
	replySent
	established
	disconnectSent
	timewait // over, but still answering duplicates
	lookupSent
)

// What an MRA or a REJ is about.
const (
	aboutRequest uint8 = iota
	aboutReply
	aboutOther
)

// A connection is one end of a handshake, and of what follows it.
type connection struct {
	state         state
	dialed        bool
	local, remote wire.CommID
	peer          mad.Addr
	tid           mad.TID
	request       wire.CMRequest
	reply         wire.CMReply

	last      wire.Attribute // what we sent last, to repeat it
	wait      time.Duration
	triesLeft int
	extension time.Duration // in place of wait, after the peer's MRA
	deadline  time.Time

	wasEstablished bool
	err            error  // why it ended
	outcome        error  // how its last exchange ended, which may be later
	readyData      []byte // from the RTU
	partingData    []byte // from the DREQ or DREP
	found          wire.CMLookupReply
}

func (c *connection) over() bool { return c.state == closed || c.state == timewait }

// remoteIdentity says which adapter and QP the other end is, once that is known.
func (c *connection) remoteIdentity() (mad.GUID, mad.QPN) {
	if c.dialed {
		return c.reply.LocalCAGUID, c.reply.LocalQPN
	}
	return c.request.LocalCAGUID, c.request.LocalQPN
}

func (c *connection) localQPN() mad.QPN {
	if c.dialed {
		return c.request.LocalQPN
	}
	return c.reply.LocalQPN
}

type remoteID struct {
	adapter mad.GUID
	id      wire.CommID
}

type remoteQP struct {
	adapter mad.GUID
	qpn     mad.QPN
}

func (c *connection) keys() (remoteID, remoteQP) {
	adapter, qpn := c.remoteIdentity()
	return remoteID{adapter, c.remote}, remoteQP{adapter, qpn}
}

// A packet is a message to send.
type packet struct {
	to      mad.Addr
	tid     mad.TID
	message wire.Attribute
	from    *connection // nil for an answer to a stranger
}

// A machine is the protocol for all the connections of a port. It has no
// goroutine, clock or I/O: its driver sets now, calls a method, and then sends
// the outbox and looks at the connections that were touched.
type machine struct {
	guid   mad.GUID
	lastID wire.CommID
	// admit finds a new request its listener, or returns why there is none.
	admit func(*connection) wire.RejectReason

	now     time.Time
	outbox  []packet
	touched []*connection

	byLocal  map[wire.CommID]*connection
	byRemote map[remoteID]*connection // finds duplicates
	byQP     map[remoteQP]*connection // finds stale connections
}

func newMachine(guid mad.GUID, firstID wire.CommID, admit func(*connection) wire.RejectReason) machine {
	return machine{
		guid: guid, lastID: firstID, admit: admit,
		byLocal: map[wire.CommID]*connection{}, byRemote: map[remoteID]*connection{}, byQP: map[remoteQP]*connection{},
	}
}

func (m *machine) add(c *connection) {
	for m.lastID++; m.lastID == 0 || m.byLocal[m.lastID] != nil; {
		m.lastID++
	}
	c.local, m.byLocal[m.lastID] = m.lastID, c
}

func (m *machine) index(c *connection) {
	id, qp := c.keys()
	m.byRemote[id], m.byQP[qp] = c, c
}

func (m *machine) enter(c *connection, next state, deadline time.Time) {
	c.state, c.deadline, c.triesLeft = next, deadline, 0
	c.wasEstablished = c.wasEstablished || next == established
	m.touched = append(m.touched, c)
	id, qp := c.keys()
	if c.over() && m.byQP[qp] == c {
		delete(m.byQP, qp)
	}
	if next == closed {
		delete(m.byLocal, c.local)
		if m.byRemote[id] == c {
			delete(m.byRemote, id)
		}
	}
}

func (m *machine) send(c *connection, message wire.Attribute) {
	c.last = message
	m.outbox = append(m.outbox, packet{c.peer, c.tid, message, c})
}

// ask sends a message that is repeated until it is answered.
func (m *machine) ask(c *connection, next state, message wire.Attribute) {
	m.enter(c, next, m.now.Add(c.wait))
	c.triesLeft, c.extension = int(c.request.MaxCMRetries), 0
	m.send(c, message)
}

// end keeps the IDs for as long as the peer may repeat a message, or its QP a packet.
func (m *machine) end(c *connection, cause error) {
	c.err, c.outcome = cmp.Or(c.err, cause), cause
	r := &c.request
	longest := max(r.AckTimeout, r.LocalResponseTimeout, r.RemoteResponseTimeout)
	m.enter(c, timewait, m.now.Add(3*min(longest, maxTimeCode).Duration()))
}

// maxTimeCode, about 69 s, bounds the waits that a peer can impose. It is also what our MRA asks for.
const maxTimeCode wire.TimeCode = 24

// dial starts the handshake. The wait covers the path both ways, and the peer's time to think.
func (m *machine) dial(to mad.Addr, request wire.CMRequest, lifetime wire.TimeCode) *connection {
	c := m.outgoing(to, request, lifetime)
	c.request.LocalID, c.request.LocalCAGUID = c.local, m.guid
	m.ask(c, requestSent, new(c.request))
	return c
}

// lookup takes only its timers from request.
func (m *machine) lookup(to mad.Addr, lookup wire.CMLookup, request wire.CMRequest, lifetime wire.TimeCode) *connection {
	c := m.outgoing(to, request, lifetime)
	lookup.RequestID = c.local
	m.ask(c, lookupSent, &lookup)
	return c
}

func (m *machine) outgoing(to mad.Addr, request wire.CMRequest, lifetime wire.TimeCode) *connection {
	c := &connection{dialed: true, peer: to, request: request}
	m.add(c)
	c.tid, c.wait = mad.TID(c.local), 2*min(lifetime, maxTimeCode).Duration()+request.RemoteResponseTimeout.Duration()
	return c
}

func (m *machine) accept(c *connection, reply wire.CMReply) {
	reply.LocalID, reply.RemoteID, reply.LocalCAGUID = c.local, c.remote, m.guid
	c.reply = reply
	m.ask(c, replySent, &reply)
}

func (m *machine) confirm(c *connection, ready wire.CMReady) {
	ready.LocalID, ready.RemoteID = c.local, c.remote
	m.enter(c, established, time.Time{})
	m.send(c, &ready)
}

// reject ends a handshake that is not complete.
func (m *machine) reject(c *connection, reject wire.CMReject, cause error) {
	reject.LocalID, reject.RemoteID, reject.Message = c.local, c.remote, aboutOther
	switch c.state {
	case requestReceived:
		reject.Message = aboutRequest
	case replyReceived:
		reject.Message = aboutReply
	}
	if reject.Reason == wire.RejectTimeout {
		// The peer may not have given us its ID, so it finds the connection by our adapter.
		binary.BigEndian.PutUint64(reject.Info[:], uint64(m.guid))
		reject.InfoLength = 8
	}
	m.send(c, &reject)
	m.end(c, cause)
}

func (m *machine) disconnect(c *connection, message wire.CMDisconnect, cause error) {
	_, message.RemoteQPN = c.remoteIdentity()
	message.LocalID, message.RemoteID = c.local, c.remote
	c.tid, c.err = mad.TID(c.local), cause
	m.ask(c, disconnectSent, &message)
}

// abandon ends a connection in whatever way its state calls for.
func (m *machine) abandon(c *connection, cause error) {
	switch c.state {
	case requestSent:
		m.reject(c, wire.CMReject{Reason: wire.RejectTimeout}, cause)
	case requestReceived, replyReceived, replySent:
		m.reject(c, wire.CMReject{Reason: wire.RejectConsumer}, cause)
	case established:
		m.disconnect(c, wire.CMDisconnect{}, cause)
	case lookupSent:
		m.end(c, cause)
	}
}

// expire acts on a connection whose deadline has passed.
func (m *machine) expire(c *connection) {
	switch {
	case c.deadline.IsZero() || m.now.Before(c.deadline):
	case c.triesLeft > 0:
		c.triesLeft--
		c.deadline, m.touched = m.now.Add(cmp.Or(c.extension, c.wait)), append(m.touched, c)
		m.send(c, c.last)
	case c.state == timewait:
		m.enter(c, closed, time.Time{})
	case c.state == disconnectSent || c.state == lookupSent:
		m.end(c, errTimeout)
	default:
		m.reject(c, wire.CMReject{Reason: wire.RejectTimeout}, errTimeout)
	}
}
