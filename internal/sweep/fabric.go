package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A Fabric is what one sweep found.
type Fabric struct {
	// Nodes is in breadth-first order by port number, from the local node,
	// whatever the order in which the answers came.
	Nodes []*Node
	// Origin is the local port: port 0, on a switch.
	Origin *Port
	// Gaps lists what is missing, in the order of nodes and ports.
	Gaps []Gap
}

// A Node is a switch, an adapter or a router that answered.
type Node struct {
	// Index is the node's place in [Fabric.Nodes].
	Index int
	// Info is as read through [Node.Entry].
	Info        wire.NodeInfo
	Description wire.Text
	// Switch is nil unless the node is a switch and gave its SwitchInfo.
	Switch *wire.SwitchInfo
	// Ports is indexed by port number. Only a switch uses element 0.
	Ports []Port
}

// IsSwitch reports whether n forwards packets.
func (n *Node) IsSwitch() bool { return n.Info.NodeType == wire.NodeSwitch }

// Agent names n to the policy that paces SMPs.
func (n *Node) Agent() pace.Node { return pace.Node{ID: uint64(n.Info.NodeGUID)} }

// Entry returns the end port by which n is nearest to the origin.
func (n *Node) Entry() *Port { return n.Ports[n.Info.LocalPort].EndPort() }

// A Port is one port of a node.
type Port struct {
	Node *Node
	// Peer is the far end of the cable, or nil if the link is down or is a [Gap].
	Peer *Port
	// GUID is set on the end ports that the sweep reached.
	GUID mad.GUID
	// Info is valid if HasInfo. An adapter's port has it only if the sweep arrived there.
	Info    wire.PortInfo
	HasInfo bool
	Number  uint8
	// Mellanox is zero unless [Config.FDR10] had it read.
	Mellanox wire.MellanoxPortInfo

	path qp0.Path // of an end port
}

// EndPort returns the port that holds p's address: port 0 on a switch, and otherwise p.
func (p *Port) EndPort() *Port {
	if p.Node.IsSwitch() {
		return &p.Node.Ports[0]
	}
	return p
}

// Target returns a shortest directed route to p. For an adapter it arrives at
// p itself, as a Set must.
func (p *Port) Target() qp0.Target { return qp0.Target{Path: p.EndPort().path} }

// String names the port and its node, whose description may not have been read.
func (p *Port) String() string {
	if p.Node.Description.String() == "" {
		return fmt.Sprintf("port %d of %v", p.Number, p.Node.Info.NodeGUID)
	}
	return fmt.Sprintf("port %d of %q (%v)", p.Number, p.Node.Description, p.Node.Info.NodeGUID)
}

// beyond returns the route to whatever is at the far end of p's cable.
func (p *Port) beyond() qp0.Path { return p.EndPort().path.Then(p.Number) }

func (p *Port) isDown() bool { return p.HasInfo && p.Info.State <= mad.PortDown }

// ErrDuplicateGUID is the cause of a [Gap] behind which a node claims a GUID that is in use elsewhere.
var ErrDuplicateGUID = errors.New("duplicate GUID")

// A Gap is an attribute that could not be read, or could not be believed.
type Gap struct {
	// Port is where it was asked for. For NodeInfo, that is the missing node's neighbour.
	Port *Port
	Attr mad.AttrID
	Err  error
}

// Error names the place and the cause.
func (g Gap) Error() string {
	if g.Attr == wire.AttrNodeInfo {
		return fmt.Sprintf("the node behind %v: %v", g.Port, g.Err)
	}
	return fmt.Sprintf("%v: %v", g.Port, g.Err)
}

// Unwrap returns the cause.
func (g Gap) Unwrap() error { return g.Err }

// arrange lists the nodes and gives them their routes, so that neither depends
// on which answer won a race.
func (f *Fabric) arrange() {
	const unplaced = -1
	for _, n := range f.Nodes {
		n.Index = unplaced
	}
	f.Nodes = append(f.Nodes[:0], f.Origin.Node)
	f.Origin.Node.Index = 0
	for i := 0; i < len(f.Nodes); i++ {
		for number := range f.Nodes[i].Ports {
			near := &f.Nodes[i].Ports[number]
			far := near.Peer
			if far == nil || !f.leadsOn(near) {
				continue
			}
			isNew := far.Node.Index == unplaced
			if isNew || !f.leadsOn(far) {
				far.EndPort().path = near.beyond()
			}
			if isNew {
				far.Node.Index = len(f.Nodes)
				far.Node.Info.LocalPort, far.Node.Info.PortGUID = far.Number, far.EndPort().GUID
				f.Nodes = append(f.Nodes, far.Node)
			}
		}
	}
	// A probe that failed leaves no gap if its cable was then found from the other end.
	f.Gaps = slices.DeleteFunc(f.Gaps, func(g Gap) bool {
		return g.Attr == wire.AttrNodeInfo && g.Port.Peer != nil && !errors.Is(g.Err, ErrDuplicateGUID)
	})
	slices.SortFunc(f.Gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Port.Node.Index, b.Port.Node.Index), cmp.Compare(a.Port.Number, b.Port.Number), cmp.Compare(a.Attr, b.Attr))
	})
}

// leadsOn reports whether an SMP can leave by p: adapters forward nothing.
func (f *Fabric) leadsOn(p *Port) bool { return p.Number != 0 && (p.Node.IsSwitch() || p == f.Origin) }
