package routing

import "slices"

// treePaths has the shortest routes to one target that a tree's ranks allow. Any choice among them is safe.
type treePaths struct {
	*tree
	// order has the switches that have a route, nearest first, and senders those of them that are no home.
	order, senders []int32
	allowed        []bool // by channel

	// These are by switch.
	exits    [][]int32 // its allowed channels
	distance []int32
	// open marks those that a senior may send to: the homes, and those that can go on to an open junior.
	open []bool

	mixed []int32 // the open switches that can also go on to a senior
}

func newTreePaths(t *tree) *treePaths {
	n := len(t.switches)
	p := &treePaths{
		tree: t, allowed: make([]bool, len(t.channels)),
		exits: make([][]int32, n), distance: make([]int32, n), open: make([]bool, n),
	}
	room := make([]int32, len(t.channels))
	for i, sw := range t.switches {
		p.exits[i] = room[sw.first:sw.first:sw.end]
	}
	return p
}

// find searches outwards from the homes. It reaches all that is connected: the most senior switch
// found so far is open, so its own senior is found too, up to the hub, and every junior follows.
func (p *treePaths) find(homes []int32) {
	clear(p.allowed)
	clear(p.open)
	for i := range p.distance {
		p.distance[i], p.exits[i] = none, p.exits[i][:0]
	}
	p.order, p.mixed = append(p.order[:0], homes...), p.mixed[:0]
	for _, home := range homes {
		p.distance[home], p.open[home] = 0, true
	}
	for i := 0; i < len(p.order); i++ {
		p.visit(p.order[i])
	}
	p.senders = p.order[len(homes):]
	for _, at := range slices.Backward(p.mixed) {
		p.unmix(at)
	}
}

// visit lists the exits of a switch, and finds the switches that may send to it.
func (p *treePaths) visit(at int32) {
	distance, rank, open, exits := p.distance[at], p.rank[at], p.open[at], p.exits[at]
	first, mixed := p.switches[at].first, false
	for i, c := range p.cables(at) {
		switch d, senior := p.distance[c.to], p.rank[c.to] < rank; {
		case d == none || d > distance:
			if senior && !open {
				continue
			}
			if d == none {
				p.distance[c.to], p.order = distance+1, append(p.order, c.to)
			}
			if senior {
				p.open[c.to] = true
			}
		case d == distance-1 && (senior || p.open[c.to]):
			exit := first + int32(i)
			exits, p.allowed[exit] = append(exits, exit), true
			mixed = mixed || senior && open
		}
	}
	p.exits[at] = exits
	if mixed {
		p.mixed = append(p.mixed, at)
	}
}

// unmix keeps a switch from passing packets from one senior to another, since a table cannot
// tell where they came from. It turns the seniors away if they all have another exit.
func (p *treePaths) unmix(at int32) {
	needed := slices.ContainsFunc(p.cables(at), func(c channel) bool {
		return p.rank[c.to] < p.rank[at] && p.allowed[c.back] &&
			!slices.ContainsFunc(p.exits[c.to], func(exit int32) bool { return p.channels[exit].to != at })
	})
	for _, c := range p.cables(at) {
		switch {
		case p.rank[c.to] > p.rank[at]:
		case needed:
			p.forbid(p.channels[c.back].back)
		default:
			p.forbid(c.back)
		}
	}
}

func (p *treePaths) forbid(c int32) {
	if from := p.channels[c].from; p.allowed[c] {
		p.allowed[c] = false
		p.exits[from] = slices.DeleteFunc(p.exits[from], func(exit int32) bool { return exit == c })
	}
}
