package capture

import (
	"errors"
	"fmt"
	"io"
	"time"
)

const defaultPacketBytes = 256 << 10

// ErrTruncated is wrapped by the error for a capture that ends in the middle
// of a packet or header. The records before it are sound.
var ErrTruncated = errors.New("the capture is cut off")

// ReaderConfig sets up a [Reader]. A zero field takes its default.
type ReaderConfig struct {
	// PacketBytes caps one captured packet: 256 KiB by default. A longer one
	// gives an error that wraps [mad.ErrLimit].
	PacketBytes int
}

// A Reader streams the MADs of a pcap or pcapng file, gzipped or not, in
// constant memory. It finds them in InfiniBand packets, bare or in ERF, and in
// RoCE v1 and v2: over Ethernet, VLANs, Linux cooked frames or raw IP, and
// within tunnels and mirrors such as VXLAN and ERSPAN.
//
// The offsets in its errors count uncompressed bytes.
type Reader struct {
	file      packetFile
	dissector dissector
	frames    int
	skipped   int
	err       error
}

// A packetFile is a file format. It lends each packet until the next call.
type packetFile interface {
	next() (filedPacket, error)
}

type filedPacket struct {
	link linkType
	time time.Time
	data []byte
}

// NewReader reads the start of a capture, and fails if r holds none.
func NewReader(r io.Reader, config ReaderConfig) (*Reader, error) {
	if config.PacketBytes <= 0 {
		config.PacketBytes = defaultPacketBytes
	}
	in, err := newFileInput(r, config.PacketBytes)
	if err != nil {
		return nil, err
	}
	magic, err := in.buffered.Peek(4)
	var file packetFile
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		err = in.failure(err)
	case len(magic) == 0:
		err = errors.New("not a capture: the file is empty")
	case string(magic) == sectionMagic:
		file, err = openPcapng(in)
	case isPcap(magic):
		file, err = openPcap(in)
	default:
		err = fmt.Errorf("not a capture: it starts with %q, want pcap or pcapng, plain or gzipped", magic)
	}
	if err != nil {
		return nil, err
	}
	return &Reader{file: file}, nil
}

// Next returns the next MAD, or io.EOF after the last. [Record.MAD] is lent
// until the next call. Any error is final.
func (r *Reader) Next() (Record, error) {
	for r.err == nil {
		var packet filedPacket
		if packet, r.err = r.file.next(); r.err != nil {
			break
		}
		r.frames++
		if r.dissector.dissect(packet) {
			r.dissector.record.Frame = r.frames
			return r.dissector.record, nil
		}
		r.skipped++
	}
	return Record{}, r.err
}

// Skipped returns how many of the packets read so far held no MAD.
func (r *Reader) Skipped() int { return r.skipped }
