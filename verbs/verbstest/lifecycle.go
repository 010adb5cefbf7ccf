package verbstest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
)

func portState(b *bench) {
	state, err := b.context.PortState(b.rig.Port)
	b.ok(err)
	equal(b, state, mad.PortActive)
	_, err = b.context.PortState(200)
	b.is(err, syscall.EINVAL)
}

func regions(b *bench) {
	first, err := b.pd.NewRegion(100, verbs.RemoteRead, verbs.RemoteWrite)
	b.ok(err)
	second, err := b.pd.NewRegion(1, verbs.RemoteRead)
	b.ok(err)
	equal(b, string(first.Bytes()), string(make([]byte, 100)))
	if first.Address() == second.Address() || first.RemoteKey() == second.RemoteKey() {
		b.Error("two regions share an address or a key")
	}
	b.ok(first.Close())
	equal(b, len(first.Bytes()), 0)
}

func (b *bench) needs(err error, call string) {
	b.Helper()
	if wrong, ok := errors.AsType[*verbs.WrongStateError](err); !ok || wrong.Need != call {
		b.Fatalf("got error %v, want to be told to call %s", err, call)
	}
}

func states(b *bench) {
	x, y := b.newEnd(), b.newEnd()
	attrs := b.towards(y.Number())
	b.ok(x.Fail())
	equal(b, x.State(), verbs.StateReset)
	b.needs(x.PostRecv(1, x.region, 0, 1), "Init or Connect")
	b.ok(x.Init(attrs.Init))
	equal(b, x.State(), verbs.StateInit)
	b.needs(x.Init(attrs.Init), "Reset")
	b.needs(x.PostSend(1, x.region, 0, 1), "Connect")
	b.ok(x.Connect(attrs))
	equal(b, x.State(), verbs.StateRTS)
	b.needs(x.Connect(attrs), "Reset")
	b.ok(x.Fail())
	equal(b, x.State(), verbs.StateError)
	b.needs(x.PostRecv(1, x.region, 0, 1), "Reset")
	b.ok(x.Reset())
	equal(b, x.State(), verbs.StateReset)
}

func flush(b *bench) {
	x, _ := b.pair()
	for id := range verbs.WorkID(depth) {
		b.ok(x.PostRecv(id, x.region, 0, 1))
	}
	b.is(x.PostRecv(depth, x.region, 0, 1), verbs.ErrQueueFull)
	b.ok(x.Fail())
	for id := range verbs.WorkID(depth) {
		b.expect(x, verbs.OpRecv, id, verbs.StatusFlushed, 0)
	}
	b.ok(x.PostSend(99, x.region, 0, 1))
	b.expect(x, verbs.OpSend, 99, verbs.StatusFlushed, 0)
	b.expectNothing(x.cq)
}

func resetAndReconnect(b *bench) {
	x, y := b.pair()
	b.ok(x.PostSend(1, x.region, 0, 1))
	b.ok(x.Reset())
	b.ok(y.Reset())
	b.connect(x, y)
	b.ok(y.PostRecv(2, y.region, 0, 4))
	b.ok(x.PostSend(3, x.region, 0, 4))
	b.expect(x, verbs.OpSend, 1, verbs.StatusFlushed, 0)
	b.expect(x, verbs.OpSend, 3, verbs.StatusSuccess, 4)
	b.expect(y, verbs.OpRecv, 2, verbs.StatusSuccess, 4)
}

func closeKeepsCompletions(b *bench) {
	x, y := b.pair()
	b.ok(y.PostRecv(1, y.region, 0, 4))
	b.ok(y.PostRecv(2, y.region, 4, 4))
	b.ok(x.PostSend(3, x.region, 0, 4))
	b.expect(x, verbs.OpSend, 3, verbs.StatusSuccess, 4)
	time.Sleep(moment) // an adapter may acknowledge before it completes
	b.ok(y.Close())
	b.ok(y.region.Close())
	b.expect(y, verbs.OpRecv, 1, verbs.StatusSuccess, 4)
	b.expect(y, verbs.OpRecv, 2, verbs.StatusFlushed, 0)
	b.expectNothing(y.cq)
}

func closeInUse(b *bench) {
	x := b.newEnd()
	b.ok(x.Init(b.towards(0).Init))
	b.ok(x.PostRecv(1, x.region, 0, 1))
	refused := func(err error, users string) {
		b.Helper()
		b.is(err, syscall.EBUSY)
		if !strings.HasSuffix(err.Error(), "in use by "+users) {
			b.Errorf("%q does not name %s", err, users)
		}
	}
	qp := fmt.Sprintf("QP %d", x.Number())
	refused(x.region.Close(), qp)
	refused(x.cq.Close(), qp)
	refused(b.pd.Close(), qp+", region 1")
	refused(b.channel.Close(), "CQ 1")
	for range 2 {
		b.ok(errors.Join(x.Close(), x.region.Close(), x.cq.Close(), b.pd.Close(), b.channel.Close()))
	}
}

func closeWithEventsPending(b *bench) {
	x, y := b.pair()
	b.expectNothing(x.cq) // which leaves it armed
	b.expectNothing(y.cq)
	for id := range verbs.WorkID(depth) {
		b.ok(x.PostSend(id, x.region, 0, 1))
		if id < depth/2 {
			b.ok(y.PostRecv(id, y.region, 0, 1))
		}
	}
	b.ok(b.context.Close())
	b.is(x.PostSend(0, x.region, 0, 1), verbs.ErrClosed)
}

func waitIsInterrupted(b *bench) {
	interrupt := func(ctx context.Context, cq *verbs.CQ, by func() error, want error) {
		b.Helper()
		result := make(chan error, 1)
		go func() {
			_, err := cq.Wait(ctx)
			result <- err
		}()
		time.Sleep(moment)
		b.ok(by())
		b.is(<-result, want)
	}
	ctx, cancel := context.WithCancel(b.limit)
	defer cancel()
	cq := b.newCQ(1)
	interrupt(ctx, cq, func() error { cancel(); return nil }, context.Canceled)
	interrupt(b.limit, cq, cq.Close, verbs.ErrClosed)
	interrupt(b.limit, b.newEnd().cq, b.context.Close, verbs.ErrClosed)
}
