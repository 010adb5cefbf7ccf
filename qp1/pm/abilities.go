package pm

import "github.com/madstack/madstack/mad/wire"

// abilities lists the counters that an agent has in each attribute.
type abilities struct {
	basic, extended counterSet
	details         counterSet // less those that it has turned out to lack
	sums            bool       // whether it can add up all its ports
}

func abilitiesOf(info *wire.ClassPortInfo) abilities {
	traffic, faults := span(XmitBytes, RcvPackets), span(SymbolErrors, VL15Dropped)
	if info.CapabilityMask&wire.PerfCapXmitWait != 0 {
		faults |= 1 << XmitWait
	}
	if info.CapabilityMask&wire.PerfCapQP1Dropped != 0 {
		faults |= 1 << QP1Dropped
	}
	a := abilities{basic: traffic | faults, details: detailCounters, sums: info.CapabilityMask&wire.PerfCapAllPorts != 0}
	if info.CapabilityMask&wire.PerfCapRSFEC == 0 {
		a.details &^= fecCounters
	}
	switch {
	case info.CapabilityMask&wire.PerfCapExtended != 0:
		a.extended = traffic | span(UnicastXmitPackets, MulticastRcvPackets)
	case info.CapabilityMask&wire.PerfCapExtendedNoIETF != 0:
		a.extended = traffic
	default:
		return a
	}
	if info.CapabilityMask2&wire.PerfCap2ExtendedErrors != 0 {
		a.extended |= faults
	}
	return a
}

// plan takes each wanted counter from the widest attribute that has it.
func (a abilities) plan(wanted counterSet) abilities {
	return abilities{basic: a.basic &^ a.extended & wanted, extended: a.extended & wanted}
}

// resets returns the Sets that clear all of a port's counters. They select none that the agent lacks.
func (a abilities) resets(port uint8) []wire.Attribute {
	basic := &wire.PortCounters{PortSelect: port, CounterSelect: 0xffff}
	if a.basic.has(XmitWait) {
		basic.CounterSelect2 |= 1 << 0
	}
	if a.basic.has(QP1Dropped) {
		basic.CounterSelect2 |= 1 << 1
	}
	if a.extended == 0 {
		return []wire.Attribute{basic}
	}
	extended := &wire.PortCountersExtended{PortSelect: port, CounterSelect: 0x0f}
	if a.extended.has(UnicastXmitPackets) {
		extended.CounterSelect |= 0xf0
	}
	if a.extended.has(SymbolErrors) {
		extended.CounterSelect2 = 0x0fff | uint32(basic.CounterSelect2)<<12
	}
	return []wire.Attribute{basic, extended}
}
