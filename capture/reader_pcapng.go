package capture

import (
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/madstack/madstack/mad"
)

const (
	sectionMagic   = "\n\r\r\n"
	byteOrderMagic = 0x1a2b3c4d

	blockSection        = 0x0a0d0d0a
	blockInterface      = 1
	blockObsoletePacket = 2
	blockSimplePacket   = 3
	blockEnhancedPacket = 6
	blockJournal        = 9
	blockCustom         = 0x00000bad
	blockCustomNoCopy   = 0x40000bad

	optionEnd            = 0
	optionTimeResolution = 9
	optionTimeOffset     = 14

	// blockFrameSize is a block's type, and its length at both ends.
	blockFrameSize = 12
	// maxBlockExtra is what a block may hold besides a packet.
	maxBlockExtra = 16 << 20
	maxInterfaces = 1 << 16 // in one section
)

// A pcapngReader frames pcapng. Package pcapgo's allocates whatever length a file claims.
type pcapngReader struct {
	in         *fileInput
	order      binary.ByteOrder
	interfaces []pcapngInterface
	length     uint32 // of the current block
}

type pcapngInterface struct {
	link           linkType
	snapLength     uint32
	ticksPerSecond uint64
	offsetSeconds  int64
}

func openPcapng(in *fileInput) (*pcapngReader, error) {
	r := &pcapngReader{in: in}
	_, _, err := r.readBlock()
	return r, err
}

func (r *pcapngReader) next() (filedPacket, error) {
	for {
		if packet, ok, err := r.readBlock(); ok || err != nil {
			return packet, err
		}
	}
}

// readBlock reads one block, and reports whether it counts as a frame.
func (r *pcapngReader) readBlock() (packet filedPacket, isFrame bool, err error) {
	kind, err := r.beginBlock()
	if err != nil {
		return packet, false, err
	}
	switch kind {
	case blockSection:
		err = r.readSection()
	case blockInterface:
		err = r.readInterface()
	case blockEnhancedPacket, blockObsoletePacket:
		packet, err = r.readTimedPacket(kind)
		isFrame = true
	case blockSimplePacket:
		packet, err = r.readSimplePacket()
		isFrame = true
	case blockJournal, blockCustom, blockCustomNoCopy:
		isFrame = true // Wireshark numbers these too
	}
	if err == nil {
		err = r.endBlock()
	}
	return packet, isFrame, err
}

func (r *pcapngReader) beginBlock() (kind uint32, err error) {
	if err := r.in.begin(); err != nil {
		return 0, err
	}
	start, err := r.in.buffered.Peek(blockFrameSize)
	if err != nil {
		return 0, r.in.failure(err)
	}
	if string(start[:4]) == sectionMagic {
		if r.order = orderOf(start[8:], byteOrderMagic); r.order == nil {
			return 0, r.in.errorf("a pcapng section has the unknown byte-order mark 0x%x", start[8:])
		}
	}
	kind, r.length = r.order.Uint32(start), r.order.Uint32(start[4:])
	if r.length < blockFrameSize || r.length%4 != 0 {
		return 0, r.in.errorf("a block claims %d bytes, want a multiple of 4 from %d up", r.length, blockFrameSize)
	}
	if int64(r.length)-maxBlockExtra > int64(r.in.limit) {
		return 0, r.in.errorf("%w: a block claims %d bytes, and one may have %d", mad.ErrLimit, r.length, r.in.limit+maxBlockExtra)
	}
	return kind, r.in.skip(8)
}

// left returns the unread bytes of the block's body.
func (r *pcapngReader) left() int64 { return r.in.start + int64(r.length) - 4 - r.in.offset }

func (r *pcapngReader) checkRoom(size int64) error {
	if size > r.left() {
		return r.in.errorf("a block of %d bytes has no room for a part that claims %d", r.length, size)
	}
	return nil
}

func (r *pcapngReader) take(size int) ([]byte, error) {
	if err := r.checkRoom(int64(size)); err != nil {
		return nil, err
	}
	return r.in.take(size)
}

func (r *pcapngReader) endBlock() error {
	if err := r.in.skip(int(r.left())); err != nil {
		return err
	}
	trailer, err := r.in.take(4)
	if err != nil {
		return err
	}
	if length := r.order.Uint32(trailer); length != r.length {
		return r.in.errorf("a block claims %d bytes at its start and %d at its end", r.length, length)
	}
	return nil
}

