package analysis

import (
	"encoding/binary"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A faultSet gathers broken routes by their cause.
type faultSet struct {
	byKey map[faultKey]*fault
	all   []*fault // in the order in which they were met

	// last is the fault of the last outcome that was looked up, which most origins of a tree share.
	last           *fault
	lastOutcome    outcome
	lastGeneration uint32
}

type faultKey struct {
	why   stop
	place *snapshot.Port // nil for what is put down to end ports, which make one fault together
	loop  string         // its switches, since parallel cables make no new cause
}

type fault struct {
	RouteFault
	origins      map[int]struct{}
	destinations []int32
}

// add records that the ports of an origin do not reach dest.
func (f *fault) add(origin, dest, senders int) {
	f.Pairs += senders
	f.origins[origin] = struct{}{}
	if len(f.destinations) == 0 || f.destinations[len(f.destinations)-1] != int32(dest) {
		f.destinations = append(f.destinations, int32(dest))
	}
}

// blameDestination rewrites the outcomes for a LID that the subnet manager has not
// routed at all. That is one fault, where each leaf would otherwise have its own.
func blameDestination(g *routeGraph, outcomes []outcome, dest int) {
	home := g.origins[g.ends[dest].origin].start
	lacks := func(i int) bool {
		return outcomes[i].why == stopNoEntry && outcomes[i].at == g.switches[g.origins[i].start].first
	}
	first, several := int32(-1), false
	for i := range outcomes {
		switch start := g.origins[i].start; {
		case lacks(i):
			several = several || first >= 0 && start != first
			first = start
		case start >= 0 && start != home:
			return
		}
	}
	for i := range outcomes {
		if several && lacks(i) {
			outcomes[i] = outcome{why: stopUnrouted, at: -1}
		}
	}
}

// faultOf returns the cause of a broken route in the current tree.
func (a *auditor) faultOf(o outcome, origin, dest int, lid mad.LID) *fault {
	set := &a.faults
	o.hops = 0
	if o.at >= 0 && o == set.lastOutcome && set.lastGeneration == a.tree.generation {
		return set.last
	}
	sources := a.origins[origin].ports
	found := RouteFault{why: o.why, From: sources[0], To: a.ends[dest].port}
	if found.From == found.To {
		found.From = sources[1]
	}
	key := a.locate(&found, o, dest)
	f := set.byKey[key]
	if f == nil {
		f = &fault{RouteFault: found, origins: map[int]struct{}{}}
		stopsAt := f.Port
		if o.why == stopWrongPort && stopsAt.Peer != nil {
			stopsAt = stopsAt.Peer
		}
		f.Err = o.why.explain(stopsAt, lid)
		set.byKey[key], set.all = f, append(set.all, f)
	}
	set.last, set.lastOutcome, set.lastGeneration = f, o, a.tree.generation
	return f
}

// locate fills in the place of a fault, and returns what tells it from others.
func (a *auditor) locate(f *RouteFault, o outcome, dest int) faultKey {
	key := faultKey{why: o.why}
	switch {
	case o.why == stopLoop:
		f.Loop = a.tree.loop(o.at)
		f.Port, key.loop = f.Loop[0], switchesKey(f.Loop)
	case o.why == stopUnrouted || o.why == a.origins[a.ends[dest].origin].why:
		f.Port = f.To
	case o.why > stopUnrouted:
		f.Port = f.From
	case o.at < 0:
		f.Port, key.place = f.From, f.From
	default:
		f.Port = a.channels[o.at].port
		key.place = f.Port
		// A cable that carries nothing stops both directions.
		if peer := f.Port.Peer; o.why != stopWrongPort && peer != nil && peer.Compare(f.Port) < 0 {
			key.place = peer
		}
	}
	return key
}

// switchesKey returns a map key for the switches that some ports are on, in their order.
func switchesKey(ports []*snapshot.Port) string {
	var key []byte
	for _, p := range ports {
		key = binary.AppendUvarint(key, uint64(p.Node.Index))
	}
	return string(key)
}

func (a *auditor) listFaults() (faults []RouteFault) {
	for _, f := range a.faults.all {
		f.CutOff = a.cutOff(f)
		slices.SortFunc(f.CutOff, (*snapshot.Port).Compare)
		f.CutOff = slices.Compact(f.CutOff)
		faults = append(faults, f.RouteFault)
	}
	slices.SortStableFunc(faults, func(a, b RouteFault) int { return a.Port.Compare(b.Port) })
	return faults
}

// cutOff returns the smaller side of a fault. The other is most often the rest of the fabric.
func (a *auditor) cutOff(f *fault) (ports []*snapshot.Port) {
	if f.why > stopUnrouted {
		return slices.Clone(a.origins[slices.IndexFunc(a.origins, func(o origin) bool { return o.why == f.why })].ports)
	}
	sources := 0
	for i := range f.origins {
		sources += len(a.origins[i].ports)
	}
	if f.why == stopUnrouted || len(f.destinations) <= sources {
		for _, dest := range f.destinations {
			ports = append(ports, a.ends[dest].port)
		}
	}
	if f.why != stopUnrouted && sources <= len(f.destinations) {
		for i := range f.origins {
			ports = append(ports, a.origins[i].ports...)
		}
	}
	return ports
}
