package sacmd

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func linksCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "links",
		Short: "List the cables, once in each direction (LinkRecord)",
		Example: `  madtool --sim demo sa links
  madtool --sim demo sa links --where from_lid=2`,
	}, saTable{
		record: new(wire.LinkRecord),
		names:  []nameColumn{{"from_lid", "from_name"}, {"to_lid", "to_name"}},
		brief:  []string{"from_lid", "from_name", "from_port", "to_lid", "to_name", "to_port"},
	})
}