func (r *pcapngReader) readSection() error {
	header, err := r.take(16)
	if err != nil {
		return err
	}
	if version := r.order.Uint16(header[4:]); version != 1 {
		return r.in.errorf("the pcapng version is %d, want 1", version)
	}
	r.interfaces = r.interfaces[:0]
	return nil
}

func (r *pcapngReader) readInterface() error {
	if len(r.interfaces) == maxInterfaces {
		return r.in.errorf("%w: a section may have %d interfaces", mad.ErrLimit, maxInterfaces)
	}
	header, err := r.take(8)
	if err != nil {
		return err
	}
	i := pcapngInterface{link: linkType(r.order.Uint16(header)), snapLength: r.order.Uint32(header[4:]), ticksPerSecond: 1e6}
	for r.left() > 0 {
		option, err := r.take(4)
		if err != nil {
			return err
		}
		code, size := r.order.Uint16(option), int(r.order.Uint16(option[2:]))
		if code == optionEnd {
			break
		}
		value, err := r.take((size + 3) &^ 3)
		switch {
		case err != nil:
			return err
		case code == optionTimeOffset && size == 8:
			i.offsetSeconds = int64(r.order.Uint64(value))
		case code == optionTimeResolution && size == 1:
			if i.ticksPerSecond = ticksPerSecond(value[0]); i.ticksPerSecond == 0 {
				return r.in.errorf("an interface has the timestamp resolution %d, too fine for 64 bits to hold a second", value[0])
			}
		}
	}
	r.interfaces = append(r.interfaces, i)
	return nil
}

// ticksPerSecond reads a power of ten or, with the top bit set, of two. It returns 0 on overflow.
func ticksPerSecond(resolution uint8) uint64 {
	if resolution&0x80 != 0 {
		return 1 << (resolution &^ 0x80)
	}
	ticks := uint64(1)
	for range resolution {
		var overflow uint64
		if overflow, ticks = bits.Mul64(ticks, 10); overflow != 0 {
			return 0
		}
	}
	return ticks
}

func (i *pcapngInterface) time(ticks uint64) time.Time {
	high, low := bits.Mul64(ticks%i.ticksPerSecond, uint64(time.Second))
	nanoseconds, _ := bits.Div64(high, low, i.ticksPerSecond)
	return time.Unix(int64(ticks/i.ticksPerSecond)+i.offsetSeconds, int64(nanoseconds))
}

func (r *pcapngReader) readTimedPacket(kind uint32) (filedPacket, error) {
	header, err := r.take(20)
	if err != nil {
		return filedPacket{}, err
	}
	id := r.order.Uint32(header)
	if kind == blockObsoletePacket {
		id = uint32(r.order.Uint16(header))
	}
	i, err := r.findInterface(id)
	if err != nil {
		return filedPacket{}, err
	}
	ticks := uint64(r.order.Uint32(header[4:]))<<32 | uint64(r.order.Uint32(header[8:]))
	return r.readPacket(i.link, i.time(ticks), r.order.Uint32(header[12:]))
}

func (r *pcapngReader) readSimplePacket() (filedPacket, error) {
	header, err := r.take(4)
	if err != nil {
		return filedPacket{}, err
	}
	i, err := r.findInterface(0)
	if err != nil {
		return filedPacket{}, err
	}
	size := r.order.Uint32(header)
	if i.snapLength != 0 {
		size = min(size, i.snapLength)
	}
	return r.readPacket(i.link, time.Time{}, size)
}

func (r *pcapngReader) findInterface(id uint32) (*pcapngInterface, error) {
	if id >= uint32(len(r.interfaces)) {
		return nil, r.in.errorf("a packet is from interface %d, which its section has not described", id)
	}
	return &r.interfaces[id], nil
}

func (r *pcapngReader) readPacket(link linkType, at time.Time, size uint32) (filedPacket, error) {
	if err := r.checkRoom(int64(size)); err != nil {
		return filedPacket{}, err
	}
	data, err := r.in.takePacket(size)
	return filedPacket{link, at, data}, err
}
