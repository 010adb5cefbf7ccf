package capture

import (
	"fmt"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/mad"
)

// A MAD is a management datagram, and a packet's application layer. Its
// Contents are the whole datagram, or as much of it as was captured.
type MAD struct {
	layers.BaseLayer
	Header mad.Header
	// Data is all that follows the common header.
	Data []byte
}

// LayerType returns [LayerTypeMAD].
func (*MAD) LayerType() gopacket.LayerType { return LayerTypeMAD }

// CanDecode returns [LayerTypeMAD].
func (*MAD) CanDecode() gopacket.LayerClass { return LayerTypeMAD }

// NextLayerType returns gopacket.LayerTypeZero, as nothing follows.
func (*MAD) NextLayerType() gopacket.LayerType { return gopacket.LayerTypeZero }

// Payload returns Data.
func (m *MAD) Payload() []byte { return m.Data }

// DecodeFromBytes implements gopacket.DecodingLayer. A MAD that is cut off
// after its common header is decoded, and reported as truncated.
func (m *MAD) DecodeFromBytes(data []byte, df gopacket.DecodeFeedback) (err error) {
	if len(data) < mad.Size {
		df.SetTruncated()
	}
	if m.Header, err = mad.ParseHeader(data); err != nil {
		return err
	}
	m.BaseLayer = layers.BaseLayer{Contents: data[:min(len(data), mad.Size)]}
	m.Data = m.Contents[mad.HeaderSize:]
	return nil
}

// SerializeTo implements gopacket.SerializableLayer. It writes Header and Data, padded to [mad.Size].
func (m *MAD) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	if size := mad.HeaderSize + len(m.Data); size > mad.Size {
		return fmt.Errorf("a MAD holds %d bytes, not %d", mad.Size, size)
	}
	h, err := frameLayer(b, mad.Size, 0)
	if err != nil {
		return err
	}
	m.Header.Put(h)
	copy(h[mad.HeaderSize:], m.Data)
	return nil
}
