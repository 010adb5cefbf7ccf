package wire

import "github.com/madstack/madstack/mad"

// SAHeaderOffset is where the [SAHeader] starts in a MAD, after the RMPP header.
const SAHeaderOffset = 36

// SAHeader is the part of an SA MAD that comes just before the records.
//
//wire:layout size=20
type SAHeader struct {
	SMKey           mad.Key `wire:"0"`
	AttributeOffset uint16  `wire:"64"` // the stride of the records, in units of 8 bytes
	ComponentMask   Mask    `wire:"96,hex"`
}

// NodeRecord describes a switch, or one port of another node.
//
//wire:attribute class=SA id=0x0011 size=108 query=Node
type NodeRecord struct {
	LID         mad.LID `wire:"0,mask=0"`
	NodeInfo    `wire:"32,mask=2"`
	Description Text `wire:"352,mask=14"`
}

// PortInfoRecord describes a port.
//
//wire:attribute class=SA id=0x0012 size=68 query=Port
type PortInfoRecord struct {
	LID      mad.LID `wire:"0,mask=0"` // of port 0, for a switch's port
	Port     uint8   `wire:"16,mask=1"`
	Options  uint8   `wire:"24,mask=2,hex"`
	PortInfo `wire:"32,mask=3"`
}

// SLToVLRecord is the SL-to-VL table of a pair of ports.
//
//wire:attribute class=SA id=0x0013 size=16 query=SLToVL
type SLToVLRecord struct {
	LID         mad.LID `wire:"0,mask=0"`
	InPort      uint8   `wire:"16,mask=1"`
	OutPort     uint8   `wire:"24,mask=2"`
	SLToVLTable `wire:"64"`
}

// SwitchInfoRecord describes a switch. OpenSM filters it by LID alone.
//
//wire:attribute class=SA id=0x0014 size=24 query=Switch
type SwitchInfoRecord struct {
	LID        mad.LID `wire:"0,mask=0"`
	SwitchInfo `wire:"32,mask=2"`
}

// LinearFTRecord is a block of a switch's unicast forwarding table.
//
//wire:attribute class=SA id=0x0015 size=72 query=LFT
type LinearFTRecord struct {
	LID      mad.LID `wire:"0,mask=0"`
	Block    uint16  `wire:"16,mask=1"`
	LinearFT `wire:"64"`
}

// MulticastFTRecord is a block of a switch's multicast forwarding table.
//
//wire:attribute class=SA id=0x0017 size=72 query=MFT
type MulticastFTRecord struct {
	LID         mad.LID `wire:"0,mask=0"`
	Position    uint8   `wire:"16:4,mask=1"` // the first port, divided by 16
	Block       uint16  `wire:"23:9,mask=3"`
	MulticastFT `wire:"64"`
}

// SMInfoRecord describes a subnet manager.
//
//wire:attribute class=SA id=0x0018 size=25 query=SM
type SMInfoRecord struct {
	LID    mad.LID `wire:"0,mask=0"`
	SMInfo `wire:"32,mask=2"`
}

// LinkRecord is one direction of a cable.
//
//wire:attribute class=SA id=0x0020 size=6 query=Link
type LinkRecord struct {
	FromLID  mad.LID `wire:"0,mask=0"`
	FromPort uint8   `wire:"16,mask=1"`
	ToPort   uint8   `wire:"24,mask=2"`
	ToLID    mad.LID `wire:"32,mask=3"`
}

// GUIDInfoRecord is a block of a port's GUID table.
//
//wire:attribute class=SA id=0x0030 size=72 query=GUIDs
type GUIDInfoRecord struct {
	LID      mad.LID `wire:"0,mask=0"`
	Block    uint8   `wire:"16,mask=1"`
	GUIDInfo `wire:"64,mask=4"`
}

// LeaseForever is the lease of a [ServiceRecord] that never expires.
const LeaseForever = 0xffffffff

// ServiceRecord advertises a service. ID, GID and PKey identify it.
//
//wire:attribute class=SA id=0x0031 size=176 query=Service
type ServiceRecord struct {
	ID     uint64    `wire:"0,mask=0,hex"`
	GID    mad.GID   `wire:"64,mask=1"`
	PKey   mad.PKey  `wire:"192,mask=2"`
	Lease  uint32    `wire:"224,mask=4"` // in seconds
	Key    [16]byte  `wire:"256,mask=5,hex,secret"`
	Name   Text      `wire:"384,mask=6"`
	Data8  [16]uint8 `wire:"896,mask=7"`
	Data16 [8]uint16 `wire:"1024,mask=23"`
	Data32 [4]uint32 `wire:"1152,mask=31"`
	Data64 [2]uint64 `wire:"1280,mask=35,hex"`
}

// PKeyTableRecord is a block of a port's P_Key table. OpenSM answers with Block
// in its host's byte order, so from x86 block 1 reads as 256.
//
//wire:attribute class=SA id=0x0033 size=72 query=PKeys
type PKeyTableRecord struct {
	LID       mad.LID `wire:"0,mask=0"`
	Block     uint16  `wire:"16,mask=1"`
	Port      uint8   `wire:"32,mask=2"`
	PKeyTable `wire:"64"`
}

