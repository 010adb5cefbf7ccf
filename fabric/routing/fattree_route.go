package routing

import (
	"context"
	"slices"
)

// progress is how far the routes to a LID have got.
type progress uint8

const (
	unrouted progress = iota
	stranded          // some adapters have no route yet
	complete
)

// A treeRouter fills in the tables of a tree.
//
// Each LID gets a trunk: one path from a top switch down to it, which every switch below that path
// joins as early as it can. Flows to one adapter never compete, as only one can run at full speed, so
// in a whole tree none compete on the way down. When all trunks are laid, the adapters that damage
// keeps from a trunk take the route on which they meet the fewest other pairs.
type treeRouter struct {
	*treePaths
	routes   *routeMatrix
	adapters []int64    // by switch: a copy that takes less cache
	progress []progress // by LID
	load     []int64    // by channel: the pairs of adapters that cross it
	entering []int64    // by switch: the pairs that come in from other switches

	// These are by switch, and describe the routes to one LID.
	via   []int32 // the channel by which it sends, or none
	flows []int64 // the adapters whose routes come in from other switches
	best  []int32 // the first channel of its cheapest route
	cost  []int64 // the load along that route, or none
}

func newTreeRouter(t *tree) *treeRouter {
	routes := newRouteMatrix(t.graph)
	return treeRouterOver(t, routes, make([]progress, routes.lids))
}

// treeRouterOver returns a router with no loads yet, which may share its routes with others.
func treeRouterOver(t *tree, routes *routeMatrix, progress []progress) *treeRouter {
	n := len(t.switches)
	var adapters []int64
	for _, sw := range t.switches {
		adapters = append(adapters, int64(sw.adapters))
	}
	return &treeRouter{
		treePaths: newTreePaths(t), routes: routes, adapters: adapters, progress: progress,
		load: make([]int64, len(t.channels)), entering: make([]int64, n),
		via: make([]int32, n), flows: make([]int64, n), best: make([]int32, n), cost: make([]int64, n),
	}
}

// route completes the routes to every LID. Hosts choose first, and their base LIDs before the others.
func (r *treeRouter) route(ctx context.Context) error {
	var offsets int
	for _, t := range r.targets {
		for _, d := range t.destinations {
			offsets = max(offsets, int(d.offset)+1)
		}
	}
	for offset := range offsets {
		for _, host := range []bool{true, false} {
			at := func(p progress) func(destination) bool {
				return func(d destination) bool {
					// A switch's LID adds no load, so it may share the first search.
					return r.progress[d.lid] == p && (!d.adapter || d.host == host && int(d.offset) == offset)
				}
			}
			if err := r.each(ctx, at(unrouted), r.layTrunk); err != nil {
				return err
			}
			if err := r.each(ctx, at(stranded), r.detour); err != nil {
				return err
			}
		}
	}
	return nil
}

// each visits the wanted destinations, with the paths to each found.
func (r *treeRouter) each(ctx context.Context, wanted func(destination) bool, visit func(destination)) error {
	for _, t := range r.targets {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !slices.ContainsFunc(t.destinations, wanted) {
			continue
		}
		r.find(t.homes)
		for _, d := range t.destinations {
			if wanted(d) {
				visit(d)
			}
		}
	}
	return nil
}

func (r *treeRouter) layTrunk(d destination) {
	for at := range r.via {
		r.via[at], r.cost[at] = none, none
	}
	if d.adapter {
		for _, at := range r.homes {
			r.climb(at, int(d.offset))
			r.gather(at)
			for r.best[at] != none && r.via[r.channels[r.best[at]].from] == none {
				down := r.best[at]
				at = r.channels[down].from
				r.via[at] = down
				r.gather(at)
			}
		}
	}
	r.commit(d)
}

