package routing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
)

// A tree is a graph whose switches have tiers, and ranks that rule out credit loops.
//
// No route passes through a switch from one senior neighbour to another, as a cycle of channels would
// have to at its most junior switch. Ranking by tier would leave no route between two spines, nor
// between leaves that have lost their common ones. So one leaf, the hub, ranks first, then the switches
// above it from the bottom up, and then the rest from the top down. That still allows the routes that go
// up the tiers and then down. All others make their turn at the hub or above it.
type tree struct {
	*graph
	tier []int32 // by switch: 1 for a leaf
	rank []int32 // by switch: the lower, the more senior

	// These list, by switch, the channels that come in from neighbours of each kind.
	fromAbove, fromBelow, fromSeniors, fromJuniors [][]inlet
}

// An inlet is a channel, seen from the switch at which it arrives.
type inlet struct{ from, channel int32 }

func newTree(g *graph) (*tree, error) {
	t := &tree{graph: g, tier: make([]int32, len(g.switches)), rank: slices.Repeat([]int32{none}, len(g.switches))}
	layout := hosts.Infer(g.snapshot)
	for i, sw := range g.switches {
		t.tier[i] = int32(layout.Tier(sw.node))
	}
	var hubs []int32 // one for each plane
	var ranked int32
	for _, hub := range t.hubOrder() {
		if t.rank[hub] == none {
			hubs, ranked = append(hubs, hub), t.rankFrom(hub, ranked)
		}
	}
	t.fromAbove = t.inlets(func(from, to int32) bool { return t.tier[from] > t.tier[to] })
	t.fromBelow = t.inlets(func(from, to int32) bool { return t.tier[from] < t.tier[to] })
	t.fromSeniors = t.inlets(func(from, to int32) bool { return t.rank[from] < t.rank[to] })
	t.fromJuniors = t.inlets(func(from, to int32) bool { return t.rank[from] > t.rank[to] })
	return t, t.check(hubs)
}

func (t *tree) inlets(wanted func(from, to int32) bool) [][]inlet {
	lists := make([][]inlet, len(t.switches))
	for _, c := range t.channels {
		if wanted(c.to, c.from) {
			lists[c.from] = append(lists[c.from], inlet{from: c.to, channel: c.back})
		}
	}
	return lists
}

// cables returns the channels that leave a switch.
func (t *tree) cables(at int32) []channel { return t.channels[t.switches[at].first:t.switches[at].end] }

// hubOrder lists the switches, leaves with most of their cables first. It asks
// for no more than that, so that the hub stays the same when a cable fails.
func (t *tree) hubOrder() []int32 {
	var order []int32
	var widths []int
	for at := range int32(len(t.switches)) {
		order = append(order, at)
		if t.tier[at] == 1 {
			widths = append(widths, len(t.cables(at)))
		}
	}
	slices.Sort(widths)
	missing := func(at int32) int { return max(0, widths[len(widths)/2]*3/4-len(t.cables(at))) }
	slices.SortStableFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(t.tier[a], t.tier[b]), cmp.Compare(missing(a), missing(b)))
	})
	return order
}

// rankFrom ranks all that a hub is connected to, from next on, and returns the next free rank.
// Each switch follows a neighbour, so that all have a route to the hub. Where the hub
// lacks a cable, the first switch to be ranked that has one stands in for it.
func (t *tree) rankFrom(hub, next int32) int32 {
	// Queue 0 has the switches above ranked ones, and the others those below, the top tier first.
	top := slices.Max(t.tier)
	queues := make([][]int32, top+1)
	queues[0] = []int32{hub}
	for {
		i := slices.IndexFunc(queues, func(queue []int32) bool { return len(queue) > 0 })
		if i < 0 {
			return next
		}
		at := queues[i][0]
		queues[i] = queues[i][1:]
		if t.rank[at] != none {
			continue
		}
		t.rank[at] = next
		next++
		for _, c := range t.cables(at) {
			queue := top + 1 - t.tier[c.to]
			if t.tier[c.to] > t.tier[at] {
				queue = 0
			}
			if t.rank[c.to] == none {
				queues[queue] = append(queues[queue], c.to)
			}
		}
	}
}

// check refuses what is too far from a tree for its routes to be well balanced. They would still be safe.
func (t *tree) check(hubs []int32) error {
	level := 0
	for _, c := range t.channels {
		if t.tier[c.from] == t.tier[c.to] {
			level++
		}
	}
	if 10*level > len(t.channels) {
		return fmt.Errorf("%w: %d of %d cables between switches stay within a tier", ErrNotTree, level/2, len(t.channels)/2)
	}
	var all, served int32
	for _, sw := range t.switches {
		all += sw.hosts
	}
	for _, at := range closure(closure(hubs, t.fromAbove), t.fromBelow) {
		if t.tier[at] == 1 {
			served += t.switches[at].hosts
		}
	}
	if 3*served < 2*all {
		return fmt.Errorf("%w: only %d of %d adapters are on leaves below the same top switches", ErrNotTree, served, all)
	}
	return nil
}

// closure returns some switches, their neighbours of one kind, and so on.
func closure(starts []int32, neighbours [][]inlet) []int32 {
	found, seen := slices.Clone(starts), make([]bool, len(neighbours))
	for _, at := range starts {
		seen[at] = true
	}
	for i := 0; i < len(found); i++ {
		for _, in := range neighbours[found[i]] {
			if !seen[in.from] {
				seen[in.from], found = true, append(found, in.from)
			}
		}
	}
	return found
}
