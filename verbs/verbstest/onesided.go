package verbstest

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/madstack/madstack/verbs"
)

func (b *bench) needOneSided() {
	if _, ok := b.rig.Device.(verbs.OneSidedDevice); !ok {
		b.Skip("the device is not a verbs.OneSidedDevice")
	}
}

// target makes a region for peers to read and write.
func (b *bench) target() *verbs.Region { return b.regionIn(b.pd, verbs.RemoteRead|verbs.RemoteWrite) }

func (b *bench) regionIn(pd *verbs.PD, access verbs.Access) *verbs.Region {
	region, err := pd.NewRegion(regionSize, access)
	b.ok(err)
	return region
}

// fill gives a region bytes that depend on seed, and returns a copy.
func fill(region *verbs.Region, seed byte) []byte {
	data := region.Bytes()
	for i := range data {
		data[i] = seed + byte(i%251)
	}
	return bytes.Clone(data)
}

func (b *bench) holds(region *verbs.Region, want []byte) {
	b.Helper()
	for i, got := range region.Bytes() {
		if got != want[i] {
			b.Fatalf("byte %d of the region is %d, want %d", i, got, want[i])
		}
	}
}

func writeAndRead(b *bench) {
	b.needOneSided()
	x, y := b.pair()
	target := b.target()
	for i, length := range []int{0, 1, 1024, 1025, regionSize - 7} {
		ours, theirs := fill(x.region, byte(i)), fill(target, 100)
		b.ok(x.PostWrite(1, x.region, 3, length, target.Remote(7)))
		b.expect(x, verbs.OpWrite, 1, verbs.StatusSuccess, length)
		copy(theirs[7:], ours[3:][:length])
		b.holds(target, theirs)

		b.ok(x.PostRead(2, x.region, 5, length, target.Remote(6)))
		b.expect(x, verbs.OpRead, 2, verbs.StatusSuccess, length)
		copy(ours[5:], theirs[6:][:length])
		b.holds(x.region, ours)
		x, y = y, x
	}
	b.ok(x.PostWrite(3, x.region, 0, 0, verbs.Remote{}))
	b.expect(x, verbs.OpWrite, 3, verbs.StatusSuccess, 0)
	b.expectNothing(y.cq)
}

// readsWithDefaultDepth queues more reads than may be in flight.
func readsWithDefaultDepth(b *bench) {
	b.needOneSided()
	const each = regionSize / depth
	x, y, target := b.newEnd(), b.newEnd(), b.target()
	for from, to := range map[end]end{x: y, y: x} {
		attrs := b.towards(to.Number())
		attrs.RTR.ResponderResources, attrs.RTS.InitiatorDepth = 0, 0
		b.ok(from.Connect(attrs))
	}
	want := fill(target, 1)
	for i := range depth {
		b.ok(x.PostRead(verbs.WorkID(i), x.region, i*each, each, target.Remote(i*each)))
	}
	for id := range verbs.WorkID(depth) {
		b.expect(x, verbs.OpRead, id, verbs.StatusSuccess, each)
	}
	b.holds(x.region, want)
}

func immediateData(b *bench) {
	b.needOneSided()
	x, y := b.pair()
	target := b.target()
	for i, length := range []int{0, 1, 3000} {
		immediate := uint32(i) * 0x41020304
		ours, theirs, buffer := fill(x.region, byte(i)), fill(target, 100), fill(y.region, 200)
		want := verbs.Completion{ID: 1, QP: y.Number(), Op: verbs.OpRecvWrite, Length: length, Immediate: immediate, HasImmediate: true}
		b.ok(y.PostRecv(1, y.region, 0, i))
		b.ok(x.PostWriteImmediate(2, x.region, 0, length, target.Remote(9), immediate))
		equal(b, b.next(y.cq), want)
		b.expect(x, verbs.OpWrite, 2, verbs.StatusSuccess, length)
		copy(theirs[9:], ours[:length])
		b.holds(target, theirs)
		b.holds(y.region, buffer)

		want.Op = verbs.OpRecv
		b.ok(y.PostRecv(1, y.region, 0, regionSize))
		b.ok(x.PostSendImmediate(3, x.region, 0, length, immediate))
		equal(b, b.next(y.cq), want)
		b.expect(x, verbs.OpSend, 3, verbs.StatusSuccess, length)
		copy(buffer, ours[:length])
		b.holds(y.region, buffer)
	}
}

func immediateNeedsReceive(b *bench) {
	b.needOneSided()
	x, y := b.pair()
	b.ok(x.PostWriteImmediate(1, x.region, 0, 8, b.target().Remote(0), 7))
	b.expectNothing(x.cq)
	b.ok(y.PostRecv(2, y.region, 0, 0))
	b.expect(x, verbs.OpWrite, 1, verbs.StatusSuccess, 8)
	equal(b, b.next(y.cq).Immediate, 7)
}

