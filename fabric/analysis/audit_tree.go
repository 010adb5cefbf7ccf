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
	generation uint32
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
	outcome          // zero while the walk that found it goes on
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
	t.order, t.outcomes = t.order[:0], t.outcomes[:0]
	port, destWhy := t.ends[dest].port, t.origins[t.ends[dest].origin].why
	for i := range t.origins {
		from, o := &t.origins[i], outcome{at: -1}
		switch senders := t.senders(i, dest); {
		case senders == 0:
		case destWhy.broken() || destWhy == stopAddressUnread && !from.why.broken():
			o.why = destWhy
		case from.why != stopNone:
			o.why = from.why
		case from.peer == port:
			o.why, o.hops = stopArrived, 1
		case from.peer != nil:
			o.why = stopWrongPort
		default:
			if o = t.walk(from.start, port, lid); from.adapter {
				o.hops++
				t.visits[from.start].senders += int32(senders)
			}
		}
		t.outcomes = append(t.outcomes, o)
	}
	return t.outcomes
}

// walk follows a LID from a switch until the route stops or joins the tree.
func (t *routeTree) walk(start int32, dest *snapshot.Port, lid mad.LID) outcome {
	var o outcome
	known := len(t.order)
	for at := start; o.why == stopNone; {
		v := &t.visits[at]
		if v.generation == t.generation {
			if o = v.outcome; o.why == stopNone {
				o = outcome{why: stopLoop, at: v.out}
			}
			break
		}
		out, why := t.step(at, dest, lid)
		*v = visit{generation: t.generation, out: out}
		t.order = append(t.order, at)
		o, at = outcome{why: why, at: out}, t.channels[out].next
	}
	slices.Reverse(t.order[known:])
	for _, at := range t.order[known:] {
		v := &t.visits[at]
		if v.out != t.switches[at].first { // port 0 has no cable
			o.hops++
		}
		v.outcome = o
	}
	return t.visits[start].outcome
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
