package fabriccmd

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/qp1/pm"
)

// byErrors is the key of --sort for the sum of the error counters.
const byErrors = "errors"

func counterOrders() []string {
	keys := []string{byErrors}
	for _, c := range withDetails {
		keys = append(keys, c.String())
	}
	return keys
}

// checkOrder checks --sort and --top, and gives the first its default.
func (f *countersFlags) checkOrder(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("top") && f.top <= 0:
		return cli.Usagef("--top is %d, want a positive number of ports", f.top)
	case cmd.Flags().Changed("sort") && !slices.Contains(counterOrders(), f.sort):
		return cli.Usagef("--sort is %q, want one of %s", f.sort, strings.Join(counterOrders(), ", "))
	case !f.details && slices.ContainsFunc(detailCounters, f.sortsBy):
		return cli.Usagef("--sort %s needs --details", f.sort)
	case f.top > 0 && f.errorsOnly:
		f.sort = cmp.Or(f.sort, byErrors)
	case f.top > 0:
		f.sort = cmp.Or(f.sort, pm.XmitBytes.String())
	}
	return nil
}

func (f *countersFlags) sortsBy(c pm.Counter) bool {
	return f.sort == c.String() || f.sort == byErrors && c.IsError()
}

// order applies --sort and --top.
func (f *countersFlags) order(rows []*counterRow) []*counterRow {
	if f.sort == "" {
		return rows
	}
	summed := slices.DeleteFunc(slices.Clone(withDetails), func(c pm.Counter) bool { return !f.sortsBy(c) })
	slices.SortStableFunc(rows, func(a, b *counterRow) int { return cmp.Compare(b.weight(summed), a.weight(summed)) })
	return rows[:min(len(rows), cmp.Or(f.top, len(rows)))]
}

// weight sums some counters, or their rates. A saturated one may hide any number, so it
// outweighs all. A port that has none of them weighs less than one that counted nothing.
func (r *counterRow) weight(counters []pm.Counter) float64 {
	sum := -1.0
	for _, c := range counters {
		switch n, ok := r.Value(c); {
		case r.Saturated(c):
			return math.Inf(1)
		case ok:
			sum = max(sum, 0) + float64(n)
		}
	}
	return sum / cmp.Or(r.elapsed.Seconds(), 1)
}
