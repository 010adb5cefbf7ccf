package mad

import (
	"math/bits"
	"time"

	"github.com/madstack/madstack/rmpp"
)

// A DropReason says why a [Service] discarded a packet.
type DropReason uint8

// The reasons to drop a packet.
const (
	DropMalformed    DropReason = iota // too short, or of an unknown base version
	DropDuplicate                      // a response, timeout report or segment that came twice, too late or beyond its window
	DropMismatched                     // a response whose TID is ours, but not its class, method or sender
	DropRepeated                       // a repeat of a request that is queued or being served, or whose reply is being sent
	DropUnhandled                      // a request with no handler
	DropStray                          // an RMPP packet that belongs to no transfer, or a control packet that tells its transfer nothing
	DropOverload                       // past one of the [Limits], a peer's share of it, or the pool's cap
	DropHandlerError                   // a request whose handler panicked, or failed without a [Status]
	DropSendError                      // an outgoing packet that the transport refused
)

var dropNames = [...]string{
	"malformed", "duplicate", "mismatched", "repeated", "unhandled", "stray", "overload", "handler_error", "send_error",
}

// String returns the reason in snake_case.
func (r DropReason) String() string {
	if int(r) >= len(dropNames) {
		return "unknown"
	}
	return dropNames[r]
}

// Stats counts what a [Service] has done since it began.
type Stats struct {
	Sent, Received uint64 // packets
	Calls          uint64 // that await a response
	Retries        uint64 // after a timeout or a broken transfer
	Resends        uint64 // at a [Resender]'s word
	Timeouts       uint64 // calls that ended with [ErrTimeout]
	Handled        uint64 // requests queued for a handler
	Drops          map[DropReason]uint64
	// RMPPSent and RMPPReceived count RMPP packets by type.
	RMPPSent, RMPPReceived map[rmpp.Type]uint64
	// Latency counts answered calls, from start to whole response: element i
	// those that took less than 2^i microseconds and fit no earlier element.
	// The last has no upper bound.
	Latency    []uint64
	LatencySum time.Duration
}

// counters is Stats in the form that the hot path updates.
type counters struct {
	Stats
	drops                  [len(dropNames)]uint64
	rmppSent, rmppReceived typeCounts
	latency                [26]uint64
}

type typeCounts [rmpp.Abort + 1]uint64

func (c *typeCounts) count(t rmpp.Type) {
	if t <= rmpp.Abort {
		c[t]++
	}
}

func (c *typeCounts) byType() map[rmpp.Type]uint64 {
	counts := map[rmpp.Type]uint64{}
	for t := rmpp.Data; t <= rmpp.Abort; t++ {
		counts[t] = c[t]
	}
	return counts
}

func (c *counters) observe(latency time.Duration) {
	latency = max(latency, 0)
	c.latency[min(bits.Len64(uint64(latency.Microseconds())), len(c.latency)-1)]++
	c.LatencySum += latency
}

// Stats returns a snapshot of the counters. Its maps have every key.
func (s *Service) Stats() Stats {
	e := s.lockUntimed()
	c := e.stats
	e.unlock()
	stats := c.Stats
	stats.RMPPSent, stats.RMPPReceived, stats.Latency = c.rmppSent.byType(), c.rmppReceived.byType(), c.latency[:]
	stats.Drops = map[DropReason]uint64{}
	for reason, n := range c.drops {
		stats.Drops[DropReason(reason)] = n
	}
	return stats
}

func (e *lockedEngine) drop(reason DropReason) { e.stats.drops[reason]++ }
