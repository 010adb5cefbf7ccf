package fabriccmd

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/traffic"
)

func topLayout() output.Layout[traffic.Load] {
	type load = traffic.Load
	number := func(name string, decimals int, measure func(load) (float64, error)) output.Column[load] {
		return measured(name, 'f', decimals, func(l load) (float64, bool) {
			value, err := measure(l)
			return value, err == nil
		})
	}
	// A table says why a value is missing, in its place.
	cell := func(name string, measure func(load) (float64, error), format func(float64) string) output.Column[load] {
		return output.Text(name, func(l load) string {
			value, err := measure(l)
			if err != nil {
				return err.Error()
			}
			return format(value)
		})
	}
	layout := output.Layout[load]{Columns: slices.Concat(
		placeColumns("", func(l load) *snapshot.Port { return l.Port }),
		placeColumns("peer_", func(l load) *snapshot.Port { return l.Peer }),
		[]output.Column[load]{
			output.Text("rate", func(l load) string { return l.Rate.String() }),
			number("gbps", 3, load.Gbps), number("share", 4, load.Share), number("xmit_wait_per_second", 0, load.Wait),
			number("seconds", 6, func(l load) (float64, error) { return l.Interval().Seconds(), nil }),
			cell("state", load.Gbps, func(float64) string { return "measured" }),
			output.Text("errors", newErrors),
		},
	)}
	// The numbers come first, as a narrow screen cuts the lines.
	layout.Brief = append([]output.Column[load]{
		cell("xmit", load.Gbps, func(gbps float64) string { return fmt.Sprintf("%.1f Gb/s", gbps) }),
		cell("share", load.Share, func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }),
		cell("xmit_wait", load.Wait, func(ticks float64) string { return withSIPrefix(ticks, "/s") }),
	}, layout.Pick("name", "port", "peer_name", "peer_port", "rate", "errors")...)
	return layout
}

// newErrors lists the errors that a port counted between its readings.
func newErrors(l traffic.Load) string {
	if l.Interval() == 0 {
		return ""
	}
	return (&counterRow{Counters: l.Counters.Since(*l.Earlier)}).errorSummary()
}
