package fabriccmd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp1/pm"
)

type counterColumn = output.Column[*counterRow]

var (
	everyCounter   = pm.AllCounters()
	detailCounters = pm.DetailCounters()
	withDetails    = slices.Concat(everyCounter, detailCounters)
	// ratedCounters are those whose growth is also given for each second.
	ratedCounters = []pm.Counter{pm.XmitBytes, pm.RcvBytes, pm.XmitPackets, pm.RcvPackets, pm.XmitWait}
)

func counterLayout(flags countersFlags) output.Layout[*counterRow] {
	counters := everyCounter
	if flags.details {
		counters = withDetails
	}
	var l output.Layout[*counterRow]
	l.Columns = append(counterEndColumns("", func(r *counterRow) *snapshot.Port { return r.port }),
		counterEndColumns("peer_", func(r *counterRow) *snapshot.Port { return r.port.Peer })...)
	l.Brief = l.Pick("lid", "name", "port", "peer_name", "peer_port")
	for _, c := range counters {
		l.Columns = append(l.Columns, optionalUint(c.String(), func(r *counterRow) (uint64, bool) { return r.Value(c) }))
	}
	l.Columns = append(l.Columns, counterColumn{Name: "saturated", Kind: output.KindTextList, Append: func(dst []byte, r *counterRow) []byte {
		return appendSaturated(dst, r, counters)
	}})
	if flags.interval > 0 {
		l.Columns = append(l.Columns, counterColumn{Name: "seconds", Kind: output.KindLiteral, Append: func(dst []byte, r *counterRow) []byte {
			return strconv.AppendFloat(dst, r.elapsed.Seconds(), 'f', 6, 64)
		}})
		for _, c := range ratedCounters {
			l.Columns = append(l.Columns, optionalUint(c.String()+"_per_second", func(r *counterRow) (uint64, bool) {
				rate, ok := r.perSecond(c)
				return uint64(rate + 0.5), ok
			}))
		}
		l.Brief = append(l.Brief, rateColumn("xmit", pm.XmitBytes, 8, "b/s"), rateColumn("rcv", pm.RcvBytes, 8, "b/s"),
			rateColumn("xmit_wait", pm.XmitWait, 1, "/s"))
	} else {
		l.Brief = append(l.Brief, totalColumn("xmit", pm.XmitBytes, "B"), totalColumn("rcv", pm.RcvBytes, "B"),
			totalColumn("xmit_wait", pm.XmitWait, ""))
	}
	l.Brief = append(l.Brief, output.Text("errors", (*counterRow).errorSummary))
	if flags.details {
		l.Brief = append(l.Brief, output.Text("details", (*counterRow).detailSummary))
	}
	return l
}

// counterEndColumns describes one end of a row's cable. They are blank for an end that is nil.
func counterEndColumns(prefix string, end func(*counterRow) *snapshot.Port) []counterColumn {
	text := func(name string, value func(*snapshot.Node) string) counterColumn {
		return output.Text(prefix+name, func(r *counterRow) string {
			if p := end(r); p != nil && p.Node.Info.NodeGUID != 0 {
				return value(p.Node)
			}
			return ""
		})
	}
	return []counterColumn{
		optionalUint(prefix+"lid", func(r *counterRow) (uint64, bool) {
			if p := end(r); p != nil && p.EndPort().LID != 0 {
				return uint64(p.EndPort().LID), true
			}
			return 0, false
		}),
		text("node_guid", func(n *snapshot.Node) string { return n.Info.NodeGUID.String() }),
		text("name", (*snapshot.Node).Name),
		optionalUint(prefix+"port", func(r *counterRow) (uint64, bool) {
			if p := end(r); p != nil {
				return uint64(p.Number), true
			}
			return 0, false
		}),
	}
}

func optionalUint(name string, value func(*counterRow) (uint64, bool)) counterColumn {
	return counterColumn{Name: name, Kind: output.KindLiteral, Append: func(dst []byte, r *counterRow) []byte {
		if n, ok := value(r); ok {
			return strconv.AppendUint(dst, n, 10)
		}
		return dst
	}}
}

func totalColumn(name string, c pm.Counter, unit string) counterColumn {
	return output.Text(name, func(r *counterRow) string {
		if n, ok := r.Value(c); ok {
			return withSIPrefix(float64(n), unit) + r.saturationMark(c)
		}
		return ""
	})
}

func rateColumn(name string, c pm.Counter, scale float64, unit string) counterColumn {
	return output.Text(name, func(r *counterRow) string {
		if rate, ok := r.perSecond(c); ok {
			return withSIPrefix(rate*scale, unit)
		}
		if r.Saturated(c) {
			return "saturated"
		}
		return ""
	})
}

// withSIPrefix rounds to three digits.
func withSIPrefix(value float64, unit string) string {
	prefixes := []string{"", "k", "M", "G", "T", "P", "E"}
	for value >= 999.5 && len(prefixes) > 1 {
		value, prefixes = value/1000, prefixes[1:]
	}
	return strings.TrimSpace(fmt.Sprintf("%.3g %s%s", value, prefixes[0], unit))
}

// perSecond has no rate for a saturated counter, which would make a busy port look idle.
func (r *counterRow) perSecond(c pm.Counter) (float64, bool) {
	growth, ok := r.Value(c)
	if !ok || r.Saturated(c) || r.elapsed <= 0 {
		return 0, false
	}
	return float64(growth) / r.elapsed.Seconds(), true
}

func (r *counterRow) saturationMark(c pm.Counter) string {
	if r.Saturated(c) {
		return "+"
	}
	return ""
}

// errorSummary lists the error counters that are above zero, or can no longer tell.
func (r *counterRow) errorSummary() string {
	return strings.Join(r.counted(everyCounter[pm.SymbolErrors:]), " ")
}

// detailSummary does the same for the details, and names the groups that the port lacks.
func (r *counterRow) detailSummary() string {
	var lacking []string
	for i, c := range []pm.Counter{pm.InactiveDiscards, pm.LocalPhysicalErrors, pm.FECCorrectedBlocks} {
		if _, ok := r.Value(c); !ok {
			lacking = append(lacking, [...]string{"discards", "receive errors", "FEC"}[i])
		}
	}
	found := r.counted(detailCounters)
	if len(lacking) > 0 {
		found = append(found, "(not supported: "+strings.Join(lacking, ", ")+")")
	}
	return strings.Join(found, " ")
}

func (r *counterRow) counted(counters []pm.Counter) (found []string) {
	for _, c := range counters {
		if n, _ := r.Value(c); n > 0 || r.Saturated(c) {
			found = append(found, fmt.Sprintf("%v=%d%s", c, n, r.saturationMark(c)))
		}
	}
	return found
}

// hasErrors takes in the one detail that is a fault and part of no other counter.
func (r *counterRow) hasErrors(details bool) bool {
	return r.errorSummary() != "" || details && r.counted([]pm.Counter{pm.FECUncorrectableBlocks}) != nil
}

func appendSaturated(dst []byte, r *counterRow, counters []pm.Counter) []byte {
	separator := ""
	for _, c := range counters {
		if r.Saturated(c) {
			dst = append(append(dst, separator...), c.String()...)
			separator = ","
		}
	}
	return dst
}
