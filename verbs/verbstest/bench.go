package verbstest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

const (
	depth      = 16
	regionSize = 8192
	// patience allows for an emulated machine. Only a failing test spends it.
	patience = 2 * time.Minute
	// moment is how long to watch for something that should not happen.
	moment = 20 * time.Millisecond
)

// A bench is what one subtest works on.
type bench struct {
	*testing.T
	rig     Rig
	limit   context.Context
	context *verbs.Context
	channel *verbs.Channel
	pd      *verbs.PD
}

// An end is a QP with its CQ and a region.
type end struct {
	*verbs.QP
	cq     *verbs.CQ
	region *verbs.Region
}

func newBench(t *testing.T, rig Rig) *bench {
	limit, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	b := &bench{T: t, rig: rig, limit: limit}
	var err error
	b.context, err = verbs.Open(rig.Device)
	b.ok(err)
	t.Cleanup(func() { b.ok(b.context.Close()) })
	b.channel, err = b.context.NewChannel()
	b.ok(err)
	b.pd, err = b.context.NewPD()
	b.ok(err)
	return b
}

func (b *bench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) is(err, want error) {
	b.Helper()
	if !errors.Is(err, want) {
		b.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](b *bench, got, want T) {
	b.Helper()
	if got != want {
		b.Fatalf("got %+v, want %+v", got, want)
	}
}

func (b *bench) newCQ(size int) *verbs.CQ {
	cq, err := b.context.NewCQ(size, b.channel)
	b.ok(err)
	return cq
}

func (b *bench) newEnd() end { return b.endOn(b.newCQ(2 * depth)) }

func (b *bench) endOn(cq *verbs.CQ) end {
	qp, err := b.pd.NewQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq, MaxSend: depth, MaxRecv: depth})
	b.ok(err)
	region, err := b.pd.NewRegion(regionSize)
	b.ok(err)
	return end{qp, cq, region}
}

// towards returns patient attributes, with a PSN that soon wraps.
func (b *bench) towards(peer mad.QPN) cm.QPAttrs {
	const psn = 1<<24 - 3
	addr := b.rig.Self
	addr.QP = peer
	return cm.QPAttrs{
		Init: cm.InitAttrs{Port: b.rig.Port, PKeyIndex: addr.PKeyIndex},
		RTR:  cm.RTRAttrs{Peer: addr, MTU: wire.MTU1024, ReceivePSN: psn, ResponderResources: 1},
		RTS:  cm.RTSAttrs{SendPSN: psn, AckTimeout: 18, RetryCount: 7, RNRRetryCount: 7, InitiatorDepth: 1},
	}
}

func (b *bench) connect(x, y end) {
	b.ok(x.Connect(b.towards(y.Number())))
	b.ok(y.Connect(b.towards(x.Number())))
}

// pair connects two new ends, letting adjust change the first one's attributes.
func (b *bench) pair(adjust ...func(*cm.RTSAttrs)) (x, y end) {
	x, y = b.newEnd(), b.newEnd()
	attrs := b.towards(y.Number())
	for _, f := range adjust {
		f(&attrs.RTS)
	}
	b.ok(x.Connect(attrs))
	b.ok(y.Connect(b.towards(x.Number())))
	return x, y
}

func (b *bench) next(cq *verbs.CQ) verbs.Completion {
	b.Helper()
	completion, err := cq.Wait(b.limit)
	b.ok(err)
	return completion
}

func (b *bench) expect(e end, op verbs.Op, id verbs.WorkID, status verbs.Status, length int) {
	b.Helper()
	equal(b, b.next(e.cq), verbs.Completion{ID: id, QP: e.Number(), Op: op, Status: status, Length: length})
}

// expectFailure is for faults to which adapters give different statuses.
func (b *bench) expectFailure(e end, op verbs.Op) {
	b.Helper()
	if got := b.next(e.cq); got.Op != op || got.Err() == nil {
		b.Fatalf("got %+v, want a failed %v", got, op)
	}
}

func (b *bench) expectNothing(cq *verbs.CQ) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.limit, moment)
	defer cancel()
	if got, err := cq.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		b.Fatalf("got %+v and error %v, want no completion", got, err)
	}
}
