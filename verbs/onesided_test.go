package verbs_test

import (
	"errors"
	"testing"

	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/memory"
)

func TestOneSidedWorkNeedsTheDevice(t *testing.T) {
	r := newRig(t) // whose hooks hide all but the methods of a Device
	for _, err := range []error{
		r.qp.PostRead(1, r.region, 0, 1, verbs.Remote{}),
		r.qp.PostWrite(1, r.region, 0, 1, verbs.Remote{}),
		r.qp.PostWriteImmediate(1, r.region, 0, 1, verbs.Remote{}, 1),
		r.qp.PostSendImmediate(1, r.region, 0, 1, 1),
	} {
		wantError(t, err, errors.ErrUnsupported)
	}
	check(r.region.Close()) // so nothing was left posted
}

// The peer echoes in a goroutine of its own, so that Wait has to sleep.
func TestMessagesDoNotAllocate(t *testing.T) {
	const size, messages = 256, 200
	var network memory.Network
	a, b := newHost(newDevice(&network, 1)), newHost(newDevice(&network, 2))
	check(a.qp.Connect(towards(2, b.qp)))
	check(b.qp.Connect(towards(1, a.qp)))
	ours, theirs := must(a.pd.NewRegion(size)), must(b.pd.NewRegion(size, verbs.RemoteRead, verbs.RemoteWrite))
	ctx, remote, echoed := t.Context(), theirs.Remote(0), make(chan error)
	check(b.qp.PostRecv(0, theirs, 0, size))
	go func() {
		for {
			completion, err := b.cq.Wait(ctx)
			if err == nil && completion.Op != verbs.OpSend {
				err = errors.Join(b.qp.PostRecv(0, theirs, 0, size), b.qp.PostSend(0, theirs, 0, 0))
			}
			if err != nil {
				echoed <- err
				return
			}
		}
	}()
	for _, test := range []struct {
		name   string
		echoed bool
		post   func() error
	}{
		{"send", true, func() error { return a.qp.PostSend(1, ours, 0, size) }},
		{"send with immediate", true, func() error { return a.qp.PostSendImmediate(1, ours, 0, size, 7) }},
		{"write with immediate", true, func() error { return a.qp.PostWriteImmediate(1, ours, 0, size, remote, 7) }},
		{"write", false, func() error { return a.qp.PostWrite(1, ours, 0, size, remote) }},
		{"list", false, func() error {
			_, err := a.qp.Post(verbs.Transfer{Op: verbs.OpWrite, Region: ours, Length: size, Remote: remote})
			return err
		}},
		{"read", false, func() error { return a.qp.PostRead(1, ours, 0, size, remote) }},
	} {
		// The average is rounded down, so a run has many messages and a rare allocation still shows.
		allocations := testing.AllocsPerRun(10, func() {
			for range messages {
				if test.echoed {
					check(a.qp.PostRecv(2, ours, 0, 0))
				}
				check(test.post())
				check(must(a.cq.Wait(ctx)).Err())
				if test.echoed {
					check(must(a.cq.Wait(ctx)).Err())
				}
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations for %d messages", test.name, allocations, messages)
		}
	}
	check(b.context.Close())
	wantError(t, <-echoed, verbs.ErrClosed)
	check(a.context.Close())
}
