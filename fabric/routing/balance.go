package routing

import (
	"context"
	"slices"
)

// A pathRule says which routes are allowed. A balancer chooses among them.
type pathRule interface {
	// allow overwrites hops with the ways to t. Any choice among them must be safe.
	allow(t *target, hops *nextHops)
}

// nextHops has the channels by which each switch may send to one target.
type nextHops struct {
	// switches leaves out the homes. Each comes after those to which it may send.
	switches []hopRange
	channels []int32
}

// A hopRange gives a switch nextHops.channels[first:end].
type hopRange struct{ at, first, end int32 }

func (h *nextHops) reset() { h.switches, h.channels = h.switches[:0], h.channels[:0] }

// endSwitch gives a switch the channels that were appended since the last call.
func (h *nextHops) endSwitch(at int32) {
	r := hopRange{at: at, end: int32(len(h.channels))}
	if len(h.switches) > 0 {
		r.first = h.switches[len(h.switches)-1].end
	}
	h.switches = append(h.switches, r)
}

const (
	// balancePasses is how often each LID is routed. The first pass knows only the load of the LIDs before it.
	balancePasses = 2
	// keptCongestion is how much more congested than new routes the old ones may be, and still stay.
	keptCongestion = 1.15
)

// routeBy fills in the tables. It mends the old routes, unless starting afresh is clearly better.
// So given its own tables, it changes nothing.
func routeBy(ctx context.Context, g *graph, rule pathRule) error {
	fresh, mended := newBalancer(g, rule), newBalancer(g, rule)
	mended.keep = true
	if g.onlyMend {
		return mended.run(ctx)
	}
	if err := fresh.run(ctx); err != nil || !g.hasOldRoutes() {
		return err
	}
	freshTables := make([][]uint8, len(g.switches))
	for i := range g.switches {
		freshTables[i] = slices.Clone(g.switches[i].table)
	}
	if err := mended.run(ctx); err != nil {
		return err
	}
	if mended.congestion() > keptCongestion*fresh.congestion() || mended.idlesCableOf(fresh) {
		for i := range g.switches {
			g.switches[i].table = freshTables[i]
		}
	}
	return nil
}

// A balancer gives each LID the allowed routes that carry the fewest pairs of hosts, from end to end.
type balancer struct {
	*graph
	rule pathRule
	keep bool // an old entry stays if the rule allows it
	hops nextHops
	load []int64 // by channel: the pairs of hosts that cross it

	// These are by switch, and describe the routes to one LID.
	via     []int32 // the channel by which it sends
	cost    []int64 // the sum of the loads on its route
	senders []int64 // the hosts whose routes come in from other switches
}

func newBalancer(g *graph, rule pathRule) *balancer {
	n := len(g.switches)
	return &balancer{
		graph: g, rule: rule, load: make([]int64, len(g.channels)),
		via: make([]int32, n), cost: make([]int64, n), senders: make([]int64, n),
	}
}

func (b *balancer) run(ctx context.Context) error {
	for pass := range balancePasses {
		for i := range b.targets {
			if err := ctx.Err(); err != nil {
				return err
			}
			t := &b.targets[i]
			if pass == balancePasses-1 || t.hasHost() {
				b.routeTarget(t, pass)
			}
		}
	}
	return nil
}

func (t *target) hasHost() bool {
	return slices.ContainsFunc(t.destinations, destination.loaded)
}

// loaded reports whether d counts as load. Most programs use only a port's base LID.
func (d destination) loaded() bool { return d.host && d.offset == 0 }

func (b *balancer) routeTarget(t *target, pass int) {
	b.rule.allow(t, &b.hops)
	for _, d := range t.destinations {
		switch {
		case d.loaded():
			if pass > 0 {
				b.recall(d)
				b.carry(-1)
			}
			b.choose(t, d)
			b.carry(1)
		case pass < balancePasses-1:
			continue
		case d.offset == 0:
			b.choose(t, d)
		default:
			b.rotate(d)
		}
		for _, r := range b.hops.switches {
			b.set(b.via[r.at], d.lid)
		}
	}
}

// recall takes the routes to d back from the tables.
func (b *balancer) recall(d destination) {
	for _, r := range b.hops.switches {
		sw := &b.switches[r.at]
		b.via[r.at] = sw.byPort[sw.table[d.lid]]
	}
}

// choices returns the channels among which a switch chooses for d.
func (b *balancer) choices(r hopRange, d destination) []int32 {
	allowed := b.hops.channels[r.first:r.end]
	if b.keep && len(allowed) > 1 {
		if i := slices.Index(allowed, b.old(r.at, d.lid)); i >= 0 {
			return allowed[i : i+1]
		}
	}
	return allowed
}

// choose finds the least loaded routes to d.
func (b *balancer) choose(t *target, d destination) {
	for _, home := range t.homes {
		b.cost[home] = 0
	}
	load, cost, channels := b.load, b.cost, b.channels
	for _, r := range b.hops.switches {
		best, least := int32(none), int64(0)
		for _, c := range b.choices(r, d) {
			if sum := load[c] + cost[channels[c].to]; best == none || sum < least {
				best, least = c, sum
			}
		}
		b.via[r.at], cost[r.at] = best, least
	}
}

// rotate moves each switch on to its next channel, so that the LIDs of one port take different routes.
func (b *balancer) rotate(d destination) {
	for _, r := range b.hops.switches {
		choices := b.choices(r, d)
		b.via[r.at] = choices[(slices.Index(choices, b.via[r.at])+1)%len(choices)]
	}
}

// carry adds to the load so many flows from each host, along the present routes.
func (b *balancer) carry(flows int64) {
	clear(b.senders)
	for _, r := range slices.Backward(b.hops.switches) {
		c, senders := b.via[r.at], b.senders[r.at]+int64(b.switches[r.at].hosts)
		b.load[c] += flows * senders
		b.senders[b.channels[c].to] += senders
	}
}

// congestion sums, over all routes, the pairs that each meets on its channels.
func (b *balancer) congestion() (sum float64) {
	for _, load := range b.load {
		sum += float64(float64(load) * float64(load)) // rounded before the sum, so that all processors agree
	}
	return sum
}

// idlesCableOf reports whether a cable that other uses carries nothing, as one does that was just repaired.
func (b *balancer) idlesCableOf(other *balancer) bool {
	for i, c := range b.channels {
		if b.load[i]+b.load[c.back] == 0 && other.load[i] > 0 {
			return true
		}
	}
	return false
}
