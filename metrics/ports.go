package metrics

import (
	"bufio"
	"iter"
	"math"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

const (
	bytesPerMegabit = 1_000_000 / 8
	// maxLeanSaturated keeps the lean set small on a fabric whose counters were never reset.
	maxLeanSaturated = 500
)

var (
	xmitBytes = portCounter(pm.XmitBytes, "xmit_bytes", "Data sent.")
	xmitWait  = portCounter(pm.XmitWait, "xmit_wait_ticks", "Ticks, whose length depends on the device, in which the port had data to send and sent none.")
)

var fullFamilies = []family[linkEnd]{
	{"madstack_link_up", "gauge", "Whether the link is known to be Active.",
		func(e *linkEnd) (uint64, bool) { return oneIf(e.state() == mad.PortActive), true }},
	{"madstack_link_state", "gauge", "State of the link: 0 unknown, 1 Down, 2 Init, 3 Armed, 4 Active.",
		func(e *linkEnd) (uint64, bool) { return uint64(e.state()), true }},
	{"madstack_link_rate_bytes_per_second", "gauge", "Nominal rate of the link, or 0 while it is down.",
		(*linkEnd).bytesPerSecond},
	{"madstack_link_supported_rate_bytes_per_second", "gauge", "Best nominal rate that both ends support.",
		func(e *linkEnd) (uint64, bool) {
			mbps := e.supportedRate().Mbps()
			return uint64(mbps) * bytesPerMegabit, mbps > 0
		}},
	{"madstack_link_slow", "gauge", "Whether the link runs below what both ends support, by the rule of madtool check.",
		func(e *linkEnd) (uint64, bool) {
			slow, known := e.isSlow()
			return oneIf(slow), known
		}},
	{"madstack_port_read_success", "gauge", "Whether the last sweep read the port's counters.",
		func(e *linkEnd) (uint64, bool) { return oneIf(countersOf(e.port) != nil), true }},
	xmitBytes,
	portCounter(pm.RcvBytes, "rcv_bytes", "Data received."),
	portCounter(pm.XmitPackets, "xmit_packets", "Packets sent."),
	portCounter(pm.RcvPackets, "rcv_packets", "Packets received."),
	xmitWait,
	portCounter(pm.UnicastXmitPackets, "unicast_xmit_packets", "Unicast packets sent."),
	portCounter(pm.UnicastRcvPackets, "unicast_rcv_packets", "Unicast packets received."),
	portCounter(pm.MulticastXmitPackets, "multicast_xmit_packets", "Multicast packets sent."),
	portCounter(pm.MulticastRcvPackets, "multicast_rcv_packets", "Multicast packets received."),
	portCounter(pm.SymbolErrors, "symbol_errors", "Minor errors on the lanes."),
	portCounter(pm.LinkErrorRecoveries, "link_error_recoveries", "Retrainings that saved the link."),
	portCounter(pm.LinkDowned, "link_downed", "Retrainings that did not save the link."),
	portCounter(pm.RcvErrors, "rcv_errors", "Packets that arrived damaged."),
	portCounter(pm.RcvRemotePhysicalErrors, "rcv_remote_physical_errors", "Packets that an earlier hop marked as bad."),
	portCounter(pm.RcvSwitchRelayErrors, "rcv_switch_relay_errors", "Packets that the switch could not forward."),
	portCounter(pm.XmitDiscards, "xmit_discards", "Packets dropped because the port was down or congested."),
	portCounter(pm.XmitConstraintErrors, "xmit_constraint_errors", "Packets that partition enforcement kept in."),
	portCounter(pm.RcvConstraintErrors, "rcv_constraint_errors", "Packets that partition enforcement kept out."),
	portCounter(pm.LinkIntegrityErrors, "link_integrity_errors", "Times that physical errors passed the port's threshold."),
	portCounter(pm.BufferOverruns, "buffer_overruns", "Times that overruns passed the port's threshold."),
	portCounter(pm.VL15Dropped, "vl15_dropped", "SMPs dropped for lack of buffers."),
	portCounter(pm.QP1Dropped, "qp1_dropped", "Other MADs dropped for lack of buffers."),
}

func portCounter(counter pm.Counter, name, help string) family[linkEnd] {
	return family[linkEnd]{"madstack_port_" + name + "_total", "counter", help,
		func(e *linkEnd) (uint64, bool) {
			if c := countersOf(e.port); c != nil {
				return c.Value(counter)
			}
			return 0, false
		}}
}

// A portSet says which series each link end has.
type portSet struct {
	families []family[linkEnd]
	// counters are those on which the set's series depend, and maxSaturated is how many are listed as saturated.
	counters     []pm.Counter
	maxSaturated int
	labels       func(fabricLabel string, l link, nodes directory) string
}

var (
	fullSet = portSet{fullFamilies, pm.AllCounters(), math.MaxInt,
		func(fabricLabel string, l link, nodes directory) string {
			return fabricLabel + idLabels(l.near, "") + nodes.labels(l)
		}}
	leanSet = portSet{[]family[linkEnd]{xmitBytes, xmitWait}, slices.Concat(talliedCounters[:], []pm.Counter{pm.XmitBytes, pm.XmitWait}), maxLeanSaturated,
		func(fabricLabel string, l link, _ directory) string { return fabricLabel + idLabels(l.near, "") }}
)

// write streams the series of links and ports.
func (set *portSet) write(out *bufio.Writer, ends []linkEnd) error {
	if err := writeFamilies(out, set.families, ends, func(e *linkEnd) string { return e.labels }); err != nil {
		return err
	}
	const saturated = "madstack_port_saturated"
	writeHeader(out, saturated, "gauge", "Present while a counter has stopped at its limit, and so is only a lower bound.")
	listed := 0
	for e, counter := range set.saturated(ends) {
		if listed++; listed > set.maxSaturated {
			break
		}
		if err := writeSample(out, saturated, e.labels+`,counter="`+counter.String()+`"`, 1); err != nil {
			return err
		}
	}
	return nil
}

// saturated yields the counters of the set that have stopped at their limits.
func (set *portSet) saturated(ends []linkEnd) iter.Seq2[*linkEnd, pm.Counter] {
	return func(yield func(*linkEnd, pm.Counter) bool) {
		for _, counter := range set.counters {
			for i := range ends {
				if c := countersOf(ends[i].port); c != nil && c.Saturated(counter) && !yield(&ends[i], counter) {
					return
				}
			}
		}
	}
}
