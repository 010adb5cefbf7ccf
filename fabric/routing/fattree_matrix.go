package routing

import (
	"bytes"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A routeMatrix holds the routes between switches, with those to one LID side by side.
// In the switches' own tables, each entry for a LID would cost a cache miss.
type routeMatrix struct {
	*graph
	lids int
	// exits has a row for each LID, and in it the place of a channel among those of each switch, or noExit.
	exits []uint8
	first []int32 // by switch: its first channel
}

const noExit = snapshot.NoRoute

func newRouteMatrix(g *graph) *routeMatrix {
	m := &routeMatrix{graph: g}
	for _, sw := range g.switches {
		m.lids, m.first = len(sw.table), append(m.first, sw.first)
	}
	m.exits = bytes.Repeat([]byte{noExit}, m.lids*len(g.switches))
	return m
}

func (m *routeMatrix) row(lid mad.LID) []uint8 { return m.exits[int(lid)*len(m.first):][:len(m.first)] }

// entry returns the channel by which a switch sends a LID, or none.
func (m *routeMatrix) entry(at int32, lid mad.LID) int32 {
	if exit := m.row(lid)[at]; exit != noExit {
		return m.first[at] + int32(exit)
	}
	return none
}

// get overwrites via with each switch's channel for a LID, or none.
func (m *routeMatrix) get(lid mad.LID, via []int32) {
	for at, exit := range m.row(lid) {
		via[at] = none
		if exit != noExit {
			via[at] = m.first[at] + int32(exit)
		}
	}
}

// put is the reverse of get.
func (m *routeMatrix) put(lid mad.LID, via []int32) {
	row := m.row(lid)
	for at, c := range via {
		row[at] = noExit
		if c != none {
			row[at] = uint8(c - m.first[at])
		}
	}
}

// drop removes the routes to a LID.
func (m *routeMatrix) drop(lid mad.LID) {
	row := m.row(lid)
	for at := range row {
		row[at] = noExit
	}
}

// recall takes in the old tables, whether or not they still make sense.
func (m *routeMatrix) recall() {
	m.eachBlock(func(at int32, start, end mad.LID) {
		for lid := start; lid < end; lid++ {
			if c := m.old(at, lid); c != none {
				m.exits[int(lid)*len(m.first)+int(at)] = uint8(c - m.first[at])
			}
		}
	})
}

// export enters the routes in the graph's tables.
func (m *routeMatrix) export() {
	m.eachBlock(func(at int32, start, end mad.LID) {
		table, channels := m.switches[at].table, m.channels[m.first[at]:]
		for lid := start; lid < end; lid++ {
			if exit := m.exits[int(lid)*len(m.first)+int(at)]; exit != noExit {
				table[lid] = channels[exit].port
			}
		}
	})
}

// eachBlock visits a few LIDs of every switch at a time, so that their rows stay in the cache.
// Different LIDs are visited side by side.
func (m *routeMatrix) eachBlock(visit func(at int32, start, end mad.LID)) {
	inParts(func(part, parts int) {
		last := (part + 1) * m.lids / parts
		for start := part * m.lids / parts; start < last; start += snapshot.BlockSize {
			for at := range int32(len(m.first)) {
				visit(at, mad.LID(start), mad.LID(min(start+snapshot.BlockSize, last)))
			}
		}
	})
}
