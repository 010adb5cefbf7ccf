package sacmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func pkeysCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "pkeys",
		Short: "List the ports' partitions (PKeyTableRecord)",
		Long:  "List the ports' partitions. The SA shows them only to a query that has its SM_Key.",
		Example: `  madtool --sim demo --sm-key 1 sa pkeys
  madtool --sm-key 1 sa pkeys --where membership=limited`,
	}, saTable{
		record:  new(wire.PKeyTableRecord),
		names:   lidName,
		entries: &entryList{field: "pkeys", added: []string{"index", "pkey", "membership"}, columns: pkeyColumns},
		brief:   []string{"lid", "name", "port", "index", "pkey", "membership"},
		prepare: preparePKeys,
	})
}

func pkeyColumns(_ *listing, e entryReader) []output.Column[[]byte] {
	return []output.Column[[]byte]{
		output.Uint("index", e.index),
		{Name: "pkey", Append: e.appendText},
		output.Text("membership", func(row []byte) string {
			if mad.PKey(e.value(row)).IsFull() {
				return "full"
			}
			return "limited"
		}),
	}
}

func preparePKeys(_ context.Context, l *listing) error {
	records, at := l.records, l.field("block").Offset/8
	l.records = func(yield func([]byte, error) bool) {
		var mended []byte
		for record, err := range records {
			if !l.trusted && isRefusal(err) {
				err = fmt.Errorf("%w; P_Key tables %s", err, needKey)
			}
			// OpenSM on a little-endian host swaps the bytes of the block number.
			// No port has 8,192 P_Keys, so a multiple of 256 can only be that.
			if err == nil && record[at+1] == 0 {
				mended = append(mended[:0], record...)
				mended[at], mended[at+1] = 0, record[at]
				record = mended
			}
			if !yield(record, err) {
				return
			}
		}
	}
	return nil
}
