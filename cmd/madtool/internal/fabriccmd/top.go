package fabriccmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/traffic"
	"github.com/madstack/madstack/qp1/pm"
)

var topOrders = map[string]func(traffic.Load) (float64, error){
	"gbps": traffic.Load.Gbps, "share": traffic.Load.Share, "xmit_wait": traffic.Load.Wait,
}

// A top is one run of the command.
type top struct {
	interval time.Duration
	sort     string
	rows     int
	once     bool

	snapshot *snapshot.Snapshot
	ports    []*snapshot.Port
	unseen   []string // why further ports may be on the routes
	client   *pm.Client
}

// Top returns the command top.
func Top(a *cli.App) *cobra.Command {
	var t top
	orders := slices.Sorted(maps.Keys(topOrders))
	cmd := &cobra.Command{
		Use:   "top [NODES...]",
		Short: "Watch the busiest and most congested ports",
		Long: `Show the busiest and most congested ports of the fabric, or those on the cables of
NODES and on the routes between them. A row is what one port sends to its peer.

On a terminal it refreshes until you press q. Otherwise it prints one table.
It reads the cables and routes once, then only counters, and changes nothing.
See docs/traffic.md.`,
		Example: `  madtool --sim demo top 'gpu[01-08]' --once --interval 100ms
  madtool top 'gpu[01-08]'
  madtool top --sort xmit_wait --once
  madtool --from busy.snap top gpu01 gpu06 --top 0 -o csv`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			switch {
			case t.interval <= 0:
				return cli.Usagef("--interval is %v, want a positive time such as 1s", t.interval)
			case t.rows < 0:
				return cli.Usagef("--top is %d, want a number of ports, or 0 for all", t.rows)
			case cmd.Flags().Changed("sort") && topOrders[t.sort] == nil:
				return cli.Usagef("--sort is %q, want one of %s", t.sort, strings.Join(orders, ", "))
			}
			if err := refuseEmptyNames(names); err != nil {
				return err
			}
			return a.WithTarget(cmd.Context(), func(target *cli.Target) error { return t.run(cmd.Context(), a, target, names) })
		},
	}
	f := cmd.Flags()
	f.DurationVar(&t.interval, "interval", 2*time.Second, "pause for this `TIME` between readings")
	f.StringVar(&t.sort, "sort", "", "choose and order the ports by `KEY` alone: "+strings.Join(orders, ", "))
	f.IntVar(&t.rows, "top", 20, "show at most `N` ports; 0 for all")
	f.BoolVar(&t.once, "once", false, "print one table, even on a terminal")
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "sort", cobra.FixedCompletions(orders, cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "top", cobra.NoFileCompletions)
	return cmd
}

func (t *top) run(ctx context.Context, a *cli.App, target *cli.Target, names []string) (err error) {
	if target.Saved != nil && !hasInterval(target.Saved) {
		return fmt.Errorf(`%s lacks two readings of the counters: "madtool snapshot --interval 10s" saves a file that has them`, a.Options.From)
	}
	if err := t.choosePorts(ctx, a, target, names); err != nil {
		return err
	}
	if target.Saved != nil {
		return t.print(a)
	}
	a.NoteSimulated(snapshot.Counters)
	if t.client, err = pm.NewClient(ctx, target.Service); err != nil {
		return err
	}
	if !t.once && a.Options.Format == output.Table && a.HasScreen() {
		return a.WithScreen(ctx, t.watch)
	}
	bar := a.StartProgress("ports")
	err = collect.CountersOf(ctx, t.client, t.snapshot, t.ports, collect.Config{Parts: snapshot.Counters, Interval: t.interval, Progress: bar.Set})
	bar.Stop()
	if err != nil {
		return err
	}
	return t.print(a)
}

func (t *top) choosePorts(ctx context.Context, a *cli.App, target *cli.Target, names []string) (err error) {
	if t.snapshot, err = a.SnapshotOf(ctx, target, collect.Config{Around: names}); err != nil {
		return err
	}
	if len(names) == 0 {
		t.ports = traffic.Linked(t.snapshot)
	} else {
		if len(t.snapshot.Absent) > 0 {
			// This way of reading fails with the nearest names, which the snapshot lacks.
			_, err := a.SnapshotOf(ctx, target, collect.Config{Around: t.snapshot.Absent, CablesOnly: true})
			return cmp.Or(err, errors.New("a node appeared while the fabric was read: try again"))
		}
		matches, err := resolveNames(a, t.snapshot, names)
		if err != nil {
			return err
		}
		if t.ports, err = traffic.Ports(t.snapshot, matches); err != nil {
			t.unseen = append(t.unseen, fmt.Sprintf("not every route could be followed: %v", err))
		}
	}
	t.unseen = append(t.unseen, gapSummary(slices.DeleteFunc(slices.Clone(t.snapshot.Gaps), func(g snapshot.Gap) bool { return !isCablingGap(g) }))...)
	if len(t.ports) == 0 {
		return errors.New(strings.Join(append(t.unseen, "there is no port with a link to watch"), "; "))
	}
	return nil
}

