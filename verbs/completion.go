package verbs

import (
	"fmt"

	"github.com/madstack/madstack/mad"
)

// A WorkID is the caller's name for a piece of work. It need not be unique.
type WorkID uint64

// An Op is a kind of work.
type Op uint8

// The kinds of work.
const (
	OpSend Op = iota + 1
	OpRecv
	OpWrite     // an RDMA write
	OpRead      // an RDMA read
	OpRecvWrite // a receive that a peer's [QP.PostWriteImmediate] consumed
)

// String returns a name such as "send" or "RDMA read".
func (o Op) String() string {
	switch o {
	case OpSend:
		return "send"
	case OpRecv:
		return "receive"
	case OpWrite:
		return "RDMA write"
	case OpRead:
		return "RDMA read"
	case OpRecvWrite:
		return "receive of an RDMA write"
	}
	return fmt.Sprintf("operation %d", uint8(o))
}

// A Status says how work ended. Its values are libibverbs's. A failed Status is
// an error, which [errors.Is] and [errors.As] find in [Completion.Err].
type Status uint8

// The ways in which work ends.
const (
	StatusSuccess              Status = 0
	StatusLocalLength          Status = 1
	StatusLocalQPOperation     Status = 2
	StatusLocalProtection      Status = 4
	StatusFlushed              Status = 5
	StatusRemoteInvalidRequest Status = 9
	StatusRemoteAccess         Status = 10
	StatusRemoteOperation      Status = 11
	StatusRetryExceeded        Status = 12
	StatusRNRRetryExceeded     Status = 13
)

var statusText = map[Status]string{
	StatusSuccess:              "success",
	StatusLocalLength:          "message does not fit the buffer",
	StatusLocalQPOperation:     "local QP operation error",
	StatusLocalProtection:      "buffer is not in a region of the QP's PD",
	StatusFlushed:              "flushed: the QP is in the error state",
	StatusRemoteInvalidRequest: "peer found the request invalid or too long",
	StatusRemoteAccess:         "peer refused access: wrong key, range outside the region, or access that the region does not allow",
	StatusRemoteOperation:      "peer could not complete the operation",
	StatusRetryExceeded:        "retries exceeded: the peer does not answer",
	StatusRNRRetryExceeded:     "RNR retries exceeded: the peer has no receive posted",
}

// Error describes the status.
func (s Status) Error() string {
	if text, ok := statusText[s]; ok {
		return text
	}
	return fmt.Sprintf("completion status %d", uint8(s))
}

// A Completion reports the end of one piece of work. ID, QP and Op are right
// whatever the status, and a receive that failed is always an [OpRecv].
type Completion struct {
	ID     WorkID
	QP     mad.QPN
	Op     Op
	Status Status
	Length int // bytes moved; zero on failure
	// Immediate is the value that the peer sent, if this is a receive that HasImmediate.
	Immediate    uint32
	HasImmediate bool
}

// Err returns nil if the work succeeded, or else an error that wraps its [Status].
func (c Completion) Err() error {
	if c.Status == StatusSuccess {
		return nil
	}
	return fmt.Errorf("%v %d on QP %d: %w", c.Op, c.ID, c.QP, c.Status)
}
