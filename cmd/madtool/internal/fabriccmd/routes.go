package fabriccmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
)

// maxRouteNotes is how many faults routes names on stderr.
const maxRouteNotes = 10

// Routes returns the command routes.
func Routes(a *cli.App) *cobra.Command {
	var ports bool
	var question whatIf
	cmd := &cobra.Command{
		Use:   "routes [NODES...]",
		Short: "Audit the routes between all adapters",
		Long: `Follow the forwarding tables between every ordered pair of adapter ports, or only
between those of NODES. It counts unreachable pairs, forwarding loops and credit loops,
and measures how evenly the routes load the cables between switches.

With --engine or --without it audits routes that it computes, and changes nothing.

It follows the static tables, and takes all traffic to share one virtual lane.
The exit status is 3 if it finds a fault, or cannot follow some pair.`,
		Example: `  madtool --sim demo routes
  madtool routes 'gpu[01-08]' --ports   # each port's load, the busiest first
  madtool --from saved.topo --tables opensm-lfts.dump routes
  madtool --from planned.topo routes --engine auto
  madtool routes --without spine02 --without leaf04/33`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if cmd.Flags().Changed("engine") && question.engine == "" {
				return cli.Usagef("--engine is empty")
			}
			return routes(cmd.Context(), a, names, ports, question)
		},
	}
	cmd.Flags().BoolVar(&ports, "ports", false, "list the load of each port between switches, instead of the summary")
	cmd.Flags().StringVar(&question.engine, "engine", "", "audit the routes that the engine `NAME` would make afresh: "+strings.Join(routing.Names(), ", "))
	cmd.Flags().StringArrayVar(&question.without, "without", nil, "route without the cables of these `PORTS` or nodes; may be repeated")
	cli.CompleteFlag(cmd, "engine", cobra.FixedCompletions(routing.Names(), cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "without", cobra.NoFileCompletions)
	return cmd
}

// presentRoutes reads the tables that join the named nodes, or all.
func presentRoutes(ctx context.Context, a *cli.App, names []string) (*snapshot.Snapshot, error) {
	s, err := a.Snapshot(ctx, collect.Config{Parts: snapshot.Forwarding, Around: names})
	if err == nil && !s.Parts.Has(snapshot.Forwarding) {
		err = errors.New("there are no forwarding tables to audit; give them with --tables, or compute some with --engine")
	}
	return s, err
}

func routes(ctx context.Context, a *cli.App, names []string, listPorts bool, question whatIf) (err error) {
	var s *snapshot.Snapshot
	var computed computedRoutes
	if question.engine == "" && len(question.without) == 0 {
		s, err = presentRoutes(ctx, a, names)
	} else {
		computed, err = question.compute(ctx, a)
		s = computed.s
	}
	if err != nil {
		return err
	}
	config := analysis.AuditConfig{Bandwidth: !listPorts, Tables: computed.tables, AssumeActive: computed.engine != nil}
	if len(names) > 0 {
		if config.Among, err = hosts.NewResolver(s).EndPorts(names...); err != nil {
			return err
		}
	}
	audit := analysis.AuditRoutes(s, config)
	if audit.Pairs == 0 && len(names) > 0 {
		return cli.Usagef("routes run between adapters, and NODES names fewer than two cabled adapters")
	}
	if slices.ContainsFunc(config.Among, func(p *snapshot.Port) bool { return p.Node.IsSwitch() }) {
		audit.Unexamined = slices.Insert(audit.Unexamined, 0, "the switches and switch ports among NODES (routes run between adapters)")
	}
	if listPorts {
		slices.SortStableFunc(audit.Loads, func(x, y analysis.PortLoad) int { return cmp.Compare(y.Pairs, x.Pairs) })
		_, err = cli.PrintRows(a, computedBy(loadLayout(), computed.engine), output.Slice(audit.Loads))
	} else {
		_, err = cli.PrintRows(a, computedBy(auditLayout(), computed.engine), output.Slice([]*analysis.Audit{audit}))
	}
	if err != nil && !errors.Is(err, cli.ErrClosedPipe) { // the verdict stands, whoever reads the list
		return err
	}
	return cmp.Or(routesVerdict(a, s, audit, computed.engine != nil), computed.unpluggedError())
}

