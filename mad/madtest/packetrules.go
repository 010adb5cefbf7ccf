package madtest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
)

func roundTrip(r *rig) {
	from := func(got mad.Packet, want mad.Addr) {
		if a := got.Addr; a.QP != 1 || a.GRH.GID != want.GRH.GID || want.GRH.GID.IsZero() && a.LID != want.LID {
			r.Fatalf("source address %#v, want %#v", a, want)
		}
	}
	request := r.deliver(r.request(mad.Get, 1, forever))
	from(request, r.ToA)
	from(r.answer(responseTo(request)), r.ToB)
	r.fence()
}

func topHalfOfTID(r *rig) {
	first := r.deliver(r.request(mad.Get, 0x11111111_80000001, forever))
	second := r.deliver(r.request(mad.Get, 0x22222222_80000002, forever))
	if a, b := headerOf(first).TID, headerOf(second).TID; a>>32 != b>>32 {
		r.Fatalf("TIDs %v and %v: their top halves were not overwritten", a, b)
	}
	r.send(r.B, edited(responseTo(first), func(h *mad.Header) { h.TID ^= 0x4000 << 32 }))
	r.fence()
	r.answer(responseTo(second))
	r.answer(responseTo(first))
}

func timeoutReport(r *rig) {
	request, start := r.request(mad.Get, 1, brief), time.Now()
	r.deliver(r.request(mad.Get, 2, 0)) // earns no timeout report
	r.deliver(request)
	r.expectTimeoutReport(request)
	if waited := time.Since(start); waited < brief/2 { // a kernel's timer can be one tick early
		r.Fatalf("the timeout report came after %v, for a timeout of %v", waited, brief)
	}
	r.fence() // it was sent once
	request.Timeout = forever
	r.answer(responseTo(r.deliver(request))) // the timeout report has freed the TID
}

func responseEndsTracking(r *rig) {
	for tid, timeout := mad.TID(1), brief; timeout < patience; tid, timeout = tid+1, 2*timeout {
		response := responseTo(r.deliver(r.request(mad.Get, tid, timeout)))
		r.send(r.B, response)
		got := r.recv(r.A)
		if got.TimedOut {
			continue // the link is slower than that
		}
		r.same(got, response.Data, false)
		later := r.request(mad.Get, 100, timeout) // whose timeout report would come second
		r.deliver(later)
		r.expectTimeoutReport(later)
		return
	}
	r.Fatal("every request timed out, though it was answered")
}

func duplicateTID(r *rig) {
	request := r.request(mad.Get, 1, forever)
	response := responseTo(r.deliver(request))
	for _, twin := range []mad.Packet{request, r.request(mad.Send, 1, 0), r.request(mad.Get, 7<<32|1, forever)} {
		_, err := r.A.Send([]mad.Packet{twin})
		r.wantErr("Send with a tracked TID", err, mad.ErrDuplicateTID)
	}
	r.expectRefusal(edited(request, func(h *mad.Header) { h.Class = otherClass }))
	r.answer(response)
	r.sendAgain(r.A, request)
	r.answer(responseTo(r.expect(r.B, request)))
}

func unmatchedResponses(r *rig) {
	dropped := func(response mad.Packet) {
		r.Helper()
		r.sendAgain(r.B, response)
		r.fence()
	}
	dropped(responseTo(r.deliver(r.request(mad.Get, 1, 0)))) // never tracked

	expired := r.request(mad.Get, 2, brief)
	late := responseTo(r.deliver(expired))
	r.expectTimeoutReport(expired)
	dropped(late)

	response := responseTo(r.deliver(r.request(mad.Get, 3, forever)))
	dropped(edited(response, func(h *mad.Header) { h.TID++ }))
	dropped(edited(response, func(h *mad.Header) { h.Class = otherClass }))
	r.answer(edited(response, func(h *mad.Header) { h.Method, h.Attr, h.Status = mad.GetTableResp, 2, 1 })) // none is compared
	dropped(response)
}

func rmppPackets(r *rig) {
	const activeData, onlySegment = "\x01\x01\x01", "\x01\x01\x07\x00\x00\x00\x00\x01\x00\x00\x00\xdc"
	if r.A.OffloadsRMPP() != r.B.OffloadsRMPP() {
		r.Skip("only one of the transports offloads RMPP")
	}
	request := r.request(mad.Get, 1, forever)
	response := responseTo(r.deliver(request))
	if r.A.OffloadsRMPP() {
		copy(response.Data[mad.HeaderSize:], activeData)
		response.Data = append(response.Data, bytes.Repeat([]byte("whole"), 1000)...)
		r.send(r.B, response)
		if got := r.recv(r.A); len(got.Data) != len(response.Data) || !bytes.Equal(got.Data[payloadAt:], response.Data[payloadAt:]) {
			r.Fatalf("a message of %d bytes arrived changed, with %d", len(response.Data), len(got.Data))
		}
		return
	}
	copy(request.Data[mad.HeaderSize:], onlySegment)
	request.Timeout = 0
	r.deliver(request) // exempt from the check for duplicates, as an ACK must be
	copy(response.Data[mad.HeaderSize:], onlySegment)
	r.answer(response)
	r.answer(response) // though nothing is tracked now
	r.answer(edited(response, func(h *mad.Header) { h.TID++ }))
}

