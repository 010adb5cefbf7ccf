package capture

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/madstack/madstack/mad"
)

const (
	inputBufferSize = 64 << 10
	gzipMagic       = "\x1f\x8b"
)

// A fileInput is the uncompressed bytes of a capture, and the place in them.
type fileInput struct {
	buffered *bufio.Reader
	offset   int64
	start    int64 // of the header, packet or block being read
	limit    int
	packet   []byte
}

func newFileInput(r io.Reader, limit int) (*fileInput, error) {
	in := &fileInput{buffered: bufio.NewReaderSize(r, inputBufferSize), limit: limit}
	magic, err := in.buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, in.failure(err)
	}
	if string(magic) == gzipMagic {
		unzipped, err := gzip.NewReader(in.buffered)
		if err != nil {
			return nil, in.failure(err)
		}
		in.buffered = bufio.NewReaderSize(unzipped, inputBufferSize)
	}
	return in, nil
}

// begin marks the start of a packet or block, the only place where a file may end.
func (in *fileInput) begin() error {
	in.start = in.offset
	_, err := in.buffered.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return in.failure(err)
	}
	return err
}

// take lends the next n bytes, at most inputBufferSize, until the next call.
func (in *fileInput) take(n int) ([]byte, error) {
	b, err := in.buffered.Peek(n)
	if err != nil {
		return nil, in.failure(err)
	}
	return b, in.skip(n)
}

func (in *fileInput) skip(n int) error {
	skipped, err := in.buffered.Discard(n)
	in.offset += int64(skipped)
	if err != nil {
		return in.failure(err)
	}
	return nil
}

// takePacket lends a packet until the next one. Its buffer grows with the bytes that arrive, not with the claim.
func (in *fileInput) takePacket(size uint32) ([]byte, error) {
	if int64(size) > int64(in.limit) {
		return nil, in.errorf("%w: a packet claims %d bytes, and one may have %d", mad.ErrLimit, size, in.limit)
	}
	in.packet = in.packet[:0]
	for len(in.packet) < int(size) {
		part, err := in.take(min(int(size)-len(in.packet), inputBufferSize))
		if err != nil {
			return nil, err
		}
		in.packet = append(in.packet, part...)
	}
	return slices.Clip(in.packet), nil
}

func (in *fileInput) failure(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrTruncated
	}
	return in.errorf("%w", err)
}

func (in *fileInput) errorf(format string, args ...any) error {
	return fmt.Errorf("at byte %d: %w", in.start, fmt.Errorf(format, args...))
}
