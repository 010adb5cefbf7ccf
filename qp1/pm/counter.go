package pm

import "fmt"

// A Counter is one of the things that a port counts.
type Counter uint8

// The counters. Those from SymbolErrors to QP1Dropped count errors, and the rest are [DetailCounters].
const (
	XmitBytes Counter = iota
	RcvBytes
	XmitPackets
	RcvPackets
	XmitWait // ticks in which the port had data to send, and sent none
	UnicastXmitPackets
	UnicastRcvPackets
	MulticastXmitPackets
	MulticastRcvPackets
	SymbolErrors            // minor errors on the lanes
	LinkErrorRecoveries     // retrainings that saved the link
	LinkDowned              // those that did not
	RcvErrors               // packets that arrived damaged
	RcvRemotePhysicalErrors // packets that an earlier hop marked as bad
	RcvSwitchRelayErrors    // packets that a switch could not forward
	XmitDiscards            // packets dropped because the port was down or congested
	XmitConstraintErrors    // packets that partition enforcement kept in
	RcvConstraintErrors     // packets that it kept out
	LinkIntegrityErrors     // times that physical errors passed the port's threshold
	BufferOverruns          // times that overruns passed the port's threshold
	VL15Dropped             // SMPs dropped for lack of buffers
	QP1Dropped              // other MADs dropped for lack of buffers

	InactiveDiscards       // of XmitDiscards, those because the port was not active
	NeighborMTUDiscards    // because the packet was too long for the next hop
	LifetimeDiscards       // because it had been in the switch for too long
	HOQDiscards            // because it had been at the head of its queue for too long
	LocalPhysicalErrors    // of RcvErrors, packets with a bad CRC or symbol
	MalformedPacketErrors  // with a bad length, version or lane
	BufferOverrunErrors    // that found no buffer
	DLIDMappingErrors      // of RcvSwitchRelayErrors, packets with no route
	VLMappingErrors        // with no lane
	LoopingErrors          // whose route leaves by the port that they came in by
	FECCorrectedBlocks     // blocks that Reed-Solomon FEC repaired, which is normal
	FECUncorrectableBlocks // those that it could not
	FECCorrectedSymbols    // symbols that it repaired
	numCounters
)

var counterNames = [numCounters]string{
	"xmit_bytes", "rcv_bytes", "xmit_packets", "rcv_packets", "xmit_wait",
	"unicast_xmit_packets", "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets",
	"symbol_errors", "link_error_recoveries", "link_downed", "rcv_errors", "rcv_remote_physical_errors",
	"rcv_switch_relay_errors", "xmit_discards", "xmit_constraint_errors", "rcv_constraint_errors",
	"link_integrity_errors", "buffer_overruns", "vl15_dropped", "qp1_dropped",
	"inactive_discards", "neighbor_mtu_discards", "lifetime_discards", "hoq_discards",
	"local_physical_errors", "malformed_packet_errors", "buffer_overrun_errors", "dlid_mapping_errors", "vl_mapping_errors", "looping_errors",
	"fec_corrected_blocks", "fec_uncorrectable_blocks", "fec_corrected_symbols",
}

// AllCounters returns every counter that is read by default, in order.
func AllCounters() []Counter { return mainCounters.list() }

// DetailCounters returns the counters that only [ReadConfig.Details] reads, in order.
func DetailCounters() []Counter { return detailCounters.list() }

// String returns the counter's name in snake_case.
func (c Counter) String() string {
	if c >= numCounters {
		return fmt.Sprintf("counter_%d", uint8(c))
	}
	return counterNames[c]
}

// IsError reports whether c counts faults or lost packets, rather than traffic or waiting.
// It is false for the details, which would count the same fault twice.
func (c Counter) IsError() bool { return c >= SymbolErrors && c <= QP1Dropped }

// unit is what one count of the hardware is worth. It is the same at every link width.
func (c Counter) unit() uint64 {
	if c == XmitBytes || c == RcvBytes {
		return 4
	}
	return 1
}

// A counterSet has a bit for each [Counter].
type counterSet uint64

var (
	mainCounters    = span(XmitBytes, QP1Dropped)
	discardDetails  = span(InactiveDiscards, HOQDiscards)
	rcvErrorDetails = span(LocalPhysicalErrors, LoopingErrors)
	fecCounters     = span(FECCorrectedBlocks, FECCorrectedSymbols)
	detailCounters  = discardDetails | rcvErrorDetails | fecCounters
)

func (s counterSet) list() (counters []Counter) {
	for c := range numCounters {
		if s.has(c) {
			counters = append(counters, c)
		}
	}
	return counters
}

func (s counterSet) has(c Counter) bool { return s>>c&1 != 0 }

// span returns the counters from first to last.
func span(first, last Counter) counterSet { return 1<<(last+1) - 1<<first }
