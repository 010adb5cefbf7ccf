package capture

import (
	"encoding/binary"
	"time"
)

const (
	pcapHeaderSize       = 24
	pcapPacketHeaderSize = 16
	pcapMicroMagic       = 0xa1b2c3d4
	pcapNanoMagic        = 0xa1b23c4d
)

// A pcapReader frames the classic format. Package pcapgo's would cut link types to 8 bits.
type pcapReader struct {
	in    *fileInput
	order binary.ByteOrder
	tick  time.Duration
	link  linkType
}

// orderOf returns the byte order in which b starts with magic, or nil.
func orderOf(b []byte, magic uint32) binary.ByteOrder {
	switch {
	case len(b) < 4:
	case binary.LittleEndian.Uint32(b) == magic:
		return binary.LittleEndian
	case binary.BigEndian.Uint32(b) == magic:
		return binary.BigEndian
	}
	return nil
}

func isPcap(magic []byte) bool {
	return orderOf(magic, pcapMicroMagic) != nil || orderOf(magic, pcapNanoMagic) != nil
}

func openPcap(in *fileInput) (*pcapReader, error) {
	header, err := in.take(pcapHeaderSize)
	if err != nil {
		return nil, err
	}
	r := &pcapReader{in: in, order: orderOf(header, pcapMicroMagic), tick: time.Microsecond}
	if r.order == nil {
		r.order, r.tick = orderOf(header, pcapNanoMagic), time.Nanosecond
	}
	if version := r.order.Uint16(header[4:]); version != 2 {
		return nil, in.errorf("the pcap version is %d, want 2", version)
	}
	r.link = linkType(r.order.Uint32(header[20:])) // the upper half describes the FCS
	return r, nil
}

func (r *pcapReader) next() (filedPacket, error) {
	if err := r.in.begin(); err != nil {
		return filedPacket{}, err
	}
	header, err := r.in.take(pcapPacketHeaderSize)
	if err != nil {
		return filedPacket{}, err
	}
	seconds, ticks := int64(r.order.Uint32(header)), int64(r.order.Uint32(header[4:]))
	data, err := r.in.takePacket(r.order.Uint32(header[8:]))
	return filedPacket{r.link, time.Unix(seconds, ticks*int64(r.tick)), data}, err
}
