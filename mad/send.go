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

type origin struct {
	call     *call
	transfer *transfer
	err      error
}

func (b *batch) nextFrame() []byte { return b.frames[b.size][:] }

// copyOf uses the next frame, unless the message is too long for one.
func (b *batch) copyOf(message []byte) []byte { return append(b.nextFrame()[:0], message...) }

func (b *batch) add(to *Addr, data []byte, timeout time.Duration) *origin {
	p := &b.packets[b.size]
	p.Addr, p.Data, p.Timeout = *to, data, timeout
	b.size++
	return &b.origins[b.size-1]
}

// post queues a frame and returns it for the caller to fill.
func (s *Service) post(to Addr) (*frame, error) {
	if s.outbox.Len() >= maxOutbox {
		s.drop(DropOverload)
		return nil, errOutboxFull
	}
	s.wakeSendLoop()
	f := s.outbox.Extend()
	f.to = to
	return f, nil
}

func (s *Service) wakeSendLoop() {
	if s.sendLoopIdle {
		s.sendLoopIdle = false
		s.work.raise()
	}
}

// sendLoop is the only goroutine that can be held up by a full link.
func (s *Service) sendLoop() {
	defer close(s.sendLoopDone)
	b := new(batch)
	for {
		s.lock()
		s.settle(b)
		s.fill(b)
		stopped := s.err != nil
		s.sendLoopIdle = b.size == 0
		s.mu.Unlock()
		switch {
		case b.size > 0:
			s.transmit(b)
		case stopped:
			return
		default:
			<-s.work
		}
	}
}

// fill takes turns among the three queues.
func (s *Service) fill(b *batch) {
	for b.size < batchSize && s.outbox.Len()+s.readyCalls.Len()+s.readyTransfers.Len() > 0 {
		if s.outbox.Len() > 0 {
			s.addFrame(b)
		}
		if s.readyCalls.Len() > 0 && b.size < batchSize {
			s.addCall(b, s.readyCalls.Pop())
		}
		if s.readyTransfers.Len() > 0 && b.size < batchSize {
			s.addTransfer(b, s.readyTransfers.Pop())
		}
	}
}

func (s *Service) addFrame(b *batch) {
	f := s.outbox.Front()
	data := f.whole
	if data == nil {
		data = b.copyOf(f.data[:])
	} else {
		s.outbound.bytes -= len(data)
	}
	if rmpp.IsActive(data) {
		s.stats.rmppSent.count(rmpp.ParseHeader(data).Type)
	}
	b.add(&f.to, data, 0)
	f.whole = nil
	s.outbox.Discard()
}

func (s *Service) addCall(b *batch, c *call) {
	if c.queued = false; c.state != callReady {
		return
	}
	// The next try may rewrite the TID while the transport still reads this one.
	data := b.copyOf(c.request)
	b.add(&c.to, data, s.timeout(c)).call = c
	c.held++
	if c.state = callAwaiting; c.awaits {
		s.await(c, s.backstop(c))
	}
}

func (s *Service) addTransfer(b *batch, t *transfer) {
	t.queued = false
	for end := min(b.size+segmentsPerTurn, batchSize); b.size < end; {
		data := b.nextFrame()
		if !t.in.Next(data) && !t.out.Next(data, s.now) {
			return
		}
		s.stats.rmppSent.count(rmpp.ParseHeader(data).Type)
		b.add(&t.peer, data, 0).transfer = t
	}
	s.queueTransfer(t)
}

// transmit runs without the lock, and notes which packets were refused.
func (s *Service) transmit(b *batch) {
	for next := 0; next < b.size; next++ {
		n, err := s.transport.Send(b.packets[next:b.size])
		if next += n; err == nil || next >= b.size {
			return
		}
		b.origins[next].err = err
	}
}

// settle takes back a batch that the transport has finished with.
func (s *Service) settle(b *batch) {
	for _, from := range b.origins[:b.size] {
		if from.err == nil {
			s.stats.Sent++
		} else {
			s.drop(DropSendError)
		}
		if from.call != nil {
			s.settleCall(from.call, from.err)
		} else if from.transfer != nil && from.err != nil && !errors.Is(from.err, ErrDuplicateTID) {
			s.abort(from.transfer, rmpp.StatusUnspecified, from.err)
		}
	}
	clear(b.origins[:b.size])
	clear(b.packets[:b.size])
	b.size = 0
}

func (s *Service) settleCall(c *call, err error) {
	if err != nil {
		s.refused(c, err)
	} else if !c.awaits {
		s.finish(c, nil)
	}
	c.held--
	c.notifyIfComplete()
	if c.streamed && c.body.size > 0 {
		c.wake.raise()
	}
}