func sendBorrowsAndPads(r *rig) {
	const length = 100
	build := func() []mad.Packet {
		packets := []mad.Packet{r.request(mad.Send, 9<<32|1, 0), r.request(mad.Get, 9<<32|2, forever)}
		packets[1].Data = packets[1].Data[:length]
		return packets
	}
	packets, want := build(), build()
	r.deliver(r.request(mad.Send, 3, 0)) // dirties whatever the transport reuses
	r.send(r.A, packets[1])
	r.send(r.A, packets[:1]...)
	for i, p := range packets {
		if p.Addr != want[i].Addr || p.Timeout != want[i].Timeout || len(p.Data) != len(want[i].Data) ||
			!bytes.Equal(p.Data[:mad.Size], want[i].Data[:mad.Size]) {
			r.Fatalf("Send changed its packet to %+v from %+v", p, want[i])
		}
		clear(p.Data)
	}
	clear(want[1].Data[length:mad.Size])
	r.same(r.recv(r.B), want[1].Data[:mad.Size], false)
	r.expect(r.B, want[0])
}

func sendStopsAtAnError(r *rig) {
	if n, err := r.A.Send(nil); n != 0 || err != nil {
		r.Fatalf("Send of nothing gave %d, %v", n, err)
	}
	tracked := r.request(mad.Get, 1, forever)
	r.deliver(tracked)
	spare := r.request(mad.Get, 2, forever)
	for i, bad := range []struct {
		data []byte
		want error
	}{
		{tracked.Data, mad.ErrDuplicateTID},
		{spare.Data[:mad.HeaderSize-1], mad.ErrMalformed},
		{spare.Data[:payloadAt-1], mad.ErrMalformed},
		{append(bytes.Clone(spare.Data), 0), mad.ErrMalformed},
	} {
		before := r.request(mad.Send, mad.TID(10+i), 0)
		n, err := r.A.Send([]mad.Packet{before, {Addr: r.ToB, Data: bad.data}, spare})
		if n != 1 || !errors.Is(err, bad.want) {
			r.Fatalf("Send with a bad second packet of %d bytes gave %d, %v; want 1, %v", len(bad.data), n, err, bad.want)
		}
		r.expect(r.B, before)
	}
	r.fence()
	r.deliver(spare) // it was not left tracked
}

// Nothing shows from outside when packets have become ready, so this waits longer each time that they have not.
func recvFillsWhatIsReady(r *rig) {
	const count, room = 70, 3 // more than a usual batch, and less
	var sizes []int
	for pause := time.Millisecond; pause < 5*time.Second; pause *= 4 {
		var sent []mad.Packet
		for tid := range mad.TID(count) {
			sent = append(sent, r.request(mad.Send, tid, 0))
		}
		r.send(r.A, sent...)
		r.expectRefusal(r.request(mad.Set, mad.TID(pause), forever)) // they have reached B's port
		time.Sleep(pause)
		sizes = []int{r.expectBatch(room, sent)}
		for sent = sent[sizes[0]:]; len(sent) > 0; sent = sent[sizes[len(sizes)-1]:] {
			sizes = append(sizes, r.expectBatch(count, sent))
		}
		if slices.Equal(sizes, []int{room, count - room}) {
			return
		}
	}
	r.Fatalf("Recv gave batches of %v, want %d and %d", sizes, room, count-room)
}

// expectBatch receives the first of the packets that were sent, and returns how many.
func (r *rig) expectBatch(room int, sent []mad.Packet) int {
	packets := buffers(room)
	lent := slices.Clone(packets)
	n, err := r.tryRecv(r.B, packets)
	if n == 0 || n > len(sent) || err != nil {
		r.Fatalf("Recv gave %d, %v; want up to %d packets", n, err, len(sent))
	}
	for i, p := range packets[:n] {
		if r.same(p, sent[i].Data, false); &p.Data[0] != &lent[i].Data[0] {
			r.Fatal("Recv did not use the caller's buffer")
		}
	}
	return n
}

func concurrentUse(r *rig) {
	const senders, each = 4, 16
	var group sync.WaitGroup
	errs := make([]error, senders)
	for s := range senders {
		group.Go(func() {
			for i := range each {
				_, sendErr := r.A.Send([]mad.Packet{r.request(mad.Get, mad.TID(s<<8|i), forever)})
				errs[s] = errors.Join(errs[s], sendErr)
			}
			_, portErr := r.B.Port(r.Context())
			listener, err := r.B.Listen(routeOf(mad.Method(0x20 + s)))
			if err == nil {
				err = listener.Close()
			}
			errs[s] = errors.Join(errs[s], portErr, err)
		})
	}
	var next [senders]int
	for range senders * each {
		got := r.recv(r.B)
		s := int(headerOf(got).TID>>8) & (senders - 1)
		r.same(got, r.request(mad.Get, mad.TID(s<<8|next[s]), 0).Data, false)
		next[s]++
		r.answer(responseTo(got))
	}
	r.within("concurrent calls", group.Wait)
	r.must("concurrent calls", errors.Join(errs...))
}
