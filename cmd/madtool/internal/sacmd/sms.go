package sacmd

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func smsCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "sms",
		Short: "List the subnet managers (SMInfoRecord)",
		Example: `  madtool --sim demo sa sms
  madtool --sim demo sa sms --where state=master`,
	}, saTable{
		record: new(wire.SMInfoRecord),
		names:  lidName,
		brief:  []string{"lid", "name", "guid", "state", "priority", "activity_count"},
	})
}
