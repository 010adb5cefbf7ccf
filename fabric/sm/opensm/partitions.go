package opensm

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	fullMember       mad.PKey = 0x8000
	defaultPartition          = mad.DefaultPKey &^ fullMember
)

// Partitions is what a partitions.conf says. It is an [sm.PartitionPolicy].
type Partitions struct {
	// AllowBoth gives the members that are "both" the limited key as well as the full one: see [Options].
	AllowBoth bool

	members map[selector]map[mad.PKey]membership // by partition
	groups  []wire.MCMemberRecord
}

// A selector names end ports by one of its fields. Its zero value names all of them.
type selector struct {
	guid     mad.GUID
	nodeType wire.NodeType
	manager  bool
}

// A standing is how a port belongs to a partition.
type standing uint8

const (
	limited standing = iota
	full
	both
)

// A membership is what the file says of some ports in one partition.
// The file's members are numbered from 1, because the last that names a port wins.
type membership struct {
	standing  standing
	last      int // the last member that names the ports
	lastIndx0 int // the last of them in a rule with indx0, or 0
}

func (m membership) merge(other membership) membership {
	if other.last > m.last {
		m.standing, m.last = other.standing, other.last
	}
	m.lastIndx0 = max(m.lastIndx0, other.lastIndx0)
	return m
}

func (p *Partitions) addMember(ports selector, partition mad.PKey, m membership) {
	if p.members[ports] == nil {
		p.members[ports] = map[mad.PKey]membership{}
	}
	p.members[ports][partition] = p.members[ports][partition].merge(m)
}

// PKeys returns the P_Keys of an end port, in the order that OpenSM gives them on a new subnet.
// A port that the file leaves out of the default partition is a limited member of it, and the manager's a full one.
func (p *Partitions) PKeys(port *snapshot.Port, isManager bool) []mad.PKey {
	selectors := []selector{{}, {guid: port.GUID}, {nodeType: port.Node.Info.NodeType}, {manager: isManager}}
	joined := map[mad.PKey]membership{defaultPartition: {}}
	for _, ports := range selectors {
		for partition, m := range p.members[ports] {
			joined[partition] = joined[partition].merge(m)
		}
	}
	keys, first := make([]mad.PKey, 0, len(joined)), atIndex0(joined)
	for partition, m := range joined {
		isFull := m.standing != limited || isManager && partition == defaultPartition
		if isFull {
			keys = append(keys, partition|fullMember)
		}
		if !isFull || m.standing == both && p.AllowBoth {
			keys = append(keys, partition)
		}
	}
	slices.SortFunc(keys, func(a, b mad.PKey) int { return cmp.Or(cmp.Compare(keyOrder(a), keyOrder(b)), cmp.Compare(a, b)) })
	i := slices.Index(keys, first|fullMember)
	if m := joined[first]; i < 0 || p.AllowBoth && m.standing == both && m.lastIndx0 == m.last {
		i = slices.Index(keys, first) // of both keys, indx0 takes the limited one
	}
	return slices.Concat(keys[i:i+1], keys[:i], keys[i+1:])
}

// keyOrder sorts partitions as OpenSM does on x86, where it compares their keys in network byte order.
func keyOrder(key mad.PKey) int { return int(bits.ReverseBytes16(uint16(key.Partition()))) }

// atIndex0 returns the partition of a port's last rule with indx0. It is the default
// partition if there is no such rule, or if the port has since joined that partition again without indx0.
func atIndex0(joined map[mad.PKey]membership) mad.PKey {
	first := defaultPartition
	for partition, m := range joined {
		if m.lastIndx0 > joined[first].lastIndx0 {
			first = partition
		}
	}
	if m := joined[first]; m.lastIndx0 != m.last {
		return defaultPartition
	}
	return first
}

// Groups returns the IPoIB broadcast groups and those of the mgid lines, in the file's order.
func (p *Partitions) Groups() []wire.MCMemberRecord { return slices.Clone(p.groups) }