// climb returns the load on the cheapest trunk that comes down to a switch, and notes its last channel
// in best. Ties go to the cable after the first skip, so that the LIDs of one port take different trunks.
func (r *treeRouter) climb(at int32, skip int) int64 {
	if r.cost[at] != none {
		return r.cost[at]
	}
	best, least := int32(none), int64(0)
	inlets := r.fromAbove[at]
	for i := range inlets {
		if in := inlets[(i+skip)%len(inlets)]; r.allowed[in.channel] {
			if cost := r.load[in.channel] + r.climb(in.from, skip); best == none || cost < least {
				best, least = in.channel, cost
			}
		}
	}
	if below := len(r.fromBelow[at]); best == none && below > 0 {
		least = r.entering[at] / int64(below) // what a flow meets on its way up
	}
	r.best[at], r.cost[at] = best, least
	return least
}

// gather routes the switches below one towards it, unless they have a route.
func (r *treeRouter) gather(at int32) {
	for _, in := range r.fromBelow[at] {
		switch via := r.via[in.from]; {
		case !r.allowed[in.channel]:
		case via == none:
			r.via[in.from] = in.channel
			r.gather(in.from)
		case r.channels[via].to == at && r.load[in.channel] < r.load[via]:
			r.via[in.from] = in.channel // a parallel cable
		}
	}
}

// detour gives the stranded adapters their cheapest routes.
func (r *treeRouter) detour(d destination) {
	r.withdraw(d)
	for _, at := range r.senders {
		if r.via[at] == none && (r.adapters[at] > 0 || r.flows[at] != 0) { // a route ends here
			r.price(at, true)
			r.adopt(at)
		}
	}
	r.commit(d)
}

// price returns the load on the cheapest route from a switch, and notes its first
// channel in best. With keep, a switch that has a route has no other choice.
func (r *treeRouter) price(at int32, keep bool) int64 {
	if r.cost[at] != none {
		return r.cost[at]
	}
	exits := r.exits[at]
	if keep && r.via[at] != none {
		exits = r.via[at : at+1]
	}
	best, least := int32(none), int64(0)
	for _, c := range exits {
		onward := r.cost[r.channels[c].to]
		if onward == none {
			onward = r.price(r.channels[c].to, keep)
		}
		if cost := r.load[c] + onward; best == none || cost < least {
			best, least = c, cost
		}
	}
	r.best[at], r.cost[at] = best, least
	return least
}

// adopt makes the route that price found the route from a switch.
func (r *treeRouter) adopt(at int32) {
	for c := r.best[at]; c != none; c = r.best[r.channels[c].to] {
		r.via[r.channels[c].from] = c
	}
}

// withdraw takes the routes to d back from the tables and the loads, and forgets all prices.
func (r *treeRouter) withdraw(d destination) {
	r.routes.get(d.lid, r.via)
	for at := range r.cost {
		r.cost[at] = none
	}
	r.carry(d, -1)
}

// commit enters the routes to d in the loads and the tables. Once all adapters
// have one, the remaining switches send only their own packets, so any exit will do.
func (r *treeRouter) commit(d destination) {
	r.progress[d.lid] = r.carry(d, +1)
	if r.progress[d.lid] == complete {
		for at, exits := range r.exits {
			if r.via[at] == none && len(exits) > 0 {
				r.via[at] = exits[uint32(d.lid)%uint32(len(exits))]
			}
		}
	}
	r.routes.put(d.lid, r.via)
}

// carry adds so many flows from each adapter to the loads, as far as its route to d goes.
func (r *treeRouter) carry(d destination, times int64) progress {
	result := complete
	if !d.adapter {
		return result
	}
	clear(r.flows)
	for _, at := range slices.Backward(r.senders) {
		switch c, flows := r.via[at], r.flows[at]+times*r.adapters[at]; {
		case flows == 0:
		case c == none:
			result = stranded
		default:
			to := r.channels[c].to
			r.load[c] += flows
			r.flows[to] += flows
			r.entering[to] += flows
		}
	}
	return result
}
