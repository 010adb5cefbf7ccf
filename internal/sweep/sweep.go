// Package sweep explores a subnet by directed route. It only reads, and needs
// neither LIDs nor a subnet manager.
//
// A cable costs one NodeInfo, unless both its ends are probed at the same
// moment. So two switches that share a GUID are told apart only by a
// contradiction: a port with two cables, or with a cable and no link.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// Config sets up a sweep. Its zero value is gentle on real switches.
type Config struct {
	// Window is as in [qp0.PipelineConfig].
	Window int
	// FDR10 also reads [Port.Mellanox], where it could change a link's speed.
	FDR10 bool
	// Progress, if set, is told how many SMPs are complete, and how many are known to be needed.
	Progress func(done, total int)
}

// A question is one Get. NodeInfo is asked of the node behind the port.
type question struct {
	port *Port
	attr mad.AttrID
}

var _ paced.Tag = question{}

// Node implements [paced.Tag].
func (q question) Node() (pace.Node, bool) { return q.port.Node.Agent(), q.attr != wire.AttrNodeInfo }

// Obsolete implements [paced.Tag]: a cable may be found from its far end while its probe is queued.
func (q question) Obsolete() bool { return q.attr == wire.AttrNodeInfo && q.port.Peer != nil }

type sweeper struct {
	Fabric
	nodes    map[mad.GUID]*Node
	endPorts map[mad.GUID]*Port
	pipeline *qp0.Pipeline[question]
}

// Run sweeps the subnet of the client's port. What does not answer becomes a
// [Gap]: Run fails only if the local node is or falls silent, or ctx or the service ends.
func Run(ctx context.Context, client *qp0.Client, config Config) (*Fabric, error) {
	s := sweeper{nodes: map[mad.GUID]*Node{}, endPorts: map[mad.GUID]*Port{}}
	var local wire.NodeInfo
	err := client.Get(ctx, qp0.Target{}, &local, 0)
	if err == nil {
		err = checkNodeInfo(&local)
	}
	if err != nil {
		return nil, fmt.Errorf("read the local node: %w", err)
	}
	s.pipeline = qp0.NewPipeline[question](client, qp0.PipelineConfig{Window: config.Window})
	defer s.pipeline.Close()
	s.Origin = s.addNode(&local, qp0.Path{}).EndPort()
	for done := 0; ; {
		result, ok := s.pipeline.Next(ctx)
		if !ok && config.FDR10 {
			// Only now is every switch's port 0 known, without which no speed can be read.
			s.askForFDR10()
			config.FDR10 = false
			continue
		}
		if !ok {
			break
		}
		q, err := result.Tag, result.Err
		if err == nil {
			err = s.learn(q, result.Data[:])
		} else if EndsSweep(ctx, err) {
			return nil, fmt.Errorf("sweep: %w", err)
		}
		if err != nil && !errors.Is(err, paced.ErrObsolete) && !lacksAttribute(q, err) {
			s.Gaps = append(s.Gaps, Gap{q.port, q.attr, err})
		}
		if done++; config.Progress != nil {
			config.Progress(done, done+s.pipeline.Len())
		}
	}
	found := s.Fabric
	found.arrange()
	return &found, nil
}

func (s *sweeper) ask(port *Port, attr mad.AttrID) {
	target, modifier := port.Target(), uint32(0)
	switch attr {
	case wire.AttrNodeInfo:
		target.Path = port.beyond()
	case wire.AttrPortInfo, wire.AttrMellanoxPortInfo:
		modifier = uint32(port.Number)
	}
	s.pipeline.Get(target, attr, modifier, question{port, attr})
}

func (s *sweeper) learn(q question, data []byte) error {
	node := q.port.Node
	switch q.attr {
	case wire.AttrNodeInfo:
		var info wire.NodeInfo
		if err := info.Decode(data); err != nil {
			return err
		}
		return s.arrive(q.port, &info)
	case wire.AttrPortInfo:
		return s.learnPort(q.port, data)
	case wire.AttrMellanoxPortInfo:
		return q.port.Mellanox.Decode(data)
	case wire.AttrSwitchInfo:
		node.Switch = new(wire.SwitchInfo)
		return node.Switch.Decode(data)
	}
	var description wire.NodeDescription
	err := description.Decode(data)
	node.Description = description.Description
	return err
}

