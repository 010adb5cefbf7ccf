package metrics

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

const bytesPerMegabit = 1_000_000 / 8

// A linkFamily is a metric with at most one sample for each link end.
type linkFamily struct {
	name, kind, help string
	value            func(*linkEnd) (value uint64, known bool)
}

var linkFamilies = []linkFamily{
	{"madstack_link_up", "gauge", "Whether the link is known to be Active.",
		func(e *linkEnd) (uint64, bool) { return oneIf(e.state() == mad.PortActive), true }},
	{"madstack_link_state", "gauge", "State of the link: 0 unknown, 1 Down, 2 Init, 3 Armed, 4 Active.",
		func(e *linkEnd) (uint64, bool) { return uint64(e.state()), true }},
	{"madstack_link_rate_bytes_per_second", "gauge", "Nominal rate of the link, or 0 while it is down.",
		func(e *linkEnd) (uint64, bool) {
			mbps := e.rate().Mbps()
			return uint64(mbps) * bytesPerMegabit, mbps > 0 || e.state() == mad.PortDown
		}},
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
		func(e *linkEnd) (uint64, bool) { return oneIf(e.counters() != nil), true }},
	portCounter(pm.XmitBytes, "xmit_bytes", "Data sent."),
	portCounter(pm.RcvBytes, "rcv_bytes", "Data received."),
	portCounter(pm.XmitPackets, "xmit_packets", "Packets sent."),
	portCounter(pm.RcvPackets, "rcv_packets", "Packets received."),
	portCounter(pm.XmitWait, "xmit_wait_ticks", "Ticks, whose length depends on the device, in which the port had data to send and sent none."),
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

func portCounter(counter pm.Counter, name, help string) linkFamily {
	return linkFamily{"madstack_port_" + name + "_total", "counter", help,
		func(e *linkEnd) (uint64, bool) {
			if c := e.counters(); c != nil {
				return c.Value(counter)
			}
			return 0, false
		}}
}

// writeLinks streams the series of links and ports, with no allocation for a sample.
func writeLinks(out *bufio.Writer, ends []linkEnd) error {
	var line []byte
	for _, family := range linkFamilies {
		writeHeader(out, family.name, family.kind, family.help)
		for i := range ends {
			if value, known := family.value(&ends[i]); known {
				line = appendSample(line[:0], family.name, ends[i].labels, "", value)
				if _, err := out.Write(line); err != nil {
					return err
				}
			}
		}
	}

	const saturated = "madstack_port_saturated"
	writeHeader(out, saturated, "gauge", "Present while a counter has stopped at its limit, and so is only a lower bound.")
	for _, counter := range pm.AllCounters() {
		label := `,counter="` + counter.String() + `"`
		for i := range ends {
			if c := ends[i].counters(); c != nil && c.Saturated(counter) {
				line = appendSample(line[:0], saturated, ends[i].labels, label, 1)
				if _, err := out.Write(line); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func writeHeader(out *bufio.Writer, name, kind, help string) {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func appendSample(b []byte, name, labels, moreLabels string, value uint64) []byte {
	b = append(append(b, name...), '{')
	b = append(append(b, labels...), moreLabels...)
	return append(strconv.AppendUint(append(b, "} "...), value, 10), '\n')
}

func (c cable) labels(fabricName string) string {
	near := fmt.Sprintf(`fabric=%s,guid="%v",port="%d",name=%s`, quote(fabricName), c.near.node, c.near.number, quote(c.nearName))
	if c.far == (portID{}) {
		return near
	}
	return fmt.Sprintf(`%s,peer_guid="%v",peer_port="%d",peer_name=%s`, near, c.far.node, c.far.number, quote(c.farName))
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(value string) string { return `"` + labelEscaper.Replace(printable(value)) + `"` }

// printable puts U+FFFD for invalid UTF-8, which would fail a whole scrape, and
// for the characters that could disguise the text of an alert.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
