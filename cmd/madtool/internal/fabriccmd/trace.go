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
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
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
	var rows []hop
	var failures []error
	broken := false
	for _, leg := range legs {
		hops, stopped := tr.follow(ctx, leg)
		rows = append(rows, hops...)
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
	if _, err := cli.PrintRows(a, hopLayout(slices.ContainsFunc(legs, leg.onRail)), output.Slice(rows)); err != nil {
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
func (t *tracer) follow(ctx context.Context, l leg) ([]hop, error) {
	if l.err != nil {
		return nil, l.err
	}
	s, from := t.target.Saved, l.from
	if s == nil {
		var err error
		if s, err = collect.Route(ctx, t.app.SMPClient(t.target), from.Path, l.to, collect.Config{Names: t.target.Names}); err != nil {
			return nil, err
		}
		from = s.Around[0]
	}
	exits, stopped := analysis.Follow(s, from, l.to)
	// Live, all that was asked for lies on the way, so a gap is why the route stops, or spoils a row.
	if t.target.Saved == nil && len(s.Gaps) > 0 && (stopped == nil || errors.Is(stopped, analysis.ErrNotRead)) {
		stopped = fmt.Errorf("could not read %w", s.Gaps[len(s.Gaps)-1])
	}
	if t.counters != nil {
		if err := collect.CountersOf(ctx, t.counters, s, exits, collect.Config{Parts: snapshot.Counters}); err != nil {
			t.app.Notef("%sno XmitWait: %v", l.label, err)
		}
	}
	hops := make([]hop, len(exits))
	for i, p := range exits {
		hops[i] = hop{p, uint8(i + 1), l.rail}
		if gap := slices.IndexFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Port == p && g.Missing == snapshot.ItemCounters }); gap >= 0 {
			t.app.Notef("%sno XmitWait for hop %d: %v", l.label, i+1, s.Gaps[gap].Err)
		} else if p.Counters != nil && p.Counters.Saturated(pm.XmitWait) {
			t.app.Notef("%sthe XmitWait of hop %d has stopped at its limit", l.label, i+1)
		}
	}
	return hops, stopped
}

// A hop is one cable of a route, by the port that sends.
type hop struct {
	exit   *snapshot.Port
	number uint8
	rail   int
}

func hopLayout(withRails bool) output.Layout[hop] {
	end := func(prefix string, port func(hop) *snapshot.Port) []output.Column[hop] {
		return []output.Column[hop]{
			output.Text(prefix+"name", func(h hop) string { return port(h).Node.Name() }),
			output.Uint(prefix+"port", func(h hop) uint8 { return port(h).Number }),
			output.Uint(prefix+"lid", func(h hop) mad.LID { return port(h).EndPort().LID }),
			output.Text(prefix+"node_guid", func(h hop) string { return port(h).Node.Info.NodeGUID.String() }),
			output.Text(prefix+"port_guid", func(h hop) string { return port(h).EndPort().GUID.String() }),
		}
	}
	layout := output.Layout[hop]{Columns: slices.Concat(
		[]output.Column[hop]{output.Uint("hop", func(h hop) uint8 { return h.number })},
		end("from_", func(h hop) *snapshot.Port { return h.exit }),
		end("to_", func(h hop) *snapshot.Port { return h.exit.Peer }),
		[]output.Column[hop]{
			output.Text("rate", func(h hop) string { return cli.RateOrBlank(h.exit.Rate) }),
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

func appendRail(dst []byte, h hop) []byte {
	if h.rail == noRail {
		return dst
	}
	return strconv.AppendInt(dst, int64(h.rail), 10)
}

func appendXmitWait(dst []byte, h hop) []byte {
	if h.exit.Counters == nil {
		return dst
	}
	if wait, ok := h.exit.Counters.Value(pm.XmitWait); ok {
		return strconv.AppendUint(dst, wait, 10)
	}
	return dst
}
