package wire

import "github.com/madstack/madstack/mad"

// The messages of the connection manager, in class version 2. In each, "local" means its sender.

// A CommID is one end's number for a connection.
type CommID uint32

// A RejectReason says why a connection was refused.
type RejectReason uint16

// The reasons that package cm gives. Peers may give others.
const (
	RejectNoQP             RejectReason = 1
	RejectNoResources      RejectReason = 3
	RejectTimeout          RejectReason = 4
	RejectBadServiceID     RejectReason = 8
	RejectBadTransportType RejectReason = 9
	RejectStaleConnection  RejectReason = 10
	RejectBadGID           RejectReason = 12
	RejectBadMTU           RejectReason = 26
	RejectConsumer         RejectReason = 28
)

var rejectReasonNames = enumNames{
	1: "NoQP", "NoEEC", "NoResources", "Timeout", "Unsupported", "BadCommID", "BadCommInstance", "BadServiceID",
	"BadTransportType", "StaleConnection", "NoRDC", "BadGID", "BadLID", "BadSL", "BadTrafficClass", "BadHopLimit",
	"BadPacketRate", "BadAlternateGID", "BadAlternateLID", "BadAlternateSL", "BadAlternateTrafficClass",
	"BadAlternateHopLimit", "BadAlternatePacketRate", "PortAndCMRedirect", "PortRedirect", "BadMTU",
	"TooFewResponderResources", "Consumer", "BadRNRRetry", "DuplicateCommID", "BadClassVersion", "BadFlowLabel",
	"BadAlternateFlowLabel",
}

// String returns the reason's name, or its number.
func (r RejectReason) String() string { return string(rejectReasonNames.appendName(nil, uint64(r))) }

// CMPath is a path as a [CMRequest] holds it.
//
//wire:layout size=44
type CMPath struct {
	LocalLID     mad.LID  `wire:"0"`
	RemoteLID    mad.LID  `wire:"16"`
	LocalGID     mad.GID  `wire:"32"`
	RemoteGID    mad.GID  `wire:"160"`
	FlowLabel    uint32   `wire:"288:20"`
	Rate         Rate     `wire:"314:6"`
	TrafficClass uint8    `wire:"320"`
	HopLimit     uint8    `wire:"328"`
	SL           mad.SL   `wire:"336:4"`
	SubnetLocal  bool     `wire:"340"`
	AckTimeout   TimeCode `wire:"344:5"`
}

// CMRequest (REQ) asks for a connection.
//
//wire:attribute class=CM id=0x0010 size=232
type CMRequest struct {
	LocalID               CommID   `wire:"0,hex"`
	VendorID              mad.OUI  `wire:"40:24"`
	ServiceID             uint64   `wire:"64,hex"`
	LocalCAGUID           mad.GUID `wire:"128,name=local_ca_guid"`
	LocalQKey             uint32   `wire:"224,hex"`
	LocalQPN              mad.QPN  `wire:"256:24"`
	ResponderResources    uint8    `wire:"280"`
	LocalEECN             uint32   `wire:"288:24"`
	InitiatorDepth        uint8    `wire:"312"`
	RemoteEECN            uint32   `wire:"320:24"`
	RemoteResponseTimeout TimeCode `wire:"344:5"`
	TransportType         uint8    `wire:"349:2"` // 0 is a reliable connection
	FlowControl           bool     `wire:"351"`
	StartingPSN           uint32   `wire:"352:24"`
	LocalResponseTimeout  TimeCode `wire:"376:5"`
	RetryCount            uint8    `wire:"381:3"`
	PKey                  mad.PKey `wire:"384"`
	MTU                   MTU      `wire:"400:4"`
	RDCExists             bool     `wire:"404"`
	RNRRetryCount         uint8    `wire:"405:3"`
	MaxCMRetries          uint8    `wire:"408:4"`
	SRQ                   bool     `wire:"412"`
	ExtendedTransportType uint8    `wire:"413:3"`
	CMPath                `wire:"416"`
	AlternatePath         [44]byte `wire:"768,hex"` // a [CMPath], present if its LocalLID is not zero
	PrivateData           [92]byte `wire:"1120,hex"`
}

// CMReceipt (MRA) asks the peer to wait longer for an answer.
//
//wire:attribute class=CM id=0x0011 size=232
type CMReceipt struct {
	LocalID        CommID    `wire:"0,hex"`
	RemoteID       CommID    `wire:"32,hex"`
	Message        uint8     `wire:"64:2"` // 0 REQ, 1 REP, 2 LAP
	ServiceTimeout TimeCode  `wire:"72:5"`
	PrivateData    [222]byte `wire:"80,hex"`
}

// CMReject (REJ) refuses a connection, or gives one up.
//
//wire:attribute class=CM id=0x0012 size=232
type CMReject struct {
	LocalID     CommID       `wire:"0,hex"`
	RemoteID    CommID       `wire:"32,hex"`
	Message     uint8        `wire:"64:2"` // 0 REQ, 1 REP, 2 neither
	InfoLength  uint8        `wire:"72:7"` // can exceed the length of Info
	Reason      RejectReason `wire:"80"`
	Info        [72]byte     `wire:"96,hex"`
	PrivateData [148]byte    `wire:"672,hex"`
}

