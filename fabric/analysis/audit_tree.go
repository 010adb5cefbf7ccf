package analysis

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A routeTree holds the routes to one LID. A switch has one entry for it, so
// a route that meets an earlier one shares the rest, and no switch is visited twice.
type routeTree struct {
	*routeGraph
	columns routeColumns

	generation uint32
	dest       *snapshot.Port
	lid        mad.LID
	exits      []int32 // by switch
	visits     []visit // by switch
	// order has the visited switches, each after the one to which it sends.
	order    []int32
	outcomes []outcome // by origin
}

// A visit is what a tree knows of a switch.
type visit struct {
	generation uint32
	out        int32 // the channel by which it sends
	senders    int32 // adapters whose routes pass it
	outcome          // zero until the end of its route is found
}

// An outcome is how a route ends.
type outcome struct {
	why  stop
	at   int32 // the channel at which it stops, one on its loop, or -1 if it meets no switch
	hops int32
}

// grow follows a LID of dest from every origin. It returns their outcomes, which last until the next call.
func (t *routeTree) grow(dest int, lid mad.LID) []outcome {
	t.generation++
	t.dest, t.lid, t.exits, t.order = t.ends[dest].port, lid, t.columns.of(lid), t.order[:0]
	destWhy := t.origins[t.ends[dest].origin].why
	for i := range t.origins {
		from, o := &t.origins[i], outcome{at: -1}
		switch senders := t.senders(i, dest); {
		case senders == 0:
		case destWhy.broken() || destWhy == stopAddressUnread && !from.why.broken():
			o.why = destWhy
		case from.why != stopNone:
			o.why = from.why
		case from.peer == t.dest:
			o.why, o.hops = stopArrived, 1
		case from.peer != nil:
			o.why = stopWrongPort
		default:
			v := &t.visits[from.start]
			if o = v.outcome; v.generation != t.generation {
				o = t.join(from.start)
			}
			if from.adapter {
				o.hops++
				v.senders += int32(senders)
			}
		}
		t.outcomes[i] = o
	}
	return t.outcomes
}

// join adds a switch that the tree lacks, and the rest of its route. It returns the outcome of that route.
func (t *routeTree) join(at int32) outcome {
	v, out := &t.visits[at], t.exits[at]
	*v = visit{generation: t.generation, out: out}
	var o outcome
	switch next := t.onward[out]; {
	case next < 0:
		o.why = t.step(at, t.dest, t.lid)
		if o.at = out; out == t.switches[at].first {
			o.hops-- // port 0 has no cable
		}
	case t.visits[next].generation != t.generation:
		o = t.join(next)
	case t.visits[next].why == stopNone:
		o = outcome{why: stopLoop, at: t.visits[next].out}
	default:
		o = t.visits[next].outcome
	}
	o.hops++
	v.outcome, t.order = o, append(t.order, at)
	return o
}

// carry sends the adapters' traffic down the tree. It records which channels
// wait for which and, if loaded is set, what each of them carries.
func (t *routeTree) carry(loaded bool) {
	for _, at := range slices.Backward(t.order) {
		v := &t.visits[at]
		// A forwarding loop is a credit loop too, but is reported once, as what it is.
		if v.senders == 0 || v.why == stopLoop || v.out == v.at {
			continue
		}
		c := &t.channels[v.out]
		next := &t.visits[c.next]
		next.senders += v.senders
		if next.out != next.at {
			number := next.out - t.switches[c.next].first
			c.waitsFor[number/64] |= 1 << (number % 64)
		}
		if loaded && v.why == stopArrived {
			c.pairs += int(v.senders)
			c.destinations++
		}
	}
}

// loop returns the ports of the forwarding loop that a channel is on, from the lowest.
func (t *routeTree) loop(on int32) (ports []*snapshot.Port) {
	for c := on; len(ports) == 0 || c != on; c = t.visits[t.channels[c].next].out {
		ports = append(ports, t.channels[c].port)
	}
	lowest := slices.Index(ports, slices.MinFunc(ports, (*snapshot.Port).Compare))
	return slices.Concat(ports[lowest:], ports[:lowest])
}
