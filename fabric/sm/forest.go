package sm

import (
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A forest has shortest-path trees from the switches that are farthest from any
// host. In a fat tree those are the top, so no packet turns from down to up.
type forest struct {
	snapshot *snapshot.Snapshot
	switches []*snapshot.Node
	tables   []multicastTable

	// These are made for the first group that has members.
	ends    map[mad.LID]*snapshot.Port
	roots   []*snapshot.Node
	uplinks map[*snapshot.Node][]uint8 // by root, the port by which each switch leads there
}

// spreadFrom searches from the given switches. It returns each switch's distance, and its port towards them.
func (f *forest) spreadFrom(queue []*snapshot.Node) (distance []int32, uplinks []uint8) {
	const unreached = -1
	distance, uplinks = slices.Repeat([]int32{unreached}, len(f.tables)), make([]uint8, len(f.tables))
	for _, sw := range queue {
		distance[sw.Index] = 0
	}
	for ; len(queue) > 0; queue = queue[1:] {
		sw := queue[0]
		for i := range sw.Ports {
			if far := sw.Ports[i].Peer; far != nil && far.Node.IsSwitch() && distance[far.Node.Index] == unreached {
				distance[far.Node.Index], uplinks[far.Node.Index] = distance[sw.Index]+1, far.Number
				queue = append(queue, far.Node)
			}
		}
	}
	return distance, uplinks
}

func (f *forest) findRoots() {
	f.ends, f.uplinks = map[mad.LID]*snapshot.Port{}, map[*snapshot.Node][]uint8{}
	var leaves []*snapshot.Node
	for end := range f.snapshot.EndPorts() {
		if f.ends[end.LID] = end; end.Peer != nil && !hosts.IsAggregationNode(end.Node) {
			leaves = append(leaves, end.Peer.Node)
		}
	}
	heights, _ := f.spreadFrom(leaves)
	highest := slices.Max(heights)
	for _, sw := range f.switches {
		if heights[sw.Index] == highest {
			f.roots = append(f.roots, sw)
		}
	}
}

// connect enters the part of a tree that joins the members of a group. The groups are dealt out to the roots.
func (f *forest) connect(group sa.Group) {
	if len(f.switches) == 0 || len(group.Members) == 0 {
		return
	}
	if f.roots == nil {
		f.findRoots()
	}
	mlid := group.Record.MLID
	root := f.roots[int(mlid)%len(f.roots)]
	if f.uplinks[root] == nil {
		_, f.uplinks[root] = f.spreadFrom([]*snapshot.Node{root})
	}
	uplink := func(sw *snapshot.Node) *snapshot.Port { return &sw.Ports[f.uplinks[root][sw.Index]] }
	below := map[*snapshot.Node]int{} // how many members each switch leads to
	for _, member := range group.Members {
		exit := f.ends[member.LID]
		if exit == nil {
			continue
		}
		if !exit.Node.IsSwitch() {
			exit = exit.Peer
		}
		if member.JoinState&(wire.JoinFull|wire.JoinNonMember) != 0 { // the others only send
			f.forward(exit, mlid)
		}
		for at := exit.Node; at != root; at = uplink(at).Peer.Node {
			below[at]++
		}
		below[root]++
	}
	for at, members := range below {
		// A cable with all the members on one side is not needed.
		if members < below[root] {
			f.forward(uplink(at), mlid)
			f.forward(uplink(at).Peer, mlid)
		}
	}
}

func (f *forest) forward(exit *snapshot.Port, mlid mad.LID) {
	sw, index := exit.Node, int(mlid-mad.MinMulticastLID)
	if index < int(sw.Switch.MulticastFDBCap) {
		block := &f.tables[sw.Index].blocks[index/mlidsPerBlock*positions(sw)+int(exit.Number/portsPerMask)]
		block.PortMasks[index%mlidsPerBlock] |= 1 << (exit.Number % portsPerMask)
	}
}
