package sacmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func groupsCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "groups",
		Short: "List the multicast groups, or their members (MCMemberRecord)",
		Long: `List the multicast groups.

The SA shows members only to a query that has its SM_Key. With --sm-key there is
a row for each member, and so none for a group that is empty.`,
		Example: `  madtool --sim demo sa groups
  madtool --sm-key 1 sa groups --where mlid=0xc000`,
	}, saTable{
		record:  new(wire.MCMemberRecord),
		names:   []nameColumn{{"port_gid", "name"}},
		brief:   []string{"mgid", "mlid", "pkey", "qkey", "mtu", "rate", "sl"},
		prepare: prepareGroups,
	})
}

func prepareGroups(_ context.Context, l *listing) error {
	if l.trusted {
		l.brief = []string{"mgid", "mlid", "pkey", "mtu", "rate", "port_gid", "name", "join_state"}
		l.whyEmpty = "with --sm-key the SA lists members, and leaves out a group that has none"
	} else if l.filter.has("port_gid", "join_state", "proxy_join", "name") {
		l.whyEmpty = "a group's members " + needKey
	}
	var want, got wire.MCMemberRecord
	if err := want.Decode(l.filter.query.Record); err != nil {
		return err
	}
	want.PKey = want.PKey.Partition()
	l.matches = func(record []byte) bool {
		_ = got.Decode(record) // the client has checked its length
		got.PKey, got.PortGID = got.PKey.Partition(), spelledLike(got.PortGID, want.PortGID)
		return got.Matches(&want, l.filter.query.Mask)
	}
	return nil
}
