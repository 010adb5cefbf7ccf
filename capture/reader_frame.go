package capture

import (
	"encoding/binary"

	"github.com/google/gopacket/layers"
)

// EtherTypes that gopacket has no name for. GRE and Geneve use them too.
const (
	etherTypeMaxLength layers.EthernetType = 1500 // up to here, an 802.3 length
	etherTypeERSPAN3   layers.EthernetType = 0x22eb
	etherTypeBackbone  layers.EthernetType = 0x88e7 // 802.1ah
	etherTypeVNTag     layers.EthernetType = 0x8926
	etherTypeETag      layers.EthernetType = 0x893f // 802.1BR
	etherTypeOldQinQ   layers.EthernetType = 0x9100
)

func etherTypeAt(data []byte, at int) layers.EthernetType {
	return layers.EthernetType(binary.BigEndian.Uint16(data[at:]))
}

func (d *dissector) ethernet(data []byte) bool { return d.frame(data, 12, 14) }

// frame steps over a header or a tag of the given size, which has an EtherType at typeAt.
func (d *dissector) frame(data []byte, typeAt, size int) bool {
	return len(data) >= size && d.network(etherTypeAt(data, typeAt), data[size:])
}

// network reads what an EtherType announces.
func (d *dissector) network(typ layers.EthernetType, data []byte) bool {
	switch typ {
	case etherTypeRoCE:
		return d.global(data)
	case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
		return d.ip(data)
	case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ, etherTypeOldQinQ:
		return d.frame(data, 2, 4)
	case etherTypeVNTag:
		return d.frame(data, 4, 6)
	case etherTypeETag:
		return d.frame(data, 6, 8)
	case etherTypeBackbone:
		return d.ethernet(skip(data, 4))
	case layers.EthernetTypeTransparentEthernetBridging:
		return d.ethernet(data)
	case layers.EthernetTypeMPLSUnicast, layers.EthernetTypeMPLSMulticast:
		return d.mpls(data)
	default:
		const snap = "\xaa\xaa\x03\x00\x00\x00"
		return typ <= etherTypeMaxLength && len(data) > len(snap) && string(data[:len(snap)]) == snap && d.frame(data, 6, 8)
	}
}

// mpls steps over the labels. Nothing names what follows, so its first four
// bits decide: an IP version, or the zeros of a pseudowire's control word.
func (d *dissector) mpls(data []byte) bool {
	const size = 4
	for ; len(data) > size; data = data[size:] {
		if isBottom := data[2]&1 != 0; !isBottom {
			continue
		}
		if data[size]>>4 == 0 {
			return d.ethernet(skip(data, 2*size))
		}
		return d.ip(data[size:])
	}
	return false
}

// nflog finds the packet among netfilter's attributes, which are in the byte
// order of the capturing host. A type is small, so its zero half tells which.
func (d *dissector) nflog(data []byte) bool {
	const size, payload = 4, 9
	for data = skip(data, size); len(data) >= size; {
		length, typ := int(binary.LittleEndian.Uint16(data)), data[2]
		if typ == 0 || typ == 0x80 { // the top bit marks a nested attribute
			length, typ = int(binary.BigEndian.Uint16(data)), data[3]
		}
		if typ == payload {
			return d.ip(data[size:])
		}
		data = skip(data, max(size, (length+3)&^3))
	}
	return false
}