// routesVerdict says on stderr where the faults are and what was left out, and returns the status.
func routesVerdict(a *cli.App, s *snapshot.Snapshot, audit *analysis.Audit, computed bool) error {
	var findings []analysis.Finding
	if len(audit.Faults)+len(audit.CreditLoops) > 0 {
		findings = audit.Findings(hosts.Infer(s))
	}
	for _, f := range findings[:min(len(findings), maxRouteNotes)] {
		a.Notef("%s at %v: %s", f.Problem, f.Port, f.Detail)
	}
	// Adapters behind a silent neighbour are in no pair, so the counts do not show that they are missing.
	hidden := slices.IndexFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Missing == snapshot.ItemNeighbour })
	if hidden >= 0 {
		a.Notef("could not read %v", s.Gaps[hidden])
	} else if audit.Unread > 0 && len(s.Gaps) > 0 {
		a.Notef("could not read %v", s.Gaps[0])
	}
	a.Notef("not examined: %s", strings.Join(audit.Unexamined, "; "))
	switch {
	case len(findings) == 1:
		return cli.WithStatus(cli.ExitPartial, errors.New("1 fault in the routes"))
	case len(findings) > maxRouteNotes && !computed:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf(`%d faults in the routes; "madtool check --routes" lists them all`, len(findings)))
	case len(findings) > 1:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d faults in the routes", len(findings)))
	case audit.Unread > 0 || hidden >= 0:
		return cli.WithStatus(cli.ExitPartial, errors.New("the audit is partial: it found no fault in the routes that it could follow"))
	}
	return nil
}

func auditLayout() output.Layout[*analysis.Audit] {
	count := func(name string, value func(*analysis.Audit) int) output.Column[*analysis.Audit] {
		return output.Uint(name, func(a *analysis.Audit) uint64 { return uint64(value(a)) })
	}
	return output.Layout[*analysis.Audit]{Columns: []output.Column[*analysis.Audit]{
		count("pairs", func(a *analysis.Audit) int { return a.Pairs }),
		count("unreachable", func(a *analysis.Audit) int { return a.Unreachable }),
		count("forwarding_loops", (*analysis.Audit).ForwardingLoops),
		count("credit_loops", func(a *analysis.Audit) int { return len(a.CreditLoops) }),
		count("max_hops", func(a *analysis.Audit) int { return a.MaxHops }),
		count("max_port_pairs", (*analysis.Audit).MaxPortPairs),
		{Name: "bandwidth_share", Kind: output.KindLiteral, Append: func(dst []byte, a *analysis.Audit) []byte {
			if a.Unread > 0 || a.Pairs == 0 {
				return dst
			}
			return strconv.AppendFloat(dst, a.BandwidthShare, 'f', 3, 64)
		}},
		count("not_examined", func(a *analysis.Audit) int { return a.Unread }),
	}}
}

func loadLayout() output.Layout[analysis.PortLoad] {
	layout := output.Layout[analysis.PortLoad]{Columns: slices.Concat(
		placeColumns("", func(l analysis.PortLoad) *snapshot.Port { return l.Port }),
		placeColumns("peer_", func(l analysis.PortLoad) *snapshot.Port { return l.Port.Peer }),
		[]output.Column[analysis.PortLoad]{
			output.Uint("pairs", func(l analysis.PortLoad) uint64 { return uint64(l.Pairs) }),
			output.Uint("destinations", func(l analysis.PortLoad) uint64 { return uint64(l.Destinations) }),
		},
	)}
	layout.Brief = layout.Pick("name", "port", "peer_name", "peer_port", "pairs", "destinations")
	return layout
}
