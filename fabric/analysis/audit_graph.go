package analysis

import (
	"cmp"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A routeGraph is a snapshot laid out in flat slices, which an audit visits once for each table entry.
type routeGraph struct {
	s        *snapshot.Snapshot
	switches []routeSwitch
	channels []channel
	// onward has, by channel, the switch to which it carries data, or -1. It is kept apart to fit the cache.
	onward []int32
	// ends is in the order of LIDs, so that successive trees read neighbouring entries.
	ends    []routeEnd
	origins []origin

	assumeActive    bool
	limited, planes bool // some ports, or some planes, are no source
}

type routeSwitch struct {
	node  *snapshot.Node
	table *snapshot.Table
	first int32 // the channel of port 0
	ports int32
}

// exit returns the channel by which a switch sends a LID. It is port 0's if the entry leads nowhere.
func (sw *routeSwitch) exit(lid mad.LID) (int32, stop) {
	number, why := lookUp(sw.table, lid, int(sw.ports))
	return sw.first + int32(number), why
}

// A channel is the sending side of a switch's port.
type channel struct {
	port *snapshot.Port
	// end is the end port to which it delivers, and next the switch to which it leads, or -1.
	end  *snapshot.Port
	next int32
	why  stop // stopNone if it carries data

	pairs, destinations int
	// waitsFor has a bit for each port of the next switch by which its packets go on to a further one.
	waitsFor [4]uint64
}

// A routeEnd is a source and a destination of routes.
type routeEnd struct {
	port   *snapshot.Port
	origin int
}

// An origin is a set of sources whose routes are the same: most often, the adapters of one leaf.
type origin struct {
	originKey
	ports []*snapshot.Port
}

type originKey struct {
	why     stop           // stopNone if they can send
	start   int32          // the switch at which their routes start, or -1
	adapter bool           // they are cabled to that switch, rather than the switch itself
	peer    *snapshot.Port // what an adapter without a switch is cabled to
}

func newRouteGraph(s *snapshot.Snapshot, config AuditConfig) *routeGraph {
	g := &routeGraph{s: s, assumeActive: config.AssumeActive}
	switchOf := make([]int32, len(s.Nodes))
	channels := 0
	for _, n := range s.Nodes {
		switchOf[n.Index] = -1
		if !n.IsSwitch() {
			continue
		}
		sw := routeSwitch{node: n, first: int32(channels), ports: int32(len(n.Ports))}
		if config.Tables == nil {
			sw.table = n.Forwarding
		} else if n.Index < len(config.Tables) {
			sw.table = config.Tables[n.Index]
		}
		switchOf[n.Index] = int32(len(g.switches))
		g.switches = append(g.switches, sw)
		channels += len(n.Ports)
	}
	g.channels = make([]channel, 0, channels)
	for _, sw := range g.switches {
		for number := range sw.node.Ports {
			g.channels = append(g.channels, g.newChannel(&sw.node.Ports[number], switchOf))
		}
	}
	g.onward = slices.Repeat([]int32{-1}, channels)
	for i := range g.channels {
		if c := &g.channels[i]; c.why == stopNone {
			g.onward[i] = c.next
		}
	}
	g.groupEnds(g.chooseEnds(config), switchOf)
	return g
}

func (g *routeGraph) newChannel(p *snapshot.Port, switchOf []int32) channel {
	if p.Number == 0 {
		return channel{port: p, end: p, next: -1}
	}
	c := channel{port: p, next: -1, why: g.cross(p)}
	if p.Peer != nil {
		if c.next = switchOf[p.Peer.Node.Index]; c.next < 0 {
			c.end = p.Peer.FirstPlane()
			g.planes = g.planes || c.end != p.Peer
		}
	}
	return c
}

func (g *routeGraph) cross(p *snapshot.Port) stop {
	if g.assumeActive && p.Peer != nil {
		return stopNone
	}
	return cross(g.s, p)
}

func (g *routeGraph) chooseEnds(config AuditConfig) (ports []*snapshot.Port) {
	among := config.Among
	if among == nil {
		among = g.s.Around
	}
	wanted := make(map[*snapshot.Port]bool, len(among))
	for _, p := range among {
		wanted[p.EndPort().FirstPlane()] = true
	}
	g.limited = g.s.Around != nil
	for p := range g.s.EndPorts() {
		switch {
		case p.Node.IsSwitch() && !config.Switches:
		case among == nil || wanted[p]:
			ports = append(ports, p)
		default:
			g.limited = true
		}
	}
	slices.SortStableFunc(ports, func(a, b *snapshot.Port) int { return cmp.Compare(a.LID, b.LID) })
	return ports
}

func (g *routeGraph) groupEnds(ports []*snapshot.Port, switchOf []int32) {
	origins := map[originKey]int{}
	for _, p := range ports {
		key := originKey{why: g.readiness(p), start: -1}
		switch {
		case key.why != stopNone:
		case p.Node.IsSwitch():
			key.start = switchOf[p.Node.Index]
		case p.Peer.Node.IsSwitch():
			key.start, key.adapter = switchOf[p.Peer.Node.Index], true
		default:
			key.peer = p.Peer.FirstPlane()
		}
		i, ok := origins[key]
		if !ok {
			i, origins[key] = len(g.origins), len(g.origins)
			g.origins = append(g.origins, origin{originKey: key})
		}
		g.origins[i].ports = append(g.origins[i].ports, p)
		g.ends = append(g.ends, routeEnd{port: p, origin: i})
	}
}

// readiness says why an end port can neither send nor receive, whatever the tables hold.
func (g *routeGraph) readiness(p *snapshot.Port) stop {
	link := stopNone
	if !p.Node.IsSwitch() {
		link = g.cross(p)
	}
	switch {
	case link.broken():
		return stopEndNotActive
	case addressUnread(g.s, p):
		return stopAddressUnread
	case p.LID == 0:
		return stopNoLID
	}
	return link
}

// senders counts the ports of an origin that send to a destination: all but itself.
func (g *routeGraph) senders(origin, dest int) int {
	if g.ends[dest].origin == origin {
		return len(g.origins[origin].ports) - 1
	}
	return len(g.origins[origin].ports)
}

// step says how the route to a LID of dest ends at a switch, or stopNone if it goes on to another.
func (g *routeGraph) step(at int32, dest *snapshot.Port, lid mad.LID) stop {
	out, why := g.switches[at].exit(lid)
	switch c := &g.channels[out]; {
	case why != stopNone:
		return why
	case c.why != stopNone || c.end == nil:
		return c.why
	case c.end == dest:
		return stopArrived
	}
	return stopWrongPort
}
