package routing

import "slices"

// treePaths has the shortest routes to one target that a tree's ranks allow. Any choice among them is safe.
type treePaths struct {
	*tree
	// order has the switches that have a route, nearest first: the homes, and then the senders.
	order, homes, senders []int32
	allowed               []bool // by channel

	// These are by switch.
	exits    [][]int32 // its allowed channels
	distance []int32
	// toSenior and toJunior say which kinds of exit it has. A home counts as having one to a junior.
	toSenior, toJunior []bool
}

func newTreePaths(t *tree) *treePaths {
	n := len(t.switches)
	p := &treePaths{
		tree: t, allowed: make([]bool, len(t.channels)),
		exits: make([][]int32, n), distance: make([]int32, n),
		toSenior: make([]bool, n), toJunior: make([]bool, n),
	}
	room := make([]int32, len(t.channels))
	for i, sw := range t.switches {
		p.exits[i] = room[sw.first:sw.first:sw.end]
	}
	return p
}

// find searches outwards from the homes. It reaches all that is connected: the most senior switch found so
// far can only go on to a junior, so its own senior is found too, up to the hub, and every junior follows.
func (p *treePaths) find(homes []int32) {
	clear(p.allowed)
	clear(p.toSenior)
	clear(p.toJunior)
	for i := range p.distance {
		p.distance[i], p.exits[i] = none, p.exits[i][:0]
	}
	p.order = append(p.order[:0], homes...)
	for _, home := range homes {
		p.distance[home], p.toJunior[home] = 0, true
	}
	for i := 0; i < len(p.order); i++ { //nolint:intrange // admit makes the order grow
		at := p.order[i]
		p.admit(p.fromJuniors[at], p.distance[at]+1, p.toSenior)
		if p.toJunior[at] {
			p.admit(p.fromSeniors[at], p.distance[at]+1, p.toJunior)
		}
	}
	p.homes, p.senders = homes, p.order[len(homes):]
	for _, at := range slices.Backward(p.senders) {
		if p.toSenior[at] && p.toJunior[at] {
			p.unmix(at)
		}
	}
}

// admit allows the inlets from switches that have no shorter route, and marks those switches.
func (p *treePaths) admit(inlets []inlet, hops int32, marks []bool) {
	distance, exits, allowed := p.distance, p.exits, p.allowed
	for _, in := range inlets {
		if distance[in.from] == none {
			distance[in.from], p.order = hops, append(p.order, in.from)
		}
		if distance[in.from] == hops {
			exits[in.from] = append(exits[in.from], in.channel)
			allowed[in.channel], marks[in.from] = true, true
		}
	}
}

// unmix keeps a switch from passing packets from one senior to another, since a table cannot
// tell where they came from. It turns the seniors away if they all have another exit.
func (p *treePaths) unmix(at int32) {
	needed := slices.ContainsFunc(p.fromSeniors[at], func(in inlet) bool {
		return p.allowed[in.channel] && !slices.ContainsFunc(p.exits[in.from], func(c int32) bool { return p.channels[c].to != at })
	})
	for _, in := range p.fromSeniors[at] {
		if needed {
			p.forbid(p.channels[in.channel].back)
		} else {
			p.forbid(in.channel)
		}
	}
}

func (p *treePaths) forbid(c int32) {
	if from := p.channels[c].from; p.allowed[c] {
		p.allowed[c] = false
		p.exits[from] = slices.DeleteFunc(p.exits[from], func(exit int32) bool { return exit == c })
	}
}
