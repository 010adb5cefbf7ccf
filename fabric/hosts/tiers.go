package hosts

import (
	"cmp"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// strayHosts is how many management hosts a switch above the leaves is expected to have at most.
const strayHosts = 2

// A switchGraph has the switches of a snapshot. Its slices go by the index of a node.
type switchGraph struct {
	nodes    []*snapshot.Node
	switches []int   // in the order of GUIDs
	near     [][]int // the adjacent switches, sorted and each once
	adapters []int   // how many hang on the switch
	surplus  []int   // its adapters less those of its neighbours
	tiers    []int
}

func newSwitchGraph(s *snapshot.Snapshot) *switchGraph {
	size := len(s.Nodes)
	g := &switchGraph{nodes: s.Nodes, near: make([][]int, size), adapters: make([]int, size), surplus: make([]int, size), tiers: make([]int, size)}
	for sw, n := range s.Nodes {
		if !n.IsSwitch() {
			continue
		}
		g.switches = append(g.switches, sw)
		for i := range n.Ports {
			switch peer := n.Ports[i].Peer; {
			case peer == nil || peer.Node == n || IsAggregationNode(peer.Node):
			case peer.Node.IsSwitch():
				g.near[sw] = append(g.near[sw], peer.Node.Index)
			default:
				g.adapters[sw]++
			}
		}
		slices.Sort(g.near[sw])
		g.near[sw] = slices.Compact(g.near[sw])
	}
	slices.SortStableFunc(g.switches, g.byGUID)
	for _, sw := range g.switches {
		g.surplus[sw] = g.adapters[sw]
		for _, other := range g.near[sw] {
			g.surplus[sw] -= g.adapters[other]
		}
	}
	return g
}

// byGUID settles every choice among switches, so that the tiers do not depend on where a sweep started.
func (g *switchGraph) byGUID(a, b int) int {
	return cmp.Compare(g.nodes[a].Info.NodeGUID, g.nodes[b].Info.NodeGUID)
}

// inferTiers numbers each switch by its distance from the hosts: 1 for a leaf.
func inferTiers(s *snapshot.Snapshot) []int {
	g := newSwitchGraph(s)
	g.climb(slices.DeleteFunc(slices.Clone(g.switches), func(sw int) bool { return !g.isLeaf(sw) }))
	for _, sw := range g.switches {
		if g.tiers[sw] == 0 { // no host can reach it
			g.climb([]int{sw})
		}
	}
	return g.tiers
}

// isLeaf tells a leaf from a higher switch that has some hosts too.
func (g *switchGraph) isLeaf(sw int) bool {
	near := g.near[sw]
	if g.adapters[sw] == 0 || slices.ContainsFunc(near, func(other int) bool { return g.adapters[other] > 0 && g.surplus[other] > g.surplus[sw] }) {
		return false
	}
	if g.adapters[sw] > strayHosts || len(near) == 0 {
		return true
	}
	// A nearly empty leaf hangs from the same spines as a full one. A core switch joins those of several pods.
	full := slices.DeleteFunc(slices.Clone(g.near[slices.MinFunc(near, g.byGUID)]), func(other int) bool { return g.adapters[other] <= strayHosts })
	return len(full) == 0 || slices.ContainsFunc(full, func(leaf int) bool { return isSubset(near, g.near[leaf]) })
}

// climb makes the switches leaves, and places all that they lead to.
func (g *switchGraph) climb(level []int) {
	for _, sw := range level {
		g.tiers[sw] = 1
	}
	for tier := 2; len(level) > 0; tier++ {
		level = g.placeNeighbours(level, tier)
		if tier < 3 {
			continue
		}
		// An empty leaf, or the spine of an empty pod, is reached from above.
		var higher, lower []int
		for _, sw := range level {
			if g.hasTwin(sw, tier-2) {
				lower = append(lower, sw)
			} else {
				higher = append(higher, sw)
			}
		}
		for _, sw := range lower {
			g.tiers[sw] = tier - 2
		}
		for below := tier - 3; below > 0; below-- {
			lower = g.placeNeighbours(lower, below)
		}
		level = higher
	}
}

func (g *switchGraph) placeNeighbours(switches []int, tier int) (placed []int) {
	for _, sw := range switches {
		for _, other := range g.near[sw] {
			if g.tiers[other] == 0 {
				g.tiers[other], placed = tier, append(placed, other)
			}
		}
	}
	return placed
}

// hasTwin reports whether sw hangs from most of the switches above one of the given tier, and from no others.
func (g *switchGraph) hasTwin(sw, tier int) bool {
	parents := g.neighboursIn(sw, tier+1)
	if tier == 1 && len(parents) < len(g.near[sw]) {
		return false // a leaf has no other switches
	}
	siblings := g.neighboursIn(slices.MinFunc(parents, g.byGUID), tier)
	if len(parents) == 1 && len(siblings) == 1 {
		return false // a chain
	}
	return slices.ContainsFunc(siblings, func(twin int) bool {
		return isSubset(parents, g.near[twin]) && 2*len(parents) > len(g.neighboursIn(twin, tier+1))
	})
}

func (g *switchGraph) neighboursIn(sw, tier int) []int {
	return slices.DeleteFunc(slices.Clone(g.near[sw]), func(other int) bool { return g.tiers[other] != tier })
}

func isSubset(some, sorted []int) bool {
	return !slices.ContainsFunc(some, func(sw int) bool {
		_, found := slices.BinarySearch(sorted, sw)
		return !found
	})
}
