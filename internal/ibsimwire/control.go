package ibsimwire

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/madstack/madstack/mad"
)

// Sizes of a control message, in bytes.
const (
	ControlSize = 16 + DataSize
	DataSize    = 64
	// MaxNodeName is the length of the longest node name in a [Hello].
	MaxNodeName = 31
)

const magic = 0xdeadbeef

// Control messages are C structs, sent as they lie in memory.
var host = binary.NativeEndian

// A Type says what a control message asks, and so what its data holds.
type Type uint32

// The control types.
const (
	Refused     Type = iota // in an answer only; it gives no reason
	Connect                 // a [Hello], both ways
	Disconnect              // frees the slot, but leaves the port's IsSM capability as it is
	GetPort                 // answer: the LID in host order, then the port state
	GetVendor               // answer: vendor, part and hardware version (32 bits each), firmware version at 16
	GetGID                  // answer: the subnet prefix, then the node's GUID in host order
	GetGUID                 // answer: the node's GUID in host order
	GetNodeInfo             // answer: the attribute, less the port's GUID
	GetPortInfo             // question: a port number, 0 for the client's own; answer: the attribute
	SetIsSM                 // question: a [Flag]
	GetPKeys                // answer: the first block of the P_Key table
)

// Data is the payload of a control message.
type Data [DataSize]byte

// A Control is a question to the simulator, or its answer.
type Control struct {
	Slot Slot // ignored in Connect
	Type Type
	Data Data
}

// ParseControl reads one datagram.
func ParseControl(b []byte) (Control, error) {
	if len(b) != ControlSize {
		return Control{}, fmt.Errorf("control message of %d bytes, want %d", len(b), ControlSize)
	}
	if got := host.Uint32(b); got != magic {
		return Control{}, fmt.Errorf("control message starts with %#x, want %#x", got, uint32(magic))
	}
	return Control{Slot: Slot(host.Uint32(b[4:])), Type: Type(host.Uint32(b[8:])), Data: Data(b[16:])}, nil
}

// Bytes returns the datagram.
func (c Control) Bytes() []byte {
	b := make([]byte, 0, ControlSize)
	for _, word := range [...]uint32{magic, uint32(c.Slot), uint32(c.Type), DataSize} {
		b = host.AppendUint32(b, word)
	}
	return append(b, c.Data[:]...)
}

// Flag returns the data of [SetIsSM].
func Flag(on bool) Data {
	var d Data
	host.PutUint32(d[:], bit(on))
	return d
}

// Flag reads d as the data of [SetIsSM].
func (d Data) Flag() bool { return host.Uint32(d[:]) != 0 }

// A Hello is the data of [Connect].
type Hello struct {
	ID      uint32  // a [ClientID] in the question, a [Slot] in the answer
	QP      uint32  // a queue pair above 1 whose packets the client takes, or 0
	IsSM    bool    // takes the port's requests, without setting its IsSM capability
	Node    string  // the node's name or description; empty for the simulator's first node
	Dialect Dialect // lies past the end of ibsim's struct
}

// Data returns h as a payload, with its node name cut to [MaxNodeName] bytes.
func (h Hello) Data() Data {
	var d Data
	host.PutUint32(d[0:], h.ID)
	host.PutUint32(d[4:], h.QP)
	host.PutUint32(d[8:], bit(h.IsSM))
	copy(d[12:12+MaxNodeName], h.Node)
	host.PutUint32(d[dialectAt:], uint32(h.Dialect))
	return d
}

// Hello reads d as the data of [Connect].
func (d Data) Hello() Hello {
	node, _, _ := bytes.Cut(d[12:12+MaxNodeName+1], []byte{0})
	return Hello{
		ID: host.Uint32(d[0:]), QP: host.Uint32(d[4:]), IsSM: host.Uint32(d[8:]) != 0,
		Node: string(node), Dialect: Dialect(host.Uint32(d[dialectAt:])),
	}
}

// PortData returns the answer to [GetPort].
func PortData(lid mad.LID, state mad.PortState) Data {
	d := Data{2: byte(state)}
	host.PutUint16(d[:], uint16(lid))
	return d
}

// VendorData returns the answer to [GetVendor].
func VendorData(vendor mad.OUI, device uint16, revision uint32) Data {
	const firmware = 1
	var d Data
	host.PutUint32(d[0:], uint32(vendor))
	host.PutUint32(d[4:], uint32(device))
	host.PutUint32(d[8:], revision)
	host.PutUint64(d[16:], firmware)
	return d
}

// GIDData returns the answer to [GetGID].
func GIDData(prefix mad.GIDPrefix, node mad.GUID) Data {
	var d Data
	binary.BigEndian.PutUint64(d[0:], uint64(prefix))
	host.PutUint64(d[8:], uint64(node))
	return d
}

// GUIDData returns the answer to [GetGUID].
func GUIDData(node mad.GUID) Data {
	var d Data
	host.PutUint64(d[:], uint64(node))
	return d
}

func bit(on bool) uint32 {
	if on {
		return 1
	}
	return 0
}
