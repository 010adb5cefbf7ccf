package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// NewFromSnapshot is [New] for hardware that starts as s found it, and whose subnet managers have
// all stopped. Ports keep their states, LIDs, rates, P_Keys and counters, switches their forwarding tables,
// and nodes their vendor registers.
//
// What s lacks is as New leaves it, and a neighbour that did not answer still does not.
func NewFromSnapshot(s *snapshot.Snapshot, config Config) (*Fabric, error) {
	if s == nil {
		return New(nil, config)
	}
	topology, err := fabric.FromSnapshot(s)
	if err != nil {
		return nil, fmt.Errorf("simulate a snapshot: %w", err)
	}
	f, err := New(topology, config)
	if err != nil || s.Source == snapshot.FromFile {
		return f, err
	}
	for _, saved := range s.Nodes {
		f.nodes[topology.Nodes[saved.Index]].restore(saved)
	}
	for _, gap := range s.Gaps {
		if gap.Missing == snapshot.ItemRegister && gap.Port != nil {
			f.twin(gap.Port).node.vendor.ignoresRest = true
		}
	}
	for a, b := range s.Links() {
		restoreCable(f.twin(a), f.twin(b), a, b)
	}
	return f, nil
}

// StartFromSnapshot is [NewFromSnapshot], with a stand-in for each subnet manager of s. They answer
// as the originals did, and a master serves an SA of the nodes, ports, links, paths and tables in s.
// They never write to the hardware, so a broken route stays broken, and the SA follows no later change.
//
// If s has no forwarding tables, a real manager brings the subnet up instead, as in [Start].
// The fabric only reads s, which must not change until the fabric is closed.
func StartFromSnapshot(ctx context.Context, s *snapshot.Snapshot, config Config) (*Fabric, error) {
	f, err := NewFromSnapshot(s, Config{})
	if err != nil {
		return nil, err
	}
	if !s.Parts.Has(snapshot.Forwarding) {
		return f.bringUp(ctx, config)
	}
	if err := errors.Join(f.startStandIns(s), f.SetAgents(config.AgentTime, config.AgentQueue)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// twin returns the port that was made from one of the snapshot's.
func (f *Fabric) twin(saved *snapshot.Port) *port {
	return &f.nodes[f.topology.Nodes[saved.Node.Index]].ports[saved.Number]
}

func (n *node) restore(saved *snapshot.Node) {
	n.revision, n.partitionCap, n.counterModel = saved.Info.Revision, saved.Info.PartitionCap, counterModelOf(saved)
	if saved.Switch != nil {
		n.switchInfo = *saved.Switch
	}
	if table := saved.Forwarding; table != nil {
		if saved.Switch == nil {
			n.switchInfo.LinearFDBTop = mad.LID(max(len(table.Ports), 1) - 1)
		}
		for index := range (len(table.Ports) + blockSize - 1) / blockSize {
			if table.Unread == nil || !table.Unread[index] {
				routes := noRoutes
				copy(routes[:], table.Ports[index*blockSize:])
				n.routes.set(uint32(index), &routes)
			}
		}
	}
	for number := range n.ports {
		n.ports[number].restore(&saved.Ports[number])
		n.vendor.store(uint8(number), saved.Ports[number].Registers...)
	}
	n.vendor.store(0, saved.Registers...)
}

func (p *port) restore(saved *snapshot.Port) {
	switch {
	case saved.Info != nil:
		p.info = *saved.Info
		p.info.CapabilityMask &^= wire.CapIsSM
	case saved.Peer != nil: // the two ends of a link share its state
		p.info.State = cmp.Or(saved.State, saved.Peer.State, mad.PortActive)
	}
	if saved.Mellanox != nil {
		p.mellanox, p.node.mellanox = *saved.Mellanox, true
	}
	p.pkeys = slices.Clone(saved.PKeys)
	if saved.Counters == nil {
		return
	}
	for _, counter := range allCounters {
		if value, _ := saved.Counters.Value(counter); value != 0 {
			p.tally(counter).base = value
		}
	}
}

// restoreCable blames the cable for a low rate only if the settings of its ends do not explain it.
func restoreCable(a, b *port, savedA, savedB *snapshot.Port) {
	here, there := a.cable, b.cable
	a.cable, b.cable = savedA.Supported, savedB.Supported
	if best, ok := negotiate(a, b); !ok || best != savedA.Rate {
		a.cable, b.cable = here, there
	}
}

// counterModelOf returns the model whose counters are most like those that a node gave, and can hold them.
func counterModelOf(saved *snapshot.Node) CounterModel {
	var has [math.MaxUint8 + 1]bool
	var read, wideTraffic, narrowErrors bool
	for i := range saved.Ports {
		c := saved.Ports[i].Counters
		if c == nil {
			continue
		}
		read = true
		for _, counter := range allCounters {
			value, supported := c.Value(counter)
			has[counter] = has[counter] || supported
			wideTraffic = wideTraffic || !counter.IsError() && value > 4*math.MaxUint32
			narrowErrors = narrowErrors || counter.IsError() && c.Saturated(counter) && value < math.MaxUint64
		}
	}
	switch {
	case has[pm.XmitBytes] && !has[pm.XmitWait] && !has[pm.UnicastXmitPackets] && !wideTraffic:
		return Counters32
	case read && !has[pm.QP1Dropped] || narrowErrors:
		return Counters64Traffic
	}
	return Counters64
}
