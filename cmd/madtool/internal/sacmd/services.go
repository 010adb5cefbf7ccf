package sacmd

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func servicesCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "services",
		Short: "List the registered services (ServiceRecord)",
		Example: `  madtool sa services
  madtool sa services --where name=scratch -o json`,
	}, saTable{
		record: new(wire.ServiceRecord),
		names:  []nameColumn{{"gid", "host_name"}},
		brief:  []string{"id", "name", "gid", "host_name", "pkey", "lease"},
	})
}
