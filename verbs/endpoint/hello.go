package endpoint

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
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
func (s *session) hungUp(conn anycm.Conn) bool {
	if !errors.Is(conn.Err(), cm.ErrDisconnected) {
		return false
	}
	if parter, ok := conn.(anycm.Parter); ok {
		return !bytes.HasPrefix(parter.PartingData(), []byte(replacedMark))
	}
	// The kernel's DREQ gives no reason. A dialer ends a replaced connection once
	// it has our answer to the new one, and that DREQ may overtake its RTU.
	return !s.answered.Load()
}

// endReplaced ends conn but not its session. It does not wait, as the old path is probably dead.
func endReplaced(conn anycm.Conn) {
	if parter, ok := conn.(anycm.Parter); ok {
		parter.Part([]byte(replacedMark))
	}
	_ = conn.Close() // nothing more can be done for it
}

func isForgotten(err error) bool {
	reject, ok := errors.AsType[*cm.RejectError](err)
	return ok && bytes.HasPrefix(reject.PrivateData, []byte(forgottenMark))
}
