package sm

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A LIDRange is the 2^LMC LIDs of a port, from Base on.
type LIDRange struct {
	Base mad.LID
	LMC  uint8
}

// A LIDPolicy says which LIDs ports should have, and remembers what they got.
// The manager calls it from one goroutine at a time.
type LIDPolicy interface {
	// Remembered returns LIDs by port GUID. It is called when the manager becomes master or is
	// reconfigured. A port gets them unless they are invalid or taken. But a port that is in use
	// keeps the LIDs that it has, since changing them would break its connections.
	// Those of an absent port go to another only when no other LID is free.
	Remembered() map[mad.GUID]LIDRange
	// Assigned is given the LIDs of all ports, absent ones too, whenever they have changed.
	// It may keep the map. After an error, which is logged, the next sweep calls it again.
	Assigned(lids map[mad.GUID]LIDRange) error
}

// A PartitionPolicy says which ports are in which partitions.
// The manager calls it from one goroutine at a time, and changes nothing that it returns.
type PartitionPolicy interface {
	// PKeys returns the P_Keys of an end port, and is told whether that is the manager's own.
	// The first goes to index 0 of the port's table. Each of the others keeps the index that
	// its partition has, because queue pairs refer to it, or else takes the lowest that is free.
	// A port needs the default partition to reach the SA: if that is missing it is added, as a
	// limited membership. The manager's own port is always a full member.
	PKeys(port *snapshot.Port, isManager bool) []mad.PKey
	// Groups returns the multicast groups that exist even without members, such as each
	// partition's [BroadcastGroup]. An MLID of zero stands for the lowest that is free.
	Groups() []wire.MCMemberRecord
}

// BroadcastGroup returns the IPoIB broadcast group of a partition, with OpenSM's
// defaults: link-local scope, Q_Key 0x0b1b, an MTU of 2048 and 10 Gb/s.
func BroadcastGroup(key mad.PKey) wire.MCMemberRecord {
	const linkLocal, ipoibQKey = 2, 0x0b1b
	key |= fullMember
	return wire.MCMemberRecord{
		MGID: mad.GID{0xff, 0x10 | linkLocal, 0x40, 0x1b, byte(key >> 8), byte(key), 12: 0xff, 0xff, 0xff, 0xff},
		QKey: ipoibQKey, PKey: key, Scope: linkLocal,
		MTUSelector: wire.SelectorExactly, MTU: wire.MTU2048,
		RateSelector: wire.SelectorExactly, Rate: wire.Rate10G,
		LifetimeSelector: wire.SelectorExactly, Lifetime: packetLifetime,
	}
}

// fullMember is the bit of a P_Key that lets a port talk to limited members too.
const fullMember mad.PKey = 0x8000
