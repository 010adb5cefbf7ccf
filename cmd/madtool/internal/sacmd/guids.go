package sacmd

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad/wire"
)

func guidsCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "guids",
		Short: "List the ports' GUIDs, aliases included (GUIDInfoRecord)",
		Example: `  madtool --sim demo sa guids
  madtool sa guids --where lid=2 -o json`,
	}, saTable{
		record:  new(wire.GUIDInfoRecord),
		names:   lidName,
		entries: &entryList{field: "guids", added: []string{"index", "guid"}, columns: guidColumns},
		brief:   []string{"lid", "name", "index", "guid"},
	})
}

func guidColumns(_ *listing, e entryReader) []output.Column[[]byte] {
	return []output.Column[[]byte]{output.Uint("index", e.index), {Name: "guid", Append: e.appendText}}
}
