package rmpp

import (
	"cmp"
	"time"
)

// Config bounds a transfer. A zero field takes its default.
type Config struct {
	// Window is how many segments a receiver lets be in flight: 64 by default, as in Linux.
	Window uint16
	// Stall is how long a transfer may go without progress: 10 s by default,
	// which outlasts the four tries of a Linux sender.
	Stall time.Duration
	// Total is how long a whole transfer may take: 5 min by default.
	Total time.Duration
	// Lossless keeps a sender from repeating a segment unasked, and makes it give
	// up in silence.
	//
	// Deprecated: a transport declares this in its mad.Capabilities, as ibsim's
	// does, so a service needs no setting. The field still works.
	Lossless bool
}

func (c Config) withDefaults() Config {
	c.Window, c.Stall, c.Total = cmp.Or(c.Window, 64), cmp.Or(c.Stall, 10*time.Second), cmp.Or(c.Total, 5*time.Minute)
	return c
}

// The wait before a packet is repeated follows the measured round trip within these bounds.
const (
	firstWait = 100 * time.Millisecond
	minWait   = 10 * time.Millisecond
	maxWait   = time.Second
)

// transfer is what the two ends have in common: their timers and their ways to end.
type transfer struct {
	config       Config
	headers      headers // of the packets that this end sends
	running      bool
	segments     uint32 // received in order, or acknowledged
	err          error
	pendingAbort Status // of a STOP or ABORT still to be sent

	// What is large goes when the transfer ends, since it may then be kept for long.
	data  []byte        // a sender's
	early []heldSegment // a receiver's

	// The deadlines are worked out only when asked for, as these change with every segment.
	began, progressed, waitingSince time.Time
	roundTrip, wait                 time.Duration
}

func newTransfer(config Config, h headers, now time.Time) transfer {
	t := transfer{config: config.withDefaults(), headers: h, running: true, began: now}
	t.progress(now)
	return t
}

// Done reports whether the transfer has ended, well or badly. Next may still have a packet to send.
func (t *transfer) Done() bool { return !t.running }

// Err returns why the transfer ended early: an [*Error], or [ErrNotSegmented].
func (t *transfer) Err() error { return t.err }

// Deadline returns when Expire next has work. It is zero once the transfer is done.
func (t *transfer) Deadline() time.Time {
	if !t.running {
		return time.Time{}
	}
	return earlier(t.waitingSince.Add(t.wait), earlier(t.progressed.Add(t.config.Stall), t.began.Add(t.config.Total)))
}

// Abort ends a running transfer, and tells the peer: by STOP for
// [StatusNoResources], otherwise by ABORT. The cause may be nil.
func (t *transfer) Abort(status Status, cause error) {
	if t.running {
		t.pendingAbort = status
		t.end(&Error{Status: status, Segments: t.segments, Cause: cause})
	}
}

func (t *transfer) end(err error) { t.running, t.err, t.data, t.early = false, err, nil, nil }

// screen ends the transfer if the packet calls for that, and reports whether it goes on.
func (t *transfer) screen(h *Header) bool {
	switch status := h.violation(); {
	case !t.running:
	case h.unwritten():
		t.end(ErrNotSegmented)
	case status != 0:
		t.Abort(status, nil)
	case h.Type == Stop || h.Type == Abort:
		t.end(&Error{Status: h.Status, ByPeer: true, Segments: t.segments})
	}
	return t.running
}

func (t *transfer) progress(now time.Time) {
	t.wait = firstWait
	if t.roundTrip > 0 {
		t.wait = min(max(3*t.roundTrip, minWait), maxWait)
	}
	t.progressed, t.waitingSince = now, now
}

func (t *transfer) measure(sample time.Duration) {
	if t.roundTrip > 0 {
		sample = (3*t.roundTrip + sample) / 4
	}
	t.roundTrip = max(sample, 1)
}

// expire enforces the time limits, and reports whether to repeat a packet.
func (t *transfer) expire(now time.Time) bool {
	switch {
	case !t.running:
	case now.Sub(t.began) >= t.config.Total:
		t.Abort(StatusTooLong, nil)
	case now.Sub(t.progressed) >= t.config.Stall:
		t.Abort(StatusTooManyRetries, nil)
	case now.Sub(t.waitingSince) >= t.wait:
		t.wait = min(2*t.wait, maxWait)
		t.waitingSince = now
		return true
	}
	return false
}

func (t *transfer) putPendingAbort(packet []byte) bool {
	if t.pendingAbort == 0 {
		return false
	}
	t.headers.put(packet, t.pendingAbort.ending(), nil)
	t.pendingAbort = 0
	return true
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Violation returns the ABORT status that a packet earns even when it belongs
// to no transfer, or zero.
func Violation(packet []byte) Status {
	h := ParseHeader(packet)
	if h.unwritten() {
		return 0
	}
	return h.violation()
}

// Refuse writes into reply the STOP or ABORT that answers a packet with no
// transfer. Both are whole MADs, and the packet must be [IsActive].
func Refuse(reply, packet []byte, status Status) {
	h := headersOf(packet).turned()
	h.put(reply, status.ending(), nil)
}
