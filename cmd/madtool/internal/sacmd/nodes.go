package sacmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func nodesCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "nodes",
		Short: "List the switches and the adapters' ports (NodeRecord)",
		Example: `  madtool --sim demo sa nodes
  madtool --sim demo sa nodes --where node_type=switch -o json`,
	}, saTable{
		record:  new(wire.NodeRecord),
		added:   []string{"name"},
		brief:   []string{"lid", "node_type", "num_ports", "node_guid", "port_guid", "name"},
		prepare: addNodeName,
	})
}

// addNodeName needs the node table only for a condition, as each record holds its own description.
func addNodeName(_ context.Context, l *listing) error {
	guid, description := l.field("node_guid"), l.field("description")
	portGUID := l.field("port_guid")
	l.finders["name"] = func(record []byte) *snapshot.Port { return l.nodes.byGUID[mad.GUID(portGUID.Uint(record))] }
	l.addColumn(output.Column[[]byte]{Name: "name", Append: func(dst, record []byte) []byte {
		if name, ok := l.Names[mad.GUID(guid.Uint(record))]; ok {
			return append(dst, name...)
		}
		return description.AppendText(dst, record)
	}})
	return nil
}
