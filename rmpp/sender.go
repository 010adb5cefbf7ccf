package rmpp

import (
	"fmt"
	"math"
	"time"
)

// A Sender sends one message. Its zero value is a transfer that is done.
type Sender struct {
	transfer
	total  uint32
	window uint32 // the last segment that the receiver allows
	next   uint32 // rewinds when the timer expires
	sent   uint32 // the highest segment so far

	repairDue  bool // the receiver lacks the segment after the last that it acknowledged
	repaired   uint32
	repairedAt time.Time

	timed   uint32 // the segment whose round trip is being measured
	timedAt time.Time

	awaitsAnswer, turnDue bool
}

// Start begins to send message: the headers of a class with RMPP, then the
// data. It borrows message until the transfer is done.
func (s *Sender) Start(message []byte, config Config, now time.Time) error {
	if len(message) < headerEnd || DataOffset(message[classAt]) == 0 || len(message) < DataOffset(message[classAt]) {
		return fmt.Errorf("a message of %d bytes does not start with the headers of a class with RMPP", len(message))
	}
	h := headersOf(message)
	data := message[h.size:]
	total := max(1, (len(data)+h.segmentSize()-1)/h.segmentSize())
	if uint64(total)*payloadSize > math.MaxUint32 {
		return fmt.Errorf("a message of %d bytes is too long for RMPP's 32-bit length", len(message))
	}
	*s = Sender{transfer: newTransfer(config, h, now), total: uint32(total), window: 1, next: 1}
	s.data = data
	return nil
}

// AwaitAnswer makes this the first half of a double-sided transfer: once the
// whole message is acknowledged, the sender turns the direction round.
func (s *Sender) AwaitAnswer() { s.awaitsAnswer = true }

// Open widens the opening window to what [Receiver.AnswerWindow] returned.
func (s *Sender) Open(window uint32) { s.window = max(s.window, window) }

// Handle takes a packet from the receiver, and reports whether it was of use.
func (s *Sender) Handle(packet []byte, now time.Time) (used bool) {
	h := ParseHeader(packet)
	if !s.running && s.err == nil && h.Type == Ack && h.Segment == s.total {
		s.turnDue = s.awaitsAnswer // the receiver repeats itself, so it may have missed the turn
		return s.turnDue
	}
	switch {
	case !s.running:
		return false
	case !s.screen(&h):
		return true
	case h.Type != Ack || h.Segment < s.segments:
		return false
	case h.Segment > s.sent:
		s.Abort(StatusSegmentTooBig, nil)
		return true
	}
	opened := h.Length > s.window
	s.Open(h.Length)
	if h.Segment > s.segments {
		s.acknowledged(h.Segment, now)
	}
	justRepaired := s.repaired == s.segments+1 && now.Sub(s.repairedAt) < minWait/2
	if !opened && h.Segment > 0 && h.Segment < s.sent && !justRepaired {
		s.repairDue = true
	}
	return true
}

func (s *Sender) acknowledged(segment uint32, now time.Time) {
	if s.timed != 0 && segment >= s.timed {
		s.measure(now.Sub(s.timedAt))
		s.timed = 0
	}
	s.segments, s.next, s.repairDue = segment, max(s.next, segment+1), false
	s.progress(now)
	if segment == s.total {
		s.end(nil)
		s.turnDue = s.awaitsAnswer
	}
}

// Repeat resends the first segment if it is still unacknowledged, as when the
// request that this message answers has come again.
func (s *Sender) Repeat() {
	if s.segments == 0 {
		s.next, s.timed = 1, 0
	}
}

// Expire acts on the time. It resends every unacknowledged segment, since a
// Linux receiver gives no hint of which it lacks.
func (s *Sender) Expire(now time.Time) {
	wasRunning := s.running
	switch repeat := s.expire(now); {
	case s.config.Lossless && wasRunning:
		s.pendingAbort = 0
	case repeat:
		s.next, s.timed, s.repairDue = s.segments+1, 0, false
	}
}

// Pending reports whether Next has a packet.
func (s *Sender) Pending() bool {
	return s.pendingAbort != 0 || s.turnDue || s.running && (s.repairDue || s.next <= min(s.window, s.total))
}

// Next writes the next packet to send into a whole MAD, if one is due.
func (s *Sender) Next(packet []byte, now time.Time) bool {
	switch {
	case !s.Pending():
		return false
	case s.putPendingAbort(packet):
	case s.turnDue:
		s.turnDue = false
		s.headers.put(packet, Header{Type: Ack, Length: 1}, nil)
	case s.repairDue:
		s.repairDue, s.repaired, s.repairedAt = false, s.segments+1, now
		s.putSegment(packet, s.repaired, now)
	default:
		if s.next > s.sent {
			s.sent = s.next
			if s.timed == 0 {
				s.timed, s.timedAt = s.next, now
			}
		}
		s.putSegment(packet, s.next, now)
		s.next++
	}
	return true
}

func (s *Sender) putSegment(packet []byte, segment uint32, now time.Time) {
	size := s.headers.segmentSize()
	data := s.data[int(segment-1)*size:]
	h := Header{Type: Data, Segment: segment}
	if segment == 1 {
		h.Flags, h.Length = First, uint32(len(s.data))+s.total*uint32(s.headers.classHeaderSize())
	}
	if segment == s.total {
		h.Flags, h.Length = h.Flags|Last, uint32(s.headers.classHeaderSize()+len(data))
	}
	s.headers.put(packet, h, data)
	s.waitingSince = now
}
