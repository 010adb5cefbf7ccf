package rmpp

import (
	"errors"
	"fmt"
)

// A Status says why a transfer was ended early. It is an error, so errors.Is finds it in an [*Error].
type Status uint8

// StatusNoResources travels in a STOP, and the others in an ABORT.
const (
	StatusNoResources    Status = 1
	StatusTooLong        Status = 118
	StatusBadLength      Status = 119
	StatusBadSegment     Status = 120
	StatusBadType        Status = 121
	StatusWindowTooSmall Status = 122
	StatusSegmentTooBig  Status = 123
	StatusBadStatus      Status = 124
	StatusBadVersion     Status = 125
	StatusTooManyRetries Status = 126
	StatusUnspecified    Status = 127
)

var statusMeanings = map[Status]string{
	StatusNoResources:    "receiver out of resources",
	StatusTooLong:        "transfer took too long",
	StatusBadLength:      "Last flag and PayloadLength disagree",
	StatusBadSegment:     "First flag and segment number disagree",
	StatusBadType:        "unknown packet type",
	StatusWindowTooSmall: "window ends before the acknowledged segment",
	StatusSegmentTooBig:  "acknowledged segment was never sent",
	StatusBadStatus:      "status not valid for the packet type",
	StatusBadVersion:     "unsupported RMPP version",
	StatusTooManyRetries: "too many retries",
	StatusUnspecified:    "no reason given",
}

// Error gives the number and its meaning.
func (s Status) Error() string {
	meaning, ok := statusMeanings[s]
	if !ok {
		meaning = "unknown"
	}
	return fmt.Sprintf("status %d (%s)", uint8(s), meaning)
}

func (s Status) validFor(t Type) bool {
	switch t {
	case Stop:
		return s == StatusNoResources
	case Abort:
		return s >= StatusTooLong && s <= StatusUnspecified
	}
	return s == 0
}

// ending returns the STOP or ABORT that carries s.
func (s Status) ending() Header {
	if s == StatusNoResources {
		return Header{Type: Stop, Status: s}
	}
	return Header{Type: Abort, Status: s}
}

// ErrNotSegmented reports a peer that left segmentation to a layer that is not
// there. Such a packet gets no ABORT, which that peer would take for a new request.
var ErrNotSegmented = errors.New("the peer set the RMPP Active flag but wrote no RMPP header, so its message " +
	"was cut to one packet (OpenSM does this on plain ibsim, which has no RMPP)")

// An Error reports a transfer that ended early. It wraps its [Status] and its cause.
type Error struct {
	Status Status
	// ByPeer tells a STOP or ABORT that we received from one that we sent.
	ByPeer bool
	// Segments is how many had been received in order, or acknowledged.
	Segments uint32
	// Cause is the local reason behind the status, if there is one.
	Cause error
}

// Error says who ended the transfer, when and why.
func (e *Error) Error() string {
	who := "abandoned"
	if e.ByPeer {
		who = "ended by the peer"
	}
	text := fmt.Sprintf("RMPP transfer %s after %d segments with %v", who, e.Segments, e.Status)
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

// Unwrap returns the status, and the cause if there is one.
func (e *Error) Unwrap() []error {
	if e.Cause == nil {
		return []error{e.Status}
	}
	return []error{e.Status, e.Cause}
}
