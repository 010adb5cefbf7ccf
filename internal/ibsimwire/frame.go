package ibsimwire

import (
	"encoding/binary"

	"github.com/madstack/madstack/mad"
)

const (
	envelopeSize = 32
	bounced      = 110 // ETIMEDOUT on x86, whatever the simulator runs on
)

// FrameSize is the length of every datagram that carries a MAD.
const FrameSize = envelopeSize + mad.Size

// BatchSize is the most frames that one system call moves.
const BatchSize = 64

// A Frame is one datagram: an [Envelope], then a MAD.
type Frame [FrameSize]byte

// An Envelope addresses a MAD.
type Envelope struct {
	DLID mad.LID
	SLID mad.LID // the simulator replaces 0 with the sender's LID, except on a directed route
	DQP  mad.QPN
	SQP  mad.QPN
	// Bounced marks a packet that is back at its sender because it could not be delivered.
	Bounced bool
	// Length is how much of the MAD its sender wrote. What follows may be garbage.
	Length int
}

// MAD returns the frame's MAD, in place.
func (f *Frame) MAD() []byte { return f[envelopeSize:] }

// Envelope reads the frame's envelope. Its Length is at most [mad.Size].
func (f *Frame) Envelope() Envelope {
	return Envelope{
		// A LID sits in the first two bytes of its four.
		DLID:    mad.LID(binary.BigEndian.Uint16(f[0:])),
		SLID:    mad.LID(binary.BigEndian.Uint16(f[4:])),
		DQP:     mad.QPN(binary.BigEndian.Uint32(f[8:])),
		SQP:     mad.QPN(binary.BigEndian.Uint32(f[12:])),
		Bounced: binary.BigEndian.Uint32(f[16:]) != 0,
		Length:  int(min(binary.BigEndian.Uint64(f[24:]), mad.Size)),
	}
}

// SetEnvelope writes the frame's envelope.
func (f *Frame) SetEnvelope(e Envelope) {
	clear(f[:envelopeSize])
	binary.BigEndian.PutUint16(f[0:], uint16(e.DLID))
	binary.BigEndian.PutUint16(f[4:], uint16(e.SLID))
	binary.BigEndian.PutUint32(f[8:], uint32(e.DQP))
	binary.BigEndian.PutUint32(f[12:], uint32(e.SQP))
	binary.BigEndian.PutUint32(f[16:], bounced*bit(e.Bounced))
	binary.BigEndian.PutUint64(f[24:], uint64(e.Length))
}

// SetSlot writes over the top 16 bits of the MAD's TID. The simulator puts the
// sender's slot there in a request, and routes the response by it.
func (f *Frame) SetSlot(slot Slot) { binary.BigEndian.PutUint16(f.MAD()[8:], uint16(slot)) }
