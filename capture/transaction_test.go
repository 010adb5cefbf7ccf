package capture_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// A dialogue is a capture between LID 2, which asks, and LID 1, with a packet each millisecond.
type dialogue []capture.Record

func (d *dialogue) say(method mad.Method, tid mad.TID, segment rmpp.Header) {
	r := capture.Record{
		Frame: len(*d) + 1, Time: time.UnixMilli(int64(len(*d))), MAD: make([]byte, mad.Size),
		Source: capture.Endpoint{LID: 2}, Destination: capture.Endpoint{LID: 1},
		Header: mad.Header{Class: mad.ClassSA, Version: 2, Method: method, TID: tid, Attr: 0x11},
	}
	if r.Header.IsResponse() {
		r.Source, r.Destination = r.Destination, r.Source
	}
	if r.Header.Put(r.MAD); segment.Type != 0 {
		segment.Flags |= rmpp.Active
		segment.Put(r.MAD)
	}
	*d = append(*d, r)
}

func (d *dialogue) plain(method mad.Method, tid mad.TID) { d.say(method, tid, rmpp.Header{}) }

// segments sends parts of a message of the given number of segments, whose last holds 7 bytes.
func (d *dialogue) segments(method mad.Method, tid mad.TID, total uint32, numbers ...uint32) {
	for _, n := range numbers {
		h := rmpp.Header{Type: rmpp.Data, Segment: n}
		if n == total {
			h.Flags, h.Length = rmpp.Last, 27
		}
		d.say(method, tid, h)
	}
}

func (d dialogue) pair(t *testing.T) (all []capture.Transaction) {
	for transaction, err := range capture.Transactions(func(yield func(capture.Record, error) bool) {
		for _, r := range d {
			if !yield(r, nil) {
				return
			}
		}
		yield(capture.Record{}, io.ErrUnexpectedEOF)
	}) {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return all
		}
		all = append(all, transaction)
	}
	t.Fatal("the reader's error was lost")
	return nil
}

func TestEachOutcomeOfATransaction(t *testing.T) {
	var d dialogue
	d.plain(mad.Get, 1)
	d.plain(mad.Get, 1)
	d.plain(mad.GetResp, 9<<32|1) // the kernel has filled in the top half
	d.plain(mad.GetResp, 9<<32|1)
	d.plain(mad.Get, 5<<32|2)
	d.plain(mad.GetResp, 6<<32|2) // another agent's
	d.plain(mad.GetTable, 3)
	d.segments(mad.GetTableResp, 3, 4, 1, 2, 4)
	d.plain(mad.GetTable, 4)
	d.segments(mad.GetTableResp, 4, 4, 1)
	d.say(mad.GetTable, 4, rmpp.Header{Type: rmpp.Stop, Status: rmpp.StatusNoResources})
	d.segments(mad.GetMulti, 5, 2, 1, 1, 2)
	d.say(mad.GetMultiResp, 5, rmpp.Header{Type: rmpp.Ack, Segment: 2})
	d.segments(mad.GetMultiResp, 5, 1, 1)
	d.plain(mad.Send, 6)

	var got []string
	var summary capture.Summary
	for _, x := range d.pair(t) {
		got = append(got, fmt.Sprint(x.Outcome, " ", x.Latency, x.Retries, x.Duplicates, uint8(x.Abort), x.Request, x.Answer))
		summary.Add(x)
	}
	want := `complete 2ms 1 1 0 {0 0 0} {0 0 0}
unanswered 0s 0 0 0 {0 0 0} {0 0 0}
unasked 0s 0 0 0 {0 0 0} {0 0 0}
incomplete 0s 0 0 0 {0 0 0} {400 3 0}
aborted 0s 0 0 1 {0 0 0} {200 1 0}
complete 4ms 0 0 0 {207 2 1} {7 1 0}
one_way 0s 0 0 0 {0 0 0} {0 0 0}`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if all := summary.Tallies(); len(all) != 1 || all[0].Transactions != 7 || all[0].Outcomes[capture.Complete] != 2 || all[0].MaxLatency != 4*time.Millisecond {
		t.Errorf("the summary is %+v", all)
	}
}

func TestSegmentsInAnyOrderReassemble(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for total := uint32(1); total < 100; total++ {
		var d dialogue
		d.plain(mad.GetTable, 1)
		for _, n := range random.Perm(2 * int(total)) {
			d.segments(mad.GetTableResp, 1, total, uint32(n/2+1))
		}
		want := capture.Transfer{Bytes: int64(total)*200 - 193, Segments: int(total), Retransmissions: int(total)}
		if got := d.pair(t)[0]; got.Outcome != capture.Complete || got.Answer != want {
			t.Fatalf("%d segments: got %+v", total, got)
		}
	}
}

func TestALongTransferOutlastsAFloodOfOthers(t *testing.T) {
	const flood = 70_000
	var d dialogue
	d.plain(mad.GetTable, 0)
	for n := range uint32(flood) {
		if d.plain(mad.Get, mad.TID(n+1)); n%1000 == 0 {
			d.segments(mad.GetTableResp, 0, flood/1000, n/1000+1)
		}
	}
	all := d.pair(t)
	for _, x := range all {
		if x.Header.TID == 0 && x.Outcome != capture.Complete {
			t.Errorf("the table is %+v", x)
		}
	}
	if len(all) != flood+1 || all[0].Header.TID == 0 {
		t.Errorf("%d transactions, and none left before the table ended", len(all))
	}
}
