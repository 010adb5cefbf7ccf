package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
)

// Diff returns the command diff.
func Diff(a *cli.App) *cobra.Command {
	var counters bool
	cmd := &cobra.Command{
		Use:   "diff OLD [NEW]",
		Short: "Show what changed since a snapshot",
		Long: `Show what changed from one snapshot or topology file to another, or without NEW
to the fabric as it is now. One cause is one row, and counters are given as rates.

What either side did not read is no change, and is named on stderr.
The exit status is 3 if anything but counters changed, and otherwise 0.`,
		Example: `  madtool diff monday.snap                          # since then
  madtool diff monday.snap tuesday.snap
  madtool diff monday.snap tuesday.snap --counters  # every port's rates`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			before, after, err := diffSides(cmd.Context(), a, args)
			if err != nil {
				return err
			}
			return printDiff(a, analysis.Diff(before, after), counters)
		},
	}
	cmd.Flags().BoolVar(&counters, "counters", false, "list the rates of every port's counters, instead of the changes")
	return cmd
}

func diffSides(ctx context.Context, a *cli.App, paths []string) (before, after *snapshot.Snapshot, err error) {
	if len(paths) == 2 && (a.Options.From != "" || a.Options.Simulated()) {
		return nil, nil, cli.Usagef("diff compares OLD with NEW or with a target, and both were given")
	}
	if before, err = a.LoadFabric(ctx, paths[0]); err != nil {
		return nil, nil, err
	}
	var names fabric.NameMap
	if len(paths) == 1 {
		err = a.WithTarget(ctx, func(t *cli.Target) (err error) {
			// What the file lacks cannot be compared, so the fabric is spared reading it.
			names = t.Names
			after, err = a.SnapshotOf(ctx, t, collect.Config{Parts: before.Parts &^ snapshot.Registers})
			return err
		})
	} else if after, err = a.LoadFabric(ctx, paths[1]); err == nil {
		names, err = a.ReadNameMap()
	}
	if err != nil {
		return nil, nil, err
	}
	before.SetNames(names)
	after.SetNames(names)
	if !after.End.IsZero() && after.End.Before(before.End) {
		a.Notef("%s is the later of the two, so the changes are told backwards", paths[0])
	}
	if before.Simulated != after.Simulated && before.Source != snapshot.FromFile && after.Source != snapshot.FromFile {
		a.Notef("only one side is simulated, so its routes and counters say nothing of the other's")
	}
	return before, after, nil
}

func printDiff(a *cli.App, d analysis.Difference, counters bool) (err error) {
	if counters {
		_, err = cli.PrintRows(a, growthLayout(), output.Slice(d.Growth))
	} else {
		_, err = cli.PrintRows(a, changeLayout(), output.Slice(d.Changes))
	}
	if err != nil && !errors.Is(err, cli.ErrClosedPipe) { // the verdict stands, whoever reads the list
		return err
	}
	if len(d.Uncompared) > 0 {
		a.Notef("not compared: %s", strings.Join(d.Uncompared, "; "))
	}
	switch changes := len(slices.DeleteFunc(d.Changes, func(c analysis.Change) bool { return c.Kind.IsCounter() })); changes {
	case 0:
		a.Notef("no changes, counters aside")
		return nil
	case 1:
		return cli.WithStatus(cli.ExitPartial, errors.New("1 change, counters aside"))
	default:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d changes, counters aside", changes))
	}
}
