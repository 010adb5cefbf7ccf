package mad

import (
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/rmpp"
)

const (
	batchSize = 64
	// segmentsPerTurn keeps one long transfer from filling every batch.
	segmentsPerTurn = 32
	maxOutbox       = 1 << 16
)

var errOutboxFull = fmt.Errorf("%w: %d replies already wait for the link", ErrLimit, maxOutbox)

// A frame is a packet that is sent once and forgotten: a reply, or the refusal of a transfer.
type frame struct {
	to    Addr
	data  [Size]byte
	whole []byte // in place of data, for a transport that segments
}

// A batch is the send loop's own copy of the packets that it gives the transport.
type batch struct {
	size    int
	packets [batchSize]Packet
	frames  [batchSize][Size]byte
	origins [batchSize]origin
}

// An origin is the call or the transfer that a packet came from, if any.
type origin struct {
	call     *call
	launch   uint64
	transfer *transfer
}

// wanted reports whether a call still waits for this packet to leave.
func (o *origin) wanted() bool { return o.call.launches == o.launch && o.call.state == callSending }

func (b *batch) nextFrame() []byte { return b.frames[b.size][:] }

// copyOf uses the next frame, unless the message is too long for one.
func (b *batch) copyOf(message []byte) []byte { return append(b.nextFrame()[:0], message...) }

func (b *batch) add(to *Addr, data []byte, timeout time.Duration, from origin) {
	p := &b.packets[b.size]
	p.Addr, p.Data, p.Timeout, b.origins[b.size] = *to, data, timeout, from
	b.size++
}

// post queues a frame and returns it for the caller to fill.
func (e *lockedEngine) post(to *Addr) (*frame, error) {
	if e.outbox.Len() >= maxOutbox {
		e.drop(DropOverload)
		return nil, errOutboxFull
	}
	e.wakeSendLoop()
	f := e.outbox.Extend()
	f.to = *to
	return f, nil
}

func (e *lockedEngine) wakeSendLoop() {
	if e.sendLoopIdle {
		e.sendLoopIdle = false
		e.work.raise()
	}
}

// sendLoop is the only goroutine that can be held up by a full link.
func (s *Service) sendLoop() {
	defer close(s.sendLoopDone)
	var (
		b       = new(batch)
		sent    int
		refusal error
	)
	for {
		e := s.lock()
		e.settle(b, sent, refusal)
		if b.size == 0 {
			e.fill(b)
		}
		stopped, work := e.err != nil, e.work
		e.sendLoopIdle = b.size == 0
		e.unlock()
		switch {
		case b.size > 0:
			sent, refusal = s.transport.Send(b.packets[:b.size])
		case stopped:
			return
		default:
			<-work
		}
	}
}

// fill takes turns among the three queues.
func (e *lockedEngine) fill(b *batch) {
	for b.size < batchSize && e.outbox.Len()+e.readyCalls.Len()+e.readyTransfers.Len() > 0 {
		if e.outbox.Len() > 0 {
			e.addFrame(b)
		}
		if e.readyCalls.Len() > 0 && b.size < batchSize {
			e.addCall(b, e.readyCalls.Pop())
		}
		if e.readyTransfers.Len() > 0 && b.size < batchSize {
			e.addTransfer(b, e.readyTransfers.Pop())
		}
	}
}

func (e *lockedEngine) addFrame(b *batch) {
	f := e.outbox.Front()
	data := f.whole
	if data == nil {
		data = b.copyOf(f.data[:])
	} else {
		e.replyBytes.give(peerOf(&f.to), len(data))
	}
	if rmpp.IsActive(data) {
		e.stats.rmppSent.count(rmpp.ParseHeader(data).Type)
	}
	b.add(&f.to, data, 0, origin{})
	f.whole = nil
	e.outbox.Discard()
}

func (e *lockedEngine) addCall(b *batch, c *call) {
	c.queued = false
	if c.step(onTake) {
		// A copy, so that the call can end or be reused while the transport still reads it.
		b.add(&c.to, b.copyOf(c.request), e.timeout(c), origin{call: c, launch: c.launches})
	}
}

func (e *lockedEngine) addTransfer(b *batch, t *transfer) {
	t.queued = false
	for end := min(b.size+segmentsPerTurn, batchSize); b.size < end; {
		data := b.nextFrame()
		if !t.in.Next(data) && !t.out.Next(data, e.now) {
			return
		}
		e.stats.rmppSent.count(rmpp.ParseHeader(data).Type)
		b.add(&t.peer, data, 0, origin{transfer: t})
	}
	e.queueTransfer(t)
}

// settle takes back a batch of which the transport sent the first packets and,
// given a refusal, refused the next. What was not tried stays in the batch,
// unless its call has ended meanwhile.
func (e *lockedEngine) settle(b *batch, sent int, refusal error) {
	if refusal == nil || sent > b.size {
		sent = b.size
	}
	if sent > 0 {
		e.stats.Sent += uint64(sent)
		e.lastSent = e.now
	}
	kept := 0
	for i := range b.size {
		from := &b.origins[i]
		switch {
		case i == sent:
			e.refused(from, refusal)
		case from.call != nil && !from.wanted():
		case i > sent:
			b.packets[kept], b.origins[kept] = b.packets[i], *from
			kept++
		case from.call != nil:
			e.sent(from.call, nil)
		}
	}
	clear(b.origins[kept:b.size])
	clear(b.packets[kept:b.size])
	b.size = kept
}

func (e *lockedEngine) refused(from *origin, err error) {
	e.drop(DropSendError)
	if from.call != nil && from.wanted() {
		e.sent(from.call, err)
	} else if from.transfer != nil && !errors.Is(err, ErrDuplicateTID) {
		e.abort(from.transfer, rmpp.StatusUnspecified, err)
	}
}
