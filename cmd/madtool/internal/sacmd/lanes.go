package sacmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad/wire"
)

func slToVLCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "sl2vl",
		Short: "List the virtual lane of each service level (SLToVLRecord)",
		Long:  "List the virtual lanes of service levels 0 to 15. A switch has a record for each pair of ports.",
		Example: `  madtool --sim demo sa sl2vl --where lid=2 --where in_port=1
  madtool sa sl2vl -o csv`,
	}, saTable{
		record: new(wire.SLToVLRecord),
		names:  lidName,
		brief:  []string{"lid", "name", "in_port", "out_port", "vls"},
	})
}

func vlArbCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "vlarb",
		Short: "List the ports' arbitration between virtual lanes (VLArbRecord)",
		Long:  "List the ports' arbitration tables. Each turn reads LANE:WEIGHT, and a weight counts 64 bytes.",
		Example: `  madtool --sim demo sa vlarb --where lid=2
  madtool sa vlarb --where priority=high`,
	}, saTable{
		record:  new(wire.VLArbRecord),
		names:   lidName,
		added:   []string{"priority", "turns"},
		brief:   []string{"lid", "name", "port", "block", "priority", "turns"},
		prepare: addTurns,
	})
}

func addTurns(_ context.Context, l *listing) error {
	block, priorities := l.field("block"), map[uint64]string{1: "low", 2: "low", 3: "high", 4: "high"}
	l.addColumn(output.Text("priority", func(record []byte) string { return priorities[block.Uint(record)] }))
	var r wire.VLArbRecord
	l.addColumn(output.Column[[]byte]{Name: "turns", Kind: output.KindTextList, Append: func(dst, record []byte) []byte {
		_ = r.Decode(record) // the client has checked its length
		separator := ""
		for _, turn := range r.Entries {
			if turn.Weight != 0 {
				dst, separator = fmt.Appendf(dst, "%s%d:%d", separator, turn.VL, turn.Weight), ","
			}
		}
		return dst
	}})
	return nil
}
