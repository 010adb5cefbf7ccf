package memory_test

import (
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/memory"
)

const ackTimeout wire.TimeCode = 14

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

// A host drives its device directly. Its queues and its CQ hold two entries each.
type host struct {
	verbs.Device
	port    mad.Port
	attrs   cm.QPAttrs
	channel verbs.ChannelHandle
	cq      verbs.CQHandle
	qp      verbs.QPHandle
	number  mad.QPN
	work    verbs.Work
}

func newHost(network *memory.Network, lid mad.LID) *host {
	h := &host{port: mad.Port{State: mad.PortActive, LID: lid}}
	h.Device = network.NewDevice(memory.Port{Number: 1, State: func() mad.Port { return h.port }})
	h.channel = must(h.CreateChannel())
	h.cq = must(h.CreateCQ(2, h.channel))
	pd := must(h.CreatePD())
	h.work = verbs.Work{Region: must(h.CreateRegion(pd, 1, 0)).Handle, Length: 1}
	var err error
	h.qp, h.number, err = h.CreateQP(pd, h.cq, h.cq, 2, 2)
	check(err)
	h.attrs = cm.QPAttrs{
		Init: cm.InitAttrs{Port: 1},
		RTR:  cm.RTRAttrs{MTU: wire.MTU256},
		RTS:  cm.RTSAttrs{AckTimeout: ackTimeout, RetryCount: 3},
	}
	return h
}

func newPair(network *memory.Network) (a, b *host) {
	a, b = newHost(network, 4), newHost(network, 8)
	a.attrs.RTR.Peer, b.attrs.RTR.Peer = mad.Addr{LID: 8, QP: b.number}, mad.Addr{LID: 4, QP: a.number}
	return a, b
}

func (h *host) connect() {
	for _, state := range []verbs.State{verbs.StateInit, verbs.StateRTR, verbs.StateRTS} {
		check(h.ModifyQP(h.qp, state, h.attrs))
	}
}

func (h *host) completes(t *testing.T, want ...verbs.Status) {
	t.Helper()
	for i := range len(want) + 1 {
		got, ok, err := h.PollCQ(h.cq)
		if err != nil || ok != (i < len(want)) || ok && got.Status != want[i] {
			t.Fatalf("poll %d gave %+v, %v, %v; want the statuses %v", i, got, ok, err, want)
		}
	}
}

func TestUnansweredSendGivesUpOnTime(t *testing.T) {
	for name, spoil := range map[string]func(n *memory.Network, a, b *host){
		"own port down":    func(_ *memory.Network, a, _ *host) { a.port.State = mad.PortDown },
		"peer port armed":  func(_ *memory.Network, _, b *host) { b.port.State = mad.PortArmed },
		"peer has new LID": func(_ *memory.Network, _, b *host) { b.port.LID++ },
		"wrong PSN":        func(_ *memory.Network, a, _ *host) { a.attrs.RTS.SendPSN-- },
		"peer's wrong QP":  func(_ *memory.Network, _, b *host) { b.attrs.RTR.Peer.QP = 99 },
		"peer's wrong LID": func(_ *memory.Network, _, b *host) { b.attrs.RTR.Peer.LID = 99 },
		"no way there":     func(n *memory.Network, _, _ *host) { n.Reachable = func(from, to mad.LID) bool { return from > to } },
		"no way back":      func(n *memory.Network, _, _ *host) { n.Reachable = func(from, to mad.LID) bool { return from < to } },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var network memory.Network
				a, b := newPair(&network)
				spoil(&network, a, b)
				a.connect()
				b.connect()
				check(errors.Join(b.PostRecv(b.qp, b.work), a.PostSend(a.qp, a.work), a.PostSend(a.qp, a.work)))
				time.Sleep(4*ackTimeout.Duration() - time.Nanosecond)
				a.completes(t)
				time.Sleep(2 * time.Nanosecond)
				a.completes(t, verbs.StatusRetryExceeded, verbs.StatusFlushed)
				b.completes(t)
			})
		})
	}
}

func TestSendOutlivesAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mended := time.Now().Add(ackTimeout.Duration() * 5 / 2)
		a, b := newPair(&memory.Network{Reachable: func(_, _ mad.LID) bool { return time.Now().After(mended) }})
		b.port.LMC, a.attrs.RTR.Peer.LID = 1, 9
		a.connect()
		b.connect()
		check(errors.Join(b.PostRecv(b.qp, b.work), a.PostSend(a.qp, a.work)))
		time.Sleep(time.Minute)
		a.completes(t, verbs.StatusSuccess)
		b.completes(t, verbs.StatusSuccess)
	})
}

func TestMisuseIsNotForgiven(t *testing.T) {
	a, _ := newPair(new(memory.Network))
	wantError(t, a.PostRecv(a.qp, a.work), syscall.EINVAL)
	wantError(t, a.PostSend(a.qp, a.work), syscall.EINVAL)
	wantError(t, a.ModifyQP(a.qp, verbs.StateError, a.attrs), syscall.EINVAL)
	a.connect()
	check(a.ArmCQ(a.cq))
	check(a.PostSend(a.qp, verbs.Work{Region: a.work.Region, Length: 2}))
	check(a.PostRecv(a.qp, a.work))
	a.completes(t, verbs.StatusLocalProtection) // and the receive is not flushed

	check(a.PostRecv(a.qp, a.work))
	wantError(t, a.PostRecv(a.qp, a.work), syscall.ENOMEM)
	check(a.ModifyQP(a.qp, verbs.StateError, a.attrs))
	check(a.PostSend(a.qp, a.work))
	_, _, err := a.PollCQ(a.cq)
	wantError(t, err, syscall.EOVERFLOW)

	check(a.DestroyQP(a.qp))
	wantError(t, a.DestroyQP(a.qp), syscall.ENOENT)
	must(a.GetEvent(a.channel))
	wantError(t, a.DestroyCQ(a.cq), syscall.EDEADLK)
	check(a.AckEvent(a.cq))
	wantError(t, a.AckEvent(a.cq), syscall.EINVAL)
	wantError(t, a.DestroyCQ(a.cq), nil)
	wantError(t, a.Close(), syscall.EBUSY)
}
