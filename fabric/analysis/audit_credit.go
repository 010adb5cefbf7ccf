package analysis

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// awaited yields the channels for whose buffers the packets on a channel wait.
func (g *routeGraph) awaited(c int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		from := &g.channels[c]
		for i, word := range from.waitsFor {
			for ; word != 0; word &= word - 1 {
				if !yield(g.switches[from.next].first + int32(64*i+bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// creditLoops returns a cycle from each strongly connected component of the
// channels' dependencies. A component can hold more cycles than could be listed.
func (g *routeGraph) creditLoops() (loops [][]*snapshot.Port) {
	component := g.components()
	searched := map[int32]bool{}
	for c := range int32(len(g.channels)) {
		for next := range g.awaited(c) {
			if id := component[c]; component[next] == id && !searched[id] {
				searched[id] = true
				loops = append(loops, g.shortestCycle(c, component))
			}
		}
	}
	return loops
}

// components labels each channel with its strongly connected component, by Tarjan's algorithm.
func (g *routeGraph) components() []int32 {
	rank, component := make([]int32, len(g.channels)), make([]int32, len(g.channels)) // 0 until known
	var open []int32
	var ranked int32
	var search func(c int32) int32
	search = func(c int32) (lowest int32) {
		ranked++
		rank[c], lowest = ranked, ranked
		below := len(open)
		open = append(open, c)
		for next := range g.awaited(c) {
			if rank[next] == 0 {
				lowest = min(lowest, search(next))
			} else if component[next] == 0 {
				lowest = min(lowest, rank[next])
			}
		}
		if lowest == rank[c] {
			for _, member := range open[below:] {
				component[member] = lowest
			}
			open = open[:below]
		}
		return lowest
	}
	for c := range int32(len(g.channels)) {
		if rank[c] == 0 {
			search(c)
		}
	}
	return component
}

// shortestCycle returns the shortest cycle through a channel that is on one.
func (g *routeGraph) shortestCycle(start int32, component []int32) (cycle []*snapshot.Port) {
	previous := map[int32]int32{}
	for queue := []int32{start}; len(queue) > 0; queue = queue[1:] {
		for next := range g.awaited(queue[0]) {
			if _, seen := previous[next]; !seen && component[next] == component[start] {
				previous[next], queue = queue[0], append(queue, next)
			}
		}
	}
	for c := previous[start]; c != start; c = previous[c] {
		cycle = append(cycle, g.channels[c].port)
	}
	cycle = append(cycle, g.channels[start].port)
	slices.Reverse(cycle)
	return cycle
}
