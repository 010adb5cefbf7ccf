package sim

import (
	"math"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

const (
	perfVersion = 1
	perfDataAt  = 64
	allPorts    = 255
)

// The counters that the bits of each select field clear.
var (
	errorSelect = []pm.Counter{
		pm.SymbolErrors, pm.LinkErrorRecoveries, pm.LinkDowned, pm.RcvErrors, pm.RcvRemotePhysicalErrors, pm.RcvSwitchRelayErrors,
		pm.XmitDiscards, pm.XmitConstraintErrors, pm.RcvConstraintErrors, pm.LinkIntegrityErrors, pm.BufferOverruns, pm.VL15Dropped,
	}
	optionalSelect = []pm.Counter{pm.XmitWait, pm.QP1Dropped}
	trafficSelect  = []pm.Counter{
		pm.XmitBytes, pm.RcvBytes, pm.XmitPackets, pm.RcvPackets,
		pm.UnicastXmitPackets, pm.UnicastRcvPackets, pm.MulticastXmitPackets, pm.MulticastRcvPackets,
	}
)

// answerPerf turns a Get or a Set for the performance agent of an end port into its response.
func answerPerf(end *port, h mad.Header, frame *frame) {
	status, data, set := mad.StatusUnsupportedAttr, frame[perfDataAt:], h.Method == mad.Set
	switch {
	case h.Version != perfVersion:
		status = mad.StatusBadVersion
	case h.Attr == wire.AttrClassPortInfo && !set:
		info := end.node.perfInfo()
		info.Put(data)
		status = 0
	case h.Attr == wire.AttrPortCounters:
		status = end.basicCounters(set, data)
	case h.Attr == wire.AttrPortCountersExtended && end.node.counterModel != Counters32:
		status = end.extendedCounters(set, data)
	case h.Attr == wire.AttrPortXmitDiscardDetails && end.node.counterModel != Counters32:
		status = end.discardDetails(set, data)
	case h.Attr == wire.AttrPortRcvErrorDetails && end.node.counterModel != Counters32:
		status = end.rcvErrorDetails(set, data)
	case h.Attr == wire.AttrPortExtendedSpeedsCounters && end.node.counterModel != Counters32 && !set:
		status = end.fecCounters(data)
	}
	h.Reply(status).Put(frame[:])
}

func (n *node) perfInfo() wire.ClassPortInfo {
	info := wire.ClassPortInfo{BaseVersion: 1, ClassVersion: perfVersion, RespTime: firmwareRespTime}
	if n.isSwitch {
		info.CapabilityMask = wire.PerfCapAllPorts
	}
	if n.counterModel != Counters32 {
		info.CapabilityMask |= wire.PerfCapExtended | wire.PerfCapXmitWait | wire.PerfCapRSFEC
	}
	if n.counterModel == Counters64 {
		info.CapabilityMask |= wire.ClassCapHasMask2 | wire.PerfCapQP1Dropped
		info.CapabilityMask2 = wire.PerfCap2ExtendedErrors
	}
	return info
}

// A selection holds the counters of the ports that a request names, as far as they have any.
type selection struct {
	ports [][]tally
	now   time.Time
}

// selectPorts reads a PortSelect. On a host, 0 means the port that was asked.
func (p *port) selectPorts(number uint8) (s selection, ok bool) {
	n := p.node
	add := func(p *port) {
		if tallies := n.fabric.tallies[p]; tallies != nil {
			s.ports, s.now = append(s.ports, tallies), time.Now()
		}
	}
	switch {
	case number == allPorts && n.isSwitch:
		for i := range n.ports {
			add(&n.ports[i])
		}
	case number == 0:
		add(p)
	case int(number) < len(n.ports):
		add(&n.ports[number])
	default:
		return s, false
	}
	return s, true
}

func (s selection) clear(counters []pm.Counter, mask uint32) {
	for bit, counter := range counters {
		for _, tallies := range s.ports {
			if mask>>bit&1 != 0 {
				tallies[counter].set(0)
			}
		}
	}
}

// count returns a counter in the hardware's units.
func (s selection) count(counter pm.Counter) (sum uint64) {
	for _, tallies := range s.ports {
		sum += min(tallies[counter].at(s.now), math.MaxUint64-sum)
	}
	if counter == pm.XmitBytes || counter == pm.RcvBytes {
		return sum / 4
	}
	return sum
}

// fill sets a field to a counter, or to all ones if that does not fit.
func fill[T uint8 | uint16 | uint32](field *T, s selection, counter pm.Counter) {
	*field = T(min(s.count(counter), uint64(^T(0))))
}

func (p *port) basicCounters(set bool, data []byte) mad.Status {
	var c wire.PortCounters
	_ = c.Decode(data)
	s, ok := p.selectPorts(c.PortSelect)
	if !ok {
		return mad.StatusInvalidValue
	}
	if set {
		s.clear(errorSelect, uint32(c.CounterSelect))
		s.clear(trafficSelect, uint32(c.CounterSelect>>len(errorSelect)))
		s.clear(optionalSelect, uint32(c.CounterSelect2))
	}
	fill(&c.SymbolErrors, s, pm.SymbolErrors)
	fill(&c.LinkErrorRecoveries, s, pm.LinkErrorRecoveries)
	fill(&c.LinkDowned, s, pm.LinkDowned)
	fill(&c.RcvErrors, s, pm.RcvErrors)
	fill(&c.RcvRemotePhysicalErrors, s, pm.RcvRemotePhysicalErrors)
	fill(&c.RcvSwitchRelayErrors, s, pm.RcvSwitchRelayErrors)
	fill(&c.XmitDiscards, s, pm.XmitDiscards)
	fill(&c.XmitConstraintErrors, s, pm.XmitConstraintErrors)
	fill(&c.RcvConstraintErrors, s, pm.RcvConstraintErrors)
	c.LinkIntegrityErrors = uint8(min(s.count(pm.LinkIntegrityErrors), 0xf))
	c.BufferOverruns = uint8(min(s.count(pm.BufferOverruns), 0xf))
	fill(&c.VL15Dropped, s, pm.VL15Dropped)
	fill(&c.XmitData, s, pm.XmitBytes)
	fill(&c.RcvData, s, pm.RcvBytes)
	fill(&c.XmitPackets, s, pm.XmitPackets)
	fill(&c.RcvPackets, s, pm.RcvPackets)
	c.XmitWait, c.QP1Dropped = 0, 0
	if p.node.counterModel != Counters32 {
		fill(&c.XmitWait, s, pm.XmitWait)
	}
	if p.node.counterModel == Counters64 {
		fill(&c.QP1Dropped, s, pm.QP1Dropped)
	}
	c.Put(data)
	return 0
}

func (p *port) extendedCounters(set bool, data []byte) mad.Status {
	var want wire.PortCountersExtended
	_ = want.Decode(data)
	s, ok := p.selectPorts(want.PortSelect)
	if !ok {
		return mad.StatusInvalidValue
	}
	var wide selection // of the counters that only the newest agents have here
	if p.node.counterModel == Counters64 {
		wide = s
	}
	if set {
		s.clear(trafficSelect, uint32(want.CounterSelect))
		wide.clear(errorSelect, want.CounterSelect2)
		wide.clear(optionalSelect, want.CounterSelect2>>len(errorSelect))
	}
	c := wire.PortCountersExtended{
		PortSelect: want.PortSelect, CounterSelect: want.CounterSelect, CounterSelect2: want.CounterSelect2,
		XmitData: s.count(pm.XmitBytes), RcvData: s.count(pm.RcvBytes),
		XmitPackets: s.count(pm.XmitPackets), RcvPackets: s.count(pm.RcvPackets),
		UnicastXmitPackets: s.count(pm.UnicastXmitPackets), UnicastRcvPackets: s.count(pm.UnicastRcvPackets),
		MulticastXmitPackets: s.count(pm.MulticastXmitPackets), MulticastRcvPackets: s.count(pm.MulticastRcvPackets),
		SymbolErrors: wide.count(pm.SymbolErrors), LinkErrorRecoveries: wide.count(pm.LinkErrorRecoveries),
		LinkDowned: wide.count(pm.LinkDowned), RcvErrors: wide.count(pm.RcvErrors),
		RcvRemotePhysicalErrors: wide.count(pm.RcvRemotePhysicalErrors), RcvSwitchRelayErrors: wide.count(pm.RcvSwitchRelayErrors),
		XmitDiscards: wide.count(pm.XmitDiscards), XmitConstraintErrors: wide.count(pm.XmitConstraintErrors),
		RcvConstraintErrors: wide.count(pm.RcvConstraintErrors), LinkIntegrityErrors: wide.count(pm.LinkIntegrityErrors),
		BufferOverruns: wide.count(pm.BufferOverruns), VL15Dropped: wide.count(pm.VL15Dropped),
		XmitWait: wide.count(pm.XmitWait), QP1Dropped: wide.count(pm.QP1Dropped),
	}
	c.Put(data)
	return 0
}
