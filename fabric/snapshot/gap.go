package snapshot

import (
	"errors"
	"fmt"
)

// ErrDuplicateGUID is the cause of a [Gap] behind which a node claims a GUID that is in use elsewhere.
var ErrDuplicateGUID = errors.New("duplicate GUID")

// A Gap is something that could not be read, or could not be believed.
type Gap struct {
	// Port is where it was asked for: the end port, for what belongs to a whole node.
	Port    *Port
	Missing Item
	// Err is the cause. Read from a file, it has the same text, and still wraps
	// [ErrDuplicateGUID], mad.ErrTimeout, mad.ErrMalformed or a mad.Status.
	Err error
}

// An Item is the kind of thing that a [Gap] lacks.
type Item string

// The things that can be missing.
const (
	ItemNeighbour   Item = "neighbour" // the node behind a port that has a link
	ItemDescription Item = "description"
	ItemSwitchInfo  Item = "switch_info"
	ItemPortInfo    Item = "port_info"
	ItemMellanox    Item = "mellanox_port_info"
	ItemExtended    Item = "port_info_extended"
	ItemManager     Item = "sm_info"
	ItemCounters    Item = "counters"
	ItemForwarding  Item = "forwarding"
	ItemPKeys       Item = "pkeys"
	ItemRegister    Item = "register"
)

// Error names the place and the cause.
func (g Gap) Error() string {
	if g.Missing == ItemNeighbour {
		return fmt.Sprintf("the node behind %v: %v", g.Port, g.Err)
	}
	return fmt.Sprintf("%v: %v", g.Port, g.Err)
}

// Unwrap returns the cause.
func (g Gap) Unwrap() error { return g.Err }
