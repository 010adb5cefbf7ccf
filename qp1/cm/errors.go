package cm

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var (
	// ErrClosed refuses a call on a [Manager] or [Listener] that is closed, and ends the manager's connections.
	ErrClosed = errors.New("connection manager or listener closed")
	// ErrDisconnected is why a connection ended that either side disconnected.
	ErrDisconnected = errors.New("disconnected")
	// ErrStale ends a connection whose peer has begun another with the same QP, as after a restart.
	ErrStale = errors.New("the peer has forgotten the connection")
	// ErrServiceTaken refuses a second listener for a service.
	ErrServiceTaken = errors.New("the service already has a listener")
	// ErrNoService answers a [Manager.Lookup] for which the peer has no listener.
	ErrNoService = errors.New("the peer has no such service")

	errAnswered  = errors.New("the connection request has already been answered")
	errAbandoned = errors.New("the connection was given up before it was established")
	errTimeout   = fmt.Errorf("the peer's connection manager does not answer: %w", mad.ErrTimeout)
)

// A RejectError is the peer's refusal. A refused [Manager.Lookup] has the reason [wire.RejectConsumer].
type RejectError struct {
	Reason      wire.RejectReason
	Info        []byte // whose meaning depends on the reason
	PrivateData []byte
}

// Error gives the reason by number and name.
func (e *RejectError) Error() string {
	text := fmt.Sprintf("rejected by the peer with reason %d (%v)", uint16(e.Reason), e.Reason)
	if e.Reason == wire.RejectBadServiceID {
		text += ": nothing listens for that service"
	}
	return text
}

// putPrivate refuses private data that its message has no room for.
func putPrivate(field, data []byte, message string) error {
	if len(data) > len(field) {
		return fmt.Errorf("%d bytes of private data exceed the %d of a %s", len(data), len(field), message)
	}
	copy(field, data)
	return nil
}
