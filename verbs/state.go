package verbs

import "fmt"

// A State is the state of a QP. Its values are libibverbs's.
type State uint8

// The states of a reliable QP.
const (
	StateReset State = 0
	StateInit  State = 1 // receives may be posted
	StateRTR   State = 2 // ready to receive
	StateRTS   State = 3 // ready to send
	StateError State = 6 // work is flushed
)

// String returns the specification's name for the state.
func (s State) String() string {
	switch s {
	case StateReset:
		return "RESET"
	case StateInit:
		return "INIT"
	case StateRTR:
		return "RTR"
	case StateRTS:
		return "RTS"
	case StateError:
		return "ERROR"
	}
	return fmt.Sprintf("state %d", uint8(s))
}
