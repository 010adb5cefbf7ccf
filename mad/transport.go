package mad

import (
	"context"
	"fmt"
	"io"
	"time"
)

// A Transport moves single MADs through one local port, on both QP0 and QP1,
// under the rules of Linux's umad device:
//
//   - The top half of a request's TID is overwritten on the way out. A
//     response leaves as it is.
//   - A request sent with a Timeout is tracked until the first response that
//     matches it, or else until a timeout report (TimedOut) is queued for Recv.
//     It is sent once. While it is tracked, a request of the same class and TID is
//     refused with [ErrDuplicateTID].
//   - A response that matches no tracked request is dropped, unless it is an
//     RMPP packet.
//   - A request arrives only if its method is listened for. The port refuses
//     any other Get or Set with [StatusUnsupportedAttr].
//   - A directed-route SMP of no hops is never tracked or refused. Its response
//     always arrives; if nothing takes the request, no timeout is reported.
//
// All methods may be called at the same time, but Recv by one goroutine only.
type Transport interface {
	// Send borrows the packets, without changing them, and sends them in order.
	// It returns how many it sent; if that is not all, the error belongs to the
	// next one and the rest were not tried. It may wait for a full link, though
	// not without bound.
	Send(packets []Packet) (int, error)

	// Recv waits for one packet, then fills as many as are ready. It borrows
	// each Data, which must have room for [Size] bytes, and reslices it; only
	// a message that the transport reassembled gets a new slice. An error is
	// final: it wraps net.ErrClosed after Close, or [ErrDeviceGone].
	Recv(packets []Packet) (int, error)

	// Listen claims the incoming requests of a route, until the result or the
	// transport is closed. A method with another owner gives [ErrRouteTaken].
	Listen(route Route) (io.Closer, error)

	// AdvertiseSM sets the port's IsSM capability, until the result or the
	// transport is closed. A port has one holder at a time.
	AdvertiseSM() (io.Closer, error)

	// Port reads the current state of the local port.
	Port(ctx context.Context) (Port, error)

	// OffloadsRMPP reports whether the transport segments and reassembles.
	// Messages with the RMPP Active flag then pass whole, at any length.
	OffloadsRMPP() bool

	// Close unblocks Send and Recv. It may be called more than once.
	Close() error
}

// A Packet is one MAD on its way to or from a [Transport].
type Packet struct {
	Addr Addr
	// Data is the MAD. One shorter than [Size] is padded with zeros when sent.
	Data []byte
	// Timeout, for Send, is how long to track a request. Zero awaits nothing.
	Timeout time.Duration
	// TimedOut, from Recv, marks the report that a tracked request got no
	// response. Data is then the request's header alone.
	TimedOut bool
	// Discarded, from Recv, is why the transport did not keep a message that it
	// reassembled. It wraps [ErrLimit]. Data is then the first [Size] bytes alone.
	Discarded error
}

// An OUI is the 24-bit vendor number that qualifies classes 0x30 to 0x4f.
type OUI uint32

// A Route selects incoming requests.
type Route struct {
	Class   Class
	Version uint8
	OUI     OUI // only where [Class.HasOUI]
	Methods MethodSet
}

// Matches reports whether r selects the request in b.
func (r Route) Matches(b []byte) bool {
	if len(b) < HeaderSize || Class(b[1]) != r.Class || b[2] != r.Version || !r.Methods.Has(Method(b[3])) {
		return false
	}
	return !r.Class.HasOUI() || len(b) >= 40 && r.OUI == OUI(b[37])<<16|OUI(b[38])<<8|OUI(b[39])
}

// Overlaps reports whether some request matches both routes.
func (r Route) Overlaps(other Route) bool {
	return r.Class == other.Class && r.Version == other.Version && (!r.Class.HasOUI() || r.OUI == other.OUI) &&
		(r.Methods[0]&other.Methods[0] != 0 || r.Methods[1]&other.Methods[1] != 0)
}

// Validate reports why no port would accept r.
func (r Route) Validate() error {
	switch {
	case r.Class == 0 || r.Class >= 0x50 && r.Class != ClassSubnDirected:
		return fmt.Errorf("cannot listen for class %v: want 0x01 to 0x4f, or 0x81", r.Class)
	case r.Version >= 0x83:
		return fmt.Errorf("cannot listen for class version %d: want less than 131", r.Version)
	case r.Class.HasOUI() && (r.OUI == 0 || r.OUI > 0xffffff):
		return fmt.Errorf("cannot listen for vendor class %v without a 24-bit OUI", r.Class)
	case r.Methods == MethodSet{}:
		return fmt.Errorf("cannot listen for class %v without a request method", r.Class)
	}
	return nil
}

// String names the class, version and methods.
func (r Route) String() string {
	var methods []Method
	for m := range responseBit {
		if r.Methods.Has(m) {
			methods = append(methods, m)
		}
	}
	return fmt.Sprintf("class %v version %d %v", r.Class, r.Version, methods)
}

// A MethodSet has one bit for each request method, as the kernel's mask does.
type MethodSet [2]uint64

// Methods returns the set of the given request methods. It ignores responses.
func Methods(methods ...Method) MethodSet {
	var set MethodSet
	for _, m := range methods {
		if m < responseBit {
			set[m/64] |= 1 << (m % 64)
		}
	}
	return set
}

// Has reports whether m is in the set.
func (s MethodSet) Has(m Method) bool { return m < responseBit && s[m/64]>>(m%64)&1 != 0 }

// A PortState is the logical state of a link.
type PortState uint8

// The states that a link passes through. In a Set, PortNoChange keeps the state.
const (
	PortNoChange PortState = iota
	PortDown
	PortInit
	PortArmed
	PortActive
)

var portStateNames = map[PortState]string{
	PortNoChange: "NoChange", PortDown: "Down", PortInit: "Init", PortArmed: "Armed", PortActive: "Active",
}

// String returns the state's name, or its number.
func (s PortState) String() string { return nameOr(portStateNames, s) }

// A Port describes a local port at one moment.
type Port struct {
	Device string
	Number uint8
	State  PortState
	GID    GID // the subnet prefix and the port's GUID
	LID    LID
	LMC    uint8
	SMLID  LID // zero until a subnet manager has configured the port
	SMSL   SL
	PKeys  []PKey
	// NeedsGRH marks a port that refuses a packet with no GRH, as RoCE ports do.
	NeedsGRH bool
}

// String returns the device's name and the port's number.
func (p Port) String() string { return fmt.Sprintf("%s port %d", p.Device, p.Number) }

// PKeyIndex returns where the port's table holds the partition of key,
// preferring full membership.
func (p Port) PKeyIndex(key PKey) (index uint16, ok bool) {
	for i, held := range p.PKeys {
		if held.Partition() != key.Partition() || held.Partition() == 0 {
			continue
		}
		if held.IsFull() {
			return uint16(i), true
		}
		if !ok {
			index, ok = uint16(i), true
		}
	}
	return index, ok
}
