// Package snapshot holds what was read of a fabric at one time, and its file.
//
// A [Snapshot] is plain data. Package collect makes one from a live fabric, and
// package analysis judges it. What was not read is nil, and never zero: it is
// either outside [Snapshot.Parts] and [Snapshot.Around], or has a [Gap].
package snapshot

import (
	"iter"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Snapshot is a fabric as it was read. Once it is made, any number of
// goroutines may read it at once. It holds no M_Key or SM_Key.
type Snapshot struct {
	// Start and End bound the reading. They are zero for a topology file.
	Start, End time.Time
	Source     Source
	// Simulated marks routes and counters that no hardware gave.
	Simulated bool
	// Parts says what was asked for, beside the nodes and cables.
	Parts Parts
	// Around is nil if the whole fabric was read. Otherwise it has the end ports that
	// were asked about, and is not nil even if none was found. The snapshot then holds only:
	//
	//   - those ports and their cables: of a switch, all its ports and cables;
	//   - the ports of their leaves that are not active, since routes avoid a dead cable;
	//   - the switches and cables on the route from each of them to each other, as far as
	//     it goes, with the port at which it ends and the blocks of the tables that it uses;
	//   - the ports of the managers, without their cables;
	//   - the cables of a directed route that was given as a name.
	//
	// An adapter with a factory name is among those ports if it is cabled as a rail of a named host.
	// collect.Config.CablesOnly and collect.Route leave some of these out.
	// Nodes are in the order of their names. Any other port has no Info and the zero State,
	// and a port with a link may lack its Peer, without a gap. Origin is nil unless it is
	// among the ports above. So only the hosts of these ports are whole enough to be judged,
	// only routes between these ports can be followed, and no switch's cables can be counted.
	// A port that the SA lists and no route reaches is in Around, with a gap and no cable.
	Around []*Port
	// Absent has the names that were asked about and match no node, with hostlists expanded.
	Absent []string
	// Elsewhere has the names of the adapters that were not asked about, in order. They show which
	// adapters a host's siblings have. It is nil if Around is, or if only LIDs and routes were named.
	Elsewhere []string

	// Nodes is in breadth-first order from Origin, or in the order of the SA or the file.
	Nodes []*Node
	// Origin is the end port from which the fabric was read, or nil.
	Origin *Port
	// Managers has each port that advertises a subnet manager.
	Managers []Manager
	// Gaps lists what was asked for and is missing, in the order of nodes and ports.
	Gaps []Gap
}

// A Source says who described the nodes and cables.
type Source string

// The sources of a snapshot.
const (
	FromNodes Source = "nodes" // the nodes themselves, by directed route
	FromSA    Source = "sa"    // what the subnet manager last saw, less what partitions hide
	FromFile  Source = "file"  // a topology file, which has no raw attributes and no down ports
)

// Parts is a set of the things that can be read of a fabric, beside its nodes and cables.
type Parts uint16

// The parts of a snapshot.
const (
	Managers   Parts = 1 << iota // [Snapshot.Managers]
	Errors                       // the error counters in [Port.Counters]
	Traffic                      // the other counters there
	Forwarding                   // [Node.Forwarding]
	PKeys                        // [Port.PKeys]
	Registers                    // [Node.Registers] and [Port.Registers]
	Details                      // pm.DetailCounters in [Port.Counters], and [Port.Extended]

	Counters = Errors | Traffic
)

// Has reports whether p has all of parts.
func (p Parts) Has(parts Parts) bool { return p&parts == parts }

// A Manager is a subnet manager.
type Manager struct {
	// Port is the end port on which it runs.
	Port *Port
	// Info is nil if it did not answer. Its SMKey is zero.
	Info *wire.SMInfo
}

// AddNode appends a node with no cables, of whose ports nothing is known yet.
func (s *Snapshot) AddNode(info wire.NodeInfo, description string) *Node {
	n := &Node{Index: len(s.Nodes), Info: info, Description: description, Ports: make([]Port, int(info.NumPorts)+1)}
	for number := range n.Ports {
		p := &n.Ports[number]
		p.Node, p.Number = n, uint8(number)
		if n.IsSwitch() || p.Number == info.LocalPort {
			p.GUID = info.PortGUID
		}
	}
	s.Nodes = append(s.Nodes, n)
	return n
}

// SetNames gives nodes the names of a site's node name map. Other nodes keep theirs.
func (s *Snapshot) SetNames(names map[mad.GUID]string) {
	for _, n := range s.Nodes {
		if name, ok := names[n.Info.NodeGUID]; ok {
			n.MappedName = name
		}
	}
}

// Ports yields every port that can take a cable, down ones too, in the order of nodes and ports.
func (s *Snapshot) Ports() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for _, n := range s.Nodes {
			for number := 1; number < len(n.Ports); number++ {
				if !yield(&n.Ports[number]) {
					return
				}
			}
		}
	}
}

// Links yields the two ends of every cable once, in the order of nodes and ports.
func (s *Snapshot) Links() iter.Seq2[*Port, *Port] {
	return func(yield func(*Port, *Port) bool) {
		for p := range s.Ports() {
			if p.Peer != nil && p.Compare(p.Peer) < 0 && !yield(p, p.Peer) {
				return
			}
		}
	}
}

// EndPorts yields the ports that need a LID: port 0 of every switch, and the
// cabled ports of the other nodes. Of the planes of an XDR port, which share
// its GUID and LID, only the first is yielded.
func (s *Snapshot) EndPorts() iter.Seq[*Port] {
	return func(yield func(*Port) bool) {
		for _, n := range s.Nodes {
			if n.IsSwitch() {
				if !yield(&n.Ports[0]) {
					return
				}
				continue
			}
			for number := range n.Ports {
				if p := &n.Ports[number]; p.Peer != nil && p.FirstPlane() == p && !yield(p) {
					return
				}
			}
		}
	}
}