// postMany posts a long list, which the queue has no room for the end of.
func postMany(b *bench) {
	b.needOneSided()
	const room = 100
	cq, y, target := b.newCQ(2*room), b.newEnd(), b.target()
	qp, err := b.pd.NewQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq, MaxSend: room, MaxRecv: 1})
	b.ok(err)
	x := end{qp, cq, b.target()}
	b.connect(x, y)
	ours, theirs := fill(x.region, 1), fill(target, 100)
	var list []verbs.Transfer
	for i := range room + 2 {
		op := []verbs.Op{verbs.OpWrite, verbs.OpRead}[i%2]
		list = append(list, verbs.Transfer{ID: verbs.WorkID(i), Op: op, Region: x.region, Offset: i, Length: 1, Remote: target.Remote(i)})
	}
	n, err := x.Post(list...)
	b.is(err, verbs.ErrQueueFull)
	equal(b, n, room)
	for i, transfer := range list[:n] {
		b.expect(x, transfer.Op, transfer.ID, verbs.StatusSuccess, 1)
		if transfer.Op == verbs.OpWrite {
			theirs[i] = ours[i]
		} else {
			ours[i] = theirs[i]
		}
	}
	b.holds(x.region, ours)
	b.holds(target, theirs)

	list[1].Op = verbs.OpRecv
	if n, err := x.Post(list[:3]...); n != 1 || err == nil {
		b.Fatalf("posted %d with error %v, want to stop at the receive", n, err)
	}
	b.expect(x, verbs.OpWrite, 0, verbs.StatusSuccess, 1)
	b.expectNothing(cq)
}

func accessRefused(b *bench) {
	b.needOneSided()
	const length = 2000 // two packets, of which the first may be in range
	target := b.target()
	untouched := fill(target, 1)
	otherPD, err := b.context.NewPD()
	b.ok(err)
	const both = verbs.RemoteRead | verbs.RemoteWrite
	for op, need := range map[verbs.Op]verbs.Access{verbs.OpWrite: verbs.RemoteWrite, verbs.OpRead: verbs.RemoteRead} {
		closed := b.target()
		b.ok(closed.Close())
		for name, remote := range map[string]verbs.Remote{
			"wrong key":        {Address: target.Address(), Key: target.RemoteKey() ^ 1},
			"before the start": target.Remote(-1),
			"over the end":     target.Remote(regionSize - length + 1),
			"range that wraps": {Address: math.MaxUint64 - 7, Key: target.RemoteKey()},
			"not allowed":      b.regionIn(b.pd, both&^need).Remote(0),
			"another PD":       b.regionIn(otherPD, both).Remote(0),
			"closed region":    closed.Remote(0),
		} {
			b.Run(op.String()+" "+name, func(t *testing.T) {
				sub := *b
				sub.T = t
				sub.expectRefusal(op, length, remote)
				sub.holds(target, untouched)
			})
		}
	}
}

func (b *bench) expectRefusal(op verbs.Op, length int, remote verbs.Remote) {
	x, y := b.pair()
	untouched := fill(x.region, 2)
	post := x.PostWrite
	if op == verbs.OpRead {
		post = x.PostRead
	}
	b.ok(y.PostRecv(1, y.region, 0, 8))
	b.ok(post(2, x.region, 0, length, remote))
	b.ok(x.PostSend(3, x.region, 0, 8))
	b.expect(x, op, 2, verbs.StatusRemoteAccess, 0)
	b.expect(x, verbs.OpSend, 3, verbs.StatusFlushed, 0)
	b.expectFailure(y, verbs.OpRecv)
	equal(b, x.State(), verbs.StateError)
	equal(b, y.State(), verbs.StateError)
	b.holds(x.region, untouched)
}

// closeWithOneSidedWork closes both ends' objects in seeded orders, while work
// is under way or stuck behind a write that waits for a receive.
func closeWithOneSidedWork(b *bench) {
	b.needOneSided()
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		x, y := b.pair()
		target := b.target()
		ops := []verbs.Op{verbs.OpRead, verbs.OpWrite, verbs.OpWrite, verbs.OpRead}
		b.ok(errors.Join(
			x.PostRead(0, x.region, 0, 4096, target.Remote(0)),
			x.PostWrite(1, x.region, 4096, 4096, target.Remote(4096)),
			x.PostWriteImmediate(2, x.region, 0, 0, target.Remote(0), 1),
			x.PostRead(3, x.region, 0, 4096, target.Remote(0)),
		))
		open := []func() error{x.Close, x.region.Close, y.Close, y.region.Close, y.cq.Close, target.Close}
		random.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
		for range 2 { // the first round closes the QPs, which are all that holds the rest
			open = slices.DeleteFunc(open, b.closes)
		}
		equal(b, len(open), 0)
		for id, op := range ops {
			got := b.next(x.cq)
			if got.ID != verbs.WorkID(id) || got.Op != op || id >= 2 && got.Err() == nil {
				b.Fatalf("got %+v for %v %d", got, op, id)
			}
		}
		b.ok(x.cq.Close())
	}
	x, _ := b.pair() // for the Context's Close
	b.ok(x.PostWriteImmediate(1, x.region, 0, 8, b.target().Remote(0), 1))
	b.ok(x.PostRead(2, x.region, 8, 8, b.target().Remote(0)))
}

// closes reports whether a Close worked. It may only be refused for being in use.
func (b *bench) closes(closeObject func() error) bool {
	err := closeObject()
	if _, inUse := errors.AsType[*verbs.InUseError](err); inUse {
		return false
	}
	b.ok(err)
	return true
}
