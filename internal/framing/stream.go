package framing

// A Slot is the number of a receive buffer, from 0 to [Slots]-1.
type Slot int

// A Stream is the state of one side of a connection. Its driver posts each slot
// that [Stream.Vacant] gives before it asks for another frame to send, because
// that frame may tell the peer of the room.
type Stream struct {
	memory []byte

	credits int // frames of data that we may send
	granted int // frames of data that the peer may send
	owed    int // credits that we have yet to return

	unread       [Window]segment // a ring
	first, count int
	vacant       []Slot

	sentEnd, gotEnd bool
}

// A segment is the unread part of a slot.
type segment struct {
	slot Slot
	data []byte // whose capacity ends with the slot
}

// NewStream borrows memory for [Slots] receive buffers, all of them vacant.
func NewStream(memory []byte) *Stream {
	s := &Stream{memory: memory[:Slots*FrameSize], credits: Window, granted: Window}
	for slot := range Slot(Slots) {
		s.vacant = append(s.vacant, slot)
	}
	return s
}

// Vacant returns a slot to post, if there is one.
func (s *Stream) Vacant() (slot Slot, ok bool) {
	last := len(s.vacant) - 1
	if last < 0 {
		return 0, false
	}
	slot, s.vacant = s.vacant[last], s.vacant[:last]
	return slot, true
}

// Receive takes the frame that has arrived in a posted slot. An error wraps
// [ErrProtocol] and ends the connection, but earlier data can still be read.
func (s *Stream) Receive(slot Slot, length int) error {
	if length < headerSize || length > FrameSize {
		return violation("a frame has %d bytes", length)
	}
	start := int(slot) * FrameSize
	frame := s.memory[start : start+length : start+FrameSize]
	k, credits, data := kind(frame[0]), int(frame[1]), frame[headerSize:]
	if err := s.check(k, credits, len(data)); err != nil {
		return err
	}
	s.credits += credits
	s.gotEnd = s.gotEnd || k == kindEnd
	if k == kindData {
		s.keep(segment{slot, data})
	} else {
		s.vacant = append(s.vacant, slot)
	}
	return nil
}

func (s *Stream) check(k kind, credits, length int) error {
	switch {
	case k < kindData || k > kindEnd:
		return violation("a frame is of the unknown kind %d", k)
	case (k == kindData) != (length > 0):
		return violation("a frame of kind %d has %d bytes of data", k, length)
	case credits > Window-s.credits:
		return violation("it returned %d credits, but owed %d", credits, Window-s.credits)
	case s.gotEnd && k != kindCredit:
		return violation("it went on after the end of its stream")
	case k == kindData && s.granted == 0:
		return violation("it sent data without a credit")
	}
	return nil
}

// keep queues data. What fits in the slot before it moves there, so that a few
// small writes do not use up the window.
func (s *Stream) keep(next segment) {
	s.granted--
	if s.count > 0 {
		last := &s.unread[(s.first+s.count-1)%Window]
		if len(next.data) <= cap(last.data)-len(last.data) {
			last.data = append(last.data, next.data...)
			s.release(next.slot)
			return
		}
	}
	s.unread[(s.first+s.count)%Window] = next
	s.count++
}

func (s *Stream) release(slot Slot) {
	s.vacant = append(s.vacant, slot)
	s.owed++
}

// Read moves as much received data to p as there is, and as fits.
func (s *Stream) Read(p []byte) (n int) {
	for s.count > 0 && n < len(p) {
		oldest := &s.unread[s.first]
		copied := copy(p[n:], oldest.data)
		n += copied
		oldest.data = oldest.data[copied:]
		if len(oldest.data) == 0 {
			s.release(oldest.slot)
			s.first, s.count = (s.first+1)%Window, s.count-1
		}
	}
	return n
}

// GotEnd reports whether the peer has ended its stream.
func (s *Stream) GotEnd() bool { return s.gotEnd }

// Ended reports whether the peer has ended its stream, and all of it was read.
func (s *Stream) Ended() bool { return s.gotEnd && s.count == 0 }

// Data writes to frame as much of p as one frame takes. It returns the frame's
// length and the bytes taken, which are zero while the peer has no room.
func (s *Stream) Data(frame, p []byte) (length, n int) {
	if s.credits == 0 || s.sentEnd || len(p) == 0 {
		return 0, 0
	}
	s.credits--
	n = copy(frame[headerSize:FrameSize], p)
	return s.header(frame, kindData) + n, n
}

// Credit writes a frame that returns credits, and returns its length. That is
// zero unless one is due.
func (s *Stream) Credit(frame []byte) (length int) {
	if s.owed < creditBatch || s.gotEnd {
		return 0
	}
	return s.header(frame, kindCredit)
}

// End writes the frame that ends our stream, and returns its length. That is
// zero if the stream has already ended.
func (s *Stream) End(frame []byte) (length int) {
	if s.sentEnd {
		return 0
	}
	s.sentEnd = true
	return s.header(frame, kindEnd)
}

// header starts a frame. Every frame returns all the credits that are owed.
func (s *Stream) header(frame []byte, k kind) int {
	frame[0], frame[1] = byte(k), byte(s.owed)
	s.granted, s.owed = s.granted+s.owed, 0
	return headerSize
}
