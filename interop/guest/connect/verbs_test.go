//go:build interop && ibverbs

package connect

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/ibverbs"
	"github.com/madstack/madstack/verbs/verbstest"
)

// self leads from the device back to it.
var self = mad.GRH{GID: mad.GID(kernelGuest.As16()), LocalIndex: ipv4GIDIndex, HopLimit: 64}

func TestVerbsConformance(t *testing.T) {
	verbstest.Run(t, func(t *testing.T) verbstest.Rig {
		return verbstest.Rig{Device: openDevice(t), Port: 1, Self: mad.Addr{GRH: self}}
	})
}

// attrsTo connect a QP to one on the same device.
func attrsTo(qp mad.QPN) cm.QPAttrs {
	return cm.QPAttrs{
		Init: cm.InitAttrs{Port: 1},
		RTR:  cm.RTRAttrs{Peer: mad.Addr{QP: qp, GRH: self}, MTU: wire.MTU1024},
		RTS:  cm.RTSAttrs{AckTimeout: 18, RetryCount: 7, RNRRetryCount: 7},
	}
}

func entries(t *testing.T, dir string) int {
	t.Helper()
	list, err := os.ReadDir(dir)
	must(t, err)
	return len(list)
}

func TestVerbsOpenNamesTheDevices(t *testing.T) {
	if _, err := ibverbs.Open("mlx5_0"); !errors.Is(err, syscall.ENODEV) || !strings.Contains(err.Error(), device) {
		t.Errorf("got %v, want ENODEV and the name %s", err, device)
	}
}

// A deafDevice arms each CQ and hides the events, so they stay in the kernel.
type deafDevice struct {
	verbs.Device
	channel verbs.ChannelHandle
}

func (d *deafDevice) CreateCQ(size int, channel verbs.ChannelHandle) (verbs.CQHandle, error) {
	d.channel = channel
	cq, err := d.Device.CreateCQ(size, channel)
	if err != nil {
		return 0, err
	}
	return cq, d.ArmCQ(cq)
}

func (d *deafDevice) WaitEvent(ctx context.Context, _ verbs.ChannelHandle) error {
	<-ctx.Done()
	return ctx.Err()
}

// useAndClose leaves a completion and a receive pending, and with deaf an unread event too.
func useAndClose(t *testing.T, deaf bool, beforeClose func()) {
	var p *peer
	hidden := &deafDevice{Device: openDevice(t)}
	if deaf {
		p = newPeerOn(t, hidden)
	} else {
		p = newPeerOn(t, hidden.Device)
	}
	must(t, p.qp.Connect(attrsTo(p.qp.Number())))
	must(t, p.qp.PostRecv(1, p.in, 0, advertSize))
	must(t, p.qp.PostRecv(2, p.in, advertSize, advertSize))
	must(t, p.qp.PostSend(3, p.out, 0, advertSize))
	if deaf {
		must(t, hidden.Device.WaitEvent(patient(t), hidden.channel))
	} else {
		succeed(t, p.sends)
	}
	beforeClose()
	must(t, p.adapter.Close())
}

func TestVerbsCyclesLeaveNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close a leaked file
	type usage struct {
		descriptors int
		resources   string
	}
	measure := func() usage { return usage{entries(t, "/proc/self/fd"), strings.TrimSpace(output(t, "rdma", "res"))} }
	var during usage
	before := measure()
	useAndClose(t, true, func() { during = measure() })
	if during.descriptors == before.descriptors || during.resources == before.resources {
		t.Fatalf("an open context does not show: %+v, and before it %+v", during, before)
	}
	for cycle := range 1000 {
		useAndClose(t, cycle%2 == 0, func() {})
	}
	if after := measure(); after != before {
		t.Errorf("after 1,000 cycles %+v, and before them %+v", after, before)
	}
	t.Logf("before: %+v\nduring: %+v", before, during)
}

func TestVerbsWaitLosesNoCompletion(t *testing.T) {
	const messages = 10_000
	sender, receiver := newPeer(t), newPeer(t)
	must(t, sender.qp.Connect(attrsTo(receiver.qp.Number())))
	must(t, receiver.qp.Connect(attrsTo(sender.qp.Number())))
	slot := func(n verbs.WorkID) int { return int(n % depth * advertSize) }
	expect := func(cq *verbs.CQ, n verbs.WorkID) {
		if got := succeed(t, cq); got.ID != n || got.Length != advertSize {
			t.Fatalf("got %+v, want work %d", got, n)
		}
	}
	// Bursts of every size up to depth vary what Wait finds when it is called.
	for next, burst := verbs.WorkID(0), verbs.WorkID(1); next < messages; burst = burst%depth + 1 {
		end := min(next+burst, messages)
		for n := next; n < end; n++ {
			must(t, receiver.qp.PostRecv(n, receiver.in, slot(n), advertSize))
		}
		var posting sync.WaitGroup
		first := next
		posting.Go(func() {
			for n := first; n < end; n++ {
				binary.BigEndian.PutUint64(sender.out.Bytes()[slot(n):], uint64(n))
				if err := sender.qp.PostSend(n, sender.out, slot(n), advertSize); err != nil {
					t.Error(err)
				}
				runtime.Gosched()
			}
		})
		for ; next < end; next++ {
			expect(receiver.receives, next)
			expect(sender.sends, next)
			if got := binary.BigEndian.Uint64(receiver.in.Bytes()[slot(next):]); got != uint64(next) {
				t.Fatalf("message %d holds %d", next, got)
			}
		}
		posting.Wait()
	}
	for _, cq := range []*verbs.CQ{sender.sends, receiver.receives} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if extra, err := cq.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after the last completion came %+v, %v", extra, err)
		}
		cancel()
	}
}

// Each waiter has a channel of its own, as a shared one would need only one thread anyway.
func TestVerbsWaitHoldsNoThread(t *testing.T) {
	const waiters = 200
	adapter := newPeer(t).adapter
	before := entries(t, "/proc/self/task")
	ended := make(chan error, waiters)
	for range waiters {
		channel, err := adapter.NewChannel()
		must(t, err)
		cq, err := adapter.NewCQ(1, channel)
		must(t, err)
		go func() {
			_, err := cq.Wait(t.Context())
			ended <- err
		}()
	}
	stacks := make([]byte, 4<<20)
	eventually(t, "every channel is in Go's poller", func() bool {
		return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "[IO wait") >= waiters
	})
	// The runtime starts a spare thread when any call into C is slow.
	const spare = 4
	after := entries(t, "/proc/self/task")
	if t.Logf("%d threads, and %d with %d waiters", before, after, waiters); after > before+spare {
		t.Error("waiting holds threads")
	}
	must(t, adapter.Close())
	for range waiters {
		if err := <-ended; !errors.Is(err, verbs.ErrClosed) {
			t.Fatalf("Wait ended with %v, want %v", err, verbs.ErrClosed)
		}
	}
}
