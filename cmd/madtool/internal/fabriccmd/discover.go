package fabriccmd

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A topologyFormat is the value of discover's -o, which takes more formats than other commands'.
type topologyFormat struct {
	*output.Format
	write     func(io.Writer, *fabric.Topology) error // nil for rows
	isDrawing bool
}

func topologyFormats() []string { return append(output.Formats(), "topo", "dot") }

func (f *topologyFormat) Set(name string) error {
	switch f.write, f.isDrawing = nil, false; strings.ToLower(name) {
	case "topo":
		f.write = fabric.Write
	case "dot":
		f.write, f.isDrawing = fabric.WriteDOT, true
	default:
		if f.Format.Set(name) != nil {
			return errors.New("want one of " + strings.Join(topologyFormats(), ", "))
		}
	}
	return nil
}

// Discover returns the command discover.
func Discover(a *cli.App) *cobra.Command {
	format := &topologyFormat{Format: &a.Options.Format}
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "Find every node and cable, with or without a subnet manager",
		Long: `Find every node and cable by directed route, with or without a subnet manager.

There is a row for each end of each cable. -o topo writes ibnetdiscover's format,
which --sim and ibsim load, and -o dot a drawing for Graphviz.

What does not answer is named on stderr by its neighbour's port. The rest is
printed all the same, and the exit status is 3.`,
		Example: `  madtool --sim demo discover
  madtool --sim demo discover -o topo
  madtool --sim demo discover -o dot   # for dot -Tsvg`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format.isDrawing && a.Options.Sim != "" {
				a.Options.Managing = true // a drawing shows no LIDs, so no subnet manager need assign them
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error {
				topology, gaps, err := a.TopologyAndGaps(cmd.Context(), t)
				if err != nil {
					return err
				}
				if format.write != nil {
					err = format.write(a.Stdout, topology)
				} else {
					err = printLinkEnds(a, topology)
				}
				if a.NoteGaps(t, gaps); err == nil && len(gaps) > 0 {
					err = cli.WithStatus(cli.ExitPartial, fmt.Errorf("the topology is incomplete; gaps: %d", len(gaps)))
				}
				return err
			})
		},
	}
	cmd.Flags().VarP(format, "format", "o", "print in this `FORMAT`: "+strings.Join(topologyFormats(), ", "))
	cli.CompleteFlag(cmd, "format", cobra.FixedCompletions(topologyFormats(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func printLinkEnds(a *cli.App, t *fabric.Topology) error {
	layout := output.Layout[*fabric.Port]{Columns: append(
		linkEndColumns("", t.Names, func(p *fabric.Port) *fabric.Port { return p }),
		linkEndColumns("peer_", t.Names, func(p *fabric.Port) *fabric.Port { return p.Peer })...)}
	layout.Brief = layout.Pick("lid", "name", "port", "rate", "state", "peer_lid", "peer_name", "peer_port")
	count, err := cli.PrintRows(a, layout, func(yield func(*fabric.Port, error) bool) {
		for _, n := range t.Nodes {
			for i := range n.Ports {
				if p := &n.Ports[i]; p.Peer != nil && !yield(p, nil) {
					return
				}
			}
		}
	})
	if err == nil && count == 0 {
		a.Notef("no cables were found")
	}
	return err
}

// linkEndColumns describes the end of a row's cable that end picks.
func linkEndColumns(prefix string, names fabric.NameMap, end func(*fabric.Port) *fabric.Port) []output.Column[*fabric.Port] {
	type port = *fabric.Port
	rate := func(r wire.LinkRate) string {
		if r == (wire.LinkRate{}) {
			return ""
		}
		return r.String()
	}
	return []output.Column[port]{
		output.Uint(prefix+"lid", func(p port) mad.LID { return end(p).EndPort().LID }),
		output.Text(prefix+"name", func(p port) string { return names.Name(end(p).Node.GUID, end(p).Node.Description) }),
		output.Uint(prefix+"port", func(p port) uint8 { return end(p).Number }),
		output.Text(prefix+"rate", func(p port) string { return rate(end(p).Rate) }),
		output.Text(prefix+"supported", func(p port) string { return rate(end(p).Supported) }),
		output.Text(prefix+"state", func(p port) string {
			if end(p).State < mad.PortDown {
				return "" // it could not be read
			}
			return end(p).State.String()
		}),
		output.Uint(prefix+"lmc", func(p port) uint8 { return end(p).EndPort().LMC }),
		output.Text(prefix+"node_type", func(p port) string { return end(p).Node.Type.String() }),
		output.Text(prefix+"node_guid", func(p port) string { return end(p).Node.GUID.String() }),
		output.Text(prefix+"port_guid", func(p port) string { return end(p).GUID.String() }),
		output.Text(prefix+"description", func(p port) string { return end(p).Node.Description }),
	}
}
