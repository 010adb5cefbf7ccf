package sacmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func infoCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "info",
		Short: "Show where the SA is and what it can do (ClassPortInfo)",
		Example: `  madtool --sim demo sa info
  madtool --sim demo sa info -o json`,
	}, saTable{
		record:  new(wire.ClassPortInfo),
		added:   []string{"sm_lid"},
		brief:   []string{"sm_lid", "class_version", "capability_mask", "capability_mask2", "resp_time"},
		prepare: prepareInfo,
	})
}

// prepareInfo asks by Get, because ClassPortInfo has no table.
func prepareInfo(ctx context.Context, l *listing) error {
	info, err := l.client.Info(ctx)
	if err != nil {
		return err
	}
	record := make([]byte, info.Size())
	info.Put(record)
	l.records = output.Slice([][]byte{record})
	lid := l.client.Port().SMLID
	l.addColumn(output.Uint("sm_lid", func([]byte) mad.LID { return lid }))
	return nil
}
