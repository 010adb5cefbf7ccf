package endpoint

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/madstack/madstack/verbs"
)

// A queue is a QP with all that serves it. Its region is a ring of slots for
// sends and then one for receives, and a work request's ID is its slot.
type queue struct {
	port        localPort
	device      *verbs.Context
	release     func() error // of device
	qp          *verbs.QP
	cq          *verbs.CQ
	region      *verbs.Region
	parts       []io.Closer // in the order of their making
	depth, size int

	sends, receives ring
	lengths         []int // of the send in each slot
}

// A ring counts the posted slots, which a reliable QP completes in order.
type ring struct{ oldest, posted int }

// openQueue calls release when the queue closes, or cannot be made.
func openQueue(port localPort, device *verbs.Context, release func() error, config Config) (_ *queue, err error) {
	q := &queue{port: port, device: device, release: release, depth: config.Depth, size: config.MessageSize, lengths: make([]int, config.Depth)}
	defer func() {
		if err != nil {
			err = errors.Join(err, q.close())
		}
	}()
	channel, err := device.NewChannel()
	if err != nil {
		return nil, err
	}
	q.parts = append(q.parts, channel)
	if q.cq, err = device.NewCQ(2*q.depth, channel); err != nil {
		return nil, err
	}
	q.parts = append(q.parts, q.cq)
	pd, err := device.NewPD()
	if err != nil {
		return nil, err
	}
	q.parts = append(q.parts, pd)
	if q.region, err = pd.NewRegion(2 * q.depth * q.size); err != nil {
		return nil, err
	}
	q.parts = append(q.parts, q.region)
	if q.qp, err = pd.NewQP(verbs.QPConfig{SendCQ: q.cq, RecvCQ: q.cq, MaxSend: q.depth, MaxRecv: q.depth}); err != nil {
		return nil, err
	}
	q.parts = append(q.parts, q.qp)
	return q, nil
}

func (q *queue) close() (err error) {
	for _, part := range slices.Backward(q.parts) {
		err = errors.Join(err, part.Close())
	}
	return errors.Join(err, q.release())
}

func (q *queue) slot(i int) []byte { return q.region.Bytes()[i*q.size:][:q.size] }

// send copies message to the next slot, which must be free.
func (q *queue) send(message []byte) error {
	i := (q.sends.oldest + q.sends.posted) % q.depth
	q.lengths[i] = copy(q.slot(i), message)
	if err := q.qp.PostSend(verbs.WorkID(i), q.region, i*q.size, len(message)); err != nil {
		return err
	}
	q.sends.posted++
	return nil
}

// replenish posts receives until there are as many as room.
func (q *queue) replenish(room int) error {
	for ; q.receives.posted < room; q.receives.posted++ {
		i := q.depth + (q.receives.oldest+q.receives.posted)%q.depth
		if err := q.qp.PostRecv(verbs.WorkID(i), q.region, i*q.size, q.size); err != nil {
			return err
		}
	}
	return nil
}

// complete frees a slot, and lends its message, which is empty for a probe or a failed receive.
func (q *queue) complete(c verbs.Completion) (message []byte, sent bool) {
	i := int(c.ID)
	if i < q.depth {
		q.sends = ring{(i + 1) % q.depth, q.sends.posted - 1}
		return q.slot(i)[:q.lengths[i]], true
	}
	q.receives = ring{(i + 1) % q.depth, q.receives.posted - 1}
	if c.Status != verbs.StatusSuccess {
		return nil, false
	}
	return q.slot(i)[:c.Length], false
}

func (q *queue) busy() bool { return q.sends.posted+q.receives.posted > 0 }

// abandon returns copies of the messages whose completions will never come.
func (q *queue) abandon() (messages [][]byte) {
	for n := range q.sends.posted {
		if i := (q.sends.oldest + n) % q.depth; q.lengths[i] > 0 {
			messages = append(messages, bytes.Clone(q.slot(i)[:q.lengths[i]]))
		}
	}
	return messages
}

// reset readies the QP, if there is one, for another connection.
func (q *queue) reset() error {
	if q == nil {
		return nil
	}
	return q.qp.Reset()
}
