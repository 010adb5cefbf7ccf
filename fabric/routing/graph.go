package routing

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// none stands for no switch, no channel or no distance.
const none = -1

// A graph is the switches of a snapshot and the cables between them, in flat slices.
// Nothing in it depends on the order of the snapshot's nodes.
type graph struct {
	snapshot *snapshot.Snapshot
	switches []vertex  // in the order of GUIDs
	channels []channel // in the order of switches and ports
	targets  []target  // in the order of their homes
	// onlyMend keeps the old routes without comparing them with fresh ones.
	onlyMend bool
}

// A vertex is a switch.
type vertex struct {
	node *snapshot.Node
	// table starts with the last hop of every route, and NoRoute elsewhere.
	table []uint8
	// Its channels are graph.channels[first:end].
	first, end int32
	// byPort has the channel of each port, or none.
	byPort []int32
	// hosts counts the cables to adapters and routers, and adapters those to aggregation nodes too.
	hosts, adapters int32
}

// A channel is one direction of a cable between two switches.
type channel struct {
	from, to int32
	back     int32 // the other direction
	port     uint8 // of from
}

// A target is the LIDs that the same switches deliver. One search serves them all.
type target struct {
	// homes has one switch, or one for each plane of an XDR adapter. A route may end at any.
	homes []int32
	// destinations is in the order of the first home's ports, and then of LIDs.
	destinations []destination
}

// A destination is one LID.
type destination struct {
	lid mad.LID
	// offset is how far it is from its port's base LID.
	offset uint8
	// host is false for switches and aggregation nodes, whose LIDs draw next to no traffic.
	host bool
	// adapter is false for switches only. Routes between adapters must close no credit loop.
	adapter bool
}

func newGraph(s *snapshot.Snapshot) *graph {
	g := &graph{snapshot: s}
	for _, n := range s.Nodes {
		if n.IsSwitch() {
			g.switches = append(g.switches, vertex{node: n})
		}
	}
	slices.SortStableFunc(g.switches, func(a, b vertex) int { return cmp.Compare(a.node.Info.NodeGUID, b.node.Info.NodeGUID) })
	switchOf := slices.Repeat([]int32{none}, len(s.Nodes))
	top := 0
	for p := range s.EndPorts() {
		top = max(top, int(p.LID)+lidCount(p)-1)
	}
	for i := range g.switches {
		switchOf[g.switches[i].node.Index] = int32(i)
		g.switches[i].table = bytes.Repeat([]byte{snapshot.NoRoute}, top+1)
	}
	g.addChannels(switchOf)
	g.addTargets(switchOf)
	return g
}

// lidCount returns how many unicast LIDs an end port owns.
func lidCount(p *snapshot.Port) (count int) {
	for count < 1<<p.LMC && p.LID.IsUnicast() && (p.LID + mad.LID(count)).IsUnicast() {
		count++
	}
	return count
}

func (g *graph) addChannels(switchOf []int32) {
	for i := range g.switches {
		sw := &g.switches[i]
		sw.first, sw.byPort = int32(len(g.channels)), slices.Repeat([]int32{none}, len(sw.node.Ports))
		for number := range sw.node.Ports {
			switch peer := sw.node.Ports[number].Peer; {
			case peer == nil || peer.Node == sw.node:
			case peer.Node.IsSwitch():
				sw.byPort[number] = int32(len(g.channels))
				g.channels = append(g.channels, channel{from: int32(i), to: switchOf[peer.Node.Index], port: uint8(number)})
			case hosts.IsAggregationNode(peer.Node):
				sw.adapters++
			default:
				sw.adapters++
				sw.hosts++
			}
		}
		sw.end = int32(len(g.channels))
	}
	for i := range g.channels {
		c := &g.channels[i]
		c.back = g.switches[c.to].byPort[g.switches[c.from].node.Ports[c.port].Peer.Number]
	}
}

