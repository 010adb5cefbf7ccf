package wire

// The bits of a performance agent's [ClassPortInfo].CapabilityMask.
const (
	PerfCapAllPorts       uint16 = 1 << 8  // a PortSelect of 255 means all ports
	PerfCapExtended       uint16 = 1 << 9  // [PortCountersExtended], up to the multicast counters
	PerfCapExtendedNoIETF uint16 = 1 << 10 // the same, without the unicast and multicast counters
	PerfCapXmitWait       uint16 = 1 << 12
	PerfCapRSFEC          uint16 = 1 << 14 // [PortExtendedSpeedsCounters] on links with Reed-Solomon FEC
	PerfCapQP1Dropped     uint16 = 1 << 15
)

// PerfCap2ExtendedErrors is the bit of a performance agent's
// [ClassPortInfo].CapabilityMask2 for the fields of [PortCountersExtended] from SymbolErrors on.
const PerfCap2ExtendedErrors uint32 = 1 << 1

// PortCounters holds the counters that every port has. Each stops at all ones.
// A Set clears those that the select fields name.
//
//wire:attribute class=Perf id=0x0012 size=44
type PortCounters struct {
	PortSelect              uint8  `wire:"8"`
	CounterSelect           uint16 `wire:"16,hex"` // from bit 0, SymbolErrors to RcvPackets without QP1Dropped
	SymbolErrors            uint16 `wire:"32"`
	LinkErrorRecoveries     uint8  `wire:"48"`
	LinkDowned              uint8  `wire:"56"`
	RcvErrors               uint16 `wire:"64"`
	RcvRemotePhysicalErrors uint16 `wire:"80"`
	RcvSwitchRelayErrors    uint16 `wire:"96"`
	XmitDiscards            uint16 `wire:"112"`
	XmitConstraintErrors    uint8  `wire:"128"`
	RcvConstraintErrors     uint8  `wire:"136"`
	CounterSelect2          uint8  `wire:"144,hex"` // XmitWait, QP1Dropped
	LinkIntegrityErrors     uint8  `wire:"152:4"`
	BufferOverruns          uint8  `wire:"156:4"`
	QP1Dropped              uint16 `wire:"160,name=qp1_dropped"`
	VL15Dropped             uint16 `wire:"176,name=vl15_dropped"`
	XmitData                uint32 `wire:"192"` // in units of 4 bytes, over all lanes
	RcvData                 uint32 `wire:"224"` // likewise
	XmitPackets             uint32 `wire:"256"`
	RcvPackets              uint32 `wire:"288"`
	XmitWait                uint32 `wire:"320"` // in ticks
}

// PortCountersExtended holds 64-bit counters. The agent's [ClassPortInfo] says
// which of them it has. A Set clears those that the select fields name.
//
//wire:attribute class=Perf id=0x001d size=184
type PortCountersExtended struct {
	PortSelect              uint8  `wire:"8"`
	CounterSelect           uint16 `wire:"16,hex"` // from bit 0, XmitData to MulticastRcvPackets
	CounterSelect2          uint32 `wire:"32,hex"` // from bit 0, SymbolErrors to QP1Dropped
	XmitData                uint64 `wire:"64"`     // in units of 4 bytes, over all lanes
	RcvData                 uint64 `wire:"128"`    // likewise
	XmitPackets             uint64 `wire:"192"`
	RcvPackets              uint64 `wire:"256"`
	UnicastXmitPackets      uint64 `wire:"320"`
	UnicastRcvPackets       uint64 `wire:"384"`
	MulticastXmitPackets    uint64 `wire:"448"`
	MulticastRcvPackets     uint64 `wire:"512"`
	SymbolErrors            uint64 `wire:"576"`
	LinkErrorRecoveries     uint64 `wire:"640"`
	LinkDowned              uint64 `wire:"704"`
	RcvErrors               uint64 `wire:"768"`
	RcvRemotePhysicalErrors uint64 `wire:"832"`
	RcvSwitchRelayErrors    uint64 `wire:"896"`
	XmitDiscards            uint64 `wire:"960"`
	XmitConstraintErrors    uint64 `wire:"1024"`
	RcvConstraintErrors     uint64 `wire:"1088"`
	LinkIntegrityErrors     uint64 `wire:"1152"`
	BufferOverruns          uint64 `wire:"1216"`
	VL15Dropped             uint64 `wire:"1280,name=vl15_dropped"`
	XmitWait                uint64 `wire:"1344"`
	QP1Dropped              uint64 `wire:"1408,name=qp1_dropped"`
}

// PortRcvErrorDetails gives the causes of a port's receive and relay errors.
// It is optional, and no capability bit tells of it.
//
//wire:attribute class=Perf id=0x0015 size=16
type PortRcvErrorDetails struct {
	PortSelect            uint8  `wire:"8"`
	CounterSelect         uint16 `wire:"16,hex"` // from bit 0, in the order of the fields
	LocalPhysicalErrors   uint16 `wire:"32"`
	MalformedPacketErrors uint16 `wire:"48"`
	BufferOverrunErrors   uint16 `wire:"64"`
	DLIDMappingErrors     uint16 `wire:"80,name=dlid_mapping_errors"`
	VLMappingErrors       uint16 `wire:"96,name=vl_mapping_errors"`
	LoopingErrors         uint16 `wire:"112"`
}

// PortXmitDiscardDetails gives the causes of a port's discards.
// It is optional, and no capability bit tells of it.
//
//wire:attribute class=Perf id=0x0016 size=12
type PortXmitDiscardDetails struct {
	PortSelect          uint8  `wire:"8"`
	CounterSelect       uint16 `wire:"16,hex"` // from bit 0, in the order of the fields
	InactiveDiscards    uint16 `wire:"32"`
	NeighborMTUDiscards uint16 `wire:"48,name=neighbor_mtu_discards"`
	LifetimeDiscards    uint16 `wire:"64"`
	HOQDiscards         uint16 `wire:"80,name=hoq_discards"`
}

// PortExtendedSpeedsCounters holds the totals of forward error correction. They mean
// something only if the agent has [PerfCapRSFEC] and the link [PortInfoExtended.UsesRSFEC].
//
//wire:attribute class=Perf id=0x001f size=152
type PortExtendedSpeedsCounters struct {
	PortSelect          uint8  `wire:"8"`
	CounterSelect       uint64 `wire:"64,hex"`
	CorrectedBlocks     uint32 `wire:"1120"`
	UncorrectableBlocks uint32 `wire:"1152"`
	CorrectedSymbols    uint32 `wire:"1184"`
}

// UsesRSFEC reports whether the link runs one of the two standard Reed-Solomon codes.
func (p *PortInfoExtended) UsesRSFEC() bool {
	const hasFECMode, rs528, rs544 = 1 << 0, 2, 4
	return p.CapabilityMask&hasFECMode != 0 && (p.FECModeActive == rs528 || p.FECModeActive == rs544)
}
