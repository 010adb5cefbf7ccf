package endpoint

import (
	"errors"
	"fmt"
	"io"

	"github.com/madstack/madstack/qp1/cm"
)

var (
	// ErrNoPath is wrapped by the error for a peer that no port can reach.
	ErrNoPath = errors.New("no port reaches the peer")
	// ErrMessageSize is wrapped by the error for a message that is empty or too long.
	ErrMessageSize = errors.New("wrong message size")

	errDisconnecting = errors.New("the endpoint is being disconnected")
)

// A peerLeftError is the end of a connection that the peer asked for.
type peerLeftError struct{}

func (peerLeftError) Error() string   { return "disconnected by the peer" }
func (peerLeftError) Unwrap() []error { return []error{io.EOF, cm.ErrDisconnected} }

// A State is where an [Endpoint] is in its life.
type State uint8

// The states.
const (
	Idle         State = iota // ready for Dial or Accept
	Connecting                // in Dial or Accept
	Connected                 // carrying messages
	FailingOver               // looking for another path, which Send and Receive wait for
	Disconnected              // ended by either side, or for want of a path
	Closed                    // for ever
)

// String returns the state in lower case.
func (s State) String() string {
	names := [...]string{"idle", "connecting", "connected", "failing over", "disconnected", "closed"}
	if int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("state %d", uint8(s))
}

// A StateError refuses a call that the endpoint's state does not allow.
type StateError struct {
	Call  string
	State State
	// Cause is why a Disconnected endpoint is so. It wraps cm.ErrDisconnected if
	// either side asked for that, and [io.EOF] too if the peer did. It wraps
	// [ErrNoPath] if a failover found no way.
	Cause error
}

// Error says which call is needed first.
func (e *StateError) Error() string {
	var advice string
	switch e.State {
	case Idle:
		advice = "call Dial or Accept first"
	case Connecting:
		advice = "wait for Dial or Accept to return"
	case Connected, FailingOver:
		advice = "call Disconnect and then Reset"
	case Disconnected:
		advice = "call Reset before Dial or Accept, or Close to free it"
	case Closed:
		advice = "call New for another"
	}
	if e.Cause != nil {
		return fmt.Sprintf("%s: the endpoint is %v (%v); %s", e.Call, e.State, e.Cause, advice)
	}
	return fmt.Sprintf("%s: the endpoint is %v; %s", e.Call, e.State, advice)
}

// Unwrap returns the cause.
func (e *StateError) Unwrap() error { return e.Cause }

// A FlushedError gives back the sends that were in flight when a connection
// broke or ended. All earlier ones have reached the peer's endpoint.
//
// A flushed message may have arrived too, if only its acknowledgement was lost.
// So a caller that sends it again must be ready for the peer to see it twice.
type FlushedError struct {
	// Messages are the last that Send took, oldest first. The caller owns them.
	Messages [][]byte
	// Cause is what happened to the connection.
	Cause error
}

// Error counts the messages.
func (e *FlushedError) Error() string {
	return fmt.Sprintf("the last %d of the messages sent may not have arrived: %v", len(e.Messages), e.Cause)
}

// Unwrap returns the cause.
func (e *FlushedError) Unwrap() error { return e.Cause }
