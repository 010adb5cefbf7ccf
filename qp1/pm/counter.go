package pm

import "fmt"

// A Counter is one of the things that a port counts.
type Counter uint8

// The counters. Those from SymbolErrors on count errors.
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
	numCounters
)

var counterNames = [numCounters]string{
	"xmit_bytes", "rcv_bytes", "xmit_packets", "rcv_packets", "xmit_wait",
	"unicast_xmit_packets", "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets",
	"symbol_errors", "link_error_recoveries", "link_downed", "rcv_errors", "rcv_remote_physical_errors",
	"rcv_switch_relay_errors", "xmit_discards", "xmit_constraint_errors", "rcv_constraint_errors",
	"link_integrity_errors", "buffer_overruns", "vl15_dropped", "qp1_dropped",
}

// AllCounters returns every counter, in order.
func AllCounters() []Counter {
	all := make([]Counter, numCounters)
	for c := range numCounters {
		all[c] = c
	}
	return all
}

// String returns the counter's name in snake_case.
func (c Counter) String() string {
	if c >= numCounters {
		return fmt.Sprintf("counter_%d", uint8(c))
	}
	return counterNames[c]
}

// IsError reports whether c counts faults or lost packets, rather than traffic or waiting.
func (c Counter) IsError() bool { return c >= SymbolErrors && c < numCounters }

// unit is what one count of the hardware is worth. It is the same at every link width.
func (c Counter) unit() uint64 {
	if c == XmitBytes || c == RcvBytes {
		return 4
	}
	return 1
}

// A counterSet has a bit for each [Counter].
type counterSet uint32

func (s counterSet) has(c Counter) bool { return s>>c&1 != 0 }

// span returns the counters from first to last.
func span(first, last Counter) counterSet { return 1<<(last+1) - 1<<first }
