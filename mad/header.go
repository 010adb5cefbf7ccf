package mad

import (
	"encoding/binary"
	"fmt"

	"github.com/madstack/madstack/rmpp"
)

// Sizes on the wire, in bytes.
const (
	Size       = 256 // of one MAD
	HeaderSize = 24  // of the header that all classes share
)

const baseVersion = 1

// A Class is a management class.
type Class uint8

// The standard management classes.
const (
	ClassSubnLID      Class = 0x01 // subnet management, routed by LID
	ClassSA           Class = 0x03
	ClassPerf         Class = 0x04
	ClassBaseboard    Class = 0x05
	ClassDevMgt       Class = 0x06
	ClassCM           Class = 0x07
	ClassDevAdm       Class = 0x10
	ClassBIS          Class = 0x12
	ClassCongestion   Class = 0x21
	ClassSubnDirected Class = 0x81 // subnet management, by directed route
)

var classNames = map[Class]string{
	ClassSubnLID: "SMP", ClassSA: "SA", ClassPerf: "PerfMgt", ClassBaseboard: "BM", ClassDevMgt: "DevMgt",
	ClassCM: "CM", ClassDevAdm: "DevAdm", ClassBIS: "BIS", ClassCongestion: "CC", ClassSubnDirected: "DR-SMP",
}

// String returns the class's usual abbreviation, or its number.
func (c Class) String() string { return nameOr(classNames, c) }

// QP returns the queue pair that carries the class.
func (c Class) QP() QPN {
	if c == ClassSubnLID || c == ClassSubnDirected {
		return 0
	}
	return 1
}

// HasOUI reports whether c is one of the vendor classes that an OUI qualifies.
func (c Class) HasOUI() bool { return c >= 0x30 && c <= 0x4f }

// HasRMPP reports whether messages of the class can span several MADs.
func (c Class) HasRMPP() bool { return rmpp.DataOffset(uint8(c)) != 0 }

// DataOffset returns where the attribute starts in a MAD of the class.
func (c Class) DataOffset() int {
	switch {
	case c.HasRMPP():
		return rmpp.DataOffset(uint8(c))
	case c.QP() == 0, c == ClassPerf, c == ClassBaseboard, c == ClassCongestion:
		return 64
	}
	return HeaderSize
}

// A Method is what a MAD asks for or answers.
type Method uint8

// The common methods, and those of the SA.
const (
	Get           Method = 0x01
	Set           Method = 0x02
	Send          Method = 0x03
	Trap          Method = 0x05
	Report        Method = 0x06
	TrapRepress   Method = 0x07
	GetTable      Method = 0x12
	GetTraceTable Method = 0x13
	GetMulti      Method = 0x14
	Delete        Method = 0x15
	GetResp       Method = Get | responseBit
	ReportResp    Method = Report | responseBit
	GetTableResp  Method = GetTable | responseBit
	GetMultiResp  Method = GetMulti | responseBit
	DeleteResp    Method = Delete | responseBit

	responseBit Method = 0x80
)

var methodNames = map[Method]string{
	Get: "Get", Set: "Set", Send: "Send", Trap: "Trap", Report: "Report", TrapRepress: "TrapRepress",
	GetTable: "GetTable", GetTraceTable: "GetTraceTable", GetMulti: "GetMulti", Delete: "Delete",
	GetResp: "GetResp", ReportResp: "ReportResp", GetTableResp: "GetTableResp",
	GetMultiResp: "GetMultiResp", DeleteResp: "DeleteResp",
}

// String returns the method's name, or its number.
func (m Method) String() string { return nameOr(methodNames, m) }

// Response returns the method that answers m.
func (m Method) Response() Method {
	switch m {
	case Set:
		return GetResp
	case Trap:
		return TrapRepress
	case GetTraceTable:
		return GetTableResp
	}
	return m | responseBit
}

func nameOr[T ~uint8](names map[T]string, value T) string {
	if name, ok := names[value]; ok {
		return name
	}
	return fmt.Sprintf("0x%02x", uint8(value))
}

// An AttrID identifies an attribute within its class.
type AttrID uint16

// String returns 0x and four hexadecimal digits.
func (a AttrID) String() string { return fmt.Sprintf("0x%04x", uint16(a)) }

// A TID ties a response to its request. Only its low half is the sender's to
// choose: the kernel overwrites the rest.
type TID uint64

// String returns 0x and 16 hexadecimal digits.
func (t TID) String() string { return GUID(t).String() }

// A Header is the first 24 bytes of every MAD, less the base version, which is always 1.
type Header struct {
	Class         Class
	Version       uint8 // of the class
	Method        Method
	Status        Status
	ClassSpecific uint16
	TID           TID
	Attr          AttrID
	Modifier      uint32
}

// ParseHeader reads the header at the start of b. Its error wraps [ErrMalformed].
func ParseHeader(b []byte) (Header, error) {
	var h Header
	err := h.decode(b)
	return h, err
}

// decode is for the paths that every packet takes: copying a struct just after
// its small fields were written stalls the processor.
func (h *Header) decode(b []byte) error {
	if len(b) < HeaderSize {
		return errShortHeader
	}
	if b[0] != baseVersion {
		return errBaseVersion
	}
	h.Class, h.Version, h.Method = Class(b[1]), b[2], Method(b[3])
	h.Status, h.ClassSpecific = Status(binary.BigEndian.Uint16(b[4:])), binary.BigEndian.Uint16(b[6:])
	h.TID = TID(binary.BigEndian.Uint64(b[8:]))
	h.Attr, h.Modifier = AttrID(binary.BigEndian.Uint16(b[16:])), binary.BigEndian.Uint32(b[20:])
	return nil
}

// Put writes h over the first [HeaderSize] bytes of b, and panics if b is shorter.
func (h Header) Put(b []byte) {
	_ = b[HeaderSize-1]
	b[0], b[1], b[2], b[3] = baseVersion, byte(h.Class), h.Version, byte(h.Method)
	binary.BigEndian.PutUint16(b[4:], uint16(h.Status))
	binary.BigEndian.PutUint16(b[6:], h.ClassSpecific)
	binary.BigEndian.PutUint64(b[8:], uint64(h.TID))
	binary.BigEndian.PutUint32(b[16:], uint32(h.Attr)<<16)
	binary.BigEndian.PutUint32(b[20:], h.Modifier)
}

// IsResponse reports whether the MAD is routed by its TID, as a response, or
// by its class and method, as a request.
func (h Header) IsResponse() bool { return h.isResponse() }

func (h *Header) isResponse() bool {
	return h.Method&responseBit != 0 || h.Method == TrapRepress || h.Class == ClassBaseboard && h.Modifier&1 != 0
}

// Reply returns the header of the response to h that carries the given status.
func (h Header) Reply(status Status) Header {
	h.Method, h.Status = h.Method.Response(), status
	if h.Class == ClassSubnDirected {
		h.Status |= directionBit
	}
	return h
}

// Outcome returns the status without the direction bit that directed-route SMPs keep in it.
func (h Header) Outcome() Status {
	if h.Class == ClassSubnDirected {
		return h.Status &^ directionBit
	}
	return h.Status
}
