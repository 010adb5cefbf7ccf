package rmpp

import (
	"encoding/binary"
	"strconv"
)

const (
	packetSize  = 256
	classAt     = 1
	methodAt    = 3
	headerStart = 24
	headerEnd   = 36
	maxHeaders  = 64 // the largest DataOffset
	// payloadSize is what one segment adds to PayloadLength, class header included.
	payloadSize = packetSize - headerEnd

	version     = 1
	responseBit = 0x80
	noRespTime  = 0x1f << 3
)

// DataOffset returns where the data starts in each segment of a management
// class, or 0 if the class has no RMPP.
func DataOffset(class uint8) int {
	switch {
	case class == 0x03:
		return 56
	case class == 0x06, class == 0x10, class == 0x12:
		return 64
	case class >= 0x30 && class <= 0x4f:
		return 40
	}
	return 0
}

// A Type tells data from the three kinds of control packet.
type Type uint8

// The packet types.
const (
	Data Type = 1 + iota
	Ack
	Stop
	Abort
)

// String returns the type's name, or its number.
func (t Type) String() string {
	if t < Data || t > Abort {
		return strconv.Itoa(int(t))
	}
	return [...]string{Data: "DATA", Ack: "ACK", Stop: "STOP", Abort: "ABORT"}[t]
}

// Flags mark a packet as RMPP, and a segment as the first or last.
type Flags uint8

// The flags. Without Active, the rest of the header means nothing.
const (
	Active Flags = 1 << iota
	First
	Last
)

// A Header is bytes 24 to 35 of a MAD whose class has RMPP.
type Header struct {
	Version uint8
	Type    Type
	Flags   Flags
	Status  Status
	// Segment counts from 1. In an ACK it is the last one received with no gap.
	Segment uint32
	// Length is PayloadLength in DATA. In an ACK it is the last segment that may be sent.
	Length uint32
}

// IsActive reports whether the MAD is part of an RMPP transfer.
func IsActive(mad []byte) bool {
	return len(mad) >= headerEnd && Flags(mad[headerStart+2])&Active != 0 && DataOffset(mad[classAt]) != 0
}

// ParseHeader reads the RMPP header of a MAD. It is zero if the MAD is too short to have one.
func ParseHeader(mad []byte) Header {
	var h Header
	h.decode(mad)
	return h
}

// decode spares each segment a copy of the struct, which would stall on its fresh one-byte fields.
func (h *Header) decode(mad []byte) {
	if len(mad) >= headerEnd {
		b := mad[headerStart:headerEnd]
		h.Version, h.Type, h.Flags, h.Status = b[0], Type(b[1]), Flags(b[2])&(Active|First|Last), Status(b[3])
		h.Segment, h.Length = binary.BigEndian.Uint32(b[4:]), binary.BigEndian.Uint32(b[8:])
	}
}

// Put writes h into a MAD, and panics if that is shorter than 36 bytes.
func (h Header) Put(mad []byte) { h.encode(mad) }

func (h *Header) encode(mad []byte) {
	b := mad[headerStart:headerEnd]
	b[0], b[1], b[2], b[3] = h.Version, byte(h.Type), byte(h.Flags), byte(h.Status)
	if h.Flags&Active != 0 {
		b[2] |= noRespTime
	}
	binary.BigEndian.PutUint32(b[4:], h.Segment)
	binary.BigEndian.PutUint32(b[8:], h.Length)
}

// unwritten reports a header that holds the Active flag and nothing else.
func (h *Header) unwritten() bool { return h.Version == 0 && h.Type == 0 }

// violation returns the ABORT status that h earns whatever the state of its transfer, or zero.
func (h *Header) violation() Status {
	switch {
	case h.Version != version:
		return StatusBadVersion
	case h.Type < Data || h.Type > Abort:
		return StatusBadType
	case !h.Status.validFor(h.Type):
		return StatusBadStatus
	case h.Type == Data && (h.Segment == 0 || (h.Segment == 1) != (h.Flags&First != 0)):
		return StatusBadSegment
	case h.Type == Ack && h.Length < h.Segment:
		return StatusWindowTooSmall
	}
	return 0
}

// headers is the part of a MAD that every packet of a transfer repeats.
type headers struct {
	bytes [maxHeaders]byte
	size  int
}

func headersOf(mad []byte) headers {
	h := headers{size: DataOffset(mad[classAt])}
	copy(h.bytes[:h.size], mad)
	return h
}

// turned returns the headers of a packet that travels the other way.
func (h headers) turned() headers {
	h.bytes[methodAt] ^= responseBit
	return h
}

func (h *headers) classHeaderSize() int { return h.size - headerEnd }

func (h *headers) segmentSize() int { return packetSize - h.size }

// put writes a whole packet.
func (h *headers) put(packet []byte, rmpp Header, data []byte) {
	rmpp.Version = version
	rmpp.Flags |= Active
	copy(packet, h.bytes[:h.size])
	rmpp.encode(packet)
	n := copy(packet[h.size:packetSize], data)
	clear(packet[h.size+n : packetSize])
}
