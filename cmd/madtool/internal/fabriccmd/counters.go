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
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

type countersFlags struct {
	interval   time.Duration
	errorsOnly bool
	reset      bool
	noNames    bool
}

// A counterRow is one port with its counters, or with their growth over elapsed.
type counterRow struct {
	near, far cableEnd
	pm.Result
	elapsed time.Duration
}

// Counters returns the command counters.
func Counters(a *cli.App) *cobra.Command {
	var flags countersFlags
	cmd := &cobra.Command{
		Use:   "counters [NODE [PORT]]",
		Short: "Show the traffic and error counters of ports",
		Long: `Show the counters of every linked port, of one node's, or of one port.

In a table, a + follows a counter that has stopped at its limit, and a counter
that the port lacks is left out. Only --reset changes anything.`,
		Example: `  madtool --sim demo counters --errors
  madtool --sim demo counters 13 --interval 100ms
  madtool --sim demo counters 13 35 -o json`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("interval") && flags.interval <= 0 {
				return cli.Usagef("--interval is %v, want a positive time such as 1s", flags.interval)
			}
			scope, err := parseCounterScope(args, flags.noNames)
			if err != nil {
				return err
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return showCounters(cmd.Context(), a, t, scope, flags) })
		},
	}
	f := cmd.Flags()
	f.DurationVar(&flags.interval, "interval", 0, "read twice, this `TIME` apart, and show growth and rates")
	f.BoolVar(&flags.errorsOnly, "errors", false, "show only the ports that have counted errors")
	f.BoolVar(&flags.reset, "reset", false, "clear all counters of the ports shown, after showing them")
	f.BoolVar(&flags.noNames, "no-names", false, "given a LID and a PORT, ask nothing but that port")
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	return cmd
}

func showCounters(ctx context.Context, a *cli.App, t *cli.Target, scope counterScope, flags countersFlags) error {
	rows, gaps, err := counterRows(ctx, a, t, scope)
	if err != nil {
		return err
	}
	client, err := pm.NewClient(ctx, t.Service)
	if err != nil {
		return err
	}
	if err := measure(ctx, a, client, rows, flags.interval); err != nil {
		return err
	}
	asked := len(rows)
	if asked == 1 && rows[0].Err != nil && !errors.Is(rows[0].Err, mad.ErrTimeout) {
		return rows[0].Err
	}
	rows = dropUnread(a, rows)
	unread := asked - len(rows)
	if flags.errorsOnly {
		rows = slices.DeleteFunc(rows, func(r *counterRow) bool { return r.errorSummary() == "" })
	}
	if unread == 0 || unread < asked { // a failure must not pass for an empty result
		if _, err := cli.PrintRows(a, counterLayout(flags.interval > 0), output.Slice(rows)); err != nil {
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
	case gaps > 0:
		return cli.WithStatus(cli.ExitPartial, errors.New("the output is incomplete: part of the fabric could not be surveyed"))
	}
	return nil
}

// measure fills in the rows' counters or, given an interval, their growth.
func measure(ctx context.Context, a *cli.App, client *pm.Client, rows []*counterRow, interval time.Duration) error {
	due := time.After(interval)
	if err := readCounters(ctx, a, client, rows, func(r *counterRow, result pm.Result) { r.Result = result }); err != nil {
		return err
	}
	answered := slices.DeleteFunc(slices.Clone(rows), func(r *counterRow) bool { return r.Err != nil })
	if interval == 0 || len(answered) == 0 {
		return nil
	}
	select {
	case <-due:
	case <-ctx.Done():
	}
	return readCounters(ctx, a, client, answered, func(r *counterRow, later pm.Result) {
		r.Counters, r.elapsed, r.Err = later.Since(r.Counters), later.Time.Sub(r.Time), later.Err
	})
}

// readCounters stores each port's result. It fails if ctx ends, or the whole fabric falls silent.
func readCounters(ctx context.Context, a *cli.App, client *pm.Client, rows []*counterRow, store func(*counterRow, pm.Result)) error {
	bar := a.StartProgress("ports")
	defer bar.Stop()
	ports := make([]pm.Port, len(rows))
	for i, r := range rows {
		ports[i] = r.near.Port
	}
	done := 0
	for i, result := range client.ReadAll(ctx, ports, pm.ReadConfig{}) {
		if errors.Is(result.Err, paced.ErrFabricSilent) {
			return result.Err
		}
		store(rows[i], result)
		done++
		bar.Set(done, len(rows))
	}
	return context.Cause(ctx)
}

// dropUnread removes the rows that failed, with one note for each node.
func dropUnread(a *cli.App, rows []*counterRow) []*counterRow {
	noted := map[mad.GUID]bool{}
	return slices.DeleteFunc(rows, func(r *counterRow) bool {
		if r.Err != nil && !noted[r.near.guid] {
			noted[r.near.guid] = true
			noteCounterError(a, r, r.Err)
		}
		return r.Err != nil
	})
}

func noteCounterError(a *cli.App, r *counterRow, err error) {
	if r.near.guid == 0 {
		a.Notef("%v", err)
	} else {
		a.Notef("%q (%v): %v", r.near.name, r.near.guid, err)
	}
}

func resetCounters(ctx context.Context, a *cli.App, client *pm.Client, rows []*counterRow) error {
	silent, failed := map[mad.LID]bool{}, 0
	for _, r := range rows {
		if silent[r.near.LID] || ctx.Err() != nil {
			failed++
		} else if err := client.Reset(ctx, r.near.Port); err != nil {
			silent[r.near.LID] = errors.Is(err, mad.ErrTimeout)
			failed++
			noteCounterError(a, r, err)
		}
	}
	if failed > 0 {
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d of %d ports were not reset", failed, len(rows)))
	}
	return nil
}