func (s *sweeper) learnPort(p *Port, data []byte) error {
	if err := p.Info.Decode(data); err != nil {
		return err
	}
	p.HasInfo = true
	switch {
	case p.isDown() && p.Peer != nil:
		return fmt.Errorf("%w, or a link that has just failed: the port is down, yet answered behind %v", ErrDuplicateGUID, p.Peer)
	case !p.isDown() && p.Peer == nil && s.leadsOn(p):
		s.ask(p, wire.AttrNodeInfo)
	}
	return nil
}

// arrive records the cable from near to the port that answered with info.
func (s *sweeper) arrive(near *Port, info *wire.NodeInfo) error {
	if err := checkNodeInfo(info); err != nil {
		return err
	}
	if info.LocalPort == 0 {
		return fmt.Errorf("%w: node %v claims a cable on port 0", mad.ErrMalformed, info.NodeGUID)
	}
	node := s.nodes[info.NodeGUID]
	if owner := s.endPorts[info.PortGUID]; owner != nil && owner.Node != node {
		return fmt.Errorf("%w: %v is also the GUID of %v", ErrDuplicateGUID, info.PortGUID, owner)
	}
	if near.Peer != nil {
		if near.Peer.Node == node && near.Peer.Number == info.LocalPort {
			return nil // both ends were probed at once
		}
		return fmt.Errorf("%w: node %v is there, yet %v leads here too", ErrDuplicateGUID, info.NodeGUID, near.Peer)
	}
	var far *Port
	if node == nil {
		far = s.addNode(info, near.beyond())
	} else {
		if node.Info.NodeType != info.NodeType || node.Info.NumPorts != info.NumPorts {
			return fmt.Errorf("%w: %v is also a different kind of node", ErrDuplicateGUID, info.NodeGUID)
		}
		if far = &node.Ports[info.LocalPort]; far == near || far.Peer != nil || far.isDown() {
			return fmt.Errorf("%w: it claims to be %v, which is not cabled there", ErrDuplicateGUID, far)
		}
		if !s.leadsOn(far) {
			s.addEndPort(far, info.PortGUID, near.beyond())
			s.ask(far, wire.AttrPortInfo)
		}
	}
	near.Peer, far.Peer = far, near
	return nil
}

func checkNodeInfo(info *wire.NodeInfo) error {
	if info.NodeGUID == 0 || info.NodeType < wire.NodeCA || info.NodeType > wire.NodeRouter || info.NumPorts == 0 || info.NumPorts == math.MaxUint8 {
		return fmt.Errorf("%w: no node can have GUID %v, type %d and %d ports", mad.ErrMalformed, info.NodeGUID, info.NodeType, info.NumPorts)
	}
	if info.LocalPort > info.NumPorts || info.LocalPort == 0 && info.NodeType != wire.NodeSwitch {
		return fmt.Errorf("%w: node %v has %d ports, and answered from port %d", mad.ErrMalformed, info.NodeGUID, info.NumPorts, info.LocalPort)
	}
	return nil
}

// addNode queues the questions for a new node, and returns the port that answered.
func (s *sweeper) addNode(info *wire.NodeInfo, path qp0.Path) *Port {
	node := &Node{Info: *info, Ports: make([]Port, int(info.NumPorts)+1)}
	for number := range node.Ports {
		node.Ports[number] = Port{Node: node, Number: uint8(number)}
	}
	s.nodes[info.NodeGUID], s.Nodes = node, append(s.Nodes, node)
	entry := node.Entry()
	s.addEndPort(entry, info.PortGUID, path)
	// Two attributes come first, so that a silent node is told at once from one that ignores PortInfo.
	s.ask(entry, wire.AttrNodeDescription)
	if node.IsSwitch() {
		s.ask(entry, wire.AttrSwitchInfo)
		for number := range node.Ports {
			s.ask(&node.Ports[number], wire.AttrPortInfo)
		}
	} else {
		s.ask(entry, wire.AttrPortInfo)
	}
	return &node.Ports[info.LocalPort]
}

func (s *sweeper) addEndPort(p *Port, guid mad.GUID, path qp0.Path) {
	p.GUID, p.path, s.endPorts[guid] = guid, path, p
}

// EndsSweep reports whether an SMP's error means that no other SMP can succeed for now.
func EndsSweep(ctx context.Context, err error) bool {
	return IsFatal(ctx, err) || errors.Is(err, paced.ErrFabricSilent)
}

// IsFatal reports whether an SMP's error means that no other SMP can ever succeed.
func IsFatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, mad.ErrClosed) || errors.Is(err, mad.ErrDeviceGone) || errors.Is(err, net.ErrClosed)
}
