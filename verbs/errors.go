package verbs

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/madstack/madstack/mad"
)

var (
	// ErrClosed reports the use of an object after its Close, or its Context's.
	ErrClosed = errors.New("closed")
	// ErrQueueFull reports work that the QP or its CQ has no room for. It may be
	// posted again once a completion has been collected.
	ErrQueueFull = errors.New("queue is full")
)

// An InUseError reports a Close that was refused and changed nothing. It
// matches [syscall.EBUSY].
type InUseError struct {
	Object string
	Users  []string // in the order in which to close them
}

// Error names the object and its first few users.
func (e *InUseError) Error() string {
	const shown = 8
	users := strings.Join(e.Users[:min(len(e.Users), shown)], ", ")
	if more := len(e.Users) - shown; more > 0 {
		users += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("cannot close %s: in use by %s", e.Object, users)
}

// Unwrap returns [syscall.EBUSY].
func (e *InUseError) Unwrap() error { return syscall.EBUSY }

// A WrongStateError reports a call that the QP's state does not allow.
type WrongStateError struct {
	QP    mad.QPN
	State State
	Call  string // the method that was refused
	Need  string // the method to call first
}

// Error says which call is needed.
func (e *WrongStateError) Error() string {
	return fmt.Sprintf("%s on QP %d in state %v: call %s first", e.Call, e.QP, e.State, e.Need)
}

// wrap names the step and the object that a device's error came from.
func wrap(err error, step, object string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", step, object, err)
}
