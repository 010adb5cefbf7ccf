package sm

import (
	"errors"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

var (
	// ErrRoutesRefused means that the routing engine failed, or that its tables failed the audit. None was written.
	ErrRoutesRefused = errors.New("the new routes were refused")
	// ErrNotMaster means that another manager has the subnet.
	ErrNotMaster = errors.New("this subnet manager is not master")
)

// An Event is something that happened to a [Manager]. See [Config.OnEvent].
type Event struct {
	Kind EventKind
	// State is the manager's state after the event.
	State wire.SMState
	// Snapshot is set for [SubnetChanged]. It is what [Manager.Snapshot] now returns.
	Snapshot *snapshot.Snapshot
	// Err is set for [SweepFailed].
	Err error
}

// An EventKind says what an [Event] is about. More kinds may be added.
type EventKind string

// The kinds of event.
const (
	// StateChanged says that the manager has become master, or has ceased to be.
	StateChanged EventKind = "state_changed"
	// SubnetChanged says that a sweep has found or made a change, and that the SA answers accordingly.
	SubnetChanged EventKind = "subnet_changed"
	// SweepFailed says that a sweep ended early, or kept the old routes: see [ErrRoutesRefused].
	SweepFailed EventKind = "sweep_failed"
)

func (m *Manager) emit(event Event) {
	if event.State = m.State(); m.config.OnEvent != nil {
		m.config.OnEvent(event)
	}
}
