package fabric

import (
	"errors"
	"fmt"
	"iter"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// MaxPorts is the highest port number that a node can have.
const MaxPorts = 254

// maxNodes follows from every node needing a LID.
const maxNodes = int(mad.MaxUnicastLID)

// The reasons for which a topology refuses a node or a cable.
var (
	ErrDuplicateNode = errors.New("duplicate node")
	ErrPortInUse     = errors.New("port cabled twice")
	ErrTooManyNodes  = errors.New("more nodes than a subnet has LIDs")
)

// A Topology is a set of nodes and the cables between them. The zero value is
// empty and ready for use. Any number of goroutines may read one at once.
type Topology struct {
	// Nodes is in the order of the file, or of the calls to [Topology.AddNode],
	// which is the only way to extend it.
	Nodes []*Node
	// Origin is the end port from which the fabric was discovered, or nil.
	Origin *Port
	// Names holds further names for [Topology.Find] to accept. It may be nil.
	Names NameMap

	byGUID map[mad.GUID]*Node
}

// A Node is a switch, a channel adapter or a router.
type Node struct {
	GUID            mad.GUID // must not change once the node is added
	SystemImageGUID mad.GUID
	// Description is chosen by the node itself: it need be neither unique,
	// printable nor valid UTF-8.
	Description string
	// Ports is indexed by port number. Only a switch has a port 0; on other
	// nodes that element is unused.
	Ports         []Port
	VendorID      uint32
	DeviceID      uint16
	Type          wire.NodeType
	EnhancedPort0 bool
}

// A Port is one port of a node. Refer to it by pointer, as its peer does.
type Port struct {
	Node *Node
	Peer *Port    // the far end of the cable, or nil
	GUID mad.GUID // the same on all ports of a switch
	// LID is the base LID, or 0 if none is assigned. A switch's LID and LMC
	// are on its port 0 alone: see [Port.EndPort].
	LID       mad.LID
	LMC       uint8
	Number    uint8
	State     mad.PortState
	Rate      wire.LinkRate // as this end reports it; zero without a link
	Supported wire.LinkRate // the best that the port could run at; zero if unknown
}

// AddNode adds a node with ports numbered from 1 to ports, none of them cabled.
// The node is its own system image. A switch's ports share its GUID, and port
// n of any other node gets guid+n, until the caller says otherwise.
func (t *Topology) AddNode(typ wire.NodeType, guid mad.GUID, description string, ports int) (*Node, error) {
	switch {
	case typ != wire.NodeCA && typ != wire.NodeSwitch && typ != wire.NodeRouter:
		return nil, fmt.Errorf("node %v has the unknown type %d", guid, typ)
	case guid == 0:
		return nil, fmt.Errorf("node %q has GUID 0", description)
	case ports < 1 || ports > MaxPorts:
		return nil, fmt.Errorf("node %q has %d ports: want 1 to %d", description, ports, MaxPorts)
	case t.byGUID[guid] != nil:
		return nil, fmt.Errorf("%w: GUID %v is taken", ErrDuplicateNode, guid)
	case len(t.Nodes) >= maxNodes:
		return nil, fmt.Errorf("%w (%d)", ErrTooManyNodes, maxNodes)
	}
	n := &Node{Type: typ, GUID: guid, SystemImageGUID: guid, Description: description, Ports: make([]Port, ports+1)}
	for i := range n.Ports {
		p := &n.Ports[i]
		*p = Port{Node: n, Number: uint8(i), GUID: guid, State: mad.PortDown}
		if typ != wire.NodeSwitch {
			p.GUID += mad.GUID(i)
		}
	}
	if typ == wire.NodeSwitch {
		n.Ports[0].State = mad.PortActive
	} else {
		n.Ports[0].GUID = 0
	}
	if t.byGUID == nil {
		t.byGUID = make(map[mad.GUID]*Node)
	}
	t.byGUID[guid] = n
	t.Nodes = append(t.Nodes, n)
	return n, nil
}

// Connect cables two free ports together, and makes both active at rate.
func Connect(a, b *Port, rate wire.LinkRate) error {
	for _, p := range [...]*Port{a, b} {
		switch {
		case p == nil:
			return errors.New("cannot cable a port that does not exist")
		case p.Number == 0:
			return fmt.Errorf("%v cannot take a cable", p)
		case p.Peer != nil:
			return fmt.Errorf("%w: %v already leads to %v", ErrPortInUse, p, p.Peer)
		}
	}
	if a == b {
		return fmt.Errorf("%v cannot be cabled to itself", a)
	}
	a.Peer, a.Rate, a.State = b, rate, mad.PortActive
	b.Peer, b.Rate, b.State = a, rate, mad.PortActive
	return nil
}

// Node returns the node with the given node GUID, or nil.
func (t *Topology) Node(guid mad.GUID) *Node { return t.byGUID[guid] }

// Links yields the two ends of every cable once, in the order of nodes and ports.
func (t *Topology) Links() iter.Seq2[*Port, *Port] {
	return func(yield func(*Port, *Port) bool) {
		done := make(map[*Node]bool, len(t.Nodes))
		for _, n := range t.Nodes {
			for i := range n.Ports {
				p := &n.Ports[i]
				if p.Peer == nil || done[p.Peer.Node] || p.Peer.Node == n && p.Peer.Number < p.Number {
					continue
				}
				if !yield(p, p.Peer) {
					return
				}
			}
			done[n] = true
		}
	}
}

// EndPorts yields the ports that need a LID: port 0 of every switch, and the
// cabled ports of the other nodes. An SA has one NodeRecord for each. Of the
// planes of an XDR port, which share its GUID and LID, only the first is yielded.
func (t *Topology) EndPorts() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for _, n := range t.Nodes {
			for i := range n.Ports {
				p := &n.Ports[i]
				if p.needsLID() && !p.isLaterPlane() && !yield(p) {
					return
				}
			}
		}
	}
}

// NumPorts returns the highest port number of n.
func (n *Node) NumPorts() int { return len(n.Ports) - 1 }

// Port returns the port with the given number, or nil if n has none.
func (n *Node) Port(number int) *Port {
	if number < 0 || number >= len(n.Ports) || number == 0 && n.Type != wire.NodeSwitch {
		return nil
	}
	return &n.Ports[number]
}

// String returns the quoted description and the GUID.
func (n *Node) String() string { return fmt.Sprintf("%q (%v)", n.Description, n.GUID) }

// EndPort returns the port that holds p's address: port 0 on a switch, and p
// itself on any other node.
func (p *Port) EndPort() *Port {
	if p.Node.Type == wire.NodeSwitch {
		return &p.Node.Ports[0]
	}
	return p
}

func (p *Port) needsLID() bool {
	if p.Node.Type == wire.NodeSwitch {
		return p.Number == 0
	}
	return p.Peer != nil
}

// isLaterPlane reports whether a cabled port with a lower number has p's address.
func (p *Port) isLaterPlane() bool {
	for i := 1; i < int(p.Number); i++ {
		if first := &p.Node.Ports[i]; first.GUID == p.GUID && first.LID == p.LID && first.Peer != nil {
			return true
		}
	}
	return false
}

// String names the port and its node.
func (p *Port) String() string { return fmt.Sprintf("port %d of %v", p.Number, p.Node) }
