package fabriccmd

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/scheduler"
	"github.com/madstack/madstack/mad"
)

type discoverOptions struct {
	format     topologyFormat
	down       bool
	blockSizes []int
	labels     []string
}

func (o *discoverOptions) validate() error {
	switch file := o.format.file; {
	case o.down && file != "":
		return cli.Usagef("--down lists ports, which -o %s cannot show", file)
	case len(o.blockSizes) > 0 && file != formatSlurmBlock && file != formatSlurmYAML:
		return cli.Usagef("--block-sizes needs -o slurm-block or -o slurm-yaml")
	case len(o.labels) > 0 && file != formatKubernetes:
		return cli.Usagef("--labels needs -o k8s")
	}
	if err := scheduler.BlockSizes(o.blockSizes).Validate(); err != nil {
		return cli.Usagef("--block-sizes: %v", err)
	}
	if err := scheduler.Labels(o.labels).Validate(); err != nil {
		return cli.Usagef("--labels: %v", err)
	}
	return nil
}

// Discover returns the command discover.
func Discover(a *cli.App) *cobra.Command {
	o := &discoverOptions{format: topologyFormat{Format: &a.Options.Format}}
	cmd := &cobra.Command{
		Use:   "discover [NODES...]",
		Short: "Find every node and cable, with or without a subnet manager",
		Long: `Find every node and cable by directed route, with or without a subnet manager.

There is a row for each end of each cable. -o topo writes ibnetdiscover's format,
which --sim and ibsim load, and -o dot a drawing for Graphviz. With NODES, such
as gpu01, 'gpu[01-08]' or leaf04/1-8, only their cables are shown. --down lists
the ports with no link instead.

-o slurm, slurm-block, slurm-yaml and k8s write the topology for a scheduler.
Rails are folded, so each host appears once. NODES choose the adapters that
count, and those that are left out are counted on stderr.

What does not answer is named on stderr by its neighbour's port. The rest is
printed all the same, and the exit status is 3.`,
		Example: `  madtool --sim demo discover
  madtool --sim demo discover 'gpu[01-02]'
  madtool --sim demo discover -o topo
  madtool --sim demo discover -o dot   # for dot -Tsvg
  madtool --sim demo discover --down leaf04
  madtool --sim demo discover -o slurm   # topology.conf
  madtool --sim demo discover -o k8s 'gpu*:mlx5_[0-1]'`,
		Args:              func(_ *cobra.Command, names []string) error { return refuseEmptyNames(names) },
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			if o.format.file != "" && o.format.file != formatTopo && a.Options.Sim != "" {
				a.Options.Managing = true // these formats show no LIDs, so no subnet manager need assign them
			}
			return discover(cmd.Context(), a, names, o)
		},
	}
	cmd.Flags().VarP(&o.format, "format", "o", "print in this `FORMAT`: "+strings.Join(topologyFormats(), ", "))
	cmd.Flags().BoolVar(&o.down, "down", false, "list the ports that have no link")
	cmd.Flags().IntSliceVar(&o.blockSizes, "block-sizes", nil, "give Slurm these block `SIZES`, such as 16,32 (default: the smallest group's)")
	cmd.Flags().StringSliceVar(&o.labels, "labels", nil, "label Kubernetes nodes with these `KEYS`, from the leaves up (default: fabric.topograph.run/tier-N)")
	cli.CompleteFlag(cmd, "format", cobra.FixedCompletions(topologyFormats(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func discover(ctx context.Context, a *cli.App, names []string, o *discoverOptions) error {
	s, err := a.Snapshot(ctx, collect.Config{})
	if err != nil {
		return err
	}
	matches, err := resolveNames(a, s, names)
	if err != nil {
		return err
	}
	shown := s
	if len(names) > 0 {
		shown = excerpt(s, matches)
	}
	switch file := o.format.file; {
	case o.down:
		err = printDownPorts(a, s, matches)
	case file == "":
		err = printLinkEnds(a, portsOfMatches(matches, func(p *snapshot.Port, _ bool) bool { return p.Peer != nil }))
	case file == formatTopo:
		err = writeTopology(a.Stdout, shown)
	case file == formatDOT:
		err = fabric.WriteSnapshotDOT(a.Stdout, shown)
	default:
		err = writeForScheduler(a, s, matches, o)
	}
	if gaps := noteCablingGaps(a, s); err == nil && gaps > 0 {
		err = cli.WithStatus(cli.ExitPartial, fmt.Errorf("the topology is incomplete; gaps: %d", gaps))
	}
	return err
}

func writeTopology(w io.Writer, s *snapshot.Snapshot) error {
	t, err := fabric.FromSnapshot(s)
	if err != nil {
		return err
	}
	return fabric.Write(w, t)
}

// excerpt returns the matches with their cables and the nodes at the far ends, and nothing else of s.
func excerpt(s *snapshot.Snapshot, matches []hosts.Match) *snapshot.Snapshot {
	part := &snapshot.Snapshot{Source: s.Source}
	twins := map[*snapshot.Node]*snapshot.Node{}
	twin := func(p *snapshot.Port) *snapshot.Port {
		n := twins[p.Node]
		if n == nil {
			n = part.AddNode(p.Node.Info, p.Node.Description)
			n.MappedName, n.Switch, twins[p.Node] = p.Node.MappedName, p.Node.Switch, n
			n.Ports[0] = p.Node.Ports[0]
			n.Ports[0].Node = n
		}
		q := &n.Ports[p.Number]
		*q = *p
		q.Node = n
		return q
	}
	for _, m := range matches {
		for _, p := range m.Ports() {
			if near := twin(p); p.Peer != nil {
				far := twin(p.Peer)
				near.Peer, far.Peer = far, near
			}
		}
	}
	return part
}

func printLinkEnds(a *cli.App, ends []*snapshot.Port) error {
	layout := output.Layout[*snapshot.Port]{Columns: append(
		cableEndColumns("", func(p *snapshot.Port) *snapshot.Port { return p }),
		cableEndColumns("peer_", func(p *snapshot.Port) *snapshot.Port { return p.Peer })...)}
	layout.Brief = layout.Pick("lid", "name", "port", "rate", "state", "peer_lid", "peer_name", "peer_port")
	count, err := cli.PrintRows(a, layout, output.Slice(ends))
	if err == nil && count == 0 {
		a.Notef("no cables were found")
	}
	return err
}

// printDownPorts leaves out the adapters' ports that were not reached, which may be up on another subnet.
func printDownPorts(a *cli.App, s *snapshot.Snapshot, matches []hosts.Match) error {
	isFile := s.Source == snapshot.FromFile
	if isFile {
		a.Notef("every switch port on which the file has no cable is taken to be down")
	}
	ports := portsOfMatches(matches, func(p *snapshot.Port, _ bool) bool {
		return p.State == mad.PortDown && !p.HasLink() && (p.Node.IsSwitch() || !isFile)
	})
	layout := output.Layout[*snapshot.Port]{Columns: append(
		cableEndColumns("", func(p *snapshot.Port) *snapshot.Port { return p }),
		output.Text("phys_state", func(p *snapshot.Port) string {
			if p.Info == nil {
				return ""
			}
			return p.Info.PhysState.String()
		}))}
	layout.Brief = layout.Pick("lid", "name", "port", "state", "phys_state")
	count, err := cli.PrintRows(a, layout, output.Slice(ports))
	if err == nil && count == 0 {
		a.Notef("no port was found to be down")
	}
	return err
}

// cableEndColumns describes the end of a row's cable that end picks.
func cableEndColumns(prefix string, end func(*snapshot.Port) *snapshot.Port) []output.Column[*snapshot.Port] {
	type port = *snapshot.Port
	return []output.Column[port]{
		output.Uint(prefix+"lid", func(p port) mad.LID { return end(p).EndPort().LID }),
		output.Text(prefix+"name", func(p port) string { return end(p).Node.Name() }),
		output.Uint(prefix+"port", func(p port) uint8 { return end(p).Number }),
		output.Text(prefix+"rate", func(p port) string { return cli.RateOrBlank(end(p).Rate) }),
		output.Text(prefix+"supported", func(p port) string { return cli.RateOrBlank(end(p).Supported) }),
		output.Text(prefix+"state", func(p port) string {
			if end(p).State < mad.PortDown {
				return "" // it could not be read
			}
			return end(p).State.String()
		}),
		output.Uint(prefix+"lmc", func(p port) uint8 { return end(p).EndPort().LMC }),
		output.Text(prefix+"node_type", func(p port) string { return end(p).Node.Info.NodeType.String() }),
		output.Text(prefix+"node_guid", func(p port) string { return end(p).Node.Info.NodeGUID.String() }),
		output.Text(prefix+"port_guid", func(p port) string { return end(p).GUID.String() }),
		output.Text(prefix+"description", func(p port) string { return end(p).Node.Description }),
	}
}