// CMReply (REP) accepts a connection.
//
//wire:attribute class=CM id=0x0013 size=232
type CMReply struct {
	LocalID            CommID    `wire:"0,hex"`
	RemoteID           CommID    `wire:"32,hex"`
	LocalQKey          uint32    `wire:"64,hex"`
	LocalQPN           mad.QPN   `wire:"96:24"`
	LocalEECN          uint32    `wire:"128:24"`
	StartingPSN        uint32    `wire:"160:24"`
	ResponderResources uint8     `wire:"192"`
	InitiatorDepth     uint8     `wire:"200"`
	TargetAckDelay     TimeCode  `wire:"208:5"`
	Failover           uint8     `wire:"213:2"` // 0 accepted, 1 unsupported, 2 path rejected
	FlowControl        bool      `wire:"215"`
	RNRRetryCount      uint8     `wire:"216:3"`
	SRQ                bool      `wire:"219"`
	LocalCAGUID        mad.GUID  `wire:"224,name=local_ca_guid"`
	PrivateData        [196]byte `wire:"288,hex"`
}

// CMReady (RTU) completes a connection.
//
//wire:attribute class=CM id=0x0014 size=232
type CMReady struct {
	LocalID     CommID    `wire:"0,hex"`
	RemoteID    CommID    `wire:"32,hex"`
	PrivateData [224]byte `wire:"64,hex"`
}

// CMDisconnect (DREQ) ends a connection.
//
//wire:attribute class=CM id=0x0015 size=232
type CMDisconnect struct {
	LocalID     CommID    `wire:"0,hex"`
	RemoteID    CommID    `wire:"32,hex"`
	RemoteQPN   mad.QPN   `wire:"64:24"`
	PrivateData [220]byte `wire:"96,hex"`
}

// CMDisconnectReply (DREP) answers a [CMDisconnect].
//
//wire:attribute class=CM id=0x0016 size=232
type CMDisconnectReply struct {
	LocalID     CommID    `wire:"0,hex"`
	RemoteID    CommID    `wire:"32,hex"`
	PrivateData [224]byte `wire:"64,hex"`
}

// CMLookup (SIDR_REQ) asks which datagram queue pair offers a service.
//
//wire:attribute class=CM id=0x0017 size=232
type CMLookup struct {
	RequestID   CommID    `wire:"0,hex"`
	PKey        mad.PKey  `wire:"32"`
	ServiceID   uint64    `wire:"64,hex"`
	PrivateData [216]byte `wire:"128,hex"`
}

// CMLookupReply (SIDR_REP) answers a [CMLookup].
//
//wire:attribute class=CM id=0x0018 size=232
type CMLookupReply struct {
	RequestID   CommID    `wire:"0,hex"`
	Status      uint8     `wire:"32"` // 0 found, 1 no such service, 2 rejected, 3 no QP, 4 redirect, 5 bad version
	InfoLength  uint8     `wire:"40"`
	QPN         mad.QPN   `wire:"64:24"`
	ServiceID   uint64    `wire:"96,hex"`
	QKey        uint32    `wire:"160,hex"`
	Info        [72]byte  `wire:"192,hex"`
	PrivateData [136]byte `wire:"768,hex"`
}

// CMAlternatePath (LAP) proposes a second path for a connection.
//
//wire:attribute class=CM id=0x0019 size=232
type CMAlternatePath struct {
	LocalID               CommID    `wire:"0,hex"`
	RemoteID              CommID    `wire:"32,hex"`
	RemoteQPN             mad.QPN   `wire:"96:24"`
	RemoteResponseTimeout TimeCode  `wire:"120:5"`
	LocalLID              mad.LID   `wire:"160"`
	RemoteLID             mad.LID   `wire:"176"`
	LocalGID              mad.GID   `wire:"192"`
	RemoteGID             mad.GID   `wire:"320"`
	FlowLabel             uint32    `wire:"448:20"`
	TrafficClass          uint8     `wire:"472"`
	HopLimit              uint8     `wire:"480"`
	Rate                  Rate      `wire:"490:6"`
	SL                    mad.SL    `wire:"496:4"`
	SubnetLocal           bool      `wire:"500"`
	AckTimeout            TimeCode  `wire:"504:5"`
	PrivateData           [168]byte `wire:"512,hex"`
}

// CMAlternatePathReply (APR) answers a [CMAlternatePath].
//
//wire:attribute class=CM id=0x001a size=232
type CMAlternatePathReply struct {
	LocalID     CommID    `wire:"0,hex"`
	RemoteID    CommID    `wire:"32,hex"`
	InfoLength  uint8     `wire:"64"`
	Status      uint8     `wire:"72"` // 0 loaded, 1 bad CommID, 2 unsupported, and other refusals
	Info        [72]byte  `wire:"96,hex"`
	PrivateData [148]byte `wire:"672,hex"`
}
