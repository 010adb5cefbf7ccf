package rdmanet

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/madstack/madstack/internal/framing"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

const (
	sendSlots  = 9
	sendOffset = framing.Slots * framing.FrameSize
	regionSize = sendOffset + sendSlots*framing.FrameSize
)

// A queue puts a stream's frames on a queue pair. Its region holds the stream's
// receive slots and then a ring of slots for sends, which complete in order.
// Work is named by its slot.
type queue struct {
	// Each connection opens the device for itself, so that none waits for another's lock.
	device *verbs.Context
	cq     *verbs.CQ
	qp     *verbs.QP
	region *verbs.Region
	stream *framing.Stream

	sends        []byte
	next, posted int
	holdsData    [sendSlots]bool // until the peer's adapter has acknowledged it
	violation    error           // after which nothing that the peer sent is taken
}

func openQueue(network anycm.Network, place anycm.Place) (*queue, error) {
	device, err := network.Open(place.Device)
	if err != nil {
		return nil, err
	}
	q := &queue{device: device}
	if err := q.create(); err != nil {
		return nil, errors.Join(err, q.close())
	}
	return q, nil
}

func (q *queue) create() error {
	channel, err := q.device.NewChannel()
	if err != nil {
		return err
	}
	if q.cq, err = q.device.NewCQ(sendSlots+framing.Slots, channel); err != nil {
		return err
	}
	pd, err := q.device.NewPD()
	if err != nil {
		return err
	}
	if q.region, err = pd.NewRegion(regionSize); errors.Is(err, syscall.ENOMEM) {
		return fmt.Errorf("%w (each connection locks %d KiB: see ulimit -l)", err, regionSize>>10)
	} else if err != nil {
		return err
	}
	q.stream, q.sends = framing.NewStream(q.region.Bytes()), q.region.Bytes()[sendOffset:]
	q.qp, err = pd.NewQP(verbs.QPConfig{SendCQ: q.cq, RecvCQ: q.cq, MaxSend: sendSlots, MaxRecv: framing.Slots})
	return err
}

func (q *queue) close() error { return q.device.Close() }

// params connect the queue pair, with every receive posted before the peer can send.
func (q *queue) params() cm.Params {
	return cm.Params{QP: q.qp.Number(), PrivateData: framing.Hello(), Prepare: func(attrs cm.QPAttrs) error {
		if err := q.qp.Init(attrs.Init); err != nil {
			return err
		}
		if err := q.replenish(); err != nil {
			return err
		}
		attrs.RTS.RetryCount = min(attrs.RTS.RetryCount, anycm.MaxRetries) // whatever the peer asked for
		return q.qp.Connect(attrs)
	}}
}

func (q *queue) replenish() error {
	for {
		slot, ok := q.stream.Vacant()
		if !ok {
			return nil
		}
		if err := q.qp.PostRecv(verbs.WorkID(slot), q.region, int(slot)*framing.FrameSize, framing.FrameSize); err != nil {
			return err
		}
	}
}

// send posts the frame that write makes, if a slot is free and write has one.
func (q *queue) send(write func(frame []byte) (length int)) error {
	if q.posted == sendSlots {
		return nil
	}
	offset := q.next * framing.FrameSize
	length := write(q.sends[offset:][:framing.FrameSize])
	if length == 0 {
		return nil
	}
	if err := q.qp.PostSend(verbs.WorkID(q.next), q.region, sendOffset+offset, length); err != nil {
		return err
	}
	q.next, q.posted = (q.next+1)%sendSlots, q.posted+1
	return nil
}

// sendData sends the start of p, or nothing while either side has no room.
func (q *queue) sendData(p []byte) (n int, err error) {
	slot := q.next
	err = q.send(func(frame []byte) (length int) {
		length, n = q.stream.Data(frame, p)
		return length
	})
	if n == 0 || err != nil {
		return 0, err
	}
	q.holdsData[slot] = true
	return n, nil
}

// advance posts the vacant receives, and then the frames that are due.
func (q *queue) advance(ending bool) error {
	if err := q.replenish(); err != nil {
		return err
	}
	if ending {
		if err := q.send(q.stream.End); err != nil {
			return err
		}
	}
	return q.send(q.stream.Credit)
}

// probe posts an empty RDMA write, unless a send is already testing the peer.
// The peer's adapter answers it alone, so a stopped process runs out of nothing.
func (q *queue) probe() error {
	if q.posted > 0 {
		return nil
	}
	if err := q.qp.PostWrite(verbs.WorkID(q.next), q.region, 0, 0, verbs.Remote{}); err != nil {
		return err
	}
	q.next, q.posted = (q.next+1)%sendSlots, 1
	return nil
}

func (q *queue) complete(c verbs.Completion) error {
	switch {
	case c.Status != verbs.StatusSuccess:
		return c.Err()
	case c.Op == verbs.OpSend || c.Op == verbs.OpWrite:
		q.holdsData[c.ID] = false
		q.posted--
	case q.violation != nil:
	case c.Op == verbs.OpRecv:
		q.violation = q.stream.Receive(framing.Slot(c.ID), c.Length)
	default:
		q.violation = fmt.Errorf("%w: it sent an RDMA write with immediate data", framing.ErrProtocol)
	}
	return q.violation
}

// drain stops the queue pair, and takes what had completed. It returns the
// first failure that says why the queue pair failed.
func (q *queue) drain() (cause error) {
	_ = q.qp.Fail() // which only a device that is gone refuses, and that moves no data
	for {
		completion, ok, err := q.cq.Poll()
		if !ok || err != nil {
			return cause
		}
		if err := q.complete(completion); cause == nil && !flushed(err) {
			cause = err
		}
	}
}

func (q *queue) undelivered() bool { return slices.Contains(q.holdsData[:], true) }
