package sacmd

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func switchesCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "switches",
		Short: "List the switches' capacities and settings (SwitchInfoRecord)",
		Example: `  madtool --sim demo sa switches
  madtool --sim demo sa switches -o json`,
	}, saTable{
		record: new(wire.SwitchInfoRecord),
		names:  lidName,
		brief:  []string{"lid", "name", "linear_fdb_top", "linear_fdb_cap", "multicast_fdb_cap", "enhanced_port0"},
	})
}
