package snapshot

import "github.com/madstack/madstack/mad"

// BlockSize is the number of LIDs in a block of a forwarding table, which one SMP carries.
const BlockSize = 64

// NoRoute is the entry of a forwarding table that drops a LID's packets.
const NoRoute uint8 = 255

// A Table is a switch's unicast forwarding table.
type Table struct {
	// Ports has the output port of each LID, up to the switch's LinearFDBTop. Higher LIDs have no route.
	Ports []uint8
	// Unread marks the blocks that were not read, whose entries mean nothing. It is nil if all were.
	Unread []bool
}

// Lookup returns the output port of a LID or [NoRoute], and whether that entry was read. The table may be nil.
func (t *Table) Lookup(lid mad.LID) (port uint8, read bool) {
	switch {
	case t == nil:
		return NoRoute, false
	case int(lid) >= len(t.Ports):
		return NoRoute, true
	case t.Unread != nil && t.Unread[lid/BlockSize]:
		return NoRoute, false
	}
	return t.Ports[lid], true
}
