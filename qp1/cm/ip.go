package cm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

// A PortSpace is one of rdma_cm's ranges of port numbers.
type PortSpace uint16

// The port spaces. Connections use TCP, and lookups UDP, unless both sides chose IB.
const (
	SpaceTCP PortSpace = 0x0106
	SpaceUDP PortSpace = 0x0111
	SpaceIB  PortSpace = 0x013f
)

// Service returns the service that rdma_cm listens for on a port.
func (s PortSpace) Service(port uint16) ServiceID { return ServiceID(s)<<16 | ServiceID(port) }

const ipHeaderSize = 36

// An IPHeader is how rdma_cm starts the private data of a request or a lookup.
// It leaves 56 bytes of a request for the application. The destination's port
// is in the service: see [PortSpace.Service].
type IPHeader struct {
	Source      netip.AddrPort
	Destination netip.Addr
}

// Prepend returns the header followed by the application's private data.
func (h IPHeader) Prepend(privateData []byte) ([]byte, error) {
	source, destination := h.Source.Addr().Unmap(), h.Destination.Unmap()
	if !source.IsValid() || source.BitLen() != destination.BitLen() {
		return nil, fmt.Errorf("%v and %v are not addresses of one IP version", source, destination)
	}
	b := make([]byte, ipHeaderSize, ipHeaderSize+len(privateData))
	if b[1] = 6 << 4; source.Is4() {
		b[1] = 4 << 4
	}
	binary.BigEndian.PutUint16(b[2:], h.Source.Port())
	size := source.BitLen() / 8
	copy(b[20-size:], source.AsSlice())
	copy(b[36-size:], destination.AsSlice())
	return append(b, privateData...), nil
}

// CutIPHeader splits private data into rdma_cm's header and the application's part.
func CutIPHeader(privateData []byte) (IPHeader, []byte, error) {
	if len(privateData) < ipHeaderSize || privateData[0] != 0 || privateData[1]>>4 != 4 && privateData[1]>>4 != 6 {
		return IPHeader{}, nil, errors.New("the private data does not start with rdma_cm's IP header")
	}
	size := 16
	if privateData[1]>>4 == 4 {
		size = 4
	}
	source, _ := netip.AddrFromSlice(privateData[20-size : 20])
	destination, _ := netip.AddrFromSlice(privateData[36-size : 36])
	h := IPHeader{netip.AddrPortFrom(source, binary.BigEndian.Uint16(privateData[2:])), destination}
	return h, privateData[ipHeaderSize:], nil
}
