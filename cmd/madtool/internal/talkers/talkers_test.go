package talkers_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/cmd/madtool/internal/talkers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

func packet(ms int, from, to mad.LID, method mad.Method, tid int) capture.Record {
	return capture.Record{
		Frame: ms, Time: time.UnixMilli(int64(ms)), Source: capture.Endpoint{LID: from}, Destination: capture.Endpoint{LID: to},
		Header: mad.Header{Class: mad.ClassSA, Method: method, TID: mad.TID(tid), Attr: wire.AttrPathRecord},
	}
}

func records(all ...capture.Record) iter.Seq2[capture.Record, error] {
	return func(yield func(capture.Record, error) bool) {
		for _, r := range all {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func summarize(t *testing.T, records iter.Seq2[capture.Record, error], maxRows int) talkers.Summary {
	t.Helper()
	s, err := talkers.Summarize(records, time.Second, maxRows)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func Example() {
	s, _ := talkers.Summarize(records(packet(0, 7, 1, mad.Get, 1), packet(3, 1, 7, mad.GetResp, 1)), time.Second, 1000)
	for _, row := range s.Rows {
		fmt.Println(row.Source, row.Destinations.First, row.Requests, row.MaxLatency)
	}
	// Output: 7 [1] 1 3ms
}

// everyOutcome is what one source sends and gets in 2 seconds.
func everyOutcome(source mad.LID) []capture.Record {
	refusal, cut, otherQP := packet(16, 1, source, mad.GetResp, 2), packet(41, 4, source, mad.GetResp, 5), packet(10, source, 1, mad.Get, 2)
	refusal.Header.Status, otherQP.Source.QP = 0x0300, 9
	cut.MAD = make([]byte, mad.Size)
	cut.Header.Put(cut.MAD)
	rmpp.Header{Type: rmpp.Data, Flags: rmpp.Active | rmpp.First, Segment: 1}.Put(cut.MAD)
	return []capture.Record{
		packet(0, source, 1, mad.Get, 1), packet(2, 1, source, mad.GetResp, 1),
		otherQP, refusal,
		packet(20, source, 2, mad.Get, 3), // the capture outlasts its timeout
		packet(40, source, 4, mad.Get, 5), cut, cut,
		packet(50, source, 1, mad.Send, 7),
		packet(60, 1, source, mad.GetResp, 8),
		packet(1900, source, 3, mad.Get, 4), packet(1950, source, 3, mad.Get, 4), // its sender has timed out
		packet(2000, source, 5, mad.Get, 6), // its answer may yet come
	}
}

func TestEachOutcomeIsCountedOnce(t *testing.T) {
	key := func(method mad.Method) talkers.Key {
		return talkers.Key{Source: capture.Endpoint{LID: 7}, Class: mad.ClassSA, Method: method, Attr: wire.AttrPathRecord}
	}
	manager := talkers.Peers{First: []capture.Endpoint{{LID: 1}}}
	want := talkers.Summary{Rows: []*talkers.Row{
		{
			Key: key(mad.Get), Requests: 6, Retries: 1, Answered: 2, Refused: 1, Timeouts: 2, Pending: 1, Broken: 1, Retransmissions: 1,
			TotalLatency: 8 * time.Millisecond, MaxLatency: 6 * time.Millisecond,
			Destinations: talkers.Peers{First: []capture.Endpoint{{LID: 1}, {LID: 2}, {LID: 4}, {LID: 3}}, More: true},
			Silent:       talkers.Peers{First: []capture.Endpoint{{LID: 2}, {LID: 3}}},
		},
		{Key: key(mad.Send), Requests: 1, OneWay: 1, Destinations: manager},
		{Key: key(mad.GetResp), Unasked: 1, Destinations: manager},
	}}
	if diff := cmp.Diff(want, summarize(t, records(everyOutcome(7)...), 100)); diff != "" {
		t.Error(diff)
	}
}

func TestFoldingKeepsTotalsAndTheBusy(t *testing.T) {
	const busy = 9000
	random := rand.New(rand.NewPCG(1, 2))
	var all []capture.Record
	for i := range 1000 {
		attr := mad.AttrID(random.IntN(200))
		for _, r := range everyOutcome(mad.LID(10 + i)) {
			r.Header.Attr = attr
			all = append(all, r)
		}
		for tid := range 2 * (i / 500) { // it starts when the table has long been full
			all = append(all, packet(2000, busy, 1, mad.Get, 2*i+tid))
		}
	}
	totals := func(s talkers.Summary) (sums [11]int) {
		for _, r := range s.Rows {
			for i, n := range []int{r.Requests, r.Retries, r.Answered, r.Timeouts, r.Pending, r.Broken, r.OneWay,
				r.Refused, r.Unasked, r.Retransmissions, int(r.TotalLatency)} {
				sums[i] += n
			}
		}
		return sums
	}
	whole := summarize(t, records(all...), len(all))
	exact := map[talkers.Key]int{}
	for _, r := range whole.Rows {
		exact[r.Key] = r.Requests + r.Retries
	}
	for _, maxRows := range []int{4, 5, 256} {
		s := summarize(t, records(all...), maxRows)
		if len(s.Rows) > maxRows || totals(s) != totals(whole) {
			t.Errorf("%d rows of %d have the totals %v, want %v", len(s.Rows), maxRows, totals(s), totals(whole))
		}
		kept, hasBusy := 0, false
		for _, r := range s.Rows {
			if r.Fold != talkers.Unfolded {
				continue
			}
			kept, hasBusy = kept+r.Requests+r.Unasked, hasBusy || r.Source.LID == busy && r.Requests == 1000
			if lost := exact[r.Key] - r.Requests - r.Retries; lost > s.Shortfall {
				t.Errorf("%v lost %d, over the stated %d", r.Key, lost, s.Shortfall)
			}
		}
		if kept+s.Folded != 9000 || maxRows == 256 && !hasBusy {
			t.Errorf("%d rows: %d kept and %d folded of 9000; the busy source is whole: %t", maxRows, kept, s.Folded, hasBusy)
		}
	}
}

func TestMemoryStaysFlatUnderEndlessUnansweredSources(t *testing.T) {
	const full, total = 80_000, 240_000 // the pairing holds 65,536
	var heap []uint64
	s := summarize(t, func(yield func(capture.Record, error) bool) {
		for i := 1; i <= total; i++ {
			r := packet(0, 0, 1, mad.Get, i)
			binary.BigEndian.PutUint32(r.Source.GID[:], uint32(i))
			if !yield(r, nil) {
				return
			}
			if i == full || i == total {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				heap = append(heap, stats.HeapAlloc)
			}
		}
	}, 64)
	if heap[1] > heap[0]*3/2 || s.Rows[0].Fold != talkers.AnySource || s.Rows[0].Pending != s.Folded || s.Folded < total-64 {
		t.Errorf("the heap went from %d to %d bytes, with %d folded into %+v", heap[0], heap[1], s.Folded, s.Rows[0])
	}
}

func TestAnErrorKeepsWhatCameBefore(t *testing.T) {
	s, err := talkers.Summarize(func(yield func(capture.Record, error) bool) {
		_ = yield(packet(0, 7, 1, mad.Get, 1), nil) && yield(packet(1000, 7, 1, mad.Get, 2), nil) && yield(capture.Record{}, io.ErrUnexpectedEOF)
	}, time.Second, 100)
	if !errors.Is(err, io.ErrUnexpectedEOF) || len(s.Rows) != 1 || s.Rows[0].Timeouts != 1 || s.Rows[0].Pending != 1 {
		t.Errorf("got %+v, %v", s.Rows, err)
	}
}
