package cm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/mad/madtest"
)

var worlds = flag.Uint64("worlds", 150, "how many seeds TestSimulation runs")

// TestSimulation connects and disconnects many QPs over bad links, in virtual time.
func TestSimulation(t *testing.T) {
	for seed := range *worlds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{T: t, dice: rand.New(rand.NewPCG(seed, 0)), patient: seed%3 == 0, ends: map[mad.QPN]QPAttrs{}}
				w.run()
			})
		})
	}
}

type world struct {
	*testing.T
	// In a patient world nothing is cancelled or closed, and links lose little, so every connection must work.
	patient bool
	actors  sync.WaitGroup

	mu   sync.Mutex
	dice *rand.Rand
	ends map[mad.QPN]QPAttrs // of the QPs that were prepared
}

func (w *world) below(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dice.IntN(n)
}

func (w *world) moment() time.Duration { return time.Duration(w.below(2e8) >> w.below(10)) }

// mishap returns a context that may end early.
func (w *world) mishap() (context.Context, context.CancelFunc) {
	if w.patient || w.below(4) > 0 {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), w.moment())
}

func (w *world) run() {
	var network madtest.Network
	managers := make([]*Manager, 2+w.below(3))
	for i := range managers {
		faults := fault.Config{Drop: 0.05, Duplicate: 0.3, Reorder: 0.3, Truncate: 0.02, Delay: w.moment() / 100, Seed: uint64(w.below(1e9))}
		config := Config{Timeout: 16 * time.Millisecond}
		if !w.patient {
			faults.Drop, config.Tries, config.Backlog = float64(w.below(30))/100, 1+w.below(5), 1+w.below(10)
		}
		m := newTestManager(w.T, fault.Wrap(network.Attach(mad.LID(i+1)), faults), config)
		managers[i] = m
		go w.serve(must(m.Listen(service)), mad.QPN(i+1)<<16)
		if !w.patient && w.below(4) == 0 {
			time.AfterFunc(2*w.moment(), func() { _ = []io.Closer{m, m.service}[w.below(2)].Close() })
		}
	}
	for qp := range mad.QPN(30) {
		from, to := w.below(len(managers)), w.below(len(managers))
		w.actors.Go(func() { w.dial(managers[from], destination(mad.LID(from+1), mad.LID(to+1)), qp+2) })
	}
	w.actors.Wait()
	time.Sleep(24 * time.Hour)
	for i, m := range managers {
		if ids := m.ids(); ids != 0 {
			w.Errorf("LID %d still has %d IDs", i+1, ids)
		}
	}
}

func (w *world) params(qp mad.QPN) Params {
	return Params{QP: qp, Prepare: func(attrs QPAttrs) error {
		time.Sleep(w.moment()) // long enough, at times, to need an MRA
		w.mu.Lock()
		defer w.mu.Unlock()
		if _, again := w.ends[qp]; again {
			w.Errorf("QP %d was prepared twice", qp)
		}
		w.ends[qp] = attrs
		return nil
	}}
}

func (w *world) dial(m *Manager, to Destination, qp mad.QPN) {
	time.Sleep(w.moment())
	ctx, cancel := w.mishap()
	defer cancel()
	conn, err := m.Dial(ctx, to, w.params(qp))
	w.use(conn, qp, err)
}

func (w *world) serve(l *Listener, qp mad.QPN) {
	for r, err := l.Next(context.Background()); err == nil; r, err = l.Next(context.Background()) {
		qp++
		go func(qp mad.QPN) {
			if !w.patient && w.below(8) == 0 {
				w.check(r.Reject(nil))
				return
			}
			ctx, cancel := w.mishap()
			defer cancel()
			conn, err := r.Accept(ctx, w.params(qp))
			w.use(conn, qp, err)
		}(qp)
	}
}

// use checks that a connection's ends agree, and ends it.
func (w *world) use(conn *Conn, qp mad.QPN, err error) {
	if w.check(err); err != nil {
		return
	}
	w.mu.Lock()
	near := w.ends[qp]
	far := w.ends[near.RTR.Peer.QP]
	w.mu.Unlock()
	if far.RTR.Peer.QP != qp || far.RTS.SendPSN != near.RTR.ReceivePSN || far.RTR.ReceivePSN != near.RTS.SendPSN {
		w.Errorf("QP %d has %+v, but its peer has %+v", qp, near, far)
	}
	time.Sleep(w.moment())
	ctx, cancel := w.mishap()
	defer cancel()
	w.check(conn.Disconnect(ctx, nil))
	<-conn.Done()
}

func (w *world) check(err error) {
	_, promised := errors.AsType[*RejectError](err)
	for _, known := range []error{mad.ErrTimeout, mad.ErrClosed, ErrClosed, ErrDisconnected, ErrStale, context.DeadlineExceeded} {
		promised = promised || errors.Is(err, known)
	}
	if err != nil && (w.patient || !promised) {
		w.Errorf("unexpected error (patient: %v): %v", w.patient, err)
	}
}
