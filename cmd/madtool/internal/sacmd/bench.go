package sacmd

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// Bench returns the command bench.
func Bench(a *cli.App) *cobra.Command {
	var count int
	var maxLID uint16
	paths := &cobra.Command{
		Use:   "paths",
		Short: "Load the SA with PathRecord queries",
		Long: `Send PathRecord Gets between LIDs 1 to --max-lid, --window at a time, and print
the rate. This can keep a real subnet manager from its other work.`,
		Example: "  madtool --sim fattree:4,2 bench paths --count 1000 --max-lid 20",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if count < 1 || !mad.LID(maxLID).IsUnicast() {
				return cli.Usagef("want a --count of 1 or more, and a --max-lid from 1 to %d", mad.MaxUnicastLID)
			}
			if err := a.RefuseFrom("bench measures a running SA"); err != nil {
				return err
			}
			return withSA(cmd.Context(), a, func(_ *cli.Target, client *sa.Client) error {
				return floodPaths(cmd.Context(), a, client, count, int(maxLID))
			})
		},
	}
	paths.Flags().IntVar(&count, "count", 100_000, "send `N` queries")
	paths.Flags().Uint16Var(&maxLID, "max-lid", 1, "ask for the paths between LIDs 1 to `L`")
	cli.CompleteFlag(paths, "count", cobra.NoFileCompletions)
	cli.CompleteFlag(paths, "max-lid", cobra.NoFileCompletions)
	cmd := &cobra.Command{Use: "bench", Short: "Measure the SA", Example: paths.Example, RunE: cli.NeedSubcommand}
	cmd.AddCommand(paths)
	return cmd
}

func floodPaths(ctx context.Context, a *cli.App, client *sa.Client, count, lids int) error {
	queries := func(yield func(wire.Query[wire.PathRecord]) bool) {
		q := wire.Where(wire.Path.SLID.Is(0), wire.Path.DLID.Is(0))
		for n := range count {
			q.Record.ServiceID++ // the SA ignores it, and no two queries share a request
			if q.Record.DLID, q.Record.SLID = mad.LID(n%lids+1), mad.LID(n/lids%lids+1); !yield(q) {
				return
			}
		}
	}
	var done, failed int
	var firstFailure error
	began, cpu := time.Now(), cpuTime()
	for _, result := range client.ResolvePaths(ctx, queries) {
		if done++; result.Err != nil {
			if failed++; firstFailure == nil {
				firstFailure = result.Err
			}
			if errors.Is(result.Err, mad.ErrTimeout) && failed == done {
				return result.Err // an SA that has answered nothing would take hours to fail the rest
			}
		}
	}
	elapsed, each := time.Since(began), float64((cpuTime()-cpu).Nanoseconds())/1e3/float64(done)
	_, err := fmt.Fprintf(a.Stdout, "%.0f queries/s, %.2f us of CPU each, %d failed\n", float64(done)/elapsed.Seconds(), each, failed)
	if failed > 0 && err == nil {
		err = cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d of %d queries failed, the first because: %w", failed, done, firstFailure))
	}
	return err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
