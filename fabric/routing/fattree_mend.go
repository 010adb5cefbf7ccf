package routing

import (
	"context"
	"slices"

	"github.com/madstack/madstack/mad"
)

// mend keeps the old entries that are still allowed, routes the rest, and moves traffic to new cables.
func (r *treeRouter) mend(ctx context.Context) error {
	r.routes.recall()
	if err := r.each(ctx, func(destination) bool { return true }, r.keep); err != nil {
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
	unused := r.unusedChannels()
	if !slices.Contains(unused, true) {
		return nil
	}
	var adapters int64
	for _, count := range r.adapters {
		adapters += count
	}
	// A load of one pair for each adapter is one flow, on average, when each sends to one other.
	for _, gain := range []int64{adapters, adapters / 4} {
		relieve := func(d destination) { r.relieve(d, unused, gain) }
		if err := r.each(ctx, func(d destination) bool { return d.adapter }, relieve); err != nil {
			return err
		}
	}
	return nil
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

// unusedChannels marks both directions of each cable that the old tables never name. It is new or repaired.
func (r *treeRouter) unusedChannels() []bool {
	unused := slices.Repeat([]bool{true}, len(r.channels))
	for _, sw := range r.switches {
		if sw.node.Forwarding == nil {
			continue
		}
		var named [256]bool
		for _, port := range sw.node.Forwarding.Ports {
			named[port] = true
		}
		for port, c := range sw.byPort {
			if c != none && named[port] {
				unused[c], unused[r.channels[c].back] = false, false
			}
		}
	}
	return unused
}

// relieve moves each route to d whose cheapest replacement crosses an unused channel, and meets gain fewer pairs.
func (r *treeRouter) relieve(d destination, unused []bool, gain int64) {
	r.withdraw(d)
	for _, at := range r.senders {
		if r.adapters[at] == 0 {
			continue
		}
		saved, crosses := -r.price(at, false), false
		for c := r.best[at]; c != none; c = r.best[r.channels[c].to] {
			crosses = crosses || unused[c]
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
