package analysis_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A routedFabric is a snapshot for tests of routes. Its switches are its first nodes.
type routedFabric struct {
	*snapshot.Snapshot
	switches []*snapshot.Node
	hosts    []*snapshot.Port
	lmc      uint8
	nextLID  mad.LID
}

func newRoutedFabric(switches int, lmc uint8) *routedFabric {
	r := &routedFabric{Snapshot: &snapshot.Snapshot{Source: snapshot.FromNodes, Parts: snapshot.Forwarding}, lmc: lmc, nextLID: 2}
	for i := range switches {
		r.switches = append(r.switches, r.addNode(wire.NodeSwitch, 72, fmt.Sprint("sw", i)).Node)
	}
	return r
}

func (r *routedFabric) addNode(kind wire.NodeType, ports uint8, name string) *snapshot.Port {
	guid := mad.GUID(len(r.Nodes) + 1)
	n := r.AddNode(wire.NodeInfo{NodeType: kind, NumPorts: ports, NodeGUID: guid, PortGUID: guid, LocalPort: 1}, name)
	for i := range n.Ports {
		n.Ports[i].State = mad.PortDown
	}
	end := n.Ports[1].EndPort()
	end.State, end.LID, end.LMC = mad.PortActive, r.nextLID, r.lmc
	r.nextLID += 1 << r.lmc
	return end
}

// plug cables p to the first free port of a switch.
func (r *routedFabric) plug(p *snapshot.Port, to int) {
	p.State = mad.PortActive
	q := r.freePort(to)
	p.Peer, q.Peer, q.State = q, p, mad.PortActive
}

func (r *routedFabric) freePort(sw int) *snapshot.Port {
	ports := r.switches[sw].Ports
	return &ports[slices.IndexFunc(ports, func(p snapshot.Port) bool { return p.State == mad.PortDown })]
}

func (r *routedFabric) join(a, b int) { r.plug(r.freePort(a), b) }

func (r *routedFabric) addHost(sw int) {
	p := r.addNode(wire.NodeCA, 1, fmt.Sprintf("gpu%02d mlx5_0", len(r.hosts)))
	r.hosts = append(r.hosts, p)
	r.plug(p, sw)
}

// route fills the tables with shortest routes, which differ from one LID to the next.
func (r *routedFabric) route() {
	for _, n := range r.switches {
		n.Forwarding = &snapshot.Table{Ports: slices.Repeat([]uint8{snapshot.NoRoute}, int(r.nextLID))}
	}
	inlets := make([][]inlet, len(r.switches))
	for p := range r.Ports() {
		if p.Peer != nil && p.Node.IsSwitch() && p.Peer.Node.IsSwitch() {
			inlets[p.Peer.Node.Index] = append(inlets[p.Peer.Node.Index], inlet{p.Node.Index, p.Number})
		}
	}
	for _, home := range r.switches {
		exits := shortestExits(inlets, home.Index)
		for i := range home.Ports {
			end := home.Ports[i].Peer
			if i == 0 {
				end = &home.Ports[0]
			} else if end == nil || end.Node.IsSwitch() {
				continue
			}
			exits[home.Index] = []uint8{uint8(i)}
			for lid := int(end.LID); lid < int(end.LID)+1<<r.lmc; lid++ {
				for sw, ports := range exits {
					r.switches[sw].Forwarding.Ports[lid] = ports[lid%len(ports)]
				}
			}
		}
	}
}

// An inlet is a port of another switch that leads to this one.
type inlet struct {
	from int
	port uint8
}

func shortestExits(inlets [][]inlet, home int) [][]uint8 {
	exits, distance := make([][]uint8, len(inlets)), make([]int, len(inlets))
	distance[home] = 1
	for queue := []int{home}; len(queue) > 0; queue = queue[1:] {
		further := distance[queue[0]] + 1
		for _, in := range inlets[queue[0]] {
			if distance[in.from] == 0 {
				distance[in.from], queue = further, append(queue, in.from)
			}
			if distance[in.from] == further {
				exits[in.from] = append(exits[in.from], in.port)
			}
		}
	}
	return exits
}

func (r *routedFabric) setEverywhere(lid mad.LID, port uint8) {
	for _, n := range r.switches {
		n.Forwarding.Ports[lid] = port
	}
}

// routedLine returns switches in a row. Port 1 leads to the one before, and port 2 to the next; on the first, port 1 does.
func routedLine(switches, hostsEach int) *routedFabric {
	r := newRoutedFabric(switches, 0)
	for i := range switches - 1 {
		r.join(i, i+1)
	}
	for i := range switches * hostsEach {
		r.addHost(i / hostsEach)
	}
	r.route()
	return r
}

// routedTree returns a fat tree of three tiers, in which a leaf has as many uplinks as hosts, and a pod as many leaves.
func routedTree(leaves, half int) *routedFabric {
	spines := (leaves + half - 1) / half * half
	r := newRoutedFabric(leaves+spines+half*half, 0)
	for i := range leaves * half {
		r.addHost(i / half)
		r.join(i/half, leaves+i/half/half*half+i%half)
	}
	for i := range spines * half {
		r.join(leaves+i/half, leaves+spines+i%(half*half))
	}
	r.route()
	return r
}

func TestFollow(t *testing.T) {
	sentinels := []error{qp0.ErrLoop, qp0.ErrDeadEnd, analysis.ErrNotActive, analysis.ErrNotRead}
	loop, deadEnd, notActive, notRead := sentinels[:1], sentinels[1:2], sentinels[1:3], sentinels[3:]
	const to = 7 // gpu02, on the last switch
	entry := func(port uint8) func(*snapshot.Node) {
		return func(n *snapshot.Node) { n.Forwarding.Ports[to] = port }
	}
	for _, test := range []struct {
		damage  func(middle *snapshot.Node)
		hops    int
		is      []error
		message string
	}{
		{entry(2), 4, nil, "<nil>"},
		{entry(1), 3, loop, `at "sw0"`},
		{entry(snapshot.NoRoute), 2, deadEnd, "no route to LID 7"},
		{entry(0), 2, deadEnd, "to itself"},
		{entry(3), 3, deadEnd, "a port whose LID is 6"},
		{entry(4), 2, deadEnd, "port 4, which is Down"},
		{entry(73), 2, deadEnd, "does not have"},
		{func(n *snapshot.Node) { n.Ports[2].Peer.State = mad.PortInit }, 2, notActive, "port 2, which is Init"},
		{func(n *snapshot.Node) { n.Ports[2].Peer = nil }, 2, notRead, "whose link was not read"},
		{func(n *snapshot.Node) { n.Forwarding = nil }, 2, notRead, `at "sw1"`},
		{func(n *snapshot.Node) { n.Forwarding.Unread = []bool{true} }, 2, notRead, "entry for LID 7"},
	} {
		r := routedLine(3, 1)
		test.damage(r.switches[1])
		route, err := analysis.Follow(r.Snapshot, r.hosts[0], to)
		is := slices.DeleteFunc(slices.Clone(sentinels), func(target error) bool { return !errors.Is(err, target) })
		if len(route) != test.hops || !slices.Equal(is, test.is) || !strings.Contains(fmt.Sprint(err), test.message) {
			t.Errorf("got %d hops and %v, which is %v; want %d, %q and %v", len(route), err, is, test.hops, test.message, test.is)
		}
	}
}