// PathRecord says how one port can reach another.
//
//wire:attribute class=SA id=0x0035 size=64 query=Path
type PathRecord struct {
	ServiceID        uint64   `wire:"0,mask=0-1,hex"`
	DGID             mad.GID  `wire:"64,mask=2"`
	SGID             mad.GID  `wire:"192,mask=3"`
	DLID             mad.LID  `wire:"320,mask=4"`
	SLID             mad.LID  `wire:"336,mask=5"`
	RawTraffic       bool     `wire:"352,mask=6"`
	FlowLabel        uint32   `wire:"356:20,mask=8"`
	HopLimit         uint8    `wire:"376,mask=9"`
	TrafficClass     uint8    `wire:"384,mask=10"`
	Reversible       bool     `wire:"392,mask=11"`
	NumbPath         uint8    `wire:"393:7,mask=12"` // in a query, the most paths wanted for each pair
	PKey             mad.PKey `wire:"400,mask=13"`
	QoSClass         uint16   `wire:"416:12,mask=14"`
	SL               mad.SL   `wire:"428:4,mask=15"`
	MTUSelector      Selector `wire:"432:2,mask=16"`
	MTU              MTU      `wire:"434:6,mask=17"`
	RateSelector     Selector `wire:"440:2,mask=18"`
	Rate             Rate     `wire:"442:6,mask=19"`
	LifetimeSelector Selector `wire:"448:2,mask=20"`
	Lifetime         TimeCode `wire:"450:6,mask=21"`
	Preference       uint8    `wire:"456,mask=22"`
}

// VLArbRecord is a block of a port's arbitration table.
//
//wire:attribute class=SA id=0x0036 size=72 query=VLArb
type VLArbRecord struct {
	LID        mad.LID `wire:"0,mask=0"`
	Port       uint8   `wire:"16,mask=1"`
	Block      uint8   `wire:"24,mask=2"`
	VLArbTable `wire:"64"`
}

// MCMemberRecord describes a multicast group, and one port's membership of it.
//
//wire:attribute class=SA id=0x0038 size=52 query=Member
type MCMemberRecord struct {
	MGID             mad.GID   `wire:"0,mask=0"`
	PortGID          mad.GID   `wire:"128,mask=1"`
	QKey             uint32    `wire:"256,mask=2,hex"`
	MLID             mad.LID   `wire:"288,mask=3,hex"`
	MTUSelector      Selector  `wire:"304:2,mask=4"`
	MTU              MTU       `wire:"306:6,mask=5"`
	TrafficClass     uint8     `wire:"312,mask=6"`
	PKey             mad.PKey  `wire:"320,mask=7"`
	RateSelector     Selector  `wire:"336:2,mask=8"`
	Rate             Rate      `wire:"338:6,mask=9"`
	LifetimeSelector Selector  `wire:"344:2,mask=10"`
	Lifetime         TimeCode  `wire:"346:6,mask=11"`
	SL               mad.SL    `wire:"352:4,mask=12"`
	FlowLabel        uint32    `wire:"356:20,mask=13"`
	HopLimit         uint8     `wire:"376,mask=14"`
	Scope            uint8     `wire:"384:4,mask=15"`
	JoinState        JoinState `wire:"388:4,mask=16"`
	ProxyJoin        bool      `wire:"392,mask=17,alias=399"` // OpenSM on x86 sets the byte's other end
}

// MultiPathRecord asks for paths between two sets of ports. The answer is a
// table of [PathRecord].
//
//wire:attribute class=SA id=0x003a size=200 query=MultiPath
type MultiPathRecord struct {
	RawTraffic       bool        `wire:"0,mask=0"`
	FlowLabel        uint32      `wire:"4:20,mask=2"`
	HopLimit         uint8       `wire:"24,mask=3"`
	TrafficClass     uint8       `wire:"32,mask=4"`
	Reversible       bool        `wire:"40,mask=5"`
	NumbPath         uint8       `wire:"41:7,mask=6"`
	PKey             mad.PKey    `wire:"48,mask=7"`
	QoSClass         uint16      `wire:"64:12,mask=8"`
	SL               mad.SL      `wire:"76:4,mask=9"`
	MTUSelector      Selector    `wire:"80:2,mask=10"`
	MTU              MTU         `wire:"82:6,mask=11"`
	RateSelector     Selector    `wire:"88:2,mask=12"`
	Rate             Rate        `wire:"90:6,mask=13"`
	LifetimeSelector Selector    `wire:"96:2,mask=14"`
	Lifetime         TimeCode    `wire:"98:6,mask=15"`
	ServiceIDHigh    uint8       `wire:"104,mask=16,hex"` // the top 8 bits
	Independence     uint8       `wire:"112:2,mask=17"`
	SGIDCount        uint8       `wire:"120,mask=19"`
	DGIDCount        uint8       `wire:"128,mask=20"`
	ServiceIDLow     uint64      `wire:"136:56,mask=21,hex"` // the low 56 bits
	GIDs             [11]mad.GID `wire:"192"`                // the sources, then the destinations
}

// InformInfoRecord is a subscription to notices.
//
//wire:attribute class=SA id=0x00f3 size=60 query=Subscription
type InformInfoRecord struct {
	SubscriberGID mad.GID `wire:"0,mask=0"`
	Enum          uint16  `wire:"128,mask=1"`
	InformInfo    `wire:"192,mask=3"`
}
