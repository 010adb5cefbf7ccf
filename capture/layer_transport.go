package capture

import (
	"encoding/binary"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/mad"
)

// OpcodeUDSend is the opcode of an unreliable datagram, such as a MAD.
const OpcodeUDSend = 0x64

const (
	bthSize  = 12
	dethSize = 8
	icrcSize = 4
	low24    = 1<<24 - 1
)

var bthLayerTypes = gopacket.NewLayerClass([]gopacket.LayerType{LayerTypeBTH, LayerTypeRoCEv2})

// A BTH is the base transport header. Its payload ends with the padding and
// the ICRC, unless the capture cut them off.
type BTH struct {
	layers.BaseLayer
	Opcode                 uint8
	Solicited, Migrated    bool
	PadCount, Version      uint8
	PKey                   mad.PKey
	FECN, BECN, AckRequest bool
	DestQP                 mad.QPN
	PSN                    uint32
}

// LayerType returns [LayerTypeBTH].
func (*BTH) LayerType() gopacket.LayerType { return LayerTypeBTH }

// CanDecode returns [LayerTypeBTH] and [LayerTypeRoCEv2].
func (*BTH) CanDecode() gopacket.LayerClass { return bthLayerTypes }

// NextLayerType returns [LayerTypeDETH] for a UD Send to QP0 or QP1. Any other packet is plain payload.
func (t *BTH) NextLayerType() gopacket.LayerType {
	if t.Opcode == OpcodeUDSend && t.DestQP <= 1 {
		return LayerTypeDETH
	}
	return gopacket.LayerTypePayload
}

// DecodeFromBytes implements gopacket.DecodingLayer.
func (t *BTH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	if err := splitLayer(&t.BaseLayer, LayerTypeBTH, data, bthSize, df); err != nil {
		return err
	}
	t.Opcode, t.PadCount, t.Version = data[0], data[1]>>4&3, data[1]&0xf
	t.Solicited, t.Migrated = data[1]&0x80 != 0, data[1]&0x40 != 0
	t.PKey = mad.PKey(binary.BigEndian.Uint16(data[2:]))
	t.FECN, t.BECN, t.AckRequest = data[4]&0x80 != 0, data[4]&0x40 != 0, data[8]&0x80 != 0
	t.DestQP = mad.QPN(binary.BigEndian.Uint32(data[4:]) & low24)
	t.PSN = binary.BigEndian.Uint32(data[8:]) & low24
	return nil
}

// SerializeTo implements gopacket.SerializableLayer. It also appends the padding, and an ICRC of zero.
func (t *BTH) SerializeTo(b gopacket.SerializeBuffer, opts gopacket.SerializeOptions) error {
	if opts.FixLengths {
		t.PadCount = uint8(-len(b.Bytes()) & 3)
	}
	h, err := frameLayer(b, bthSize, int(t.PadCount&3)+icrcSize)
	if err != nil {
		return err
	}
	h[0], h[1] = t.Opcode, topBits(t.Solicited, t.Migrated)|t.PadCount&3<<4|t.Version&0xf
	binary.BigEndian.PutUint16(h[2:], uint16(t.PKey))
	binary.BigEndian.PutUint32(h[4:], uint32(t.DestQP))
	binary.BigEndian.PutUint32(h[8:], t.PSN)
	h[4], h[8] = topBits(t.FECN, t.BECN), topBits(t.AckRequest, false)
	return nil
}

func topBits(first, second bool) (b byte) {
	if first {
		b |= 0x80
	}
	if second {
		b |= 0x40
	}
	return b
}

// A DETH is the datagram header in front of a MAD.
type DETH struct {
	layers.BaseLayer
	QKey     uint32
	SourceQP mad.QPN
}

// LayerType returns [LayerTypeDETH].
func (*DETH) LayerType() gopacket.LayerType { return LayerTypeDETH }

// CanDecode returns [LayerTypeDETH].
func (*DETH) CanDecode() gopacket.LayerClass { return LayerTypeDETH }

// NextLayerType returns [LayerTypeMAD].
func (*DETH) NextLayerType() gopacket.LayerType { return LayerTypeMAD }

// DecodeFromBytes implements gopacket.DecodingLayer.
func (d *DETH) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	if err := splitLayer(&d.BaseLayer, LayerTypeDETH, data, dethSize, df); err != nil {
		return err
	}
	d.QKey, d.SourceQP = binary.BigEndian.Uint32(data), mad.QPN(binary.BigEndian.Uint32(data[4:])&low24)
	return nil
}

// SerializeTo implements gopacket.SerializableLayer.
func (d *DETH) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	h, err := frameLayer(b, dethSize, 0)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(h, d.QKey)
	binary.BigEndian.PutUint32(h[4:], uint32(d.SourceQP&low24))
	return nil
}
