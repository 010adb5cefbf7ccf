package capture

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/mad"
)

// A linkType is wider than gopacket's, which cannot hold linkCooked2.
type linkType uint16

const (
	linkEthernet   = linkType(layers.LinkTypeEthernet)
	linkCooked     = linkType(layers.LinkTypeLinuxSLL)
	linkERF        = linkType(LinkTypeERF)
	linkInfiniBand = linkType(LinkTypeInfiniBand)
	linkCooked2    = linkType(276)

	etherTypeOldQinQ layers.EthernetType = 0x9100
)

// A dissector finds the MAD in a packet. It steps over Ethernet, IP and UDP
// itself, since gopacket's layers for them allocate on options.
type dissector struct {
	erf    ERF
	lrh    LRH
	grh    GRH
	bth    BTH
	deth   DETH
	mad    MAD
	record Record
}

// dissect fills in d.record, and reports whether the packet holds a MAD.
func (d *dissector) dissect(packet filedPacket) bool {
	d.record = Record{Time: packet.time}
	switch data := packet.data; packet.link {
	case linkInfiniBand:
		return d.infiniBand(data)
	case linkERF:
		return d.erfRecord(data)
	case linkEthernet:
		return d.ethernet(data)
	case linkCooked:
		return d.frame(data, 14, 16)
	case linkCooked2:
		return d.frame(data, 0, 20)
	}
	return false
}

func decodes(layer gopacket.DecodingLayer, data []byte) bool {
	return layer.DecodeFromBytes(data, gopacket.NilDecodeFeedback) == nil
}

func (d *dissector) erfRecord(data []byte) bool {
	if !decodes(&d.erf, data) {
		return false
	}
	if d.erf.Time.Unix() != 0 {
		d.record.Time = d.erf.Time // the finer of the two clocks
	}
	return d.erf.Type == ERFInfiniBand && d.infiniBand(d.erf.Payload) || d.erf.Type == ERFEthernet && d.ethernet(d.erf.Payload)
}

func (d *dissector) infiniBand(data []byte) bool {
	if !decodes(&d.lrh, data) {
		return false
	}
	d.record.Source.LID, d.record.Destination.LID, d.record.SL = d.lrh.SLID, d.lrh.DLID, d.lrh.SL
	if d.lrh.Next != LRHNextGRH {
		return d.lrh.Next == LRHNextBTH && d.transport(d.lrh.Payload)
	}
	if !decodes(&d.grh, d.lrh.Payload) {
		return false
	}
	d.record.Source.GID, d.record.Destination.GID = d.grh.SGID, d.grh.DGID
	return d.grh.Next == GRHNextBTH && d.transport(d.grh.Payload)
}

func (d *dissector) ethernet(data []byte) bool { return d.frame(data, 12, 14) }

// frame steps over a link header that has an EtherType at typeAt, and over any VLAN tags.
func (d *dissector) frame(data []byte, typeAt, size int) bool {
	for len(data) >= size {
		switch layers.EthernetType(binary.BigEndian.Uint16(data[typeAt:])) {
		case layers.EthernetTypeIPv4:
			return d.ipv4(data[size:])
		case layers.EthernetTypeIPv6:
			return d.ipv6(data[size:])
		case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ, etherTypeOldQinQ:
			data, typeAt, size = data[size:], 2, 4
		default:
			return false
		}
	}
	return false
}

func (d *dissector) ipv4(data []byte) bool {
	const minSize, fragmentOffset = 20, 0x1fff
	if len(data) < minSize || layers.IPProtocol(data[9]) != layers.IPProtocolUDP || binary.BigEndian.Uint16(data[6:])&fragmentOffset != 0 {
		return false
	}
	d.record.Source.GID = netip.AddrFrom4([4]byte(data[12:])).As16()
	d.record.Destination.GID = netip.AddrFrom4([4]byte(data[16:])).As16()
	size := 4 * int(data[0]&0xf)
	return size >= minSize && size <= len(data) && d.udp(data[size:])
}

func (d *dissector) ipv6(data []byte) bool {
	const size = 40
	if len(data) < size {
		return false
	}
	d.record.Source.GID, d.record.Destination.GID = mad.GID(data[8:]), mad.GID(data[24:])
	next, data := layers.IPProtocol(data[6]), data[size:]
	for next == layers.IPProtocolIPv6HopByHop || next == layers.IPProtocolIPv6Routing || next == layers.IPProtocolIPv6Destination {
		if len(data) < 8 || len(data) < 8+8*int(data[1]) {
			return false
		}
		next, data = layers.IPProtocol(data[0]), data[8+8*int(data[1]):]
	}
	return next == layers.IPProtocolUDP && d.udp(data)
}

func (d *dissector) udp(data []byte) bool {
	const size = 8
	if len(data) < size || binary.BigEndian.Uint16(data[2:]) != rocePort {
		return false
	}
	end := min(int(binary.BigEndian.Uint16(data[4:])), len(data))
	return end >= size && d.transport(data[size:end])
}

func (d *dissector) transport(data []byte) bool {
	if !decodes(&d.bth, data) || d.bth.NextLayerType() != LayerTypeDETH || !decodes(&d.deth, d.bth.Payload) || !decodes(&d.mad, d.deth.Payload) {
		return false
	}
	r := &d.record
	r.Source.QP, r.Destination.QP, r.PKey = d.deth.SourceQP, d.bth.DestQP, d.bth.PKey
	r.Header, r.MAD = d.mad.Header, d.mad.Contents
	return true
}
