package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/tenancy"
)

// Partitions returns the command partitions.
func Partitions(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "partitions [NODES...]",
		Short: "List each partition's full and limited members",
		Long: `List each partition's full and limited members, as the ports' own P_Key tables have them.

A host stands for all its adapters. If they differ, each is named, as in
gpu01:mlx5_0. With NODES, only their partitions are listed, with all members.
If any member may be missing, the exit status is 3.`,
		Example: `  madtool --sim demo partitions
  madtool --sim demo partitions gpu01 -o json`,
		Args:              func(_ *cobra.Command, args []string) error { return refuseEmptyNames(args) },
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return listPartitions(cmd.Context(), a, args) },
	}
}

func listPartitions(ctx context.Context, a *cli.App, names []string) error {
	s, err := a.Snapshot(ctx, collect.Config{Parts: snapshot.PKeys})
	switch {
	case err != nil:
		return err
	case !s.Parts.Has(snapshot.PKeys) && a.Options.From != "":
		return errors.New(`the snapshot lacks the P_Key tables: "madtool snapshot" saves a file that has them`)
	case !s.Parts.Has(snapshot.PKeys):
		return errors.New("the SA gives P_Key tables only to a query with its key: see --sm-key")
	}
	matches, err := resolveNames(a, s, names)
	if err != nil {
		return err
	}
	named := map[*snapshot.Port]bool{}
	for _, m := range matches {
		for _, p := range m.EndPorts() {
			named[p] = true
		}
	}
	partitions, unread := tenancy.Partitions(s)
	partitions = slices.DeleteFunc(partitions, func(p *tenancy.Partition) bool {
		return !slices.ContainsFunc(slices.Concat(p.Full, p.Limited), func(member *snapshot.Port) bool { return named[member] })
	})
	if _, err := cli.PrintRows(a, partitionLayout(hosts.Infer(s)), output.Slice(partitions)); err != nil {
		return err
	}
	missing := unseenPorts(a, s)
	if len(unread) > 0 {
		missing = errors.Join(missing, fmt.Errorf("%d of the P_Key tables could not be read, such as that of %v", len(unread), unread[0]))
	}
	if missing != nil {
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("members may be missing: %w", missing))
	}
	return nil
}

// unseenPorts says why s may lack some of the fabric's ports, and is nil if it has them all.
func unseenPorts(a *cli.App, s *snapshot.Snapshot) error {
	switch {
	case noteCablingGaps(a, s) > 0:
		return errors.New("a part of the fabric did not answer")
	case s.Around != nil:
		return errors.New("the file holds only some hosts")
	case s.Origin != nil && !s.Origin.Node.IsSwitch() && !s.Origin.HasLink():
		return errors.New("the local port has no link")
	case s.Source == snapshot.FromSA:
		return errors.New("the SA hides the ports that share no partition with this one")
	}
	return nil
}

func partitionLayout(layout *hosts.Layout) output.Layout[*tenancy.Partition] {
	type row = *tenancy.Partition
	members := func(name string, ports func(row) []*snapshot.Port) []output.Column[row] {
		count := func(r row, inSwitch bool) (n uint32) {
			for _, p := range ports(r) {
				if tenancy.InSwitch(p) == inSwitch {
					n++
				}
			}
			return n
		}
		return []output.Column[row]{
			output.Text(name, func(r row) string { return tenancy.Hostlist(layout, ports(r)) }),
			output.Uint(name+"_ports", func(r row) uint32 { return count(r, false) }),
			output.Uint(name+"_switches", func(r row) uint32 { return count(r, true) }),
		}
	}
	l := output.Layout[row]{Columns: slices.Concat(
		[]output.Column[row]{output.Text("pkey", func(r row) string { return fmt.Sprintf("%#04x", r.Key) })},
		members("full", func(r row) []*snapshot.Port { return r.Full }),
		members("limited", func(r row) []*snapshot.Port { return r.Limited }),
	)}
	l.Brief = l.Pick("pkey", "full_ports", "limited_ports", "full", "limited")
	return l
}
