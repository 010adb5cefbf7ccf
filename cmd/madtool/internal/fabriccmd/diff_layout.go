package fabriccmd

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp1/pm"
)

func changeLayout() output.Layout[analysis.Change] {
	type change = analysis.Change
	layout := output.Layout[change]{Columns: slices.Concat(
		[]output.Column[change]{output.Text("change", func(c change) string { return string(c.Kind) })},
		placeColumns("", func(c change) *snapshot.Port { return c.Port }),
		placeColumns("peer_", func(c change) *snapshot.Port { return c.Peer }),
		[]output.Column[change]{
			output.Text("hosts", func(c change) string { return hosts.Fold(c.Hosts) }),
			output.Text("before", func(c change) string { return c.Before }),
			output.Text("after", func(c change) string { return c.After }),
			output.Text("detail", func(c change) string { return c.Detail }),
		},
	)}
	layout.Brief = layout.Pick("change", "name", "port", "peer_name", "peer_port", "detail", "hosts")
	return layout
}

// placeColumns returns the columns that name a port, which are empty where it is nil.
func placeColumns[R any](prefix string, port func(R) *snapshot.Port) []output.Column[R] {
	column := func(name string, kind output.Kind, value func(*snapshot.Port) string) output.Column[R] {
		return output.Column[R]{Name: prefix + name, Kind: kind, Append: func(dst []byte, row R) []byte {
			if p := port(row); p != nil {
				return append(dst, value(p)...)
			}
			return dst
		}}
	}
	return []output.Column[R]{
		column("name", output.KindText, func(p *snapshot.Port) string { return p.Node.Name() }),
		column("port", output.KindLiteral, func(p *snapshot.Port) string { return strconv.Itoa(int(p.Number)) }),
		column("node_guid", output.KindText, func(p *snapshot.Port) string { return p.Node.Info.NodeGUID.String() }),
		column("lid", output.KindLiteral, func(p *snapshot.Port) string { return strconv.Itoa(int(p.EndPort().LID)) }),
	}
}

func growthLayout() output.Layout[analysis.PortGrowth] {
	type growth = analysis.PortGrowth
	layout := output.Layout[growth]{Columns: slices.Concat(
		placeColumns("", func(g growth) *snapshot.Port { return g.Port }),
		placeColumns("peer_", func(g growth) *snapshot.Port { return g.Port.Peer }),
		[]output.Column[growth]{
			{Name: "seconds", Kind: output.KindLiteral, Append: func(dst []byte, g growth) []byte { return appendRate(dst, g.Interval.Seconds()) }},
			output.Bool("reset", func(g growth) bool { return g.Reset }),
			{Name: "saturated", Kind: output.KindTextList, Append: appendSaturatedGrowth},
		},
	)}
	for _, counter := range pm.AllCounters() {
		layout.Columns = append(layout.Columns, output.Column[growth]{
			Name: fmt.Sprint(counter, "_per_s"), Kind: output.KindLiteral,
			Append: func(dst []byte, g growth) []byte {
				if rate, ok := g.Rate(counter); ok {
					return appendRate(dst, rate)
				}
				return dst
			},
		})
	}
	layout.Brief = layout.Pick("name", "port", "peer_name", "peer_port", "xmit_bytes_per_s", "rcv_bytes_per_s", "xmit_wait_per_s", "symbol_errors_per_s", "reset", "saturated")
	return layout
}

// appendRate keeps one error a day from being rounded to none.
func appendRate(dst []byte, rate float64) []byte {
	if rate >= 1000 {
		return strconv.AppendFloat(dst, rate, 'f', 0, 64)
	}
	return strconv.AppendFloat(dst, rate, 'g', 4, 64)
}

func appendSaturatedGrowth(dst []byte, g analysis.PortGrowth) []byte {
	separator := ""
	for _, counter := range pm.AllCounters() {
		if g.Counters.Saturated(counter) {
			dst, separator = fmt.Append(dst, separator, counter), ","
		}
	}
	return dst
}
