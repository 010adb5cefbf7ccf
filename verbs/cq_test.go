package verbs_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/verbs"
)

var errInjected = errors.New("injected")

// Three messages arrive at every combination of the points between the device
// calls of Wait and of the channel's reader. One whose point is not reached
// arrives when everyone sleeps.
func TestWaitInEveryInterleaving(t *testing.T) {
	const points = 13
	reached := map[string]bool{}
	for a := range points {
		for b := a; b < points; b++ {
			for c := b; c < points; c++ {
				for waiters := 1; waiters <= 2; waiters++ {
					synctest.Test(t, func(t *testing.T) { interleave(t, []int{a, b, c}, waiters, reached) })
				}
			}
		}
	}
	for _, step := range []string{"poll", "arm", "get", "ack", "sleep"} {
		if !reached[step] {
			t.Errorf("no message arrived at %q", step)
		}
	}
}

func interleave(t *testing.T, points []int, waiters int, reached map[string]bool) {
	r := newRig(t)
	for id := range points {
		check(r.qp.PostRecv(verbs.WorkID(id), r.region, 0, 1))
	}
	due, calls, steps := points, 0, map[string]int{}
	r.device.set(func(step string) error {
		for ; len(due) > 0 && due[0] <= calls; due = due[1:] {
			reached[step] = true
			r.arrive()
		}
		calls++
		steps[step]++
		return nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results := make(chan verbs.WorkID, 100)
	for range waiters {
		go func() {
			for {
				completion, err := r.cq.Wait(ctx)
				if err != nil {
					wantError(t, err, context.Canceled)
					return
				}
				results <- completion.ID
			}
		}()
	}
	for synctest.Wait(); ; synctest.Wait() {
		if arrived := len(points) - len(due); len(results) != arrived {
			t.Fatalf("points %v, %d waiters: asleep with %d completions for %d messages", points, waiters, len(results), arrived)
		}
		if len(due) == 0 {
			break
		}
		due, reached["sleep"] = due[1:], true
		r.arrive()
	}
	got := []verbs.WorkID{<-results, <-results, <-results}
	if waiters > 1 {
		slices.Sort(got)
	}
	if !slices.Equal(got, []verbs.WorkID{0, 1, 2}) {
		t.Errorf("points %v: got completions %v", points, got)
	}
	cancel()
	synctest.Wait() // the rig's Close then fails if an event is unacknowledged
}

func TestEventsDoNotPileUpWithoutAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, acknowledged := newRig(t), 0
		r.device.set(func(step string) error {
			if step == "ack" {
				acknowledged++
			}
			return nil
		})
		for round := range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := r.cq.Wait(ctx)
			cancel()
			wantError(t, err, context.DeadlineExceeded)
			check(r.qp.PostRecv(0, r.region, 0, 1))
			r.arrive()
			synctest.Wait()
			if _, ok, _ := r.cq.Poll(); !ok || acknowledged != round+1 {
				t.Fatalf("round %d: polled %v, with %d events acknowledged", round, ok, acknowledged)
			}
		}
	})
}

func TestFailedWaitLosesNothing(t *testing.T) {
	for _, failing := range []string{"poll", "arm"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			check(r.qp.PostRecv(5, r.region, 0, 1))
			r.device.set(func(step string) error {
				if step == failing {
					return errInjected
				}
				return nil
			})
			time.AfterFunc(time.Second, r.arrive)
			_, err := r.cq.Wait(t.Context())
			wantError(t, err, errInjected)
			r.device.set(nil)
			time.Sleep(2 * time.Second)

			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			_, err = r.cq.Wait(cancelled)
			wantError(t, err, context.Canceled)
			if got := must(r.cq.Wait(t.Context())); got.ID != 5 {
				t.Errorf("after a failed %s: got %+v", failing, got)
			}
		})
	}
}

func TestBrokenChannelYieldsWhatArrivedAndThenItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		check(r.qp.PostRecv(0, r.region, 0, 1))
		r.device.set(func(step string) error {
			if step == "get" {
				return errInjected
			}
			return nil
		})
		time.AfterFunc(time.Second, r.arrive)
		wantError(t, errorOf(r.cq.Wait(t.Context())), nil)
		wantError(t, errorOf(r.cq.Wait(t.Context())), errInjected)
		time.Sleep(time.Second) // for the sender to finish
		wantError(t, r.context.Close(), errInjected)
	})
}

func TestReceivePostedAfterAnUnseenFailureIsFlushed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		check(r.sender.qp.Close())
		check(r.qp.PostSend(1, r.region, 0, 1))
		time.Sleep(time.Minute)
		check(r.qp.PostRecv(2, r.region, 0, 1))
		wantError(t, must(r.cq.Wait(t.Context())).Err(), verbs.StatusRetryExceeded)
		wantError(t, must(r.cq.Wait(t.Context())).Err(), verbs.StatusFlushed)
	})
}

func TestCQRefusesWorkItHasNoRoomFor(t *testing.T) {
	r := newRig(t)
	for range 8 {
		check(r.qp.PostRecv(0, r.region, 0, 1))
	}
	wantError(t, r.qp.PostSend(0, r.region, 0, 1), verbs.ErrQueueFull)
	check(r.qp.Reset())
	check(r.qp.Connect(towards(2, r.sender.qp)))
	wantError(t, r.qp.PostRecv(0, r.region, 0, 1), verbs.ErrQueueFull)
	must(r.cq.Wait(t.Context()))
	wantError(t, r.qp.PostRecv(0, r.region, 0, 1), nil)
}

func BenchmarkMessage(b *testing.B) {
	r := newRig(b)
	b.ReportAllocs()
	for b.Loop() {
		check(r.qp.PostRecv(0, r.region, 0, 1))
		r.arrive()
		must(r.cq.Wait(b.Context()))
	}
}
