// Package framing carries a byte stream in the messages of a reliable queue
// pair. It has no goroutine, clock or I/O: verbs/rdmanet supplies those.
//
// Each message is a frame: its kind, a count of credits, and then any data. A
// side starts with [Window] credits, and spends one on each frame of data. The
// peer returns the credit once it has posted that frame's buffer again, so data
// is only ever sent into room that is waiting for it.
package framing

import (
	"bytes"
	"errors"
	"fmt"
)

const (
	// MaxData is the most data in one frame.
	MaxData = 16 << 10
	// FrameSize is the size of every buffer, for sending and for receiving.
	FrameSize = headerSize + MaxData
	// Window is the number of frames of data that a side holds unread.
	Window = 16
	// Slots is the number of receive buffers. Frames without data need no
	// credit, so there is room for all that can be on their way at once: the
	// returns of a whole window, and the end.
	Slots = Window + Window/creditBatch + 1

	headerSize = 2
	// creditBatch is the fewest credits that are worth a frame of their own.
	creditBatch = 4
)

type kind uint8

const (
	kindData   kind = 1
	kindCredit kind = 2
	kindEnd    kind = 3 // no data follows, though credits may
)

// ErrProtocol reports a peer that does not follow the protocol.
var ErrProtocol = errors.New("the peer does not follow rdmanet's protocol")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}

// The version fixes the sizes above.
const (
	magic   = "rdmanet"
	version = 1
)

// Hello returns the private data of a request to connect, and of its reply.
func Hello() []byte { return append([]byte(magic), version) }

// CheckHello checks the peer's private data, which arrives padded.
func CheckHello(data []byte) error {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(rest) == 0 {
		return violation("it is another kind of RDMA program")
	}
	if rest[0] != version {
		return violation("it has version %d, and we have %d", rest[0], version)
	}
	return nil
}
