package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

const detailsHelp = "also read the FEC counters and the causes of discards and receive errors: up to 4 more MADs a port"

type countersFlags struct {
	interval   time.Duration
	errorsOnly bool
	reset      bool
	force      bool
	noNames    bool
	details    bool
	sort       string
	top        int
}

// A counterRow is one port with its counters, or with their growth over elapsed.
type counterRow struct {
	port *snapshot.Port
	pm.Counters
	elapsed time.Duration
}

// Counters returns the command counters.
func Counters(a *cli.App) *cobra.Command {
	var flags countersFlags
	cmd := &cobra.Command{
		Use:   "counters [NODES... | NODE PORT]",
		Short: "Show the traffic and error counters of ports",
		Long: `Show the counters of every linked port, or of the NODES: switches, adapters,
hosts, hostlists such as 'gpu[01-08]', or ports such as leaf04/1-8. A number
after a NODE is its PORT.

In a table, a + follows a counter that has stopped at its limit, and a counter
that the port lacks is left out. Only --reset changes anything.`,
		Example: `  madtool --sim demo counters --errors
  madtool --sim demo counters 13 --interval 100ms
  madtool --sim demo counters gpu07 leaf04/1-8
  madtool --sim demo counters --sort xmit_wait --top 5
  madtool --sim demo counters leaf04/7 --details
  madtool --sim demo counters 13 35 -o json`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("interval") && flags.interval <= 0 {
				return cli.Usagef("--interval is %v, want a positive time such as 1s", flags.interval)
			}
			if err := flags.checkOrder(cmd); err != nil {
				return err
			}
			if flags.reset {
				if err := a.RefuseFrom("--reset clears the counters of a fabric"); err != nil {
					return err
				}
			}
			scope, err := parseCounterScope(args, flags.noNames)
			if err != nil {
				return err
			}
			if flags.reset && !flags.force && len(args) == 0 {
				if yes, err := a.Confirm(cmd.Context(), "Clear counters across the whole fabric, for everyone who reads them?"); !yes || err != nil {
					return errors.Join(err, errors.New("nothing was cleared"))
				}
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return showCounters(cmd.Context(), a, t, scope, flags) })
		},
	}
	f := cmd.Flags()
	f.DurationVar(&flags.interval, "interval", 0, "read twice, this `TIME` apart, and show growth and rates")
	f.BoolVar(&flags.errorsOnly, "errors", false, "show only the ports that have counted errors, down ones too")
	f.BoolVar(&flags.reset, "reset", false, "clear all counters but the details of the ports shown, after showing them")
	f.BoolVar(&flags.force, "force", false, "with --reset and no NODES, do not ask first on a terminal")
	f.BoolVar(&flags.noNames, "no-names", false, "given a LID and a PORT, ask nothing but that port")
	f.BoolVar(&flags.details, "details", false, detailsHelp)
	f.StringVar(&flags.sort, "sort", "", "put the ports with the most of `COUNTER` first: a key such as xmit_wait, or errors")
	f.IntVar(&flags.top, "top", 0, "show only the first `N` ports, by default by xmit_bytes, or with --errors by errors")
	cmd.MarkFlagsMutuallyExclusive("details", "reset") // which leaves the details as they are
	cli.CompleteFlag(cmd, "sort", cobra.FixedCompletions(counterOrders(), cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "top", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	return cmd
}

func showCounters(ctx context.Context, a *cli.App, t *cli.Target, scope counterScope, flags countersFlags) error {
	chosen, err := scope.choose(ctx, a, t, flags.errorsOnly)
	if err != nil {
		return err
	}
	var client *pm.Client
	if t.Saved != nil {
		err = checkSavedCounters(a, t.Saved, flags)
	} else if client, err = pm.NewClient(ctx, t.Service); err == nil {
		err = readCounters(ctx, a, t, client, chosen, flags)
	}
	if err != nil {
		return err
	}
	rows, missing := chosen.rows(flags.interval > 0)
	unread, asked := len(missing), len(missing)+len(rows)
	if asked == 1 && unread == 1 && !errors.Is(missing[0].Err, mad.ErrTimeout) {
		return missing[0].Err
	}
	noted := map[*snapshot.Node]bool{}
	for _, gap := range missing {
		if n := gap.Port.Node; !noted[n] {
			noted[n] = true
			noteCounterError(a, n, gap.Err)
		}
	}
	if flags.errorsOnly {
		rows = slices.DeleteFunc(rows, func(r *counterRow) bool { return !r.hasErrors(flags.details) })
	}
	rows = flags.order(rows)
	if unread == 0 || unread < asked { // a failure must not pass for an empty result
		if _, err := cli.PrintRows(a, counterLayout(flags), output.Slice(rows)); err != nil {
			return err
		}
	}
	if flags.reset {
		if err := resetCounters(ctx, a, client, rows); err != nil {
			return err
		}
	}
	switch {
	case unread > 0 && unread == asked:
		return errors.New("no port could be read")
	case unread > 0:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d of %d ports could not be read", unread, asked))
	case chosen.gaps > 0:
		return cli.WithStatus(cli.ExitPartial, errors.New("the output is incomplete: part of the fabric could not be surveyed"))
	case flags.details:
		return chosen.unreadFEC()
	}
	return nil
}

func checkSavedCounters(a *cli.App, s *snapshot.Snapshot, flags countersFlags) error {
	if s.Parts&snapshot.Counters == 0 {
		return fmt.Errorf(`%s holds no counters: "madtool snapshot" saves a file that does`, a.Options.From)
	}
	if flags.details && !s.Parts.Has(snapshot.Details) {
		return fmt.Errorf(`%s holds no details of the counters: "madtool snapshot --details" saves a file that does`, a.Options.From)
	}
	if flags.interval == 0 {
		return nil
	}
	if hasInterval(s) {
		a.Notef("the counters are compared over the interval that %s holds", a.Options.From)
		return nil
	}
	return fmt.Errorf(`%s holds one reading of the counters, so it has no interval: "madtool diff" compares two files`, a.Options.From)
}

func readCounters(ctx context.Context, a *cli.App, t *cli.Target, client *pm.Client, chosen chosenPorts, flags countersFlags) error {
	a.NoteSimulated(snapshot.Counters)
	bar := a.StartProgress("ports")
	defer bar.Stop()
	config := collect.Config{Parts: snapshot.Counters, Interval: flags.interval, Progress: bar.Set}
	if flags.details {
		config.Parts |= snapshot.Details
		smps := qp0.NewClient(t.Service, qp0.Config{MKey: a.Options.MKey})
		if err := collect.FECModes(ctx, smps, chosen.snapshot, chosen.ports, config); err != nil {
			return err
		}
	}
	return collect.CountersOf(ctx, client, chosen.snapshot, chosen.ports, config)
}

// unreadFEC keeps FEC counters that were not read from passing for ones that a port lacks.
func (c chosenPorts) unreadFEC() error {
	for _, gap := range c.snapshot.Gaps {
		if gap.Missing == snapshot.ItemExtended && slices.Contains(c.ports, gap.Port) {
			return cli.WithStatus(cli.ExitPartial, fmt.Errorf("some FEC counters were not read: %w", gap))
		}
	}
	return nil
}

// rows returns the ports' counters or their growth, and a gap for each port that should have some.
func (c chosenPorts) rows(growth bool) (rows []*counterRow, missing []snapshot.Gap) {
	causes := map[*snapshot.Port]error{}
	for _, gap := range c.snapshot.Gaps {
		if gap.Missing == snapshot.ItemCounters {
			causes[gap.Port] = gap.Err
		}
	}
	for _, p := range c.ports {
		_, refused := errors.AsType[*mad.StatusError](causes[p])
		switch {
		case p.Counters != nil && !growth:
			rows = append(rows, &counterRow{port: p, Counters: *p.Counters})
		case p.Counters != nil && p.Earlier != nil:
			rows = append(rows, &counterRow{p, p.Counters.Since(*p.Earlier), p.Counters.Time.Sub(p.Earlier.Time)})
		case !p.HasLink() && !c.named[p] && (refused || causes[p] == nil):
			// A switch need not have counters for a port that is down.
		case causes[p] != nil:
			missing = append(missing, snapshot.Gap{Port: p, Err: causes[p]})
		default:
			missing = append(missing, snapshot.Gap{Port: p, Err: fmt.Errorf("the counters of port %d of LID %d were not read", p.Number, p.EndPort().LID)})
		}
	}
	return rows, missing
}

func noteCounterError(a *cli.App, n *snapshot.Node, err error) {
	if n.Info.NodeGUID == 0 {
		a.Notef("%v", err)
	} else {
		a.Notef("%v: %v", n, err)
	}
}

func resetCounters(ctx context.Context, a *cli.App, client *pm.Client, rows []*counterRow) error {
	silent, failed := map[mad.LID]bool{}, 0
	for _, r := range rows {
		port := pm.Port{LID: r.port.EndPort().LID, Number: r.port.Number}
		if silent[port.LID] || ctx.Err() != nil {
			failed++
		} else if err := client.Reset(ctx, port); err != nil {
			silent[port.LID] = errors.Is(err, mad.ErrTimeout)
			failed++
			noteCounterError(a, r.port.Node, err)
		}
	}
	if failed > 0 {
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d of %d ports were not reset", failed, len(rows)))
	}
	return nil
}
