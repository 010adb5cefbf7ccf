package pm

import (
	"math"
	"time"

	"github.com/madstack/madstack/mad/wire"
)

// Counters is one reading of a port, or the growth between two. The zero value supports no counter.
type Counters struct {
	// Time is when the reading arrived.
	Time time.Time

	counts               counts // in the hardware's units
	supported, saturated counterSet
}

// Value returns a counter, and whether the reading has it.
func (c Counters) Value(counter Counter) (value uint64, supported bool) {
	switch {
	case !c.supported.has(counter):
		return 0, false
	case c.overflows(counter):
		return math.MaxUint64, true
	}
	return c.counts.get(counter) * counter.unit(), true
}

// Saturated reports whether a counter has stopped at its limit, so that its value is only a lower bound.
func (c Counters) Saturated(counter Counter) bool {
	return c.supported.has(counter) && (c.saturated.has(counter) || c.overflows(counter))
}

// Set makes [Counters.Value] and [Counters.Saturated] report what an earlier reading
// did, so that a saved one can be restored. Bytes are rounded down to the four that
// hardware counts at a time. An unknown counter is ignored.
func (c *Counters) Set(counter Counter, value uint64, saturated bool) {
	if counter >= numCounters {
		return
	}
	if value != math.MaxUint64 { // which stands for an overflow in any unit
		value /= counter.unit()
	}
	c.counts.set(counter, value)
	c.supported |= 1 << counter
	c.saturated &^= 1 << counter
	if saturated {
		c.saturated |= 1 << counter
	}
}

func (c *Counters) overflows(counter Counter) bool {
	return c.counts.get(counter) > math.MaxUint64/counter.unit()
}

// Since returns the growth of the counters that both c and an earlier reading
// have. One that fell was reset in between, and has grown by its present value.
// The growth of a saturated counter is marked as saturated too.
func (c Counters) Since(earlier Counters) Counters {
	c.supported &= earlier.supported
	for counter := range numCounters {
		if now, before := c.counts.get(counter), earlier.counts.get(counter); now >= before {
			c.counts.set(counter, now-before)
		}
	}
	return c
}

// store takes a count from a field of the given width, if it is one of those wanted.
func (c *Counters) store(wanted counterSet, counter Counter, count uint64, bits int) {
	if !wanted.has(counter) {
		return
	}
	c.counts.set(counter, count)
	c.supported |= 1 << counter
	if count == math.MaxUint64>>(64-bits) {
		c.saturated |= 1 << counter
	}
}

func (c *Counters) storeBasic(wanted counterSet, w *wire.PortCounters) {
	c.store(wanted, XmitBytes, uint64(w.XmitData), 32)
	c.store(wanted, RcvBytes, uint64(w.RcvData), 32)
	c.store(wanted, XmitPackets, uint64(w.XmitPackets), 32)
	c.store(wanted, RcvPackets, uint64(w.RcvPackets), 32)
	c.store(wanted, XmitWait, uint64(w.XmitWait), 32)
	c.store(wanted, SymbolErrors, uint64(w.SymbolErrors), 16)
	c.store(wanted, LinkErrorRecoveries, uint64(w.LinkErrorRecoveries), 8)
	c.store(wanted, LinkDowned, uint64(w.LinkDowned), 8)
	c.store(wanted, RcvErrors, uint64(w.RcvErrors), 16)
	c.store(wanted, RcvRemotePhysicalErrors, uint64(w.RcvRemotePhysicalErrors), 16)
	c.store(wanted, RcvSwitchRelayErrors, uint64(w.RcvSwitchRelayErrors), 16)
	c.store(wanted, XmitDiscards, uint64(w.XmitDiscards), 16)
	c.store(wanted, XmitConstraintErrors, uint64(w.XmitConstraintErrors), 8)
	c.store(wanted, RcvConstraintErrors, uint64(w.RcvConstraintErrors), 8)
	c.store(wanted, LinkIntegrityErrors, uint64(w.LinkIntegrityErrors), 4)
	c.store(wanted, BufferOverruns, uint64(w.BufferOverruns), 4)
	c.store(wanted, VL15Dropped, uint64(w.VL15Dropped), 16)
	c.store(wanted, QP1Dropped, uint64(w.QP1Dropped), 16)
}

func (c *Counters) storeExtended(wanted counterSet, w *wire.PortCountersExtended) {
	for counter, count := range [...]uint64{
		XmitBytes: w.XmitData, RcvBytes: w.RcvData, XmitPackets: w.XmitPackets, RcvPackets: w.RcvPackets, XmitWait: w.XmitWait,
		UnicastXmitPackets: w.UnicastXmitPackets, UnicastRcvPackets: w.UnicastRcvPackets,
		MulticastXmitPackets: w.MulticastXmitPackets, MulticastRcvPackets: w.MulticastRcvPackets,
		SymbolErrors: w.SymbolErrors, LinkErrorRecoveries: w.LinkErrorRecoveries, LinkDowned: w.LinkDowned,
		RcvErrors: w.RcvErrors, RcvRemotePhysicalErrors: w.RcvRemotePhysicalErrors, RcvSwitchRelayErrors: w.RcvSwitchRelayErrors,
		XmitDiscards: w.XmitDiscards, XmitConstraintErrors: w.XmitConstraintErrors, RcvConstraintErrors: w.RcvConstraintErrors,
		LinkIntegrityErrors: w.LinkIntegrityErrors, BufferOverruns: w.BufferOverruns,
		VL15Dropped: w.VL15Dropped, QP1Dropped: w.QP1Dropped,
	} {
		c.store(wanted, Counter(counter), count, 64)
	}
}
