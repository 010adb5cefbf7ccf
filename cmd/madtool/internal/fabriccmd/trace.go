package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// Trace returns the command trace.
func Trace(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "trace SRC DST",
		Short: "Follow the route between two ports, cable by cable",
		Long: `Follow the route between two ports, as the switches' forwarding tables have it.

Each row is a cable, with its rate and the XmitWait of the port that sends. SRC
and DST are LIDs, directed routes such as 0,1,17, GUIDs, GIDs or descriptions.
A loop or a dead end is named after the hops so far, and the exit status is 3.`,
		Example: `  madtool --sim demo trace 'gpu01 mlx5_0' 'gpu06 mlx5_2'
  madtool --sim demo trace 1 20 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("want SRC and DST; as SRC, 0 is the local port")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			src, srcErr := cli.ParsePlace(args[0])
			dst, dstErr := cli.ParsePlace(args[1])
			if err := errors.Join(srcErr, dstErr); err != nil {
				return err
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return trace(cmd.Context(), a, t, src, dst) })
		},
	}
}

func trace(ctx context.Context, a *cli.App, t *cli.Target, src, dst cli.Place) error {
	locator := a.NewLocator(t)
	from, err := locator.Path(ctx, src)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	to, err := locator.LID(ctx, dst)
	if err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	counters, err := pm.NewClient(ctx, t.Service)
	if err != nil {
		a.Notef("no XmitWait: %v", err)
	}
	hops, stopped := fabric.Trace(ctx, locator.Client, from, to, fabric.TraceConfig{Counters: counters, Names: t.Names})
	broken := errors.Is(stopped, qp0.ErrLoop) || errors.Is(stopped, qp0.ErrDeadEnd)
	if stopped != nil && !broken && len(hops) == 0 {
		return stopped
	}
	rows := make([]numberedHop, len(hops))
	for i, hop := range hops {
		if rows[i] = (numberedHop{hop, uint8(i + 1)}); hop.CountersErr != nil {
			a.Notef("no XmitWait for hop %d: %v", i+1, hop.CountersErr)
		} else if hop.Counters.Saturated(pm.XmitWait) {
			a.Notef("the XmitWait of hop %d has stopped at its limit", i+1)
		}
	}
	if _, err := cli.PrintRows(a, hopLayout(t.Names), output.Slice(rows)); err != nil {
		return err
	}
	if stopped != nil {
		return cli.WithStatus(cli.ExitPartial, stopped)
	}
	if len(hops) == 0 {
		a.Notef("the source is the destination")
	}
	return nil
}

type numberedHop struct {
	fabric.Hop
	number uint8
}

func hopLayout(names fabric.NameMap) output.Layout[numberedHop] {
	type hop = numberedHop
	end := func(prefix string, id func(hop) fabric.Identity) []output.Column[hop] {
		return []output.Column[hop]{
			output.Text(prefix+"name", func(h hop) string { return names.Name(id(h).NodeGUID, id(h).Description) }),
			output.Uint(prefix+"port", func(h hop) uint8 { return id(h).Port }),
			output.Uint(prefix+"lid", func(h hop) mad.LID { return id(h).LID }),
			output.Text(prefix+"node_guid", func(h hop) string { return id(h).NodeGUID.String() }),
			output.Text(prefix+"port_guid", func(h hop) string { return id(h).PortGUID.String() }),
		}
	}
	layout := output.Layout[hop]{Columns: slices.Concat(
		[]output.Column[hop]{output.Uint("hop", func(h hop) uint8 { return h.number })},
		end("from_", func(h hop) fabric.Identity { return h.From }),
		end("to_", func(h hop) fabric.Identity { return h.To }),
		[]output.Column[hop]{
			output.Text("rate", func(h hop) string { return cli.RateOrBlank(h.Rate) }),
			{Name: "xmit_wait", Kind: output.KindLiteral, Append: appendXmitWait},
		},
	)}
	layout.Brief = layout.Pick("hop", "from_name", "from_port", "to_name", "to_port", "to_lid", "rate", "xmit_wait")
	return layout
}

func appendXmitWait(dst []byte, h numberedHop) []byte {
	if wait, ok := h.Counters.Value(pm.XmitWait); ok {
		return strconv.AppendUint(dst, wait, 10)
	}
	return dst
}
