package verbs_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/verbs"
)

func TestCloseFinishesWhateverFails(t *testing.T) {
	order := []string{"modify", "poll", "destroy QP", "destroy CQ", "destroy channel", "close"}
	for _, failing := range append([]string{"nothing"}, order...) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			check(r.qp.PostRecv(0, r.region, 0, 1))
			var steps []string
			r.device.set(func(step string) error {
				if !slices.Contains(steps, step) {
					steps = append(steps, step)
				}
				if step == failing {
					return errInjected
				}
				return nil
			})
			want := errInjected
			if failing == "nothing" {
				want = nil
			}
			wantError(t, r.context.Close(), want)
			if !slices.Equal(steps, order) {
				t.Errorf("with %s failing, Close did %q, want %q", failing, steps, order)
			}
		})
	}
}

func TestFailedCloseCanBeRepeated(t *testing.T) {
	r := newRig(t)
	r.device.set(func(string) error { return errInjected })
	wantError(t, r.qp.Close(), errInjected)
	r.device.set(nil)
	wantError(t, r.qp.Close(), nil)
	wantError(t, r.cq.Close(), nil)
}

func TestCloseRacesWithEverything(t *testing.T) {
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			check(r.qp.PostRecv(0, r.region, 0, 1))
			var all sync.WaitGroup
			all.Go(func() {
				var err error
				for err == nil {
					_, err = r.cq.Wait(t.Context())
				}
				wantError(t, err, verbs.ErrClosed)
			})
			synctest.Wait()
			all.Go(func() { check(r.sender.qp.PostSend(0, r.sender.region, 0, 1)) })
			all.Go(func() { wantError(t, r.context.Close(), nil) })
			for _, closer := range []func() error{r.qp.Close, r.cq.Close, r.channel.Close} {
				wantError(t, closer(), nil)
			}
			all.Wait()
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadCallsNameTheirCause(t *testing.T) {
	r := newRig(t)
	closed := must(r.pd.NewRegion(1))
	check(closed.Close())
	foreign := must(must(r.context.NewPD()).NewRegion(1))
	for want, err := range map[string]error{
		"needs a provider's device":            errorOf(verbs.Open(nil)),
		"CQ size 0":                            errorOf(r.context.NewCQ(0, nil)),
		"channel 1 belongs to another context": errorOf(r.context.NewCQ(1, r.sender.channel)),
		"no channel to wait on":                errorOf(must(r.context.NewCQ(1, nil)).Wait(t.Context())),
		"region size -1":                       errorOf(r.pd.NewRegion(-1)),
		"region access 0x8":                    errorOf(r.pd.NewRegion(1, 8)),
		"needs both SendCQ and RecvCQ":         errorOf(r.pd.NewQP(verbs.QPConfig{SendCQ: r.cq})),
		"MaxSend 0":                            errorOf(r.pd.NewQP(verbs.QPConfig{SendCQ: r.cq, RecvCQ: r.cq})),
		"no region":                            r.qp.PostSend(0, nil, 0, 1),
		"region 2 is closed":                   r.qp.PostSend(0, closed, 0, 1),
		"region 3 is in PD 2":                  r.qp.PostSend(0, foreign, 0, 1),
		"region 1 belongs to another context":  r.qp.PostRecv(0, r.sender.region, 0, 1),
		"2 bytes at offset 63 are outside":     r.qp.PostRecv(0, r.region, 63, 2),
		"at offset -1":                         r.qp.PostRecv(0, r.region, -1, 1),
		"-1 bytes":                             r.qp.PostRecv(0, r.region, 0, -1),
		"at offset 1 are outside":              r.qp.PostRecv(0, r.region, 1, math.MaxInt),
		"in state RTS: call Reset first":       r.qp.Connect(towards(2, r.qp)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
