package wire

import "github.com/madstack/madstack/mad"

// NodeDescription is the name that a node gives itself.
//
//wire:attribute class=SubnLID id=0x0010 size=64
type NodeDescription struct {
	Description Text `wire:"0"`
}

// NodeInfo identifies a node, and the port through which it was asked.
//
//wire:attribute class=SubnLID id=0x0011 size=40
type NodeInfo struct {
	BaseVersion     uint8    `wire:"0,mask=0"`
	ClassVersion    uint8    `wire:"8,mask=1"`
	NodeType        NodeType `wire:"16,mask=2"`
	NumPorts        uint8    `wire:"24,mask=3"` // not counting a switch's port 0
	SystemImageGUID mad.GUID `wire:"32,mask=4"`
	NodeGUID        mad.GUID `wire:"96,mask=5"`
	PortGUID        mad.GUID `wire:"160,mask=6"`
	PartitionCap    uint16   `wire:"224,mask=7"`
	DeviceID        uint16   `wire:"240,mask=8,hex"`
	Revision        uint32   `wire:"256,mask=9,hex"`
	LocalPort       uint8    `wire:"288,mask=10"` // where the request came in
	VendorID        mad.OUI  `wire:"296:24,mask=11,hex"`
}

// SwitchInfo holds the capacities and settings of a switch.
//
//wire:attribute class=SubnLID id=0x0012 size=20
type SwitchInfo struct {
	LinearFDBCap                   uint16   `wire:"0,mask=0"`
	RandomFDBCap                   uint16   `wire:"16,mask=1"`
	MulticastFDBCap                uint16   `wire:"32,mask=2"`
	LinearFDBTop                   mad.LID  `wire:"48,mask=3"`
	DefaultPort                    uint8    `wire:"64,mask=4"`
	DefaultMulticastPrimaryPort    uint8    `wire:"72,mask=5"`
	DefaultMulticastNotPrimaryPort uint8    `wire:"80,mask=6"`
	Lifetime                       TimeCode `wire:"88:5,mask=7"`
	PortStateChange                bool     `wire:"93,mask=8"` // a Set of true clears it
	OptimizedSLToVL                uint8    `wire:"94:2,mask=9,name=optimized_sl_to_vl"`
	LIDsPerPort                    uint16   `wire:"96,mask=10"`
	PartitionEnforcementCap        uint16   `wire:"112,mask=11"`
	InboundEnforcementCap          bool     `wire:"128,mask=12"`
	OutboundEnforcementCap         bool     `wire:"129,mask=13"`
	FilterRawInboundCap            bool     `wire:"130,mask=14"`
	FilterRawOutboundCap           bool     `wire:"131,mask=15"`
	EnhancedPort0                  bool     `wire:"132,mask=16"`
	MulticastFDBTop                mad.LID  `wire:"144,hex"`
}

// GUIDInfo is the block of a port's GUID table that the modifier numbers.
//
//wire:attribute class=SubnLID id=0x0014 size=64
type GUIDInfo struct {
	GUIDs [8]mad.GUID `wire:"0,mask=0"`
}

