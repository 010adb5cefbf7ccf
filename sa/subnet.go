package sa

import (
	"iter"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Subnet is what a subnet manager knows at one moment. A [Server] reads it
// from several goroutines, and it must not change once published.
type Subnet interface {
	// EndPorts lists the ports that have LIDs: port 0 of each switch, and the
	// linked ports of the other nodes.
	EndPorts() []EndPort

	// Route describes the way from the end port with base LID from to the LID
	// to, or reports that there is none.
	Route(from, to mad.LID) (Route, bool)

	// Records yields, until told to stop, the records of one attribute that belong to
	// the end port with the given base LID, unfiltered. A switch's end port has those of all
	// its ports. Each is a pointer to the attribute's struct, lent until the next.
	//
	// The attributes are PortInfoRecord, LinkRecord (by FromLID), SwitchInfoRecord,
	// SMInfoRecord, LinearFTRecord, MulticastFTRecord, SLToVLRecord, VLArbRecord,
	// PKeyTableRecord and GUIDInfoRecord. For one that it lacks, it yields nothing.
	//
	// For SLToVLRecord, VLArbRecord, PKeyTableRecord and GUIDInfoRecord it may wait
	// for the node. It should keep what it learns: a table asks twice, and other
	// tables wait for the second time.
	//
	// If it cannot give them all it returns an error, and the query is refused
	// with [StatusNoResources]: a table is never silently short.
	Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error
}

// An EndPort is a port that has a LID.
type EndPort struct {
	Node   wire.NodeRecord // with the port's base LID and GUID
	Prefix mad.GIDPrefix
	LMC    uint8
	// PKeys lists its partitions. A port learns only of those with which it can talk.
	PKeys []mad.PKey
	// MTU and Rate are those of its own link, which a multicast group must not exceed.
	MTU  wire.MTU
	Rate wire.Rate
}

func (p *EndPort) gid() mad.GID { return p.Prefix.GID(p.Node.PortGUID) }

func (p *EndPort) lidCount() int { return 1 << (p.LMC & 7) }

// holds returns p's membership of key's partition, or 0.
func (p *EndPort) holds(key mad.PKey) mad.PKey {
	if i, ok := (mad.Port{PKeys: p.PKeys}).PKeyIndex(key); ok {
		return p.PKeys[i]
	}
	return 0
}

// canTalk reports whether both ports are in key's partition, and one of them as a full member.
func (p *EndPort) canTalk(other *EndPort, key mad.PKey) bool {
	mine, theirs := p.holds(key), other.holds(key)
	return mine != 0 && theirs != 0 && (mine.IsFull() || theirs.IsFull() || p.Node.PortGUID == other.Node.PortGUID)
}

// sharedKey returns p's key for the first partition in which it can talk to other, or 0.
func (p *EndPort) sharedKey(other *EndPort) mad.PKey {
	for _, key := range p.PKeys {
		if p.canTalk(other, key) {
			return key
		}
	}
	return 0
}

func (p *EndPort) sees(other *EndPort) bool {
	return p.Node.PortGUID == other.Node.PortGUID || p.sharedKey(other) != 0
}

// A Route is the best that the links between two ports allow.
type Route struct {
	MTU      wire.MTU
	Rate     wire.Rate
	Lifetime wire.TimeCode
	// SL is the one service level that the route needs. With 0, a query may ask for any.
	SL mad.SL
}

func (r Route) takes(sl mad.SL) bool { return r.SL == 0 || r.SL == sl }

// A view is a published subnet with its indexes.
type view struct {
	Subnet
	ports  []EndPort
	byLID  []int32 // an index into ports, plus one
	byGUID map[mad.GUID]int32
}

func newView(subnet Subnet) *view {
	v := &view{Subnet: subnet, ports: subnet.EndPorts()}
	v.byGUID = make(map[mad.GUID]int32, len(v.ports))
	for i := range v.ports {
		p := &v.ports[i]
		v.byGUID[p.Node.PortGUID] = int32(i + 1)
		end := int(p.Node.LID) + p.lidCount()
		if end > len(v.byLID) {
			v.byLID = append(v.byLID, make([]int32, end-len(v.byLID))...)
		}
		for lid := int(p.Node.LID); lid < end; lid++ {
			v.byLID[lid] = int32(i + 1)
		}
	}
	return v
}

// missingFrom yields the ports that other lacks.
func (v *view) missingFrom(other *view) iter.Seq[*EndPort] {
	return func(yield func(*EndPort) bool) {
		for i := range v.ports {
			if other.byGUID[v.ports[i].Node.PortGUID] == 0 && !yield(&v.ports[i]) {
				return
			}
		}
	}
}

// withGUID returns the port that has guid, or nil.
func (v *view) withGUID(guid mad.GUID) *EndPort {
	if found := v.at(v.byGUID[guid]); found != nil {
		return &found[0]
	}
	return nil
}

// withLID returns the one port that owns lid, or none.
func (v *view) withLID(lid mad.LID) []EndPort {
	if int(lid) >= len(v.byLID) {
		return nil
	}
	return v.at(v.byLID[lid])
}

// withGID returns the one port that has gid, or none. The link-local prefix always counts.
func (v *view) withGID(gid mad.GID) []EndPort {
	found := v.at(v.byGUID[gid.GUID()])
	if found != nil && gid.Prefix() != found[0].Prefix && gid.Prefix() != mad.DefaultGIDPrefix {
		return nil
	}
	return found
}

func (v *view) at(place int32) []EndPort {
	if place == 0 {
		return nil
	}
	return v.ports[place-1 : place]
}
