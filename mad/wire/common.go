package wire

import "github.com/madstack/madstack/mad"

// ClassPortInfo says what a class's agent can do, where it redirects requests,
// and where it sends traps. The class defines most of the capability bits.
//
//wire:attribute id=0x0001 size=72
type ClassPortInfo struct {
	BaseVersion          uint8    `wire:"0"`
	ClassVersion         uint8    `wire:"8"`
	CapabilityMask       uint16   `wire:"16,hex"`
	CapabilityMask2      uint32   `wire:"32:27,hex"`
	RespTime             TimeCode `wire:"59:5"`
	RedirectGID          mad.GID  `wire:"64"`
	RedirectTrafficClass uint8    `wire:"192"`
	RedirectSL           mad.SL   `wire:"200:4"`
	RedirectFlowLabel    uint32   `wire:"204:20"`
	RedirectLID          mad.LID  `wire:"224"`
	RedirectPKey         mad.PKey `wire:"240"`
	RedirectQP           mad.QPN  `wire:"264:24"`
	RedirectQKey         uint32   `wire:"288,hex"`
	TrapGID              mad.GID  `wire:"320"`
	TrapTrafficClass     uint8    `wire:"448"`
	TrapSL               mad.SL   `wire:"456:4"`
	TrapFlowLabel        uint32   `wire:"460:20"`
	TrapLID              mad.LID  `wire:"480"`
	TrapPKey             mad.PKey `wire:"496"`
	TrapHopLimit         uint8    `wire:"512"`
	TrapQP               mad.QPN  `wire:"520:24"`
	TrapQKey             uint32   `wire:"544,hex"`
}

// Notice reports an event. In a subnet management trap only the first 64 bytes
// count, and IssuerGID falls on the reserved bytes that follow them.
//
//wire:attribute id=0x0002 size=80
type Notice struct {
	IsGeneric bool       `wire:"0"`
	Type      NoticeType `wire:"1:7"`
	Producer  Producer   `wire:"8:24"` // the vendor's OUI, unless IsGeneric
	Trap      TrapNumber `wire:"32"`   // the device ID, unless IsGeneric
	IssuerLID mad.LID    `wire:"48"`
	Toggle    bool       `wire:"64"`
	Count     uint16     `wire:"65:15"`
	Data      [54]byte   `wire:"80,hex"` // see [Notice.Details]
	IssuerGID mad.GID    `wire:"512"`
}

// InformInfo subscribes to notices, or ends a subscription. A zero GID, and
// all ones in LIDRangeBegin, Type, Trap or Producer, match anything.
//
//wire:attribute id=0x0003 size=36
type InformInfo struct {
	GID           mad.GID    `wire:"0,mask=0"`
	LIDRangeBegin mad.LID    `wire:"128,mask=1"`
	LIDRangeEnd   mad.LID    `wire:"144,mask=2"`
	IsGeneric     bool       `wire:"176:8,mask=4"`
	Subscribe     bool       `wire:"184:8,mask=5"`
	Type          NoticeType `wire:"192,mask=6"`
	Trap          TrapNumber `wire:"208,mask=7"`
	QPN           mad.QPN    `wire:"224:24,mask=8"`
	RespTime      TimeCode   `wire:"251:5,mask=10"`
	Producer      Producer   `wire:"264:24,mask=12"`
}
