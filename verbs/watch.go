package verbs

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/madstack/madstack/qp1/cm"
)

// A Connection tells of its own end, as a cm.Conn and an rdmacm.Conn do.
type Connection interface {
	// Done is closed when the connection ends.
	Done() <-chan struct{}
	// Err then says why.
	Err() error
}

// Watch moves the QP to the error state when conn ends, which no connection
// manager does. It lasts until the QP is reset or closed, or Watch is called again.
//
// The QP's work is then flushed. Once all the QPs of a CQ have ended so and it is
// empty, [CQ.Wait] returns conn's error, which for a disconnection wraps [io.EOF] too.
func (qp *QP) Watch(conn Connection) error {
	return qp.locked(func() error {
		if qp.state == StateReset {
			return qp.wrongState("Watch", "Connect")
		}
		qp.unwatch()
		watch := make(chan struct{})
		qp.watch = watch
		go func() {
			select {
			case <-conn.Done():
				qp.end(watch, conn.Err())
			case <-watch:
			}
		}()
		return nil
	})
}

func (qp *QP) end(watch chan struct{}, cause error) {
	if errors.Is(cause, cm.ErrDisconnected) {
		cause = fmt.Errorf("%w (%w)", cause, io.EOF)
	}
	qp.owner.mu.Lock()
	defer qp.owner.mu.Unlock()
	if qp.watch != watch {
		return
	}
	// A device that has been removed refuses this, and flushes nothing.
	if err := qp.fail(); err != nil {
		cause = errors.Join(cause, err, qp.flush())
	}
	cause = fmt.Errorf("the connection of %s has ended: %w", qp.name, cause)
	for _, cq := range []*CQ{qp.send.cq, qp.recv.cq} {
		if cq.ended == nil {
			cq.ended = map[*resource]error{}
		}
		cq.ended[&qp.resource] = cause
		cq.wakeAll()
	}
}

func (qp *QP) unwatch() {
	if qp.watch == nil {
		return
	}
	close(qp.watch)
	qp.watch = nil
	delete(qp.send.cq.ended, &qp.resource)
	delete(qp.recv.cq.ended, &qp.resource)
}

// endedErr says why no completion will come, or returns nil if one may.
func (cq *CQ) endedErr() error {
	if len(cq.ended) == 0 || len(cq.ended) < len(cq.users) || len(cq.posters) > 0 {
		return nil
	}
	var errs []error
	for _, qp := range slices.SortedFunc(maps.Keys(cq.ended), teardownOrder) {
		errs = append(errs, cq.ended[qp])
	}
	return errors.Join(errs...)
}
