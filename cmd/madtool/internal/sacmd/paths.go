package sacmd

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// maxNodesForAllPaths is the largest subnet whose every pair is listed without --all.
	maxNodesForAllPaths = 1000
	// maxPathQueries is the most pairs of named ports that are asked for without --all.
	maxPathQueries = 10_000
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

Name a node by LID, GUID, GID, description or mapped name, in any letter case.
A host, a hostlist or a glob stands for each of its adapters.`,
		Example: `  madtool --sim fattree:4,2 sa paths node00000 node00007
  madtool --sim demo sa paths gpu01 gpu06:mlx5_2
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
	if _, err := l.nodeTable(ctx); err != nil {
		return err
	}
	for _, end := range pathEnds {
		lid, gidAt := l.field(end.lid), l.field(end.gid).Offset/8
		l.addColumn(l.nameColumn(end.nameColumn, func(record []byte) *snapshot.Port {
			return l.nodes.portAt(mad.LID(lid.Uint(record)), mad.GID(record[gidAt:]))
		}))
	}
	ends := [len(pathEnds)][]condition{{{}}, {{}}}
	for i, arg := range l.args {
		var err error
		if ends[i], err = pathEnds[i].conditions(ctx, l, fabric.ParseName(arg)); err != nil {
			return err
		}
	}
	if !all {
		if err := refuseTooManyPaths(l, len(ends[0]), len(ends[1])); err != nil {
			return err
		}
	}
	if !l.filter.has("numb_path") {
		if err := l.filter.set("numb_path", mostPaths); err != nil {
			return err
		}
	}
	l.records = pathsBetween(ctx, l, ends[0], ends[1])
	return nil
}

func refuseTooManyPaths(l *listing, sources, destinations int) error {
	switch nodes := len(l.nodes.Nodes); {
	case len(l.args) == 0 && nodes > maxNodesForAllPaths && !l.filter.has("slid", "sgid", "dlid", "dgid"):
		return cli.Usagef("the paths between all %d nodes can stall a subnet manager; name a source, or add --all", nodes)
	case sources*destinations > maxPathQueries, len(l.args) == 1 && sources*nodes > maxNodesForAllPaths*maxNodesForAllPaths:
		return cli.Usagef("the paths between so many ports can stall a subnet manager; name fewer, or add --all")
	}
	return nil
}

// A condition gives a field of the query a value. The zero one leaves the query as it is.
type condition struct{ field, value string }

// pathsBetween asks for one pair after another. While it does, l.matches checks against that pair.
func pathsBetween(ctx context.Context, l *listing, sources, destinations []condition) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for pair := range len(sources) * len(destinations) {
			if err := selectPaths(l, sources[pair/len(destinations)], destinations[pair%len(destinations)]); err != nil {
				yield(nil, err)
				return
			}
			for record, err := range l.table(ctx) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}

func selectPaths(l *listing, conditions ...condition) error {
	for _, c := range conditions {
		if c.field == "" {
			continue
		}
		if err := l.filter.set(c.field, c.value); err != nil {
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

// conditions selects each port that name means by its GID, which covers all its LIDs, unless name is itself a LID.
func (end pathEnd) conditions(ctx context.Context, l *listing, name fabric.Name) (conditions []condition, err error) {
	if l.filter.has(end.lid, end.gid) {
		return nil, cli.Usagef("give either %s or --where with %s or %s", end.argument, end.lid, end.gid)
	}
	prefix := l.client.Port().GID.Prefix()
	if p := name.GID.Prefix(); !name.GID.IsZero() && p != prefix && p != mad.DefaultGIDPrefix {
		return []condition{{end.gid, name.Text}}, nil // a multicast group, or a port beyond a router
	}
	matches, err := l.nodes.resolve(ctx, name.Text)
	if err != nil {
		return nil, err
	}
	seen := map[*snapshot.Port]bool{}
	for _, m := range matches {
		switch p := m.EndPorts()[0]; {
		case p.LID == 0:
			return nil, fmt.Errorf("the SA does not list %v", p)
		case name.LID != 0 && name.LID>>p.LMC == p.LID>>p.LMC: // and not a description that is a number
			return []condition{{end.lid, strconv.Itoa(int(name.LID))}}, nil
		case !seen[p]:
			seen[p], conditions = true, append(conditions, condition{end.gid, prefix.GID(p.GUID).String()})
		}
	}
	return conditions, nil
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
