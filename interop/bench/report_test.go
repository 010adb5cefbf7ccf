//go:build interop && linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
)

var (
	runs     = flag.Int("runs", 5, "how often each side runs; the table has the medians")
	topology = flag.String("topology", "", "a large real fabric's topology `file`, in place of fattree 36 12")
	rows     []string
)

func TestMain(m *testing.M) {
	status := m.Run()
	if len(rows) > 0 {
		fmt.Println("\n| Work | Measure | Peer | madtool | Ratio | Range of the ratio |\n| --- | --- | --- | --- | --- | --- |")
		for _, row := range rows {
			fmt.Println(row)
		}
	}
	os.Exit(status)
}

// A sample is what one run measured, by unit.
type sample map[unit]float64

type unit string

const (
	seconds   unit = "s"
	megabytes unit = "MB"
	perSecond unit = "queries/s"
	cpuEach   unit = "µs of CPU each"

	mebibytesPerSecond unit = "MiB/s"
	allocations        unit = "allocations in the second half"
)

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// compare runs the two sides by turns, so that a busy moment of the machine falls on both.
// Each ratio is above 1 where madtool is the better.
func compare(work string, peer, ours func() sample, units ...unit) {
	var peers, mine []sample
	for range *runs {
		peers = append(peers, peer())
		mine = append(mine, ours())
	}
	for i, u := range units {
		var theirs, our, ratios []float64
		ratio := func(peer, ours float64) float64 {
			if u == perSecond || u == mebibytesPerSecond {
				return ours / peer
			}
			return peer / ours
		}
		for n := range peers {
			theirs, our, ratios = append(theirs, peers[n][u]), append(our, mine[n][u]), append(ratios, ratio(peers[n][u], mine[n][u]))
		}
		if i > 0 {
			work = ""
		}
		rows = append(rows, fmt.Sprintf("| %s | %s | %s | %s | %.2f | %.2f to %.2f |", work, u,
			figure(median(theirs)), figure(median(our)), ratio(median(theirs), median(our)), slices.Min(ratios), slices.Max(ratios)))
	}
}

// alone reports work that has no peer.
func alone(work string, ours func() sample, units ...unit) {
	var samples []sample
	for range *runs {
		samples = append(samples, ours())
	}
	for _, u := range units {
		var values []float64
		for _, s := range samples {
			values = append(values, s[u])
		}
		rows = append(rows, fmt.Sprintf("| %s | %s | | %s | | |", work, u, figure(median(values))))
		work = ""
	}
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
