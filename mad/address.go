package mad

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// A LID is a port's address within its subnet.
type LID uint16

// The bounds of the LID space.
const (
	MaxUnicastLID   LID = 0xbfff
	MinMulticastLID LID = 0xc000
	PermissiveLID   LID = 0xffff
)

// IsUnicast reports whether l can be assigned to a port.
func (l LID) IsUnicast() bool { return l != 0 && l <= MaxUnicastLID }

// IsMulticast reports whether l can be assigned to a multicast group.
func (l LID) IsMulticast() bool { return l >= MinMulticastLID && l != PermissiveLID }

// A GUID identifies a node, a port or a system for good.
type GUID uint64

// ParseGUID reads a GUID as hexadecimal digits, with or without 0x, or as the
// four colon-separated groups that sysfs uses.
func ParseGUID(s string) (GUID, error) {
	digits := strings.TrimPrefix(strings.ToLower(s), "0x")
	if len(digits) == 19 && digits[4] == ':' && digits[9] == ':' && digits[14] == ':' {
		digits = strings.ReplaceAll(digits, ":", "")
	}
	n, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a GUID: want up to 16 hexadecimal digits", s)
	}
	return GUID(n), nil
}

// String returns 0x and 16 hexadecimal digits.
func (g GUID) String() string {
	text, _ := g.MarshalText()
	return string(text)
}

// AppendText appends the form that [GUID.String] returns. It never fails.
func (g GUID) AppendText(b []byte) ([]byte, error) {
	b = append(b, "0x"...)
	for shift := 60; shift >= 0; shift -= 4 {
		b = append(b, "0123456789abcdef"[g>>shift&0xf])
	}
	return b, nil
}

// MarshalText makes a GUID a string in JSON, whose numbers cannot hold it.
func (g GUID) MarshalText() ([]byte, error) { return g.AppendText(make([]byte, 0, 18)) }

// UnmarshalText reads what [ParseGUID] reads.
func (g *GUID) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGUID(string(text))
	return err
}

// A GIDPrefix is the upper half of every unicast GID in a subnet.
type GIDPrefix uint64

// DefaultGIDPrefix is the link-local prefix, fe80::.
const DefaultGIDPrefix GIDPrefix = 0xfe80 << 48

// GID returns the address of the port with the given GUID under p.
func (p GIDPrefix) GID(port GUID) GID {
	var g GID
	binary.BigEndian.PutUint64(g[:8], uint64(p))
	binary.BigEndian.PutUint64(g[8:], uint64(port))
	return g
}

// A GID is the global address of a port or of a multicast group.
type GID [16]byte

// ParseGID reads a GID in IPv6 notation.
func ParseGID(s string) (GID, error) {
	addr, err := netip.ParseAddr(s)
	if err != nil || !addr.Is6() || addr.Zone() != "" {
		return GID{}, fmt.Errorf("%q is not a GID: want IPv6 notation, such as fe80::2:c903:0:1", s)
	}
	return addr.As16(), nil
}

// Prefix returns the upper half of g.
func (g GID) Prefix() GIDPrefix { return GIDPrefix(binary.BigEndian.Uint64(g[:8])) }

// GUID returns the lower half of g.
func (g GID) GUID() GUID { return GUID(binary.BigEndian.Uint64(g[8:])) }

// IsZero reports whether g is the unspecified address.
func (g GID) IsZero() bool { return g == GID{} }

// IsMulticast reports whether g names a multicast group.
func (g GID) IsMulticast() bool { return g[0] == 0xff }

// String returns g in compressed IPv6 notation.
func (g GID) String() string { return netip.AddrFrom16(g).String() }

// AppendText appends the form that [GID.String] returns. It never fails.
func (g GID) AppendText(b []byte) ([]byte, error) { return netip.AddrFrom16(g).AppendTo(b), nil }

// MarshalText returns the form that [GID.String] returns.
func (g GID) MarshalText() ([]byte, error) { return g.AppendText(nil) }

// UnmarshalText reads what [ParseGID] reads.
func (g *GID) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGID(string(text))
	return err
}

// A PKey names a partition. Its top bit marks full membership.
type PKey uint16

// DefaultPKey is full membership of the default partition, in which management traffic travels.
const DefaultPKey PKey = 0xffff

// Partition returns k without its membership bit.
func (k PKey) Partition() PKey { return k & 0x7fff }

// IsFull reports whether k grants full membership.
func (k PKey) IsFull() bool { return k&0x8000 != 0 }

// A QPN is a 24-bit queue pair number.
type QPN uint32

// An SL is a service level, from 0 to 15.
type SL uint8

// A Key is a secret that authorises management: an M_Key or an SM_Key.
type Key uint64

// An Addr is the far end of a MAD: its destination when sent, its source when
// received. A received address is a valid reply address as it stands.
type Addr struct {
	LID       LID
	QP        QPN // 0 for subnet management, 1 for general services
	SL        SL
	PathBits  uint8  // the low bits of our own LID, when LMC is above 0
	PKeyIndex uint16 // into the local port's P_Key table
	GRH       GRH
}

// A GRH is the global part of an address. It is absent while its GID is zero.
type GRH struct {
	GID          GID   // of the far end
	LocalIndex   uint8 // into the local port's GID table
	HopLimit     uint8
	TrafficClass uint8
	FlowLabel    uint32
}

// String names the port that a addresses, for error messages.
func (a Addr) String() string {
	switch {
	case !a.GRH.GID.IsZero():
		return "GID " + a.GRH.GID.String()
	case a.LID == PermissiveLID:
		return "a directed route"
	}
	return "LID " + strconv.Itoa(int(a.LID))
}
