package snapshot

import (
	"cmp"
	"fmt"

	"github.com/madstack/madstack/mad/wire"
)

// A Node is a switch, an adapter or a router.
type Node struct {
	// Index is the node's place in [Snapshot.Nodes].
	Index int
	// Info is as read through the port that is nearest to the origin.
	Info wire.NodeInfo
	// Description is chosen by the node itself: it need be neither unique,
	// printable nor valid UTF-8.
	Description string
	// MappedName is what the site's node name map calls it, or "".
	MappedName string
	// Ports is indexed by port number. Only a switch uses element 0.
	Ports []Port

	// Switch is nil unless the node is a switch whose SwitchInfo was read.
	Switch *wire.SwitchInfo
	// EnhancedPort0 is all that a topology file says of a switch's SwitchInfo.
	EnhancedPort0 bool
	// Forwarding is nil unless the node is a switch of whose table something was read.
	Forwarding *Table
	// Registers has the vendor's registers that describe the whole device.
	Registers []Register
}

// IsSwitch reports whether n forwards packets.
func (n *Node) IsSwitch() bool { return n.Info.NodeType == wire.NodeSwitch }

// Name returns the mapped name, or else the description. It is untrusted text.
func (n *Node) Name() string { return cmp.Or(n.MappedName, n.Description) }

// Port returns the port with the given number, or nil if n has none.
func (n *Node) Port(number int) *Port {
	if number < 0 || number >= len(n.Ports) || number == 0 && !n.IsSwitch() {
		return nil
	}
	return &n.Ports[number]
}

// String returns the quoted name, if there is one, and the GUID.
func (n *Node) String() string {
	if n.Name() == "" {
		return n.Info.NodeGUID.String()
	}
	return fmt.Sprintf("%q (%v)", n.Name(), n.Info.NodeGUID)
}

// A Register is a vendor's register or attribute, as the device gave it.
type Register struct {
	ID uint16
	// Index tells readings of one register apart: its page, group or sensor.
	Index uint32
	// Data is nil if the device does not support the register.
	Data []byte
}
