package capture

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/mad"
)

// The UDP ports of tunnels.
const (
	greInUDPPort  = 4754
	vxlanPort     = 4789
	vxlanGPEPort  = 4790
	genevePort    = 6081
	mplsInUDPPort = 6635
)

// ip records the addresses. A packet within a tunnel replaces them with its own.
func (d *dissector) ip(data []byte) bool {
	const size4, size6, fragmentOffset = 20, 40, 0x1fff
	switch {
	case len(data) >= size4 && data[0]>>4 == 4:
		d.record.Source.GID = netip.AddrFrom4([4]byte(data[12:])).As16()
		d.record.Destination.GID = netip.AddrFrom4([4]byte(data[16:])).As16()
		size, isFirst := 4*int(data[0]&0xf), binary.BigEndian.Uint16(data[6:])&fragmentOffset == 0
		return size >= size4 && isFirst && d.ipPayload(layers.IPProtocol(data[9]), skip(data, size))
	case len(data) >= size6 && data[0]>>4 == 6:
		d.record.Source.GID, d.record.Destination.GID = mad.GID(data[8:]), mad.GID(data[24:])
		return d.ipPayload(layers.IPProtocol(data[6]), data[size6:])
	}
	return false
}

func (d *dissector) ipPayload(protocol layers.IPProtocol, data []byte) bool {
	const least = 8 // of any header here
	if len(data) < least {
		return false
	}
	switch next := layers.IPProtocol(data[0]); protocol {
	case layers.IPProtocolUDP:
		return d.udp(data)
	case layers.IPProtocolGRE:
		return d.gre(data)
	case layers.IPProtocolIPv4, layers.IPProtocolIPv6:
		return d.ip(data)
	case layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Destination:
		return d.ipPayload(next, skip(data, least+8*int(data[1])))
	case layers.IPProtocolAH:
		return d.ipPayload(next, skip(data, least+4*int(data[1])))
	case layers.IPProtocolIPv6Fragment:
		return binary.BigEndian.Uint16(data[2:])>>3 == 0 && d.ipPayload(next, data[least:])
	default:
		return false
	}
}

func (d *dissector) udp(data []byte) bool {
	const size, vxlanSize = 8, 8
	source, destination := binary.BigEndian.Uint16(data), binary.BigEndian.Uint16(data[2:])
	data = skip(data[:min(int(binary.BigEndian.Uint16(data[4:])), len(data))], size)
	switch destination {
	case vxlanPort:
		return d.ethernet(skip(data, vxlanSize))
	case vxlanGPEPort:
		const nextIPv4, nextIPv6, nextEthernet = 1, 2, 3
		if len(data) < vxlanSize {
			return false
		}
		next, inner := data[3], data[vxlanSize:]
		return (next == nextIPv4 || next == nextIPv6) && d.ip(inner) || next == nextEthernet && d.ethernet(inner)
	case genevePort:
		return len(data) > 0 && d.frame(data, 2, 8+4*int(data[0]&0x3f))
	case greInUDPPort:
		return d.gre(data)
	case mplsInUDPPort:
		return d.mpls(data)
	}
	return (destination == rocePort || source == rocePort) && d.transport(data)
}

// gre also reads the three types of ERSPAN, by which switches mirror a port.
func (d *dissector) gre(data []byte) bool {
	const hasChecksum, hasKey, hasSequence = 0x80, 0x20, 0x10
	const erspan2Size, erspan3Size, subheaderSize = 8, 12, 8
	if len(data) < 4 {
		return false
	}
	flags, typ, data := data[0], etherTypeAt(data, 2), data[4:]
	for _, field := range [...]byte{hasChecksum, hasKey, hasSequence} {
		if flags&field != 0 {
			data = skip(data, 4)
		}
	}
	switch {
	case typ == layers.EthernetTypeERSPAN && flags&hasSequence == 0: // type I has no header
		return d.ethernet(data)
	case typ == layers.EthernetTypeERSPAN:
		return d.ethernet(skip(data, erspan2Size))
	case typ == etherTypeERSPAN3 && len(data) >= erspan3Size:
		const frameIP = 2
		frameType, inner := data[10]>>2&0x1f, skip(data, erspan3Size+subheaderSize*int(data[11]&1))
		if frameType == frameIP {
			return d.ip(inner)
		}
		return d.ethernet(inner)
	}
	return d.network(typ, data)
}
