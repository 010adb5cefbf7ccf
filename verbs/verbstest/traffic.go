package verbstest

import (
	"bytes"
	"errors"
	"sync"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

func exchange(b *bench) {
	x, y := b.pair()
	for i, length := range []int{0, 1, 1024, 1025, 5000} {
		id, message := verbs.WorkID(i), x.region.Bytes()[3:][:length]
		for j := range message {
			message[j] = byte(i + j%251)
		}
		b.ok(y.PostRecv(id, y.region, 7, regionSize-7))
		b.ok(x.PostSend(id, x.region, 3, length))
		b.expect(x, verbs.OpSend, id, verbs.StatusSuccess, length)
		b.expect(y, verbs.OpRecv, id, verbs.StatusSuccess, length)
		if !bytes.Equal(y.region.Bytes()[7:][:length], message) {
			b.Fatalf("a message of %d bytes changed on the way", length)
		}
		x, y = y, x
	}
}

// stream has the receiver's Wait race with 10,000 arrivals.
func stream(b *bench) {
	const messages = 10_000
	x, y := b.pair()
	for id := range verbs.WorkID(depth) {
		b.ok(y.PostRecv(id, y.region, int(id), 1))
	}
	credits, sent := make(chan struct{}, messages+depth), make(chan error, 1)
	for range depth {
		credits <- struct{}{}
	}
	defer close(credits)
	go func() {
		for id := range verbs.WorkID(messages) {
			<-credits
			if err := b.sendAndWait(x, id); err != nil {
				sent <- errors.Join(err, y.Fail())
				return
			}
		}
		sent <- nil
	}()
	for id := range verbs.WorkID(messages) {
		b.expect(y, verbs.OpRecv, id, verbs.StatusSuccess, 1)
		b.ok(y.PostRecv(id+depth, y.region, int(id%depth), 1))
		credits <- struct{}{}
	}
	b.ok(<-sent)
	b.expectNothing(x.cq)
	b.expectNothing(y.cq)
}

func (b *bench) sendAndWait(e end, id verbs.WorkID) error {
	if err := e.PostSend(id, e.region, 0, 1); err != nil {
		return err
	}
	completion, err := e.cq.Wait(b.limit)
	return errors.Join(err, completion.Err())
}

// sharedQueues puts several QPs on each CQ, both CQs on one channel, and a
// goroutine to sleep for every completion.
func sharedQueues(b *bench) {
	const pairs, each = 4, 4 * depth
	sends, receives := b.newCQ(each), b.newCQ(each)
	results := make(chan verbs.Completion, 2*each)
	var waiters sync.WaitGroup
	for range each {
		for _, cq := range []*verbs.CQ{sends, receives} {
			waiters.Go(func() {
				if completion, err := cq.Wait(b.limit); err == nil {
					results <- completion
				}
			})
		}
	}
	want := map[verbs.Completion]bool{}
	post := func(f func(verbs.WorkID, *verbs.Region, int, int) error, e end, op verbs.Op, id verbs.WorkID) {
		b.ok(f(id, e.region, int(id), 1))
		want[verbs.Completion{ID: id, QP: e.Number(), Op: op, Length: 1}] = true
	}
	for range pairs {
		x, y := b.endOn(sends), b.endOn(receives)
		b.connect(x, y)
		for id := range verbs.WorkID(depth) {
			post(y.PostRecv, y, verbs.OpRecv, id)
			post(x.PostSend, x, verbs.OpSend, id)
		}
	}
	waiters.Wait()
	close(results)
	for got := range results {
		if !want[got] {
			b.Errorf("%+v is unexpected or came twice", got)
		}
		delete(want, got)
	}
	if len(want) > 0 {
		b.Errorf("lost %v", want)
	}
}

func lateReceive(b *bench) {
	x, y := b.pair()
	b.ok(x.PostSend(1, x.region, 0, 8))
	b.expectNothing(x.cq)
	b.ok(y.PostRecv(2, y.region, 0, 8))
	b.expect(x, verbs.OpSend, 1, verbs.StatusSuccess, 8)
	b.expect(y, verbs.OpRecv, 2, verbs.StatusSuccess, 8)
}

func noReceive(b *bench) {
	x, _ := b.pair(func(rts *cm.RTSAttrs) { rts.RNRRetryCount = 2 })
	b.ok(x.PostSend(1, x.region, 0, 8))
	b.expect(x, verbs.OpSend, 1, verbs.StatusRNRRetryExceeded, 0)
	equal(b, x.State(), verbs.StateError)
}

func noPeer(b *bench) {
	x, y := b.pair(func(rts *cm.RTSAttrs) { rts.AckTimeout, rts.RetryCount = 10, 2 })
	b.ok(y.Close())
	b.ok(x.PostRecv(1, x.region, 8, 8))
	b.ok(x.PostSend(2, x.region, 0, 8))
	got := map[verbs.Op]error{}
	for range 2 {
		completion := b.next(x.cq)
		got[completion.Op] = completion.Err()
	}
	b.is(got[verbs.OpSend], verbs.StatusRetryExceeded)
	b.is(got[verbs.OpRecv], verbs.StatusFlushed)
	equal(b, x.State(), verbs.StateError)
}

func wrongPSN(b *bench) {
	x, y := b.pair(func(rts *cm.RTSAttrs) { rts.SendPSN++ })
	b.ok(y.PostRecv(1, y.region, 0, 8))
	b.ok(x.PostSend(2, x.region, 0, 8))
	b.expectNothing(y.cq)
	b.ok(x.Fail())
	b.expectFailure(x, verbs.OpSend)
}

func tooLong(b *bench) {
	x, y := b.pair()
	b.ok(y.PostRecv(1, y.region, 0, 8))
	b.ok(x.PostSend(2, x.region, 0, 9))
	b.expectFailure(y, verbs.OpRecv)
	b.expectFailure(x, verbs.OpSend)
	equal(b, x.State(), verbs.StateError)
	equal(b, y.State(), verbs.StateError)
}
