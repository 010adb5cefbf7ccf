package capture

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// The types of ERF record whose payload is decoded.
const (
	ERFEthernet   = 2
	ERFInfiniBand = 21
)

const (
	erfSize          = 16
	erfExtensionSize = 8
	erfEthernetPad   = 2
	erfMore          = 0x80 // in a type: an extension header follows
)

// An ERF is the header of a record in Endace's format, which ibdump writes.
type ERF struct {
	layers.BaseLayer
	Time         time.Time
	Type         uint8
	Flags        uint8
	RecordLength uint16
	Lost         uint16
	WireLength   uint16
	// Extensions holds the extension headers, of 8 bytes each.
	Extensions []byte
}

// LayerType returns [LayerTypeERF].
func (*ERF) LayerType() gopacket.LayerType { return LayerTypeERF }

// CanDecode returns [LayerTypeERF].
func (*ERF) CanDecode() gopacket.LayerClass { return LayerTypeERF }

// NextLayerType follows Type.
func (e *ERF) NextLayerType() gopacket.LayerType {
	switch e.Type {
	case ERFInfiniBand:
		return LayerTypeLRH
	case ERFEthernet:
		return layers.LayerTypeEthernet
	}
	return gopacket.LayerTypePayload
}

// DecodeFromBytes implements gopacket.DecodingLayer.
func (e *ERF) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) error {
	end := erfSize
	for typeAt := 8; typeAt < len(data) && data[typeAt]&erfMore != 0; end += erfExtensionSize {
		typeAt = end
	}
	size := end
	if len(data) > 8 && data[8]&^erfMore == ERFEthernet {
		size += erfEthernetPad
	}
	if err := splitLayer(&e.BaseLayer, LayerTypeERF, data, size, df); err != nil {
		return err
	}
	stamp := binary.LittleEndian.Uint64(data) // seconds, with 32 bits after the point
	e.Time = time.Unix(int64(stamp>>32), int64((stamp&math.MaxUint32*1e9+1<<31)>>32))
	e.Type, e.Flags = data[8]&^erfMore, data[9]
	e.RecordLength = binary.BigEndian.Uint16(data[10:])
	e.Lost = binary.BigEndian.Uint16(data[12:])
	e.WireLength = binary.BigEndian.Uint16(data[14:])
	e.Extensions = data[erfSize:end]
	limitPayload(&e.BaseLayer, int(e.WireLength), df)
	return nil
}

// SerializeTo implements gopacket.SerializableLayer.
func (e *ERF) SerializeTo(b gopacket.SerializeBuffer, opts gopacket.SerializeOptions) error {
	payload, size := len(b.Bytes()), erfSize+len(e.Extensions)
	if e.Type == ERFEthernet {
		size += erfEthernetPad
	}
	if len(e.Extensions)%erfExtensionSize != 0 || size+payload > math.MaxUint16 {
		return fmt.Errorf("an ERF record cannot hold %d bytes of extensions and %d of payload", len(e.Extensions), payload)
	}
	h, err := frameLayer(b, size, 0)
	if err != nil {
		return err
	}
	if opts.FixLengths {
		e.RecordLength, e.WireLength = uint16(size+payload), uint16(payload)
	}
	binary.LittleEndian.PutUint64(h, uint64(e.Time.Unix())<<32|uint64(e.Time.Nanosecond())<<32/1e9)
	if h[8], h[9] = e.Type, e.Flags; len(e.Extensions) > 0 {
		h[8] |= erfMore
	}
	binary.BigEndian.PutUint16(h[10:], e.RecordLength)
	binary.BigEndian.PutUint16(h[12:], e.Lost)
	binary.BigEndian.PutUint16(h[14:], e.WireLength)
	copy(h[erfSize:], e.Extensions)
	return nil
}