// print writes one table, and says on stderr what it cannot show.
func (t *top) print(a *cli.App) error {
	loads := traffic.Loads(t.ports)
	caveats := t.caveats(loads)
	for _, caveat := range caveats {
		a.Notef("%s", caveat)
	}
	if !slices.ContainsFunc(loads, func(l traffic.Load) bool { return l.Interval() > 0 }) {
		return errors.New("no port could be read")
	}
	if _, err := cli.PrintRows(a, topLayout(), output.Slice(t.pick(loads, len(loads)))); err != nil || len(caveats) == 0 {
		return err
	}
	return cli.WithStatus(cli.ExitPartial, errors.New("the output is incomplete: busier ports may be missing"))
}

// watch draws the loads after each reading, until ctx ends.
func (t *top) watch(ctx context.Context, screen *cli.Screen) error {
	draw := func() error { return screen.Draw(fmt.Sprintf("Measuring %d ports. Press q to quit.", len(t.ports))) }
	if err := draw(); err != nil {
		return err
	}
	for readings := 1; ; readings++ {
		if err := traffic.Refresh(ctx, t.client, t.snapshot, t.ports); err != nil {
			return err
		}
		if read := time.Now(); readings > 1 {
			draw = func() error { return t.draw(screen, read) }
		}
		// The pause starts after the reading, so that slow agents get their rest too.
		for due := time.After(t.interval); due != nil; {
			if err := draw(); err != nil {
				return err
			}
			select {
			case <-due:
				due = nil
			case <-screen.Resized:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

func (t *top) draw(screen *cli.Screen, read time.Time) error {
	var text strings.Builder
	loads := traffic.Loads(t.ports)
	fmt.Fprintf(&text, "%s  %d ports, every %v. Press q to quit.\n", read.Format(time.TimeOnly), len(loads), t.interval)
	for _, caveat := range t.caveats(loads) {
		fmt.Fprintln(&text, output.Message(caveat))
	}
	text.WriteString("\n")
	_, height := screen.Size()
	room := max(height-strings.Count(text.String(), "\n")-1, 1)
	if _, err := output.Print(&text, output.Table, topLayout(), output.Slice(t.pick(loads, room))); err != nil {
		return err
	}
	return screen.Draw(text.String())
}

// pick returns the loads to show, as far as there is room.
func (t *top) pick(loads []traffic.Load, room int) []traffic.Load {
	if t.rows > 0 {
		room = min(room, t.rows)
	}
	if t.sort == "" {
		return traffic.Worst(loads, room)
	}
	traffic.Sort(loads, topOrders[t.sort])
	return loads[:min(room, len(loads))]
}

// caveats has a line for each reason why a busy or blocked port may be missing from the table.
func (t *top) caveats(loads []traffic.Load) []string {
	lines := slices.Clone(t.unseen)
	for _, c := range []struct {
		measure func(traffic.Load) (float64, error)
		cause   error
		text    string
	}{
		{traffic.Load.Gbps, traffic.ErrUnread, "could not be read twice"},
		{traffic.Load.Gbps, traffic.ErrUnsupported, "have no traffic counters"},
		{traffic.Load.Gbps, traffic.ErrReset, "had their counters reset meanwhile"},
		{traffic.Load.Gbps, traffic.ErrSaturated, "have a saturated xmit_bytes"},
		{traffic.Load.Wait, traffic.ErrSaturated, "have a saturated xmit_wait"},
		{traffic.Load.Wait, traffic.ErrUnsupported, "do not count xmit_wait"},
		{traffic.Load.Share, traffic.ErrUnknownRate, "have an unknown link rate"},
	} {
		affected := slices.DeleteFunc(slices.Clone(loads), func(l traffic.Load) bool {
			_, err := c.measure(l)
			return !errors.Is(err, c.cause)
		})
		if len(affected) > 0 {
			lines = append(lines, fmt.Sprintf("%d of %d ports %s, such as %v", len(affected), len(loads), c.text, affected[0].Port))
		}
	}
	return lines
}
