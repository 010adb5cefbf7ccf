package routing

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// UpDown returns the engine that has no credit loop on any topology, with one virtual lane.
// It ranks the switches by their distance from a root, and no route goes up after it has gone
// down. So some routes are longer than the shortest. It chooses the root itself.
func UpDown() Engine { return builtin{"updown", routeUpDown} }

func routeUpDown(ctx context.Context, g *graph) error {
	if len(g.switches) == 0 {
		return ctx.Err()
	}
	rule, err := chooseRoot(ctx, g)
	if err != nil {
		return err
	}
	return routeBy(ctx, g, rule)
}

// upDown is the rule that no route goes up after it has gone down. A cycle of channels would
// have to, at its lowest switch. Every LID is reached, if need be by way of the root.
type upDown struct {
	*graph
	ranked   []int32   // the switches, from the root down
	up, down [][]int32 // each switch's channels

	// These are by switch, and describe the routes to one target.
	descent  []int32 // the hops of its shortest route that only goes down, or unreached
	distance []int32 // the hops of the route that it takes, or unreached
	descends []bool
}

// unreached is a distance beyond all others, to which hops can still be added.
const unreached = math.MaxInt32 / 2

// newUpDown ranks the switches from root. Each part that it cannot reach, such as another plane, takes its first in roots.
func newUpDown(g *graph, root int32, roots []int32) *upDown {
	n := len(g.switches)
	u := &upDown{
		graph: g, up: make([][]int32, n), down: make([][]int32, n),
		descent: make([]int32, n), distance: make([]int32, n), descends: make([]bool, n),
	}
	rank := slices.Repeat([]int{none}, n)
	var s search
	for _, root := range slices.Concat([]int32{root}, roots) {
		if rank[root] != none {
			continue
		}
		s.run(g, root)
		// GUIDs break ties, since the order of the search changes with every cable.
		slices.SortFunc(s.order, func(a, b int32) int { return cmp.Or(cmp.Compare(s.distance[a], s.distance[b]), cmp.Compare(a, b)) })
		for _, at := range s.order {
			rank[at], u.ranked = len(u.ranked), append(u.ranked, at)
		}
	}
	for i, c := range g.channels {
		if rank[c.to] < rank[c.from] {
			u.up[c.from] = append(u.up[c.from], int32(i))
		} else {
			u.down[c.from] = append(u.down[c.from], int32(i))
		}
	}
	return u
}

func (u *upDown) allow(t *target, hops *nextHops) {
	u.measureDescents(t)
	u.chooseDirections()
	hops.reset()
	for _, at := range slices.Backward(u.ranked) {
		if u.descends[at] && u.distance[at] > 0 {
			u.allowNearer(hops, at, u.down[at], u.descent)
		}
	}
	for _, at := range u.ranked {
		if !u.descends[at] && u.distance[at] < unreached {
			u.allowNearer(hops, at, u.up[at], u.distance)
		}
	}
}

func (u *upDown) measureDescents(t *target) {
	for i := range u.descent {
		u.descent[i] = unreached
	}
	for _, home := range t.homes {
		u.descent[home] = 0
	}
	for _, at := range slices.Backward(u.ranked) {
		if u.descent[at] == unreached {
			continue
		}
		for _, c := range u.up[at] {
			above := u.channels[c].to
			u.descent[above] = min(u.descent[above], u.descent[at]+1)
		}
	}
}

// chooseDirections sends each switch the shorter way. A table cannot tell where a packet came
// from, so a switch to which others may send downwards must go on down, even if up is shorter.
func (u *upDown) chooseDirections() {
	clear(u.descends)
	for _, at := range u.ranked {
		climb := int32(unreached)
		for _, c := range u.up[at] {
			climb = min(climb, u.distance[u.channels[c].to]+1)
		}
		if !u.descends[at] && (climb < u.descent[at] || u.descent[at] == unreached) {
			u.distance[at] = climb
			continue
		}
		u.descends[at], u.distance[at] = true, u.descent[at]
		for _, c := range u.down[at] {
			if below := u.channels[c].to; u.descent[below] == u.descent[at]-1 {
				u.descends[below] = true
			}
		}
	}
}

func (u *upDown) allowNearer(hops *nextHops, at int32, channels, distance []int32) {
	for _, c := range channels {
		if distance[u.channels[c].to] == distance[at]-1 {
			hops.channels = append(hops.channels, c)
		}
	}
	hops.endSwitch(at)
}