// PortInfo holds the state and settings of the port that the modifier numbers.
// On a switch, only port 0 has an M_Key, a LID and capability masks.
//
//wire:attribute class=SubnLID id=0x0015 size=64
type PortInfo struct {
	MKey                         mad.Key       `wire:"0,mask=0"`
	GIDPrefix                    mad.GIDPrefix `wire:"64,mask=1"`
	BaseLID                      mad.LID       `wire:"128,mask=2"`
	SMLID                        mad.LID       `wire:"144,mask=3,name=sm_lid"`
	CapabilityMask               CapMask       `wire:"160,mask=4,hex"`
	DiagCode                     uint16        `wire:"192,mask=5,hex"`
	MKeyLeasePeriod              uint16        `wire:"208,mask=6"` // in seconds
	LocalPort                    uint8         `wire:"224,mask=7"` // where the request came in
	LinkWidthEnabled             Width         `wire:"232,mask=8"`
	LinkWidthSupported           Width         `wire:"240,mask=9"`
	LinkWidthActive              Width         `wire:"248,mask=10"`
	LinkSpeedSupported           uint8         `wire:"256:4,mask=11,hex"` // see [PortInfo.Speeds]
	State                        mad.PortState `wire:"260:4,mask=12"`
	PhysState                    PhysState     `wire:"264:4,mask=13"`
	LinkDownDefaultState         PhysState     `wire:"268:4,mask=14"`
	MKeyProtectBits              uint8         `wire:"272:2,mask=15"`
	LMC                          uint8         `wire:"277:3,mask=17"`
	LinkSpeedActive              uint8         `wire:"280:4,mask=18,hex"`
	LinkSpeedEnabled             uint8         `wire:"284:4,mask=19,hex"`
	NeighborMTU                  MTU           `wire:"288:4,mask=20"`
	SMSL                         mad.SL        `wire:"292:4,mask=21,name=sm_sl"`
	VLCap                        uint8         `wire:"296:4,mask=22"` // 1 to 5 stand for 1, 2, 4, 8 and 15 data VLs
	InitType                     uint8         `wire:"300:4,mask=23,hex"`
	VLHighLimit                  uint8         `wire:"304,mask=24"`
	VLArbHighCap                 uint8         `wire:"312,mask=25"`
	VLArbLowCap                  uint8         `wire:"320,mask=26"`
	InitTypeReply                uint8         `wire:"328:4,mask=27,hex"`
	MTUCap                       MTU           `wire:"332:4,mask=28"`
	VLStallCount                 uint8         `wire:"336:3,mask=29"`
	HOQLife                      TimeCode      `wire:"339:5,mask=30"`
	OperationalVLs               uint8         `wire:"344:4,mask=31"` // coded as VLCap is
	PartitionEnforcementInbound  bool          `wire:"348,mask=32"`
	PartitionEnforcementOutbound bool          `wire:"349,mask=33"`
	FilterRawInbound             bool          `wire:"350,mask=34"`
	FilterRawOutbound            bool          `wire:"351,mask=35"`
	MKeyViolations               uint16        `wire:"352,mask=36"`
	PKeyViolations               uint16        `wire:"368,mask=37"`
	QKeyViolations               uint16        `wire:"384,mask=38"`
	GUIDCap                      uint8         `wire:"400,mask=39"`
	ClientReregister             bool          `wire:"408,mask=40"`
	MulticastPKeyTrapSuppression uint8         `wire:"409:2"`
	SubnetTimeout                TimeCode      `wire:"411:5,mask=42"`
	RespTime                     TimeCode      `wire:"419:5,mask=44"`
	LocalPhyErrors               uint8         `wire:"424:4,mask=45"` // a threshold, not a count
	OverrunErrors                uint8         `wire:"428:4,mask=46"` // a threshold, not a count
	MaxCreditHint                uint16        `wire:"432,mask=47"`
	LinkSpeedExtActive2          uint8         `wire:"449:2,hex"`
	LinkSpeedExtSupported2       uint8         `wire:"451:2,hex"`
	LinkSpeedExtEnabled2         uint8         `wire:"453:3,hex"`
	LinkRoundTripLatency         uint32        `wire:"456:24,mask=49"`
	CapabilityMask2              CapMask2      `wire:"480,mask=50,hex"`
	LinkSpeedExtActive           uint8         `wire:"496:4,mask=51,hex"`
	LinkSpeedExtSupported        uint8         `wire:"500:4,mask=52,hex"`
	LinkSpeedExtEnabled          uint8         `wire:"507:5,mask=54,hex"`
}

// PKeyTable is a block of a port's P_Key table. The modifier has the block in
// its low half and, on a switch, the port in its high half.
//
//wire:attribute class=SubnLID id=0x0016 size=64
type PKeyTable struct {
	PKeys [32]mad.PKey `wire:"0"`
}

// SLToVLTable gives the virtual lane of each service level. On a switch, the
// modifier is the input port times 256 plus the output port.
//
//wire:attribute class=SubnLID id=0x0017 size=8
type SLToVLTable struct {
	VLs [16]uint8 `wire:"0:4"`
}

// VLArbTable is a block of a port's arbitration table. The modifier has the
// block, from 1 to 4, in its high half and the port in its low half.
//
//wire:attribute class=SubnLID id=0x0018 size=64
type VLArbTable struct {
	Entries [32]VLArbEntry `wire:"0:16"`
}

