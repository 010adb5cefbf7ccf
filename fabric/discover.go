package fabric

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/internal/sweep"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// ErrDuplicateGUID is the cause of a [Gap] behind which a node claims a GUID that is in use elsewhere.
var ErrDuplicateGUID = sweep.ErrDuplicateGUID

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

	swept map[*Node]*sweep.Node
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
	found, err := sweep.Run(ctx, client, sweep.Config{Window: config.Window, Progress: config.Progress, FDR10: true})
	if err != nil {
		return nil, err
	}
	s := &Survey{Topology: new(Topology), swept: make(map[*Node]*sweep.Node, len(found.Nodes))}
	for _, swept := range found.Nodes {
		n, err := s.addReported(&swept.Info, swept.Description)
		if err != nil {
			return nil, err
		}
		n.EnhancedPort0 = swept.Switch != nil && swept.Switch.EnhancedPort0
		s.swept[n] = swept
	}
	for _, swept := range found.Nodes {
		for number := range swept.Ports {
			s.copyPort(&swept.Ports[number])
		}
	}
	s.Origin = s.portOf(found.Origin)
	for _, gap := range found.Gaps {
		port, err := s.portOf(gap.Port), gap.Err
		switch gap.Attr {
		case wire.AttrNodeInfo:
			err = fmt.Errorf("the node behind it: %w", err)
		case wire.AttrPortInfo:
			if !gap.Port.HasInfo {
				port.State = 0
			}
		}
		s.Gaps = append(s.Gaps, Gap{port, err})
	}
	return s, nil
}

func (s *Survey) portOf(p *sweep.Port) *Port { return &s.Nodes[p.Node.Index].Ports[p.Number] }

func (s *Survey) copyPort(swept *sweep.Port) {
	p := s.portOf(swept)
	if swept.GUID != 0 {
		p.GUID = swept.GUID
	}
	if swept.Peer != nil {
		p.Peer = s.portOf(swept.Peer)
	}
	if !swept.HasInfo {
		return
	}
	var endPort *wire.PortInfo
	if swept.EndPort().HasInfo {
		endPort = &swept.EndPort().Info
	}
	p.setReported(&swept.Info, endPort, &swept.Mellanox)
}

// Target returns a shortest directed route to p, which must be a port of the
// survey and, on an adapter, the origin or a cabled one.
func (s *Survey) Target(p *Port) qp0.Target { return s.swept[p.Node].Ports[p.Number].Target() }

// Info returns what a port of the survey reported, or the zero PortInfo if it was not read.
func (s *Survey) Info(p *Port) wire.PortInfo { return s.swept[p.Node].Ports[p.Number].Info }

// addReported adds a node as it describes itself.
func (t *Topology) addReported(info *wire.NodeInfo, description wire.Text) (*Node, error) {
	n, err := t.AddNode(info.NodeType, info.NodeGUID, description.String(), int(info.NumPorts))
	if err != nil {
		return nil, err
	}
	n.SystemImageGUID, n.VendorID, n.DeviceID = info.SystemImageGUID, uint32(info.VendorID), info.DeviceID
	if n.Type == wire.NodeSwitch {
		for i := range n.Ports {
			n.Ports[i].GUID = info.PortGUID
		}
	}
	return n, nil
}

// setReported fills in p's state, address and rates. Without the PortInfo of its
// end port, which says which speed fields count, its speeds stay unknown.
func (p *Port) setReported(info, endPort *wire.PortInfo, mellanox *wire.MellanoxPortInfo) {
	p.State = info.State
	if p == p.EndPort() && info.BaseLID.IsUnicast() {
		p.LID, p.LMC = info.BaseLID, info.LMC
	}
	if p.Number == 0 {
		return
	}
	var speeds wire.Speeds
	if endPort != nil {
		speeds = mellanox.Refine(info.Speeds(endPort))
	}
	p.Supported = wire.LinkRate{Width: info.LinkWidthSupported.Widest(), Speed: speeds.Supported.Fastest()}
	if p.State > mad.PortDown {
		p.Rate = wire.LinkRate{Width: info.LinkWidthActive, Speed: speeds.Active}
	}
}
