package wire

// A CapMask is a set of a port's capabilities.
type CapMask uint32

// The bits of a CapMask.
const (
	CapIsSM CapMask = 2 << iota
	CapNotice
	CapTrap
	CapOptionalIPD
	CapAutomaticMigration
	CapSLMapping
	CapMKeyNVRAM
	CapPKeyNVRAM
	CapLEDInfo
	CapSMDisabled
	CapSystemImageGUID
	CapSwitchPKeyTrap
	CapCableInfo
	CapExtendedSpeeds
	CapHasMask2
	CapCM
	CapSNMPTunneling
	CapReinit
	CapDevMgt
	CapVendorClass
	CapDRNotice
	CapMaskNotice
	CapBootManagement
	CapLinkRoundTripLatency
	CapClientReregister
	CapOtherLocalChangesNotice
	CapSpeedWidthPairs
	CapVendorMADs
	CapMulticastPKeyTrapSuppression
	CapMulticastFDBTop
	CapHierarchyInfo
)

// A CapMask2 is a set of further capabilities. It counts only beside [CapHasMask2].
type CapMask2 uint16

// The bits of a CapMask2.
const (
	Cap2SetNodeDescription   CapMask2 = 1 << 0
	Cap2PortInfoExtended     CapMask2 = 1 << 1
	Cap2Virtualization       CapMask2 = 1 << 2
	Cap2SwitchPortStateTable CapMask2 = 1 << 3
	Cap2Width2x              CapMask2 = 1 << 4
	Cap2HDR                  CapMask2 = 1 << 5
	Cap2NDR                  CapMask2 = 1 << 10
	Cap2ExtendedSpeeds2      CapMask2 = 1 << 11
	Cap2XDR                  CapMask2 = 1 << 12
)

// The bits of [ClassPortInfo].CapabilityMask that all classes share, and those of the SA.
const (
	ClassCapTraps           uint16 = 1 << 0
	ClassCapNotices         uint16 = 1 << 1
	ClassCapHasMask2        uint16 = 1 << 2
	SACapOptionalRecords    uint16 = 1 << 8
	SACapMulticast          uint16 = 1 << 9
	SACapMultiPath          uint16 = 1 << 10
	SACapReinit             uint16 = 1 << 11
	SACapGIDScopedMultiPath uint16 = 1 << 12
	SACapPortMaskMatch      uint16 = 1 << 13
	SACapSpeedWidthPairs    uint16 = 1 << 14
	SACapPAServices         uint16 = 1 << 15
)

// The bits of the SA's [ClassPortInfo].CapabilityMask2.
const (
	SACap2UnpathRepath       uint32 = 1 << 0
	SACap2QoS                uint32 = 1 << 1
	SACap2ReversePathPKey    uint32 = 1 << 2
	SACap2MulticastFDBTop    uint32 = 1 << 3
	SACap2Hierarchy          uint32 = 1 << 4
	SACap2AliasGUIDs         uint32 = 1 << 5
	SACap2FullPortInfoRecord uint32 = 1 << 6
	SACap2ExtendedSpeeds     uint32 = 1 << 7
	SACap2MulticastServices  uint32 = 1 << 8
	SACap2CableInfo          uint32 = 1 << 9
	SACap2PortMask2Match     uint32 = 1 << 10
	SACap2PortInfoExtended   uint32 = 1 << 11
	SACap2SendOnlyFullMember uint32 = 1 << 12
	SACap2Width2x            uint32 = 1 << 13
	SACap2HDR                uint32 = 1 << 15
	SACap2NDR                uint32 = 1 << 17
)
