package sm

import (
	"bytes"
	"slices"

	"github.com/madstack/madstack/mad"
)

// noRoute is the table entry that discards a packet.
const noRoute = 255

// A trunk is one direction of a cable between two switches.
type trunk struct {
	to   int32
	load uint16 // how many adapters' LIDs are routed over it
	port uint8
}

// A destination is a LID, as its own switch sees it.
type destination struct {
	column int32
	exit   uint8 // 0 for the switch itself
}

// A router fills in the tables one destination switch at a time: all the LIDs
// there share their shortest paths, so one search serves them all.
type router struct {
	trunks   [][]trunk // by switch
	distance []int32   // by switch, from the present destination
	queue    []int32
	closer   []*trunk
}

// route gives every switch a shortest route to every LID.
func (s *subnet) route() {
	r := router{trunks: make([][]trunk, len(s.switches)), distance: make([]int32, len(s.switches))}
	for i := range s.switches {
		s.switches[i].table = bytes.Repeat([]byte{noRoute}, len(s.blocks.used)*blockSize)
		r.trunks[i] = trunksOf(i, s.switches[i].exits)
	}
	for home, destinations := range s.destinations() {
		for _, d := range destinations {
			s.switches[home].table[d.column] = d.exit
		}
		for _, sw := range r.search(int32(home))[1:] {
			spread(s.switches[sw].table, destinations, r.towards(sw))
		}
	}
}

// trunksOf starts each switch's list at a different cable. If all broke ties
// alike, a spine would get only every nth LID, and pass them all to one core.
func trunksOf(sw int, exits []exit) []trunk {
	var trunks []trunk
	for port, e := range exits {
		if e.next != none {
			trunks = append(trunks, trunk{to: e.next, port: uint8(port)})
		}
	}
	first := sw % max(len(trunks), 1)
	return slices.Concat(trunks[first:], trunks[:first])
}

// destinations groups the LIDs by switch.
func (s *subnet) destinations() [][]destination {
	groups := make([][]destination, len(s.switches))
	for lid, owner := range s.owners {
		if owner == none {
			continue
		}
		if end := &s.ends[owner]; end.home != none {
			groups[end.home] = append(groups[end.home], destination{int32(s.blocks.column(mad.LID(lid))), end.exit})
		}
	}
	return groups
}

// search measures the distances from home, and returns the switches, nearest first.
func (r *router) search(home int32) []int32 {
	r.queue = append(r.queue[:0], home)
	distance, queue := r.distance, r.queue
	for i := range distance {
		distance[i] = none
	}
	distance[home] = 0
	for i := 0; i < len(queue) && len(queue) < len(distance); i++ {
		next := distance[queue[i]] + 1
		for _, t := range r.trunks[queue[i]] {
			if distance[t.to] == none {
				distance[t.to], queue = next, append(queue, t.to)
			}
		}
	}
	r.queue = queue
	return queue
}

// towards lends the trunks that lead from sw one hop nearer to the destination.
func (r *router) towards(sw int32) []*trunk {
	closer, trunks, nearer := r.closer[:0], r.trunks[sw], r.distance[sw]-1
	for i := range trunks {
		if r.distance[trunks[i].to] == nearer {
			closer = append(closer, &trunks[i])
		}
	}
	r.closer = closer
	return closer
}

// spread deals the destinations out to the trunks, from the least loaded on.
// A switch's own LIDs carry next to no traffic, so they take no turn.
func spread(table []uint8, destinations []destination, trunks []*trunk) {
	turn := 0
	for i, t := range trunks {
		if t.load < trunks[turn].load {
			turn = i
		}
	}
	for _, d := range destinations {
		t := trunks[turn]
		table[d.column] = t.port
		if d.exit == 0 {
			continue
		}
		t.load++
		if turn++; turn == len(trunks) {
			turn = 0
		}
	}
}