// A VLArbEntry gives a virtual lane its turn.
type VLArbEntry struct {
	VL     uint8 `wire:"4:4,name=vls"`
	Weight uint8 `wire:"8,name=weights"` // in units of 64 bytes
}

// LinearFT is a block of a switch's unicast forwarding table: the output ports
// of the 64 LIDs from 64 times the modifier.
//
//wire:attribute class=SubnLID id=0x0019 size=64
type LinearFT struct {
	Ports [64]uint8 `wire:"0"` // 255 for no route
}

// RandomFT is the block of a switch's random forwarding table that the modifier numbers.
//
//wire:attribute class=SubnLID id=0x001a size=64
type RandomFT struct {
	Entries [16]RandomFTEntry `wire:"0:32"`
}

// A RandomFTEntry routes one range of LIDs.
type RandomFTEntry struct {
	LID   mad.LID `wire:"0,name=lids"`
	Valid bool    `wire:"16"`
	LMC   uint8   `wire:"17:3,name=lmcs"`
	Port  uint8   `wire:"24,name=ports"`
}

// MulticastFT is a block of a switch's multicast forwarding table: 16 ports of
// 32 LIDs. The modifier's top 4 bits choose the ports, and its low 9 the LIDs.
//
//wire:attribute class=SubnLID id=0x001b size=64
type MulticastFT struct {
	PortMasks [32]uint16 `wire:"0,hex"`
}

// SMInfo is how subnet managers find and watch one another.
//
//wire:attribute class=SubnLID id=0x0020 size=21
type SMInfo struct {
	GUID          mad.GUID `wire:"0,mask=0"`
	SMKey         mad.Key  `wire:"64,mask=1"`
	ActivityCount uint32   `wire:"128,mask=2"`
	Priority      uint8    `wire:"160:4,mask=3"`
	State         SMState  `wire:"164:4,mask=4"`
}

// VendorDiag is one link in a chain of vendor-defined diagnostic data.
//
//wire:attribute class=SubnLID id=0x0030 size=64
type VendorDiag struct {
	NextIndex uint16   `wire:"0"`
	Data      [62]byte `wire:"16,hex"`
}

// LEDInfo controls the light that helps to find a node.
//
//wire:attribute class=SubnLID id=0x0031 size=4
type LEDInfo struct {
	On bool `wire:"0"`
}

// PortInfoExtended holds a port's forward error correction modes. A port has
// it if it has [Cap2PortInfoExtended].
//
//wire:attribute class=SubnLID id=0x0033 size=64
type PortInfoExtended struct {
	CapabilityMask      uint32 `wire:"0,hex"`
	FECModeActive       uint16 `wire:"32"`
	FDRFECModeSupported uint16 `wire:"48,hex,name=fdr_fec_mode_supported"`
	FDRFECModeEnabled   uint16 `wire:"64,hex,name=fdr_fec_mode_enabled"`
	EDRFECModeSupported uint16 `wire:"80,hex,name=edr_fec_mode_supported"`
	EDRFECModeEnabled   uint16 `wire:"96,hex,name=edr_fec_mode_enabled"`
	HDRFECModeSupported uint16 `wire:"112,hex,name=hdr_fec_mode_supported"`
	HDRFECModeEnabled   uint16 `wire:"128,hex,name=hdr_fec_mode_enabled"`
	NDRFECModeSupported uint16 `wire:"144,hex,name=ndr_fec_mode_supported"`
	NDRFECModeEnabled   uint16 `wire:"160,hex,name=ndr_fec_mode_enabled"`
}

// MellanoxPortInfo is Mellanox's ExtendedPortInfo, the only place that tells
// FDR10 from QDR: see [MellanoxPortInfo.Refine].
//
//wire:attribute class=SubnLID id=0xff90 size=64
type MellanoxPortInfo struct {
	StateChangeEnable  uint8 `wire:"24,hex"`
	LinkSpeedSupported uint8 `wire:"56,hex"`
	LinkSpeedEnabled   uint8 `wire:"88,hex"`
	LinkSpeedActive    uint8 `wire:"120,hex"`
}
