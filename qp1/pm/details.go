package pm

import (
	"errors"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// askDetails asks for the next attribute of details that a reading lacks, if there is one.
func (s *sweep) askDetails(a *agent, r *reading) (asked bool) {
	lacking := s.wanted & a.can.details &^ r.supported &^ r.refused
	switch {
	case lacking&discardDetails != 0:
		s.submit(request{agent: a, attr: wire.AttrPortXmitDiscardDetails, reading: r, take: discardDetails})
	case lacking&rcvErrorDetails != 0:
		s.submit(request{agent: a, attr: wire.AttrPortRcvErrorDetails, reading: r, take: rcvErrorDetails})
	case lacking&fecCounters != 0 && s.ports[r.index].RSFEC:
		s.submit(request{agent: a, attr: wire.AttrPortExtendedSpeedsCounters, reading: r, take: fecCounters})
	default:
		return false
	}
	return true
}

// lacksDetails reports whether err only says that the agent, or the port, does not count the details asked for.
func (s *sweep) lacksDetails(r request, err error) bool {
	if r.take&detailCounters == 0 {
		return false
	}
	if unsupported(err) {
		can := r.agent.can
		can.details &^= r.take
		s.learn(r.agent, can)
		return true
	}
	r.reading.refused |= r.take
	return errors.Is(err, mad.StatusInvalidValue)
}

func (c *Counters) storeDiscardDetails(w *wire.PortXmitDiscardDetails) {
	for i, count := range [...]uint16{w.InactiveDiscards, w.NeighborMTUDiscards, w.LifetimeDiscards, w.HOQDiscards} {
		c.store(discardDetails, InactiveDiscards+Counter(i), uint64(count), 16)
	}
}

func (c *Counters) storeRcvErrorDetails(w *wire.PortRcvErrorDetails) {
	for i, count := range [...]uint16{
		w.LocalPhysicalErrors, w.MalformedPacketErrors, w.BufferOverrunErrors, w.DLIDMappingErrors, w.VLMappingErrors, w.LoopingErrors,
	} {
		c.store(rcvErrorDetails, LocalPhysicalErrors+Counter(i), uint64(count), 16)
	}
}

func (c *Counters) storeFEC(w *wire.PortExtendedSpeedsCounters) {
	for i, count := range [...]uint32{w.CorrectedBlocks, w.UncorrectableBlocks, w.CorrectedSymbols} {
		c.store(fecCounters, FECCorrectedBlocks+Counter(i), uint64(count), 32)
	}
}
