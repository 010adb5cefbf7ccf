package mad

import (
	"errors"
	"fmt"
	"time"
)

// The errors of a [Service] and its buffers.
var (
	// ErrTimeout is wrapped by every [*TimeoutError].
	ErrTimeout = errors.New("timed out")
	// ErrClosed ends the calls that were pending when their Service was closed, and refuses later ones.
	ErrClosed = errors.New("MAD service closed")
	// ErrLimit is wrapped by the errors that name one of the [Limits].
	ErrLimit = errors.New("limit reached")
	// ErrMalformed is wrapped by the errors for bytes that are no valid MAD.
	ErrMalformed = errors.New("malformed MAD")
	// ErrStale is the value of the panic that a released [Buf] raises when used.
	ErrStale = errors.New("MAD buffer used after its release")
)

// The errors that a [Transport] wraps.
var (
	// ErrDuplicateTID refuses a packet whose class and TID match an outstanding send.
	ErrDuplicateTID = errors.New("TID is still outstanding")
	// ErrRouteTaken refuses a [Route] with a method that already has an owner on the port.
	ErrRouteTaken = errors.New("method already has an owner on this port")
	// ErrDeviceGone reports that the adapter, or the simulator, has disappeared.
	ErrDeviceGone = errors.New("device is gone")
)

var (
	errShortHeader = fmt.Errorf("%w: shorter than its %d-byte header", ErrMalformed, HeaderSize)
	errBaseVersion = fmt.Errorf("%w: base version is not %d", ErrMalformed, baseVersion)
)

// A TimeoutError reports a request that used all its tries. It wraps [ErrTimeout].
type TimeoutError struct {
	To      Addr
	Request Header
	Tries   int
	Wait    time.Duration // for each try
}

// Error names the request, its destination and how long it waited.
func (e *TimeoutError) Error() string {
	tries := fmt.Sprintf("%d tries", e.Tries)
	if e.Tries == 1 {
		tries = "1 try"
	}
	return fmt.Sprintf("%v %v of attribute %v to %v timed out after %s of %v",
		e.Request.Class, e.Request.Method, e.Request.Attr, e.To, tries, e.Wait)
}

// Unwrap returns [ErrTimeout].
func (e *TimeoutError) Unwrap() error { return ErrTimeout }
