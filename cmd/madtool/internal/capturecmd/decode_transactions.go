package capturecmd

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// printTransactions prints each transaction, and then the summary. That is
// always a table, so it goes to stderr where stdout is for a program.
func printTransactions(a *cli.App, records iter.Seq2[capture.Record, error]) error {
	var summary capture.Summary
	count, err := cli.PrintRows(a, transactionLayout(), func(yield func(capture.Transaction, error) bool) {
		for t, err := range capture.Transactions(records) {
			if err == nil {
				summary.Add(t)
			}
			if !yield(t, err) {
				return
			}
		}
	})
	if count == 0 || a.Stdout.Err() != nil {
		return err
	}
	var w io.Writer = a.Stdout
	if a.Options.Format != output.Table {
		w = a.Stderr
	}
	fmt.Fprintln(w)
	_, summaryErr := output.Print(w, output.Table, tallyLayout(), output.Slice(summary.Tallies()))
	return errors.Join(err, summaryErr)
}

func countColumn[R any](name string, value func(R) int) output.Column[R] {
	return output.Uint(name, func(row R) uint64 { return uint64(value(row)) })
}

// millisecondsColumn has no value where ok is false.
func millisecondsColumn[R any](name string, value func(R) (d time.Duration, ok bool)) output.Column[R] {
	return output.Column[R]{Name: name, Kind: output.KindLiteral, Append: func(dst []byte, row R) []byte {
		if d, ok := value(row); ok {
			dst = strconv.AppendFloat(dst, d.Seconds()*1000, 'f', 3, 64)
		}
		return dst
	}}
}

func attributeTitle(class mad.Class, id mad.AttrID) string {
	if known, ok := wire.Lookup(class, id); ok {
		return known.Name
	}
	return id.String()
}

func transactionLayout() output.Layout[capture.Transaction] {
	type row = capture.Transaction
	layout := output.Layout[row]{Columns: []output.Column[row]{
		countColumn("frame", func(t row) int { return t.Frame }),
		output.Text("time", func(t row) string { return t.Start.UTC().Format(time.RFC3339Nano) }),
		output.Text("requester", func(t row) string { return t.Requester.String() }),
		output.Text("responder", func(t row) string { return t.Responder.String() }),
		output.Text("class", func(t row) string { return t.Header.Class.String() }),
		output.Text("method", func(t row) string { return t.Header.Method.String() }),
		output.Text("attribute", func(t row) string { return attributeTitle(t.Header.Class, t.Header.Attr) }),
		output.Uint("modifier", func(t row) uint32 { return t.Header.Modifier }),
		output.Text("tid", func(t row) string { return t.Header.TID.String() }),
		output.Text("outcome", func(t row) string { return string(t.Outcome) }),
		output.Text("status", func(t row) string { return fmt.Sprintf("0x%04x", uint16(t.Status)) }),
		output.Uint("abort_status", func(t row) uint8 { return uint8(t.Abort) }),
		millisecondsColumn("latency_ms", func(t row) (time.Duration, bool) { return t.Latency, t.Outcome == capture.Complete }),
		countColumn("retries", func(t row) int { return t.Retries }),
		countColumn("duplicates", func(t row) int { return t.Duplicates }),
		output.Uint("request_bytes", func(t row) uint64 { return uint64(t.Request.Bytes) }),
		output.Uint("bytes", func(t row) uint64 { return uint64(t.Answer.Bytes) }),
		countColumn("segments", func(t row) int { return t.Request.Segments + t.Answer.Segments }),
		countColumn("retransmissions", func(t row) int { return t.Request.Retransmissions + t.Answer.Retransmissions }),
	}}
	layout.Brief = layout.Pick("frame", "requester", "responder", "class", "method", "attribute", "outcome", "status",
		"latency_ms", "retries", "duplicates", "bytes", "retransmissions")
	return layout
}

func tallyLayout() output.Layout[capture.Tally] {
	type row = capture.Tally
	columns := []output.Column[row]{
		output.Text("class", func(t row) string { return t.Class.String() }),
		output.Text("attribute", func(t row) string { return attributeTitle(t.Class, t.Attr) }),
		countColumn("transactions", func(t row) int { return t.Transactions }),
	}
	for _, outcome := range []capture.Outcome{capture.Complete, capture.Unanswered, capture.Incomplete, capture.Aborted} {
		columns = append(columns, countColumn(string(outcome), func(t row) int { return t.Outcomes[outcome] }))
	}
	return output.Layout[row]{Columns: append(columns,
		countColumn("refused", func(t row) int { return t.Refused }),
		countColumn("retries", func(t row) int { return t.Retries }),
		countColumn("duplicates", func(t row) int { return t.Duplicates }),
		countColumn("retransmissions", func(t row) int { return t.Retransmissions }),
		millisecondsColumn("mean_ms", func(t row) (time.Duration, bool) {
			complete := t.Outcomes[capture.Complete]
			return t.TotalLatency / time.Duration(max(complete, 1)), complete > 0
		}),
		millisecondsColumn("max_ms", func(t row) (time.Duration, bool) { return t.MaxLatency, t.Outcomes[capture.Complete] > 0 }),
	)}
}
