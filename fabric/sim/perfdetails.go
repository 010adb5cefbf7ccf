package sim

import (
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// fillDetails serves consecutive counters, each of which has a bit of mask that clears it.
func fillDetails[T uint16 | uint32](p *port, number uint8, set bool, mask uint16, first pm.Counter, fields ...*T) mad.Status {
	s, ok := p.selectPorts(number)
	if !ok {
		return mad.StatusInvalidValue
	}
	counters := allCounters[first:][:len(fields)]
	if set {
		s.clear(counters, uint32(mask))
	}
	for i, field := range fields {
		fill(field, s, counters[i])
	}
	return 0
}

func (p *port) discardDetails(set bool, data []byte) mad.Status {
	var c wire.PortXmitDiscardDetails
	_ = c.Decode(data)
	defer c.Put(data)
	return fillDetails(p, c.PortSelect, set, c.CounterSelect, pm.InactiveDiscards,
		&c.InactiveDiscards, &c.NeighborMTUDiscards, &c.LifetimeDiscards, &c.HOQDiscards)
}

func (p *port) rcvErrorDetails(set bool, data []byte) mad.Status {
	var c wire.PortRcvErrorDetails
	_ = c.Decode(data)
	defer c.Put(data)
	return fillDetails(p, c.PortSelect, set, c.CounterSelect, pm.LocalPhysicalErrors,
		&c.LocalPhysicalErrors, &c.MalformedPacketErrors, &c.BufferOverrunErrors, &c.DLIDMappingErrors, &c.VLMappingErrors, &c.LoopingErrors)
}

func (p *port) fecCounters(data []byte) mad.Status {
	var c wire.PortExtendedSpeedsCounters
	_ = c.Decode(data)
	defer c.Put(data)
	return fillDetails(p, c.PortSelect, false, 0, pm.FECCorrectedBlocks, &c.CorrectedBlocks, &c.UncorrectableBlocks, &c.CorrectedSymbols)
}

// portInfoExtended gives RS(544,514) to the links that cannot do without it, and no FEC to slower ones.
func (r *request) portInfoExtended() mad.Status {
	const hasFECMode, rs544 = 1 << 0, 4
	end, p := r.in.endPort(), r.infoPort()
	switch {
	case r.set || end.info.CapabilityMask2&wire.Cap2PortInfoExtended == 0:
		return mad.StatusUnsupportedAttr
	case p == nil:
		return mad.StatusInvalidValue
	}
	info := wire.PortInfoExtended{CapabilityMask: hasFECMode}
	if p.info.State > mad.PortDown && p.info.Speeds(&end.info).Active >= wire.HDR {
		info.FECModeActive = rs544
	}
	info.Put(r.data[:])
	return 0
}
