package wire

import "github.com/madstack/madstack/mad"

// A NoticeType is the gravity of a notice.
type NoticeType uint16

// The types of notice. AnyNoticeType is for subscriptions.
const (
	NoticeFatal NoticeType = iota
	NoticeUrgent
	NoticeSecurity
	NoticeSubnetManagement
	NoticeInfo
	AnyNoticeType NoticeType = 0xffff
)

var noticeTypeNames = enumNames{"Fatal", "Urgent", "Security", "SubnetManagement", "Info"}

// String returns the type's name, or its number.
func (t NoticeType) String() string { return string(noticeTypeNames.appendName(nil, uint64(t))) }

// A Producer is the kind of entity that raises a generic notice.
type Producer uint32

// The producers. AnyProducer is for subscriptions.
const (
	ProducerCA Producer = iota + 1
	ProducerSwitch
	ProducerRouter
	ProducerClassManager
	AnyProducer Producer = 0xffffff
)

var producerNames = enumNames{ProducerCA: "CA", "Switch", "Router", "ClassManager"}

// String returns the producer's name, or its number.
func (p Producer) String() string { return string(producerNames.appendName(nil, uint64(p))) }

// A TrapNumber is the event that a generic notice reports.
type TrapNumber uint16

// The events of subnet management. AnyTrap is for subscriptions.
const (
	TrapGIDUp               TrapNumber = 64
	TrapGIDDown             TrapNumber = 65
	TrapGroupCreated        TrapNumber = 66
	TrapGroupDeleted        TrapNumber = 67
	TrapLinkState           TrapNumber = 128
	TrapLinkIntegrity       TrapNumber = 129
	TrapBufferOverrun       TrapNumber = 130
	TrapFlowControlWatchdog TrapNumber = 131
	TrapLocalChange         TrapNumber = 144
	TrapSystemImage         TrapNumber = 145
	TrapBadMKey             TrapNumber = 256
	TrapBadPKey             TrapNumber = 257
	TrapBadQKey             TrapNumber = 258
	TrapSwitchBadPKey       TrapNumber = 259
	AnyTrap                 TrapNumber = 0xffff
)

// Details is the decoded data of a [Notice]: a [*GIDDetails],
// [*LinkStateDetails], [*PortErrorDetails], [*LocalChangeDetails] or
// [*SystemImageDetails]. Its methods are those of [Attribute].
type Details interface {
	Put(b []byte)
	Decode(b []byte) error
	Fields() []Field
}

// GIDDetails names the port or the multicast group of traps 64 to 67.
//
//wire:layout size=54
type GIDDetails struct {
	GID mad.GID `wire:"48"`
}

// LinkStateDetails names the switch of trap 128.
//
//wire:layout size=54
type LinkStateDetails struct {
	LID mad.LID `wire:"0"`
}

// PortErrorDetails names the port of traps 129 to 131.
//
//wire:layout size=54
type PortErrorDetails struct {
	LID  mad.LID `wire:"16"`
	Port uint8   `wire:"32"`
}

// LocalChangeDetails says what changed at the port of trap 144.
//
//wire:layout size=54
type LocalChangeDetails struct {
	LID             mad.LID  `wire:"16"`
	OtherChanges    bool     `wire:"47"` // ChangeFlags is valid
	CapabilityMask  CapMask  `wire:"48,hex"`
	ChangeFlags     uint16   `wire:"80,hex"` // bit 0: the node description
	CapabilityMask2 CapMask2 `wire:"96,hex"`
}

// SystemImageDetails gives the new system image GUID of trap 145.
//
//wire:layout size=54
type SystemImageDetails struct {
	LID             mad.LID  `wire:"16"`
	SystemImageGUID mad.GUID `wire:"48"`
}

// Details decodes the data of a subnet management notice. It returns nil for a
// vendor's notice, and for a trap that has no [Details] type.
func (x *Notice) Details() Details {
	var d Details
	switch x.Trap {
	case TrapGIDUp, TrapGIDDown, TrapGroupCreated, TrapGroupDeleted:
		d = new(GIDDetails)
	case TrapLinkState:
		d = new(LinkStateDetails)
	case TrapLinkIntegrity, TrapBufferOverrun, TrapFlowControlWatchdog:
		d = new(PortErrorDetails)
	case TrapLocalChange:
		d = new(LocalChangeDetails)
	case TrapSystemImage:
		d = new(SystemImageDetails)
	}
	if !x.IsGeneric || d == nil || d.Decode(x.Data[:]) != nil {
		return nil
	}
	return d
}

// SetDetails encodes d as the notice's data.
func (x *Notice) SetDetails(d Details) { d.Put(x.Data[:]) }
