package sacmd

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// maxNodesForAllPaths is the largest subnet whose every pair is listed without --all.
	maxNodesForAllPaths = 1000
	// mostPaths is the largest NumbPath. Some SAs refuse a query that has none.
	mostPaths = "127"
)

// A pathEnd names the fields that select one end of a path.
type pathEnd struct{ argument, lid, gid, nameColumn string }

var pathEnds = [...]pathEnd{{"SRC", "slid", "sgid", "src_name"}, {"DST", "dlid", "dgid", "dst_name"}}

func pathsCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "paths [SRC [DST]]",
		Short: "List the paths between ports (PathRecord)",
		Long: `List the paths from SRC to DST, from SRC to every port, or between all pairs.

Name a node by LID, GUID, GID, description or mapped name, in any letter case.`,
		Example: `  madtool --sim fattree:4,2 sa paths node00000 node00007
  madtool --sim demo sa paths 1 -o csv
  madtool --sim demo sa paths --where dlid=2`,
		Args: cobra.MaximumNArgs(len(pathEnds)),
	}
	all := cmd.Flags().Bool("all", false, "list every pair even past 1,000 nodes, which can stall a subnet manager")
	return tableCommand(a, cmd, saTable{
		record:  new(wire.PathRecord),
		added:   []string{"src_name", "dst_name"},
		brief:   []string{"slid", "src_name", "dlid", "dst_name", "sl", "mtu", "rate", "pkey"},
		prepare: func(ctx context.Context, l *listing) error { return preparePaths(ctx, l, *all) },
	})
}

func preparePaths(ctx context.Context, l *listing, all bool) error {
	if _, err := l.directory(ctx); err != nil {
		return err
	}
	for _, end := range pathEnds {
		lid, gidAt := l.field(end.lid), l.field(end.gid).Offset/8
		l.addColumn(output.Text(end.nameColumn, func(record []byte) string {
			return l.nodes.nameAt(mad.LID(lid.Uint(record)), mad.GID(record[gidAt:]))
		}))
	}
	for i, arg := range l.args {
		if err := pathEnds[i].constrain(ctx, l, fabric.ParseName(arg)); err != nil {
			return err
		}
	}
	if !all && !l.filter.has("slid", "sgid", "dlid", "dgid") {
		if n := l.nodes.nodeCount(); n > maxNodesForAllPaths {
			return cli.Usagef("the paths between all %d nodes can stall a subnet manager; name a source, or add --all", n)
		}
	}
	if !l.filter.has("numb_path") {
		if err := l.filter.set("numb_path", mostPaths); err != nil {
			return err
		}
	}
	var want wire.PathRecord
	if err := want.Decode(l.filter.query.Record); err != nil {
		return err
	}
	l.matches = pathMatcher(want, l.filter.query.Mask)
	return nil
}

// constrain selects the end by GID, which covers all the LIDs of a port, unless name is itself a LID.
func (end pathEnd) constrain(ctx context.Context, l *listing, name fabric.Name) error {
	if l.filter.has(end.lid, end.gid) {
		return cli.Usagef("give either %s or --where with %s or %s", end.argument, end.lid, end.gid)
	}
	prefix := l.client.Port().GID.Prefix()
	if p := name.GID.Prefix(); !name.GID.IsZero() && p != prefix && p != mad.DefaultGIDPrefix {
		return l.filter.set(end.gid, name.Text) // a multicast group, or a port beyond a router
	}
	port, err := l.nodes.find(ctx, name)
	if err != nil {
		return err
	}
	if name.LID != 0 {
		base, err := l.nodes.baseLID(ctx, name.LID)
		if err != nil {
			return err
		}
		if base == port.LID { // and not a description that is a number
			return l.filter.set(end.lid, strconv.Itoa(int(name.LID)))
		}
	}
	return l.filter.set(end.gid, prefix.GID(port.PortGUID).String())
}

// pathMatcher checks an answer against the parts of a query that an answer must repeat.
func pathMatcher(want wire.PathRecord, mask wire.Mask) func(record []byte) bool {
	p := wire.Path
	// These describe the traffic or the query, and so steer the SA's choice, but do not come back.
	mask &^= p.ServiceID.Mask() | p.QoSClass.Mask() | p.NumbPath.Mask() |
		p.FlowLabel.Mask() | p.HopLimit.Mask() | p.TrafficClass.Mask()
	if !want.Reversible {
		mask &^= p.Reversible.Mask() // false means that either will do
	}
	want.PKey = want.PKey.Partition()
	var got wire.PathRecord
	return func(record []byte) bool {
		_ = got.Decode(record) // the client has checked its length
		got.PKey = got.PKey.Partition()
		got.SGID, got.DGID = spelledLike(got.SGID, want.SGID), spelledLike(got.DGID, want.DGID)
		return got.Matches(&want, mask)
	}
}

// spelledLike returns gid in its link-local form if model has that, as a port answers to both.
func spelledLike(gid, model mad.GID) mad.GID {
	if model.Prefix() == mad.DefaultGIDPrefix {
		return mad.DefaultGIDPrefix.GID(gid.GUID())
	}
	return gid
}
