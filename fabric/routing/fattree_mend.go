package routing

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/madstack/madstack/mad"
)

// mend keeps the old entries that are still allowed, routes the rest, and moves traffic to new cables.
func (r *treeRouter) mend(ctx context.Context) error {
	r.routes.recall()
	if err := r.keepAll(ctx); err != nil {
		return err
	}
	if err := r.route(ctx); err != nil {
		return err
	}
	for lid, p := range r.progress {
		if p == unrouted { // no port has it now
			r.routes.drop(mad.LID(lid))
		}
	}
	return r.useNewCables(ctx)
}

// useNewCables cannot be left to a later routing: mended tables may name a new cable, which then passes for old.
func (r *treeRouter) useNewCables(ctx context.Context) error {
	unused := r.unusedChannels()
	if len(unused) == 0 {
		return nil
	}
	var adapters int64
	for _, count := range r.adapters {
		adapters += count
	}
	// A load of one pair for each adapter is one flow, on average, when each sends to one
	// other. The routes that gain that much move first: most are those that the cable lost.
	for _, gain := range []int64{adapters, adapters / 4} {
		relieve := func(d destination) { r.relieve(d, unused, gain) }
		if err := r.each(ctx, func(d destination) bool { return d.adapter }, relieve); err != nil {
			return err
		}
	}
	return nil
}

// keepAll shares out the targets among the cores, since what is kept of one does not depend on the loads of others.
func (r *treeRouter) keepAll(ctx context.Context) error {
	var adding sync.Mutex
	inParts(func(part, parts int) {
		keeper := treeRouterOver(r.tree, r.routes, r.progress)
		for i := part; i < len(r.targets) && ctx.Err() == nil; i += parts {
			keeper.find(r.targets[i].homes)
			for _, d := range r.targets[i].destinations {
				keeper.keep(d)
			}
		}
		adding.Lock()
		defer adding.Unlock()
		for c, load := range keeper.load {
			r.load[c] += load
			r.entering[r.channels[c].to] += load
		}
	})
	return ctx.Err()
}

// keep enters the old routes to d. If none is left that arrives, d needs a new trunk.
func (r *treeRouter) keep(d destination) {
	r.routes.get(d.lid, r.via)
	kept := false
	for at, c := range r.via {
		if c != none && !r.allowed[c] {
			r.via[at] = none
		} else if c != none && r.distance[at] == 1 {
			kept = true
		}
	}
	if kept {
		r.commit(d)
	}
}

// unusedChannels lists, in order, both directions of each cable that the old tables never name. It is new or repaired.
func (r *treeRouter) unusedChannels() (unused []int32) {
	named := func(c channel) bool {
		table := r.switches[c.from].node.Forwarding
		return table != nil && bytes.IndexByte(table.Ports, c.port) >= 0
	}
	for i, c := range r.channels {
		if !named(c) && !named(r.channels[c.back]) {
			unused = append(unused, int32(i))
		}
	}
	return unused
}

// relieve moves each route to d whose cheapest replacement crosses an unused channel, and meets gain fewer pairs.
func (r *treeRouter) relieve(d destination, unused []int32, gain int64) {
	sources := r.upstreamOf(unused)
	if len(sources) == 0 {
		return
	}
	r.withdraw(d)
	for _, at := range sources {
		saved, crosses := -r.price(at, false), false
		for c := r.best[at]; c != none && !crosses; c = r.best[r.channels[c].to] {
			_, crosses = slices.BinarySearch(unused, c)
		}
		for c := r.via[at]; crosses && c != none; c = r.via[r.channels[c].to] {
			saved += r.load[c]
		}
		if crosses && saved > gain {
			r.adopt(at)
		}
	}
	r.commit(d)
}

// upstreamOf returns the switches with adapters whose routes are allowed to cross any of some channels.
func (r *treeRouter) upstreamOf(channels []int32) (sources []int32) {
	seen := make([]bool, len(r.switches))
	var visit func(c int32)
	visit = func(c int32) {
		at := r.channels[c].from
		if !r.allowed[c] || seen[at] {
			return
		}
		seen[at] = true
		if r.adapters[at] > 0 {
			sources = append(sources, at)
		}
		for _, out := range r.cables(at) {
			visit(out.back)
		}
	}
	for _, c := range channels {
		visit(c)
	}
	return sources
}
