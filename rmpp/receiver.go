package rmpp

import (
	"io"
	"time"
)

// A Receiver reassembles one message. Its zero value is a transfer that is done.
//
// Keep it for some seconds after it is done and go on calling Handle: the
// sender may have missed the last ACK, or the ABORT.
type Receiver struct {
	transfer
	sink      io.Writer
	announced uint32 // the first segment's PayloadLength, if it gave one
	last      uint32 // the number of the last segment, once known
	highest   uint32 // of the segments seen
	window    uint32 // the last segment that the sender may send

	grantDue bool   // an ACK that opens the window
	askDue   bool   // an ACK that does not, and so asks for the next segment
	askedAt  uint32 // the value of segments when it last asked
	advanced bool   // since the last ACK or duplicate

	timed   uint32 // the first segment that only the latest grant allows
	timedAt time.Time

	answerWindow uint32
}

// A heldSegment arrived ahead of a gap.
type heldSegment struct {
	number uint32
	size   int
	data   [payloadSize]byte
}

// Start begins a transfer with its first packet, a whole MAD that [IsActive].
// The message goes to sink in order: the first segment's headers, then the data
// without padding. An error from sink ends the transfer with a STOP.
func (r *Receiver) Start(packet []byte, sink io.Writer, config Config, now time.Time) {
	*r = Receiver{transfer: newTransfer(config, headersOf(packet).turned(), now), sink: sink, window: 1}
	r.Handle(packet, now)
}

// Announced returns the message's length, headers included, as the sender gave
// it, or 0. It is a claim: refuse on its word, but do not allocate.
func (r *Receiver) Announced() int64 {
	if r.announced == 0 {
		return 0
	}
	return int64(r.headers.size) + int64(r.announced) - int64(r.last)*int64(r.headers.classHeaderSize())
}

// AnswerWindow returns the opening window that the sender granted for the
// answer when it turned the direction round, or 0.
func (r *Receiver) AnswerWindow() uint32 { return r.answerWindow }

// Handle takes a packet from the sender, and reports whether it was of use. A
// duplicate is not, nor is one beyond the window or shorter than a whole MAD.
func (r *Receiver) Handle(packet []byte, now time.Time) (used bool) {
	if len(packet) < packetSize {
		return false
	}
	h := new(Header)
	h.decode(packet)
	switch {
	case !r.running:
		return r.linger(h, now)
	case !r.screen(h):
	case h.Type != Data, h.Segment > r.window, r.holds(h.Segment):
		return false
	case h.Segment <= r.segments:
		// One duplicate amid progress is an echo; more mean that our ACK was lost.
		r.askDue, r.advanced = r.askDue || !r.advanced, false
		return false
	case !r.checkLength(h):
		r.Abort(StatusBadLength, nil)
	default:
		r.accept(h, packet, now)
	}
	return true
}

func (r *Receiver) linger(h *Header, now time.Time) (used bool) {
	switch ended, _ := r.err.(*Error); { //nolint:errorlint // never wrapped here
	case h.violation() != 0 || r.sink == nil:
	case r.err == nil && h.Type == Data:
		r.askDue = true
	case r.err == nil && h.Type == Ack && h.Segment == 0:
		r.answerWindow = h.Length
		return true
	case ended != nil && !ended.ByPeer && h.Type == Data && now.Sub(r.waitingSince) >= r.wait:
		r.pendingAbort, r.waitingSince, r.wait = ended.Status, now, minWait
	}
	return false
}

// checkLength learns where the message ends, and reports whether h agrees with what was known.
func (r *Receiver) checkLength(h *Header) bool {
	if h.Segment == 1 && h.Length != 0 {
		r.announced, r.last = h.Length, (h.Length-1)/payloadSize+1
	}
	if h.Flags&Last == 0 {
		return r.last == 0 || h.Segment < r.last
	}
	if r.last == 0 {
		r.last = h.Segment
	}
	return h.Segment == r.last && h.Segment >= r.highest &&
		h.Length >= uint32(r.headers.classHeaderSize()) && h.Length <= payloadSize &&
		(r.announced == 0 || r.announced == (h.Segment-1)*payloadSize+h.Length)
}

func (r *Receiver) accept(h *Header, packet []byte, now time.Time) {
	start, end := r.headers.size, packetSize
	if h.Segment == 1 {
		start = 0
	}
	if h.Flags&Last != 0 {
		end = headerEnd + int(h.Length)
	}
	if r.timed != 0 && h.Segment >= r.timed {
		r.measure(now.Sub(r.timedAt))
		r.timed = 0
	}
	fillsGap := r.highest > h.Segment
	r.highest = max(r.highest, h.Segment)
	if h.Segment > r.segments+1 {
		r.hold(h.Segment, packet[start:end])
		r.askDue = r.askDue || r.askedAt != r.segments
		return
	}
	if !r.deliver(packet[start:end]) {
		return
	}
	r.progress(now)
	// A repaired gap may hide another, or a lost tail that nothing else would reveal.
	r.advanced, r.askDue = true, fillsGap
	if r.segments == r.last {
		r.end(nil)
		r.askDue, r.grantDue = true, false
	} else if width := uint32(r.config.Window); r.window-r.segments <= width/2 && (r.last == 0 || r.window < r.last) {
		r.timed, r.timedAt = r.window+1, now
		r.window, r.grantDue = r.segments+width, true
	}
}

func (r *Receiver) hold(number uint32, data []byte) {
	if r.early == nil {
		r.early = make([]heldSegment, r.config.Window)
	}
	held := &r.early[number%uint32(len(r.early))]
	held.number, held.size = number, copy(held.data[:], data)
}

func (r *Receiver) holds(number uint32) bool {
	return number > r.segments && r.early != nil && r.early[number%uint32(len(r.early))].number == number
}

// deliver writes the next segment and those held behind it.
func (r *Receiver) deliver(data []byte) bool {
	for {
		if _, err := r.sink.Write(data); err != nil {
			r.Abort(StatusNoResources, err)
			return false
		}
		r.segments++
		if r.segments == r.highest {
			return true
		}
		held := &r.early[(r.segments+1)%uint32(len(r.early))]
		if held.number != r.segments+1 {
			return true
		}
		data = held.data[:held.size]
	}
}

// Expire acts on the time. It repeats the last ACK, which may have been lost.
func (r *Receiver) Expire(now time.Time) {
	if r.expire(now) {
		r.askDue, r.timed = true, 0
	}
}

// Pending reports whether Next has a packet.
func (r *Receiver) Pending() bool {
	return r.pendingAbort != 0 || r.err == nil && (r.grantDue || r.askDue)
}

// Next writes the next packet to send into a whole MAD, if one is due.
func (r *Receiver) Next(packet []byte) bool {
	switch {
	case !r.Pending():
		return false
	case r.putPendingAbort(packet):
		return true
	case r.grantDue:
		r.grantDue = false
	default:
		r.askDue, r.askedAt = false, r.segments
	}
	r.advanced = false
	r.headers.put(packet, Header{Type: Ack, Segment: r.segments, Length: r.window}, nil)
	return true
}
