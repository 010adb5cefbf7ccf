package role

import (
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/mad/wire"
)

// A Control is the attribute modifier of a Set of SMInfo.
type Control uint32

// The controls.
const (
	Handover Control = iota + 1
	Acknowledge
	Disable
	Standby
	Discover
)

// controls has each control's event, and the state that its sender must be in.
var controls = map[Control]struct {
	name   string
	event  event
	sender wire.SMState
}{
	Handover:    {"handover", gotHandover, wire.SMMaster},
	Acknowledge: {"acknowledge", gotAcknowledge, wire.SMStandby},
	Disable:     {"disable", gotDisable, wire.SMMaster},
	Standby:     {"standby", gotStandby, wire.SMMaster},
	Discover:    {"discover", gotDiscover, wire.SMMaster},
}

// Set obeys a Set of SMInfo, or changes nothing and says why.
func (m *Machine) Set(now time.Time, control Control, sender wire.SMInfo) error {
	m.advance(now)
	rule, known := controls[control]
	reason := Ordered
	if control == Handover {
		reason = HandedOver
	}
	switch {
	case !known:
		return fmt.Errorf("its modifier is %d, want 1 to 5", control)
	case sender.SMKey != m.config.SMKey:
		return errors.New("the sender has another SM_Key")
	case sender.GUID == 0:
		return errors.New("the sender has no GUID")
	case sender.State != rule.sender:
		return fmt.Errorf("%q must come from state %v, not %v", rule.name, rule.sender, sender.State)
	}
	if !m.fire(rule.event, reason, sender.GUID) {
		return fmt.Errorf("%q does not apply in state %v", rule.name, m.state)
	}
	switch control {
	case Handover, Discover:
		m.doubt()
	case Standby:
		m.await(Peer{GUID: sender.GUID, Info: &sender})
	case Acknowledge, Disable:
	}
	return nil
}
