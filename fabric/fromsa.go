package fabric

import (
	"context"
	"errors"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

var errInconsistent = errors.New("the SA's tables disagree (did the subnet change meanwhile?)")

// FromSA builds the topology from the SA's tables, for a port that has no QP0,
// such as a virtual function. It is what the subnet manager last saw, less what
// partitions hide from this port, and shows FDR10 as QDR.
func FromSA(ctx context.Context, client *sa.Client) (*Topology, error) {
	b, err := readSA(ctx, client)
	if err != nil {
		return nil, err
	}
	return b.topology, nil
}

func readSA(ctx context.Context, client *sa.Client) (*saBuilder, error) {
	b := &saBuilder{topology: new(Topology), byLID: map[mad.LID]*Port{}, endPorts: map[*Port]wire.PortInfo{}}
	if err := forEachRecord(ctx, client, "nodes", b.addNode); err != nil {
		return nil, err
	}
	if err := forEachRecord(ctx, client, "switches", b.addSwitch); err != nil {
		return nil, err
	}
	if err := forEachRecord(ctx, client, "links", b.addLink); err != nil {
		return nil, err
	}
	if err := forEachRecord(ctx, client, "ports", b.addPort); err != nil {
		return nil, err
	}
	b.finishPorts()
	b.topology.Origin = b.byLID[client.Port().LID]
	return b, nil
}

func forEachRecord[T any, P wire.Record[T]](ctx context.Context, client *sa.Client, table string, use func(*T) error) error {
	for record, err := range sa.Table[T, P](ctx, client) {
		if err == nil {
			err = use(&record)
		}
		if err != nil {
			return fmt.Errorf("read the SA's %s: %w", table, err)
		}
	}
	return nil
}

type saBuilder struct {
	topology *Topology
	byLID    map[mad.LID]*Port // end ports
	endPorts map[*Port]wire.PortInfo
	ports    []reportedPort // which wait for their end port's record
}

type reportedPort struct {
	port *Port
	info wire.PortInfo
}

func (b *saBuilder) addNode(r *wire.NodeRecord) (err error) {
	n := b.topology.Node(r.NodeGUID)
	if n == nil {
		if n, err = b.topology.addReported(&r.NodeInfo, r.Description); err != nil {
			return err
		}
	}
	p := n.Port(int(r.LocalPort))
	if p == nil {
		return fmt.Errorf("%w: %v has no port %d", errInconsistent, n, r.LocalPort)
	}
	p = p.EndPort()
	p.GUID, p.LID, b.byLID[r.LID] = r.PortGUID, r.LID, p
	return nil
}

func (b *saBuilder) addSwitch(r *wire.SwitchInfoRecord) error {
	if p := b.byLID[r.LID]; p != nil {
		p.Node.EnhancedPort0 = r.EnhancedPort0
	}
	return nil
}

// port returns the port that a record names.
func (b *saBuilder) port(lid mad.LID, number uint8) (*Port, error) {
	if end := b.byLID[lid]; end != nil && end.Node.Port(int(number)) != nil {
		return end.Node.Port(int(number)), nil
	}
	return nil, fmt.Errorf("%w: no node has LID %d and a port %d", errInconsistent, lid, number)
}

func (b *saBuilder) addLink(r *wire.LinkRecord) error {
	from, err := b.port(r.FromLID, r.FromPort)
	if err != nil {
		return err
	}
	to, err := b.port(r.ToLID, r.ToPort)
	if err != nil || from.Peer == to {
		return err
	}
	return Connect(from, to, wire.LinkRate{})
}

func (b *saBuilder) addPort(r *wire.PortInfoRecord) error {
	p, err := b.port(r.LID, r.Port)
	if err != nil {
		return err
	}
	if b.ports = append(b.ports, reportedPort{p, r.PortInfo}); p == p.EndPort() {
		b.endPorts[p] = r.PortInfo
		if r.BaseLID == r.LID {
			p.GUID = b.byLID[r.LID].GUID // the planes of a port have one NodeRecord between them
		}
	}
	return nil
}

func (b *saBuilder) finishPorts() {
	for i := range b.ports {
		r := &b.ports[i]
		var endPort *wire.PortInfo
		if info, ok := b.endPorts[r.port.EndPort()]; ok {
			endPort = &info
		}
		r.port.setReported(&r.info, endPort, &wire.MellanoxPortInfo{})
	}
}
