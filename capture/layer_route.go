package capture

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/mad"
)

// What follows a route header.
const (
	LRHNextBTH = 2
	LRHNextGRH = 3
	GRHNextBTH = 0x1b
)

const (
	lrhSize     = 8
	grhSize     = 40
	vcrcSize    = 2
	lrhMaxWords = 0x7ff
)

// An LRH is the local route header, which starts every InfiniBand packet.
type LRH struct {
	layers.BaseLayer
	VL, Version uint8
	SL          mad.SL
	Next        uint8
	DLID, SLID  mad.LID
	// Words is the packet's length up to the VCRC, in units of 4 bytes.
	Words uint16
}

// LayerType returns [LayerTypeLRH].
func (*LRH) LayerType() gopacket.LayerType { return LayerTypeLRH }

// CanDecode returns [LayerTypeLRH].
func (*LRH) CanDecode() gopacket.LayerClass { return LayerTypeLRH }

// NextLayerType follows Next.
func (l *LRH) NextLayerType() gopacket.LayerType {
	switch l.Next {
	case LRHNextBTH:
		return LayerTypeBTH
	case LRHNextGRH:
		return LayerTypeGRH
	}
	return gopacket.LayerTypePayload
}

// DecodeFromBytes implements gopacket.DecodingLayer.
func (l *LRH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	if err := splitLayer(&l.BaseLayer, LayerTypeLRH, data, lrhSize, df); err != nil {
		return err
	}
	l.VL, l.Version, l.SL, l.Next = data[0]>>4, data[0]&0xf, mad.SL(data[1]>>4), data[1]&3
	l.DLID = mad.LID(binary.BigEndian.Uint16(data[2:]))
	l.Words = binary.BigEndian.Uint16(data[4:]) & lrhMaxWords
	l.SLID = mad.LID(binary.BigEndian.Uint16(data[6:]))
	if 4*l.Words < lrhSize {
		return fmt.Errorf("LRH gives a packet length of %d bytes, less than its own", 4*l.Words)
	}
	limitPayload(&l.BaseLayer, 4*int(l.Words)-lrhSize, df)
	return nil
}

// SerializeTo implements gopacket.SerializableLayer. It also appends a VCRC of zero.
func (l *LRH) SerializeTo(b gopacket.SerializeBuffer, opts gopacket.SerializeOptions) error {
	if size := lrhSize + len(b.Bytes()); opts.FixLengths {
		if size%4 != 0 || size/4 > lrhMaxWords {
			return fmt.Errorf("an LRH cannot give a packet length of %d bytes", size)
		}
		l.Words = uint16(size / 4)
	}
	h, err := frameLayer(b, lrhSize, vcrcSize)
	if err != nil {
		return err
	}
	h[0], h[1] = l.VL<<4|l.Version&0xf, byte(l.SL)<<4|l.Next&3
	binary.BigEndian.PutUint16(h[2:], uint16(l.DLID))
	binary.BigEndian.PutUint16(h[4:], l.Words&lrhMaxWords)
	binary.BigEndian.PutUint16(h[6:], uint16(l.SLID))
	return nil
}

// A GRH is the global route header, which has the layout of IPv6's.
type GRH struct {
	layers.BaseLayer
	Version, TrafficClass uint8
	FlowLabel             uint32
	PayloadLength         uint16
	Next, HopLimit        uint8
	SGID, DGID            mad.GID
}

// LayerType returns [LayerTypeGRH].
func (*GRH) LayerType() gopacket.LayerType { return LayerTypeGRH }

// CanDecode returns [LayerTypeGRH].
func (*GRH) CanDecode() gopacket.LayerClass { return LayerTypeGRH }

// NextLayerType follows Next.
func (g *GRH) NextLayerType() gopacket.LayerType {
	if g.Next == GRHNextBTH {
		return LayerTypeBTH
	}
	return gopacket.LayerTypePayload
}

// DecodeFromBytes implements gopacket.DecodingLayer.
func (g *GRH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	if err := splitLayer(&g.BaseLayer, LayerTypeGRH, data, grhSize, df); err != nil {
		return err
	}
	first := binary.BigEndian.Uint32(data)
	g.Version, g.TrafficClass, g.FlowLabel = uint8(first>>28), uint8(first>>20), first&0xfffff
	g.PayloadLength, g.Next, g.HopLimit = binary.BigEndian.Uint16(data[4:]), data[6], data[7]
	g.SGID, g.DGID = mad.GID(data[8:]), mad.GID(data[24:])
	limitPayload(&g.BaseLayer, int(g.PayloadLength), df)
	return nil
}

// SerializeTo implements gopacket.SerializableLayer.
func (g *GRH) SerializeTo(b gopacket.SerializeBuffer, opts gopacket.SerializeOptions) error {
	if size := len(b.Bytes()); opts.FixLengths {
		if size > math.MaxUint16 {
			return fmt.Errorf("a GRH cannot give a payload length of %d bytes", size)
		}
		g.PayloadLength = uint16(size)
	}
	h, err := frameLayer(b, grhSize, 0)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(h, uint32(g.Version)<<28|uint32(g.TrafficClass)<<20|g.FlowLabel&0xfffff)
	binary.BigEndian.PutUint16(h[4:], g.PayloadLength)
	h[6], h[7] = g.Next, g.HopLimit
	copy(h[8:], g.SGID[:])
	copy(h[24:], g.DGID[:])
	return nil
}
