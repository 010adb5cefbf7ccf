package capture

import (
	"fmt"
	"io"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// The link types of capture files.
const (
	LinkTypeERF        layers.LinkType = 197
	LinkTypeInfiniBand layers.LinkType = 247
)

const (
	rocePort                          = 4791
	etherTypeRoCE layers.EthernetType = 0x8915 // version 1
)

// The layer types. A RoCEv2 packet starts with a [BTH], which decodes that type too.
var (
	LayerTypeERF    = gopacket.LayerType(1790)
	LayerTypeLRH    = gopacket.LayerType(1791)
	LayerTypeGRH    = gopacket.LayerType(1792)
	LayerTypeBTH    = gopacket.LayerType(1793)
	LayerTypeDETH   = gopacket.LayerType(1794)
	LayerTypeRoCEv2 = gopacket.LayerType(1795)
	LayerTypeMAD    = gopacket.LayerType(1796)
)

func init() {
	registerLayer(LayerTypeERF, "ERF", func() headerLayer { return new(ERF) })
	registerLayer(LayerTypeLRH, "LRH", func() headerLayer { return new(LRH) })
	registerLayer(LayerTypeGRH, "GRH", func() headerLayer { return new(GRH) })
	registerLayer(LayerTypeBTH, "BTH", func() headerLayer { return new(BTH) })
	registerLayer(LayerTypeDETH, "DETH", func() headerLayer { return new(DETH) })
	registerLayer(LayerTypeRoCEv2, "RoCEv2", func() headerLayer { return new(BTH) })
	registerLayer(LayerTypeMAD, "MAD", func() headerLayer { return new(MAD) })
	layers.LinkTypeMetadata[LinkTypeERF] = layers.EnumMetadata{DecodeWith: LayerTypeERF, Name: "ERF", LayerType: LayerTypeERF}
	layers.LinkTypeMetadata[LinkTypeInfiniBand] = layers.EnumMetadata{DecodeWith: LayerTypeLRH, Name: "InfiniBand", LayerType: LayerTypeLRH}
	layers.EthernetTypeMetadata[etherTypeRoCE] = layers.EnumMetadata{DecodeWith: LayerTypeGRH, Name: "RoCE", LayerType: LayerTypeGRH}
	layers.RegisterUDPPortLayerType(rocePort, LayerTypeRoCEv2)
}

type headerLayer interface {
	gopacket.Layer
	gopacket.DecodingLayer
}

func registerLayer(t gopacket.LayerType, name string, newLayer func() headerLayer) {
	decode := func(data []byte, p gopacket.PacketBuilder) error {
		layer := newLayer()
		if err := layer.DecodeFromBytes(data, p); err != nil {
			return err
		}
		p.AddLayer(layer)
		if application, ok := layer.(gopacket.ApplicationLayer); ok {
			p.SetApplicationLayer(application)
			return nil
		}
		return p.NextDecoder(layer.NextLayerType())
	}
	gopacket.RegisterLayerType(int(t), gopacket.LayerTypeMetadata{Name: name, Decoder: gopacket.DecodeFunc(decode)})
}

// splitLayer cuts data after a header of the given size.
func splitLayer(base *layers.BaseLayer, t gopacket.LayerType, data []byte, size int, df gopacket.DecodeFeedback) error {
	if len(data) < size {
		df.SetTruncated()
		return fmt.Errorf("%v header has %d of %d bytes: %w", t, len(data), size, io.ErrUnexpectedEOF)
	}
	base.Contents, base.Payload = data[:size], data[size:]
	return nil
}

// limitPayload drops what follows the length that a header gives.
func limitPayload(base *layers.BaseLayer, length int, df gopacket.DecodeFeedback) {
	if length > len(base.Payload) {
		df.SetTruncated()
		return
	}
	base.Payload = base.Payload[:length]
}

// frameLayer adds zeros around b's contents, and returns those in front.
func frameLayer(b gopacket.SerializeBuffer, header, trailer int) ([]byte, error) {
	tail, err := b.AppendBytes(trailer)
	if err != nil {
		return nil, err
	}
	clear(tail)
	head, err := b.PrependBytes(header)
	clear(head)
	return head, err
}
