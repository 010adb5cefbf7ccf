package sm

import (
	"cmp"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A subnet is the usable part of one sweep, with its LIDs and routes. Once
// published as an [sa.Subnet] it does not change.
type subnet struct {
	ends     []endPort // the manager's own first
	switches []switchNode
	// cabled has both ends of every usable cable.
	cabled []*snapshot.Port

	owners []int32 // for each LID up to the highest, its place in ends, or none
	blocks blockIndex

	multicast []multicastTable // by switch

	published []sa.EndPort
	snapshot  *snapshot.Snapshot
	tables    portTables
	smInfo    func() wire.SMInfo
}

// none stands for a missing place in a subnet's ends or switches.
const none = -1

// An endPort is a port that gets a LID.
type endPort struct {
	port  *snapshot.Port
	pkeys []mad.PKey
	// home is the switch that the port is part of or cabled to: none between two adapters.
	home int32
	exit uint8 // by which home reaches the port
	lmc  uint8
	lid  mad.LID
	// capacity is that of the port's cable, or of a switch's port 0.
	capacity capacity
	// The planes of an XDR port share its GUID and LID. The nearest to the manager
	// owns the LID, and lists the places of the others.
	laterPlanes  []int32
	isLaterPlane bool
}

type switchNode struct {
	node  *snapshot.Node
	end   int32   // its port 0
	exits []exit  // by port number
	table []uint8 // by [blockIndex.column]
}

// An exit is what lies behind a port of a switch.
type exit struct {
	next     int32 // a switch, or none
	end      int32 // the end port that holds the far end's LID; none if the cable is unusable
	capacity capacity
}

// plan picks what can be reached over ports that answered and are not excluded,
// and computes its LIDs and routes.
func plan(found *snapshot.Snapshot, known map[mad.GUID]knownPort, excluded func(*snapshot.Port) bool) (*subnet, error) {
	p := planner{excluded: excluded, places: map[*snapshot.Port]int32{}}
	origin := found.Origin
	if !p.usable(origin) || !origin.Node.IsSwitch() && !p.linked(origin) {
		return nil, isolation(found)
	}
	p.place(origin)
	for i := 0; i < len(p.ends); i++ { //nolint:intrange // the list grows on the way
		if port := p.ends[i].port; port.Node.IsSwitch() {
			p.followCables(p.ends[i].home)
		} else {
			p.attach(i)
		}
	}
	s := p.subnet
	if err := s.assignLIDs(known); err != nil {
		return nil, err
	}
	s.route()
	return &s, nil
}

// isolation explains why the local port is of no use.
func isolation(found *snapshot.Snapshot) error {
	origin := found.Origin
	switch {
	case origin.State == mad.PortDown:
		return fmt.Errorf("%v is down: check its cable", origin)
	case len(found.Gaps) > 0:
		return found.Gaps[0]
	}
	return fmt.Errorf("%v is not on a link or switch that can be configured", origin)
}

type planner struct {
	subnet
	excluded func(*snapshot.Port) bool
	places   map[*snapshot.Port]int32 // in ends
}

func (p *planner) usable(port *snapshot.Port) bool {
	node, end := port.Node, port.EndPort()
	if node.IsSwitch() && (node.Switch == nil || node.Switch.LinearFDBCap == 0) {
		return false
	}
	return port.Info != nil && end.Info != nil && !p.excluded(port) && !p.excluded(end)
}

func (p *planner) linked(near *snapshot.Port) bool {
	far := near.Peer
	return far != nil && p.usable(near) && p.usable(far) && min(near.Info.State, far.Info.State) >= mad.PortInit
}

// place returns where an end port is in ends, adding it if it is new.
func (p *planner) place(port *snapshot.Port) int32 {
	place, ok := p.places[port]
	if ok {
		return place
	}
	place = int32(len(p.ends))
	end := endPort{port: port, home: none}
	if port.Node.IsSwitch() {
		end.home, end.capacity = int32(len(p.switches)), capacityOf(port)
		p.switches = append(p.switches, switchNode{node: port.Node, end: place})
	} else if first := p.firstPlane(port); first != nil {
		first.laterPlanes, end.isLaterPlane = append(first.laterPlanes, place), true
	}
	p.places[port], p.ends = place, append(p.ends, end)
	return place
}

// firstPlane returns the placed port of an adapter that has the GUID of port, or nil.
func (p *planner) firstPlane(port *snapshot.Port) *endPort {
	for i := range port.Node.Ports {
		if other := &port.Node.Ports[i]; other.GUID == port.GUID {
			if place, ok := p.places[other]; ok && !p.ends[place].isLaterPlane {
				return &p.ends[place]
			}
		}
	}
	return nil
}

// cross returns what lies behind a linked port.
func (p *planner) cross(near *snapshot.Port) exit {
	far := near.Peer
	p.cabled = append(p.cabled, near)
	e := exit{next: none, end: p.place(far.EndPort()), capacity: capacityOf(near).limit(capacityOf(far))}
	if far.Node.IsSwitch() {
		e.next = p.ends[e.end].home
	}
	return e
}

func (p *planner) followCables(sw int32) {
	ports := p.switches[sw].node.Ports
	exits := make([]exit, len(ports))
	for number := range ports {
		exits[number] = exit{next: none, end: none}
		// A table cannot name port 255.
		if number != noRoute && p.linked(&ports[number]) {
			exits[number] = p.cross(&ports[number])
		}
	}
	p.switches[sw].exits = exits
}

func (p *planner) attach(adapter int) {
	port := p.ends[adapter].port
	e := p.cross(port)
	end := &p.ends[adapter]
	end.home, end.exit, end.capacity = e.next, port.Peer.Number, e.capacity
}

// A capacity is the most that a port or a path carries. What a port does not
// state is unlimited, so that the rest of a path decides.
type capacity struct {
	mbps int32 // of rate, whose codes are not in order
	rate wire.Rate
	mtu  wire.MTU
}

const unlimited = 1<<31 - 1

func capacityOf(p *snapshot.Port) capacity {
	rate, mtu := p.Info.LinkRate(p.EndPort().Info).Rate(), p.Info.MTUCap
	if p.Number != 0 && p.Info.State > mad.PortInit && p.Info.NeighborMTU != 0 {
		mtu = min(mtu, p.Info.NeighborMTU) // a link in use keeps its settings
	}
	if mtu.Bytes() == 0 {
		mtu = wire.MTU4096
	}
	return capacity{int32(cmp.Or(rate.Mbps(), unlimited)), cmp.Or(rate, wire.Rate2_5G), mtu}
}

func (c capacity) limit(other capacity) capacity {
	if other.mbps < c.mbps {
		c.mbps, c.rate = other.mbps, other.rate
	}
	c.mtu = min(c.mtu, other.mtu)
	return c
}
