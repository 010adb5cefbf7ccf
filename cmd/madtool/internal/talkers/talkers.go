// Package talkers sums up who asks what of whom in a capture, in bounded memory.
package talkers

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
)

// A Fold says what a row no longer tells apart.
type Fold uint8

// The folds, in the order that a quiet row goes through them.
const (
	Unfolded   Fold = iota
	AnySource       // the quiet sources of one attribute
	AnyRequest      // the quiet attributes of those
)

// A Key says whose requests a row counts, and for what. The fields that are folded are zero.
type Key struct {
	Fold   Fold
	Source capture.Endpoint
	Class  mad.Class
	Method mad.Method
	Attr   mad.AttrID
}

func (k Key) folded() Key {
	if k.Fold == Unfolded {
		return Key{Fold: AnySource, Class: k.Class, Method: k.Method, Attr: k.Attr}
	}
	return Key{Fold: AnyRequest}
}

// A Summary is the result of [Summarize].
type Summary struct {
	// Rows are in order of the requests and retries that they sent, the most first.
	Rows []*Row
	// Folded counts the transactions in rows that are folded.
	Folded int
	// Shortfall is the most requests and retries that any one row has lost to folding.
	Shortfall int
}

// Summarize counts the transactions of a capture. A request has timed out if it went unanswered
// for timeout, or despite a retry. After an error, the summary is of the records before it.
//
// At maxRows rows, which must be at least 4, the quietest are folded. Totals stay exact,
// and a busy source gets a row however late it starts.
func Summarize(records iter.Seq2[capture.Record, error], timeout time.Duration, maxRows int) (Summary, error) {
	var now time.Time
	clocked := func(yield func(capture.Record, error) bool) {
		for r, err := range records {
			if err == nil {
				now = r.Time
			}
			if !yield(r, err) {
				return
			}
		}
	}
	counts := table{rows: map[Key]*Row{}}
	for t, err := range capture.Transactions(clocked) {
		if err != nil {
			return counts.summary(), err
		}
		key := Key{Source: address(t.Requester), Class: t.Header.Class, Method: t.Header.Method, Attr: t.Header.Attr}
		if len(counts.rows) >= maxRows && counts.rows[key] == nil {
			counts.shrink(maxRows / 2)
		}
		counts.row(key).count(&t, now.Sub(t.Start) >= timeout)
	}
	return counts.summary(), nil
}

// address keeps only what names a port, so that its queue pairs and GRHs share a row.
func address(e capture.Endpoint) capture.Endpoint {
	if e.LID != 0 {
		return capture.Endpoint{LID: e.LID}
	}
	return capture.Endpoint{GID: e.GID}
}

func compareAddresses(a, b capture.Endpoint) int {
	return cmp.Or(cmp.Compare(a.LID, b.LID), bytes.Compare(a.GID[:], b.GID[:]))
}

type table struct {
	rows      map[Key]*Row
	shortfall int
}

func (t *table) row(key Key) *Row {
	if t.rows[key] == nil {
		t.rows[key] = &Row{Key: key}
	}
	return t.rows[key]
}

// shrink folds the quietest rows until at most size are left. It spares
// only half as many, to leave room for the rows that the others are folded into.
func (t *table) shrink(size int) {
	for len(t.rows) > size {
		quiet := t.sorted()[size/2:]
		t.shortfall += quiet[0].sent()
		for _, r := range quiet {
			delete(t.rows, r.Key)
		}
		for _, r := range quiet {
			t.row(r.folded()).merge(r)
		}
	}
}

func (t *table) sorted() []*Row {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(b.sent(), a.sent()), cmp.Compare(a.Fold, b.Fold), compareAddresses(a.Source, b.Source),
			cmp.Compare(a.Class, b.Class), cmp.Compare(a.Attr, b.Attr), cmp.Compare(a.Method, b.Method))
	})
}

func (t *table) summary() Summary {
	s := Summary{Rows: t.sorted(), Shortfall: t.shortfall}
	for _, r := range s.Rows {
		if r.Fold != Unfolded {
			s.Folded += r.Requests + r.Unasked
		}
	}
	return s
}
