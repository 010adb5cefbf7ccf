package wire

import "github.com/madstack/madstack/mad"

// ForSet returns a copy of a PortInfo that was read, which changes nothing if it is Set.
// Edit the fields that should change, and leave the rest.
//
// Writing back what was read is not safe. In the states and in the enabled widths and speeds
// a value is a command, which a port may refuse or obey by training its link again, and
// ClientReregister makes a host join all its groups anew.
//
// The MKey stays as it was read, and a Set replaces the port's with it. A protected port
// shows zero to whoever lacks its key, and a snapshot holds none: put the key back first.
func (x *PortInfo) ForSet() PortInfo {
	set := *x
	set.State, set.PhysState, set.LinkDownDefaultState = mad.PortNoChange, PhysNoChange, PhysNoChange
	set.LinkWidthEnabled, set.LinkSpeedEnabled, set.LinkSpeedExtEnabled, set.LinkSpeedExtEnabled2 = 0, 0, 0, 0
	set.ClientReregister = false
	return set
}
