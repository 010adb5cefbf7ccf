package sacmd

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func subscriptionsCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "subscriptions",
		Short: "List who has subscribed to notices (InformInfoRecord)",
		Long:  "List who has subscribed to notices. All ones in a field mean any value. Without --sm-key, qpn reads 0.",
		Example: `  madtool sa subscriptions
  madtool sa subscriptions --where trap=64`,
	}, saTable{
		record: new(wire.InformInfoRecord),
		names:  []nameColumn{{"subscriber_gid", "name"}},
		brief:  []string{"subscriber_gid", "name", "trap", "type", "producer", "lid_range_begin", "lid_range_end"},
	})
}
