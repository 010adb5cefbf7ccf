package endpoint

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/madstack/madstack/qp1/cm"
)

// The private data of this package's CM messages starts with one of these.
const (
	helloMark     = "madstack hello 1"   // REQ and REP, followed by a hello
	replacedMark  = "madstack replaced"  // DREQ: the session goes on over another connection
	forgottenMark = "madstack forgotten" // REJ: the session has ended
)

var errForeign = errors.New("the peer is not an endpoint of this package")

// A sessionID is the same in all the connections that replace one another.
type sessionID [16]byte

type hello struct {
	Session sessionID
	// Attempt is 0 for a session's first connection and then rises, so that a late request cannot undo a failover.
	Attempt     uint32
	MessageSize uint32
}

func (h hello) encode() []byte {
	b := append([]byte(helloMark), h.Session[:]...)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, h.Attempt), h.MessageSize)
}

func decodeHello(privateData []byte) (h hello, err error) {
	rest, marked := bytes.CutPrefix(privateData, []byte(helloMark))
	if _, err := binary.Decode(rest, binary.BigEndian, &h); err != nil || !marked || h.MessageSize == 0 {
		return hello{}, errForeign
	}
	return h, nil
}

// hungUp reports whether the peer has ended conn, and with it the session.
func hungUp(conn *cm.Conn) bool {
	return errors.Is(conn.Err(), cm.ErrDisconnected) && !bytes.HasPrefix(conn.PartingData(), []byte(replacedMark))
}

// endReplaced ends conn but not its session. It does not wait, as the old path is probably dead.
func endReplaced(conn *cm.Conn) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = conn.Disconnect(ended, []byte(replacedMark)) // which can only say that it did not wait
}

func isForgotten(err error) bool {
	reject, ok := errors.AsType[*cm.RejectError](err)
	return ok && bytes.HasPrefix(reject.PrivateData, []byte(forgottenMark))
}
