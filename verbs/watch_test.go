package verbs_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

type connection struct {
	done chan struct{}
	err  error
}

func (c connection) Done() <-chan struct{} { return c.done }
func (c connection) Err() error            { return c.err }

func watched(qp *verbs.QP, err error) (end func()) {
	conn := connection{make(chan struct{}), err}
	check(qp.Watch(conn))
	return func() {
		close(conn.done)
		synctest.Wait()
	}
}

func TestTheEndOfAConnectionWakesEveryWait(t *testing.T) {
	for cause, eof := range map[error]bool{cm.ErrDisconnected: true, cm.ErrStale: false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			end := watched(r.qp, cause)
			check(r.qp.PostRecv(1, r.region, 0, 1))
			results := make(chan error)
			for range 3 {
				go func() {
					c, err := r.cq.Wait(t.Context())
					results <- errors.Join(err, c.Err())
				}()
			}
			synctest.Wait()
			end()
			flushed := 0
			for range 3 {
				if err := <-results; errors.Is(err, verbs.StatusFlushed) {
					flushed++
				} else if !errors.Is(err, cause) || errors.Is(err, io.EOF) != eof {
					t.Errorf("after %v: %v", cause, err)
				}
			}
			if flushed != 1 {
				t.Errorf("%d receives were flushed", flushed)
			}
		})
	}
}

func TestWaitGoesOnWhileACompletionMayCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		wait := func(want error) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := r.cq.Wait(ctx)
			wantError(t, err, want)
		}
		other := must(r.pd.NewQP(verbs.QPConfig{SendCQ: r.cq, RecvCQ: r.cq, MaxSend: 1, MaxRecv: 1}))
		watched(r.qp, cm.ErrDisconnected)()
		wait(context.DeadlineExceeded)
		check(other.Close())
		wait(io.EOF)
		check(errors.Join(r.qp.Reset(), r.qp.Connect(towards(2, r.sender.qp))))
		wait(context.DeadlineExceeded)

		endOld := watched(r.qp, cm.ErrDisconnected)
		check(errors.Join(r.qp.Reset(), r.qp.Connect(towards(2, r.sender.qp))))
		endOld()
		if state := r.qp.State(); state != verbs.StateRTS {
			t.Errorf("the end of its earlier connection left the QP in %v", state)
		}
	})
}
