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
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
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
and DST are LIDs, directed routes such as 0,1,17, GUIDs, GIDs, descriptions,
hosts or hostlists. Between two hosts, each rail is traced.
A loop or a dead end is named after the hops so far, and the exit status is 3.`,
		Example: `  madtool --sim demo trace gpu01 gpu06
  madtool --sim demo trace 'gpu01 mlx5_0' 'gpu06 mlx5_2'
  madtool --sim demo trace 1 20 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("want SRC and DST; as SRC, 0 is the local port")
			}
			return refuseEmptyNames(args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			src, srcErr := parseTraceEnd(args[0])
			dst, dstErr := parseTraceEnd(args[1])
			if err := errors.Join(srcErr, dstErr); err != nil {
				return err
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return trace(cmd.Context(), a, t, src, dst) })
		},
	}
}

func trace(ctx context.Context, a *cli.App, t *cli.Target, src, dst traceEnd) error {
	tr := tracer{app: a, target: t}
	legs, err := tr.plan(ctx, src, dst)
	if err != nil {
		return err
	}
	if err := tr.prepare(ctx); err != nil {
		return err
	}
	var rows []numberedHop
	var failures []error
	broken := false
	for _, leg := range legs {
		hops, stopped := tr.follow(ctx, leg)
		rows = append(rows, numberHops(a, leg, hops)...)
		if stopped == nil {
			continue
		}
		broken = broken || errors.Is(stopped, qp0.ErrLoop) || errors.Is(stopped, qp0.ErrDeadEnd)
		if failures = append(failures, fmt.Errorf("%s%w", leg.label, stopped)); ctx.Err() != nil {
			break
		}
	}
	stopped := errors.Join(failures...)
	if stopped != nil && !broken && len(rows) == 0 {
		return stopped
	}
	if _, err := cli.PrintRows(a, hopLayout(t.Names, slices.ContainsFunc(legs, leg.onRail)), output.Slice(rows)); err != nil {
		return err
	}
	if stopped != nil {
		return cli.WithStatus(cli.ExitPartial, stopped)
	}
	if len(rows) == 0 {
		a.Notef("the source is the destination")
	}
	return nil
}

// A tracer follows routes through a live fabric or a saved one.
type tracer struct {
	app      *cli.App
	target   *cli.Target
	counters *pm.Client // nil for a file, or if they cannot be read
}

func (t *tracer) prepare(ctx context.Context) (err error) {
	if s := t.target.Saved; s != nil {
		if !s.Parts.Has(snapshot.Forwarding) {
			return fmt.Errorf(`%s holds no routes: "madtool snapshot" saves a file that does`, t.app.Options.From)
		}
		return nil
	}
	t.app.NoteSimulated(snapshot.Forwarding | snapshot.Counters)
	if t.counters, err = pm.NewClient(ctx, t.target.Service); err != nil {
		t.app.Notef("no XmitWait: %v", err)
	}
	return nil
}

// follow returns the hops so far with an error. Live, it reads only the entries and ports on the way.
func (t *tracer) follow(ctx context.Context, l leg) ([]fabric.Hop, error) {
	if l.err != nil {
		return nil, l.err
	}
	if t.target.Saved == nil {
		return fabric.Trace(ctx, t.app.SMPClient(t.target), l.from.Path, l.to, fabric.TraceConfig{Counters: t.counters, Names: t.target.Names})
	}
	exits, stopped := analysis.Follow(t.target.Saved, l.from, l.to)
	hops := make([]fabric.Hop, len(exits))
	for i, p := range exits {
		if hops[i] = (fabric.Hop{From: hopEnd(p), To: hopEnd(p.Peer), Rate: p.Rate}); p.Counters != nil {
			hops[i].Counters = *p.Counters
		}
	}
	return hops, stopped
}

func hopEnd(p *snapshot.Port) fabric.Identity {
	end := p.EndPort()
	return fabric.Identity{NodeGUID: p.Node.Info.NodeGUID, PortGUID: end.GUID, Description: p.Node.Description, LID: end.LID, LMC: end.LMC, Port: p.Number}
}

type numberedHop struct {
	fabric.Hop
	number uint8
	rail   int
}

func numberHops(a *cli.App, l leg, hops []fabric.Hop) []numberedHop {
	rows := make([]numberedHop, len(hops))
	for i, hop := range hops {
		if rows[i] = (numberedHop{hop, uint8(i + 1), l.rail}); hop.CountersErr != nil {
			a.Notef("%sno XmitWait for hop %d: %v", l.label, i+1, hop.CountersErr)
		} else if hop.Counters.Saturated(pm.XmitWait) {
			a.Notef("%sthe XmitWait of hop %d has stopped at its limit", l.label, i+1)
		}
	}
	return rows
}

func hopLayout(names fabric.NameMap, withRails bool) output.Layout[numberedHop] {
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
			{Name: "rail", Kind: output.KindLiteral, Append: appendRail},
		},
	)}
	layout.Brief = layout.Pick("hop", "from_name", "from_port", "to_name", "to_port", "to_lid", "rate", "xmit_wait")
	if withRails {
		layout.Brief = append(layout.Pick("rail"), layout.Brief...)
	}
	return layout
}

func appendRail(dst []byte, h numberedHop) []byte {
	if h.rail == noRail {
		return dst
	}
	return strconv.AppendInt(dst, int64(h.rail), 10)
}

func appendXmitWait(dst []byte, h numberedHop) []byte {
	if wait, ok := h.Counters.Value(pm.XmitWait); ok {
		return strconv.AppendUint(dst, wait, 10)
	}
	return dst
}
