package capturecmd

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/cmd/madtool/internal/talkers"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/mad"
)

const (
	maxSummaryRows = 1 << 16
	// others stands for all that a summary does not list one by one.
	others = "others"
)

// printSummary prints who asks what of whom. names may be nil.
func printSummary(a *cli.App, records iter.Seq2[capture.Record, error], names map[mad.LID]string) error {
	timeout := time.Duration(a.Options.Timeout)
	summary, readErr := talkers.Summarize(records, timeout, maxSummaryRows)
	_, err := cli.PrintRows(a, summaryLayout(summary.Rows, names), output.SliceThen(summary.Rows, readErr))
	if a.Stdout.Err() == nil {
		noteSummary(a, summary, timeout)
	}
	return err
}

// noteSummary says what the rows leave open.
func noteSummary(a *cli.App, summary talkers.Summary, timeout time.Duration) {
	pending := 0
	for _, row := range summary.Rows {
		pending += row.Pending
	}
	if pending > 0 {
		a.Notef("unanswered requests that count as pending, as they could be followed for less than --timeout (%v): %d", timeout, pending)
	}
	if summary.Folded > 0 {
		a.Notef("to keep within %d rows, %d transactions of the quietest sources are folded into %q; a source's own row lacks at most %d of its requests and retries",
			maxSummaryRows, summary.Folded, others, summary.Shortfall)
	}
}

// lidNames names each LID of the file of --from. Without one, it returns nil.
func lidNames(ctx context.Context, a *cli.App) (map[mad.LID]string, error) {
	if a.Options.From == "" {
		return nil, nil
	}
	s, err := a.Snapshot(ctx, collect.Config{})
	if err != nil {
		return nil, err
	}
	names := map[mad.LID]string{}
	for p := range s.EndPorts() {
		for i := range mad.LID(1) << p.LMC {
			names[p.LID+i] = p.Node.Name()
		}
	}
	delete(names, 0) // a RoCE address, or a port with no LID
	return names, nil
}

func summaryLayout(rows []*talkers.Row, names map[mad.LID]string) output.Layout[*talkers.Row] {
	type row = *talkers.Row
	// key is a column that the given fold, and any beyond it, does not tell apart.
	key := func(name string, fold talkers.Fold, value func(row) string) output.Column[row] {
		return output.Text(name, func(r row) string {
			if r.Fold >= fold {
				return others
			}
			return value(r)
		})
	}
	layout := output.Layout[row]{Columns: []output.Column[row]{
		key("source", talkers.AnySource, func(r row) string { return r.Source.String() }),
		output.Text("name", func(r row) string { return names[r.Source.LID] }),
		key("class", talkers.AnyRequest, func(r row) string { return r.Class.String() }),
		key("method", talkers.AnyRequest, func(r row) string { return r.Method.String() }),
		key("attribute", talkers.AnyRequest, func(r row) string { return attributeTitle(r.Class, r.Attr) }),
		countColumn("requests", func(r row) int { return r.Requests }),
		countColumn("retries", func(r row) int { return r.Retries }),
		countColumn("answered", func(r row) int { return r.Answered }),
		countColumn("refused", func(r row) int { return r.Refused }),
		countColumn("timeouts", func(r row) int { return r.Timeouts }),
		countColumn("pending", func(r row) int { return r.Pending }),
		countColumn("broken", func(r row) int { return r.Broken }),
		countColumn("one_way", func(r row) int { return r.OneWay }),
		countColumn("unasked", func(r row) int { return r.Unasked }),
		countColumn("retransmissions", func(r row) int { return r.Retransmissions }),
		millisecondsColumn("mean_ms", func(r row) (time.Duration, bool) {
			return r.TotalLatency / time.Duration(max(r.Answered, 1)), r.Answered > 0
		}),
		millisecondsColumn("max_ms", func(r row) (time.Duration, bool) { return r.MaxLatency, r.Answered > 0 }),
		peersColumn("destinations", func(r row) talkers.Peers { return r.Destinations }),
		peersColumn("silent", func(r row) talkers.Peers { return r.Silent }),
	}}
	// The table leaves out the columns that have nothing to say.
	layout.Brief = slices.DeleteFunc(slices.Clone(layout.Columns), func(c output.Column[row]) bool {
		return slices.Contains(occasionalColumns, c.Name) && !slices.ContainsFunc(rows, func(r row) bool {
			value := string(c.Append(nil, r))
			return value != "" && value != "0"
		})
	})
	return layout
}

var occasionalColumns = []string{"name", "refused", "pending", "broken", "one_way", "unasked", "retransmissions", "silent"}

func peersColumn(name string, value func(*talkers.Row) talkers.Peers) output.Column[*talkers.Row] {
	return output.Column[*talkers.Row]{Name: name, Kind: output.KindTextList, Append: func(dst []byte, r *talkers.Row) []byte {
		peers := value(r)
		for i, peer := range peers.First {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendEndpoint(dst, peer)
		}
		if peers.More {
			dst = append(dst, ","+others...)
		}
		return dst
	}}
}
