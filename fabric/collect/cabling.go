package collect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// MKeys has the M_Keys that ports reported, which a snapshot never holds. Whoever
// writes a PortInfo back must put its key in first, or the port loses it.
type MKeys map[*snapshot.Port]mad.Key

// Cabling is the first stage. It reads every node, port and cable by directed route,
// and needs neither LIDs nor a subnet manager. It fails only if the local node is or
// falls silent, or ctx or the service ends.
//
// A cable costs one NodeInfo, unless both its ends are probed at the same
// moment. So two switches that share a GUID are told apart only by a
// contradiction: a port with two cables, or with a cable and no link.
func Cabling(ctx context.Context, client *qp0.Client, config Config) (*snapshot.Snapshot, MKeys, error) {
	s := newSweeper(client, config)
	defer s.pipeline.Close()
	if err := s.start(ctx, client); err != nil {
		return nil, nil, err
	}
	s.spread()
	if err := s.drain(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.finish(ctx); err != nil {
		return nil, nil, err
	}
	return s.Snapshot, s.keys, nil
}

// A sweeper grows a snapshot from the local port outwards.
type sweeper struct {
	*snapshot.Snapshot
	config Config
	// spreads makes it ask for all that each answer reveals.
	spreads    bool
	keys       MKeys
	nodes      map[mad.GUID]*snapshot.Node
	endPorts   map[mad.GUID]*snapshot.Port
	pipeline   *qp0.Pipeline[question]
	done       int
	askedFDR10 map[*snapshot.Port]bool
}

func newSweeper(client *qp0.Client, config Config) *sweeper {
	return &sweeper{
		Snapshot: &snapshot.Snapshot{Start: time.Now(), Source: snapshot.FromNodes},
		config:   config, keys: MKeys{}, nodes: map[mad.GUID]*snapshot.Node{}, endPorts: map[mad.GUID]*snapshot.Port{},
		askedFDR10: map[*snapshot.Port]bool{},
		pipeline:   qp0.NewPipeline[question](client, qp0.PipelineConfig{Window: config.Window}),
	}
}

func (s *sweeper) start(ctx context.Context, client *qp0.Client) error {
	var local wire.NodeInfo
	err := client.Get(ctx, qp0.Target{}, &local, 0)
	if err == nil {
		err = checkNodeInfo(&local)
	}
	if err != nil {
		return fmt.Errorf("read the local node: %w", err)
	}
	s.Origin = s.addNode(&local, qp0.Path{}).EndPort()
	return nil
}

// spread turns a sweeper that has only started to the whole fabric.
func (s *sweeper) spread() {
	s.spreads = true
	s.askPorts(s.Origin.Node)
}

// drain learns from every answer, also to the questions that it adds on the way.
func (s *sweeper) drain(ctx context.Context) error {
	for result, ok := s.pipeline.Next(ctx); ok; result, ok = s.pipeline.Next(ctx) {
		q, err := result.Tag, result.Err
		if err == nil {
			err = s.learn(q, result.Data[:])
		} else if paced.EndsSweep(ctx, err) {
			return fmt.Errorf("sweep: %w", err)
		}
		if err != nil && !errors.Is(err, paced.ErrObsolete) && !lacksAttribute(q, err) {
			s.Gaps = append(s.Gaps, snapshot.Gap{Port: q.port, Missing: q.item, Err: err})
		}
		s.done++
		s.config.progress(s.done, s.done+s.pipeline.Len())
	}
	return nil
}

// finish works out the rates, which need each switch's port 0, and puts all in order.
func (s *sweeper) finish(ctx context.Context) error {
	if !s.config.SkipFDR10 {
		s.askForFDR10()
		if err := s.drain(ctx); err != nil {
			return err
		}
	}
	interpret(s.Snapshot)
	s.arrange()
	s.SetNames(s.config.Names)
	endStage(s.Snapshot, 0)
	return nil
}

func (s *sweeper) ask(port *snapshot.Port, item snapshot.Item) {
	question{port: port, item: item}.submit(s.pipeline)
}

func (s *sweeper) learn(q question, data []byte) (err error) {
	node := q.port.Node
	switch q.item {
	case snapshot.ItemNeighbour:
		var info wire.NodeInfo
		if err := info.Decode(data); err != nil {
			return err
		}
		return s.arrive(q.port, &info)
	case snapshot.ItemPortInfo:
		return s.learnPort(q.port, data)
	case snapshot.ItemForwarding:
		return learnBlock(q, data)
	case snapshot.ItemMellanox:
		q.port.Mellanox, err = decode[wire.MellanoxPortInfo](data)
	case snapshot.ItemSwitchInfo:
		node.Switch, err = decode[wire.SwitchInfo](data)
	default:
		var description wire.NodeDescription
		err = description.Decode(data)
		node.Description = description.Description.String()
	}
	return err
}

func (s *sweeper) learnPort(p *snapshot.Port, data []byte) (err error) {
	if p.Info, err = decode[wire.PortInfo](data); err != nil {
		return err
	}
	if p.Info.MKey != 0 {
		s.keys[p], p.Info.MKey = p.Info.MKey, 0
	}
	switch {
	case isDown(p) && p.Peer != nil:
		return fmt.Errorf("%w, or a link that has just failed: the port is down, yet answered behind %v", snapshot.ErrDuplicateGUID, p.Peer)
	case s.spreads && !isDown(p) && p.Peer == nil && s.leadsOn(p):
		s.ask(p, snapshot.ItemNeighbour)
	}
	return nil
}

// arrive records the cable from near to the port that answered with info.
func (s *sweeper) arrive(near *snapshot.Port, info *wire.NodeInfo) error {
	if err := checkNodeInfo(info); err != nil {
		return err
	}
	if info.LocalPort == 0 {
		return fmt.Errorf("%w: node %v claims a cable on port 0", mad.ErrMalformed, info.NodeGUID)
	}
	node := s.nodes[info.NodeGUID]
	if owner := s.endPorts[info.PortGUID]; owner != nil && owner.Node != node {
		return fmt.Errorf("%w: %v is also the GUID of %v", snapshot.ErrDuplicateGUID, info.PortGUID, owner)
	}
	if near.Peer != nil {
		if near.Peer.Node == node && near.Peer.Number == info.LocalPort {
			return nil // both ends were probed at once
		}
		return fmt.Errorf("%w: node %v is there, yet %v leads here too", snapshot.ErrDuplicateGUID, info.NodeGUID, near.Peer)
	}
	var far *snapshot.Port
	if node == nil {
		far = s.addNode(info, beyond(near))
	} else {
		if node.Info.NodeType != info.NodeType || node.Info.NumPorts != info.NumPorts {
			return fmt.Errorf("%w: %v is also a different kind of node", snapshot.ErrDuplicateGUID, info.NodeGUID)
		}
		if far = &node.Ports[info.LocalPort]; far == near || far.Peer != nil || isDown(far) {
			return fmt.Errorf("%w: it claims to be %v, which is not cabled there", snapshot.ErrDuplicateGUID, far)
		}
		if !s.leadsOn(far) {
			s.addEndPort(far, info.PortGUID, beyond(near))
			s.ask(far, snapshot.ItemPortInfo)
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
func (s *sweeper) addNode(info *wire.NodeInfo, path qp0.Path) *snapshot.Port {
	node := s.AddNode(*info, "")
	s.nodes[info.NodeGUID] = node
	entry := node.Ports[info.LocalPort].EndPort()
	s.addEndPort(entry, info.PortGUID, path)
	// Two attributes come first, so that a silent node is told at once from one that ignores PortInfo.
	s.ask(entry, snapshot.ItemDescription)
	if node.IsSwitch() {
		s.ask(entry, snapshot.ItemSwitchInfo)
	}
	s.ask(entry, snapshot.ItemPortInfo)
	if s.spreads {
		s.askPorts(node)
	}
	return &node.Ports[info.LocalPort]
}

// askPorts asks a switch about its cabled and empty ports. An adapter answers only for the port that is reached.
func (s *sweeper) askPorts(node *snapshot.Node) {
	for number := 1; node.IsSwitch() && number < len(node.Ports); number++ {
		s.ask(&node.Ports[number], snapshot.ItemPortInfo)
	}
}

func (s *sweeper) addEndPort(p *snapshot.Port, guid mad.GUID, path qp0.Path) {
	p.GUID, p.Path, s.endPorts[guid] = guid, path, p
}
