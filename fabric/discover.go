package fabric

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// ErrDuplicateGUID is the cause of a [Gap] behind which a node claims a GUID that is in use elsewhere.
var ErrDuplicateGUID = snapshot.ErrDuplicateGUID

// DiscoverConfig sets up [Discover]. Its zero value is gentle on real switches.
type DiscoverConfig struct {
	// Window is the most that the window of SMPs grows to: the service's Window
	// by default. No node has more than 2 outstanding. See [qp0.Pipeline].
	Window int
	// Progress, if set, is called on the caller's goroutine after each SMP. The
	// total grows as nodes are found.
	Progress func(done, total int)
}

// A Survey is a topology as its own nodes reported it. They are in
// breadth-first order from the origin, whatever the order of their answers.
//
// An adapter's ports that the sweep did not arrive at are shown as down. A port
// whose PortInfo is in Gaps has the zero State.
type Survey struct {
	*Topology
	// Gaps lists what is missing, in the order of nodes and ports.
	Gaps []Gap

	// snapshot is what Topology was made from. It is nil in a Survey that was made by hand.
	snapshot *snapshot.Snapshot
	twins    map[*Node]*snapshot.Node
	keys     collect.MKeys
}

// A Gap is a part of the fabric that could not be read, or could not be believed.
type Gap struct {
	// Port is the neighbour's port through which a missing node was probed, which
	// then has a link and no Peer; or else the port that could not be read.
	Port *Port
	Err  error
}

// Error names the port and the cause.
func (g Gap) Error() string { return fmt.Sprintf("%v: %v", g.Port, g.Err) }

// Unwrap returns the cause.
func (g Gap) Unwrap() error { return g.Err }

// Discover explores the subnet of the client's port by directed route. It only
// reads, and needs no subnet manager. What does not answer becomes a [Gap]:
// Discover fails if the local node is or falls silent, or ctx or the service ends.
func Discover(ctx context.Context, client *qp0.Client, config DiscoverConfig) (*Survey, error) {
	found, keys, err := collect.Cabling(ctx, client, collect.Config{Window: config.Window, Progress: config.Progress})
	if err != nil {
		return nil, err
	}
	topology, err := FromSnapshot(found)
	if err != nil {
		return nil, err
	}
	s := &Survey{Topology: topology, snapshot: found, keys: keys, twins: make(map[*Node]*snapshot.Node, len(found.Nodes))}
	for i, n := range found.Nodes {
		s.twins[s.Nodes[i]] = n
	}
	for _, gap := range found.Gaps {
		err := gap.Err
		if gap.Missing == snapshot.ItemNeighbour {
			err = behindError{err}
		}
		s.Gaps = append(s.Gaps, Gap{s.portOf(gap.Port), err})
	}
	return s, nil
}

// FromSA builds the topology from the SA's tables, for a port that has no QP0,
// such as a virtual function. It is what the subnet manager last saw, less what
// partitions hide from this port, and shows FDR10 as QDR.
func FromSA(ctx context.Context, client *sa.Client) (*Topology, error) {
	found, err := collect.CablingFromSA(ctx, client, collect.Config{})
	if err != nil {
		return nil, err
	}
	return FromSnapshot(found)
}

// twin returns the snapshot's port for p, or nil if p was not surveyed.
func (s *Survey) twin(p *Port) *snapshot.Port {
	if p == nil || s.twins[p.Node] == nil {
		return nil
	}
	return s.twins[p.Node].Port(int(p.Number))
}

// Target returns a shortest directed route to p, which must be a port of the
// survey and, on an adapter, the origin or a cabled one. For any other port it
// returns a route that is too long to send, so that no SMP lands on the wrong node.
func (s *Survey) Target(p *Port) qp0.Target {
	twin := s.twin(p)
	if twin == nil || twin.GUID == 0 && !twin.Node.IsSwitch() {
		var tooLong qp0.Path
		for tooLong.Hops() <= qp0.MaxHops {
			tooLong = tooLong.Then(0)
		}
		return qp0.Target{Path: tooLong}
	}
	return twin.Target()
}

// Info returns what a port of the survey reported. It is the zero PortInfo if
// the port was not read, or belongs to another topology.
func (s *Survey) Info(p *Port) wire.PortInfo {
	twin := s.twin(p)
	if twin == nil || twin.Info == nil {
		return wire.PortInfo{}
	}
	info := *twin.Info
	info.MKey = s.keys[twin]
	return info
}