// addTargets groups the LIDs, and enters the last hop to each. Adapters that are cabled to each other need no route.
func (g *graph) addTargets(switchOf []int32) {
	claimed := map[mad.LID]bool{}
	for _, sw := range g.switches {
		first := len(g.targets)
		for number := range sw.node.Ports {
			end := &sw.node.Ports[number]
			if number != 0 {
				if end.Peer == nil || end.Peer.Node.IsSwitch() {
					continue
				}
				end = end.Peer
			}
			var destinations []destination
			for offset := range lidCount(end) {
				// A LID is met again on a further plane, or if two ports claim it. The first keeps it.
				if lid := end.LID + mad.LID(offset); !claimed[lid] {
					claimed[lid] = true
					destinations = append(destinations, destination{
						lid: lid, offset: uint8(offset), adapter: number != 0, host: number != 0 && !hosts.IsAggregationNode(end.Node),
					})
				}
			}
			if destinations == nil {
				continue
			}
			homes := g.deliver(destinations, lastHops(end), switchOf)
			if i := slices.IndexFunc(g.targets[first:], func(t target) bool { return slices.Equal(t.homes, homes) }); i >= 0 {
				g.targets[first+i].destinations = append(g.targets[first+i].destinations, destinations...)
			} else {
				g.targets = append(g.targets, target{homes: homes, destinations: destinations})
			}
		}
	}
}

// lastHops returns the ports of switches that deliver to an end port or to another of its planes.
func lastHops(end *snapshot.Port) (exits []*snapshot.Port) {
	if end.Node.IsSwitch() {
		return []*snapshot.Port{end}
	}
	first := end.FirstPlane()
	for number := range end.Node.Ports {
		if p := &end.Node.Ports[number]; p.Peer != nil && p.Peer.Node.IsSwitch() && p.FirstPlane() == first {
			exits = append(exits, p.Peer)
		}
	}
	return exits
}

// deliver routes destinations by the exits, and returns the switches of those, in order.
func (g *graph) deliver(destinations []destination, exits []*snapshot.Port, switchOf []int32) (homes []int32) {
	for _, exit := range exits {
		if home := switchOf[exit.Node.Index]; !slices.Contains(homes, home) {
			homes = append(homes, home)
			for _, d := range destinations {
				g.switches[home].table[d.lid] = exit.Number
			}
		}
	}
	slices.Sort(homes)
	return homes
}

func (g *graph) hasOldRoutes() bool {
	return slices.ContainsFunc(g.switches, func(sw vertex) bool { return sw.node.Forwarding != nil })
}

// old returns the channel by which a switch has sent a LID so far, or none.
func (g *graph) old(at int32, lid mad.LID) int32 {
	sw := &g.switches[at]
	if port, _ := sw.node.Forwarding.Lookup(lid); int(port) < len(sw.byPort) {
		return sw.byPort[port]
	}
	return none
}

// set routes a LID by a channel.
func (g *graph) set(c int32, lid mad.LID) {
	g.switches[g.channels[c].from].table[lid] = g.channels[c].port
}

// A search is a breadth-first search, whose memory serves one run after another.
type search struct {
	// distance counts each switch's hops from the nearest start. It is none if there is no path.
	distance []int32
	// order has the switches that were reached, nearest first.
	order []int32
}

func (s *search) run(g *graph, starts ...int32) {
	s.distance = slices.Grow(s.distance[:0], len(g.switches))[:len(g.switches)]
	s.order = append(s.order[:0], starts...)
	distance, order := s.distance, s.order
	for i := range distance {
		distance[i] = none
	}
	for _, start := range starts {
		distance[start] = 0
	}
	for i := 0; i < len(order) && len(order) < len(distance); i++ {
		sw, next := &g.switches[order[i]], distance[order[i]]+1
		for _, c := range g.channels[sw.first:sw.end] {
			if distance[c.to] == none {
				distance[c.to], order = next, append(order, c.to)
			}
		}
	}
	s.order = order
}
