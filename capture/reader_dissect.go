package capture

import (
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// A linkType is wider than gopacket's, which cannot hold linkCooked2.
type linkType uint16

const (
	linkNull       = linkType(layers.LinkTypeNull)
	linkEthernet   = linkType(layers.LinkTypeEthernet)
	linkRawBSD     = linkType(12)
	linkRawOpenBSD = linkType(14)
	linkRaw        = linkType(layers.LinkTypeRaw)
	linkLoop       = linkType(layers.LinkTypeLoop)
	linkCooked     = linkType(layers.LinkTypeLinuxSLL)
	linkERF        = linkType(LinkTypeERF)
	linkIPv4       = linkType(layers.LinkTypeIPv4)
	linkIPv6       = linkType(layers.LinkTypeIPv6)
	linkNFLog      = linkType(239)
	linkInfiniBand = linkType(LinkTypeInfiniBand)
	linkCooked2    = linkType(276)
)

// The types of ERF record that only the reader decodes. Those that carry a
// colour or a hash hold Ethernet.
const (
	erfColor     = 11
	erfDSMColor  = 16
	erfColorHash = 20
	erfIPv4      = 22
	erfIPv6      = 23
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
	case linkRaw, linkRawBSD, linkRawOpenBSD, linkIPv4, linkIPv6:
		return d.ip(data)
	case linkNull, linkLoop:
		return d.ip(skip(data, 4)) // the address family, whose numbers differ between systems
	case linkNFLog:
		return d.nflog(data)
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
	switch d.erf.Type {
	case ERFInfiniBand:
		return d.infiniBand(d.erf.Payload)
	case ERFEthernet:
		return d.ethernet(d.erf.Payload)
	case erfColor, erfDSMColor, erfColorHash:
		return d.ethernet(skip(data, len(d.erf.Contents)+erfEthernetPad))
	case erfIPv4, erfIPv6:
		return d.ip(d.erf.Payload)
	}
	return false
}

func (d *dissector) infiniBand(data []byte) bool {
	if !decodes(&d.lrh, data) {
		return false
	}
	d.record.Source.LID, d.record.Destination.LID, d.record.SL = d.lrh.SLID, d.lrh.DLID, d.lrh.SL
	if d.lrh.Next != LRHNextGRH {
		return d.lrh.Next == LRHNextBTH && d.transport(d.lrh.Payload)
	}
	return d.global(d.lrh.Payload)
}

// global reads a GRH, which starts a packet of RoCE v1.
func (d *dissector) global(data []byte) bool {
	if !decodes(&d.grh, data) {
		return false
	}
	d.record.Source.GID, d.record.Destination.GID = d.grh.SGID, d.grh.DGID
	return d.grh.Next == GRHNextBTH && d.transport(d.grh.Payload)
}

// transport takes a datagram for a MAD if either end is QP0 or QP1: a
// redirected request goes to another queue pair.
func (d *dissector) transport(data []byte) bool {
	const opcodeUDSendImmediate, immediateSize = OpcodeUDSend + 1, 4
	if !decodes(&d.bth, data) || d.bth.Opcode != OpcodeUDSend && d.bth.Opcode != opcodeUDSendImmediate {
		return false
	}
	if !decodes(&d.deth, d.bth.Payload) || min(d.bth.DestQP, d.deth.SourceQP) > 1 {
		return false
	}
	payload := d.deth.Payload
	if d.bth.Opcode == opcodeUDSendImmediate {
		payload = skip(payload, immediateSize)
	}
	if !decodes(&d.mad, payload) {
		return false
	}
	r := &d.record
	r.Source.QP, r.Destination.QP, r.PKey = d.deth.SourceQP, d.bth.DestQP, d.bth.PKey
	r.Header, r.MAD = d.mad.Header, d.mad.Contents
	return true
}

// skip returns what follows a header, which is nothing if the capture ends within it.
func skip(data []byte, size int) []byte { return data[min(size, len(data)):] }
