package analysis

import (
	"hash/maphash"

	"github.com/madstack/madstack/fabric/snapshot"
)

// soundRoutes is what a report keeps of an audit that found no fault. It keeps no snapshot alive.
type soundRoutes struct {
	digest uint64 // of the graph that was audited
	audit  Audit
}

var digestSeed = maphash.MakeSeed()

// digest sums up all that an audit's verdict depends on, in a small part of the audit's time.
func (g *routeGraph) digest() uint64 {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	add := func(numbers ...int) {
		for _, number := range numbers {
			maphash.WriteComparable(&h, number)
		}
	}
	id := func(p *snapshot.Port) int {
		if p == nil {
			return -1
		}
		return p.Node.Index<<8 | int(p.Number)
	}
	maphash.WriteComparable(&h, [...]bool{g.limited, g.planes})
	add(len(g.switches), len(g.ends))
	for _, sw := range g.switches {
		if sw.table == nil {
			add(int(sw.ports), -1)
			continue
		}
		add(int(sw.ports), len(sw.table.Unread))
		maphash.WriteComparable(&h, maphash.Bytes(digestSeed, sw.table.Ports))
		for _, unread := range sw.table.Unread {
			maphash.WriteComparable(&h, unread)
		}
	}
	for _, c := range g.channels {
		add(id(c.end), int(c.next), int(c.why))
	}
	for _, end := range g.ends {
		from := &g.origins[end.origin]
		add(id(end.port), int(end.port.LID), int(end.port.LMC), int(from.why), int(from.start), id(from.peer))
	}
	return h.Sum64()
}
