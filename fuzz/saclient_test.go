package fuzz

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
	"github.com/madstack/madstack/sa"
)

// An saAnswer is one reply of an arbitrary SA.
type saAnswer struct {
	message
	stride int
	sound  bool // a whole table of the records that were asked for
}

// FuzzSAClient wants exactly the records of one whole answer, or else an error.
func FuzzSAClient(f *testing.F) {
	addScripts(f, 128)
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			s, link := newScript(input), newLink()
			service := newService(link, mad.Config{RMPP: rmppConfig})
			defer func() { must(t, service.Close()) }()
			client, err := sa.NewClient(t.Context(), service, sa.Config{})
			must(t, err)
			ask := choose(s, askRows, askTable, askOne)

			var got [][]byte
			done := make(chan struct{})
			go func() {
				defer close(done)
				got, err = ask(t.Context(), client)
			}()
			answers := serveAny(t, s, link, done)
			checkRecords(t, answers, got, err)
		})
	})
}

func askRows(ctx context.Context, client *sa.Client) (records [][]byte, err error) {
	rows := client.Rows(ctx, sa.RawQuery{Attr: wire.AttrNodeRecord})
	defer rows.Close()
	for rows.Next() {
		records = append(records, slices.Clone(rows.Record()))
	}
	return records, rows.Err()
}

func askTable(ctx context.Context, client *sa.Client) (records [][]byte, err error) {
	for record, err := range sa.Table[wire.NodeRecord](ctx, client) {
		if err != nil {
			return records, err
		}
		records = append(records, encode(&record))
	}
	return records, nil
}

func askOne(ctx context.Context, client *sa.Client) ([][]byte, error) {
	record, err := sa.Get[wire.NodeRecord](ctx, client)
	if err != nil {
		return nil, err
	}
	return [][]byte{encode(&record)}, nil
}

// serveAny answers each request until the call is done.
func serveAny(t *testing.T, s *script, link *link, done <-chan struct{}) (answers []saAnswer) {
	for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); {
		for _, p := range link.take() {
			if h, _ := mad.ParseHeader(p.Data); !rmpp.IsActive(p.Data) {
				answers = append(answers, answerAny(s, link, h))
			}
		}
		select {
		case <-done:
			return answers
		case <-time.After(500 * time.Millisecond):
		}
	}
	t.Fatal("the call never ended")
	return nil
}

func answerAny(s *script, link *link, asked mad.Header) saAnswer {
	const nodeStride = 112
	h := asked.Reply(choose(s, 0, 0, 0, 0, 0, mad.StatusBusy, mad.StatusRedirect, sa.StatusNoRecords))
	if s.oneIn(8) {
		h.Attr = choose(s, saAttributes...).ID
	}
	a := saAnswer{stride: choose(s, nodeStride, nodeStride, nodeStride, 120, 0, 8*s.below(256), 8*0xffff)}
	a.headers = make([]byte, saDataOffset)
	h.Put(a.headers)
	(&wire.SAHeader{AttributeOffset: uint16(a.stride / 8)}).Put(a.headers[wire.SAHeaderOffset:])
	extra := choose(s, 0, 0, 0, s.below(256))
	a.data = numbered(min(a.stride, 512)*s.below(12) + extra)
	copy(a.data, s.bytes(s.below(2)*40))
	a.sound = h.Status == 0 && h.Attr == asked.Attr && a.stride == nodeStride && extra == 0

	if (asked.Method == mad.Get) != s.oneIn(8) {
		plain := make([]byte, mad.Size)
		copy(plain[copy(plain, a.headers):], a.data)
		link.deliver(mad.Packet{Addr: peerAddr, Data: plain})
		a.data, a.sound = plain[saDataOffset:], a.sound && asked.Method == mad.Get
	} else {
		last := a.segments()
		if s.oneIn(6) {
			last, a.sound = uint32(s.below(int(last))), false
		}
		for n := range last {
			link.deliver(mad.Packet{Addr: peerAddr, Data: a.segment(n + 1)})
		}
		a.sound = a.sound && (asked.Method != mad.Get || len(a.data) > 0)
	}
	if asked.Method == mad.Get {
		a.stride = len(a.data) // one record, whatever the header says
	}
	return a
}

func checkRecords(t *testing.T, answers []saAnswer, got [][]byte, err error) {
	last := answers[len(answers)-1]
	if last.sound && err != nil {
		t.Fatalf("a sound answer gave %v", err)
	}
	h, _ := saHeaders(t, last.headers)
	switch {
	case len(got) == 0 && err != nil:
		return
	case h.Status != 0 || h.Attr != wire.AttrNodeRecord:
		t.Fatalf("%+v was taken for %d node records", h, len(got))
	case err == nil && len(bytes.Trim(last.data[min(len(last.data), len(got)*last.stride):], "\x00")) > 0:
		t.Fatalf("%d records of %d bytes, and no error, from %d bytes", len(got), last.stride, len(last.data))
	}
	for i, record := range got {
		var have, want wire.NodeRecord
		must(t, have.Decode(record))
		if must(t, want.Decode(last.data[i*last.stride:])); have != want {
			t.Fatalf("record %d is %+v, want %+v", i, have, want)
		}
	}
}
