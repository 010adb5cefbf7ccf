package collect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

var errInconsistent = errors.New("the SA's tables disagree (did the subnet change meanwhile?)")

// CablingFromSA is [Cabling] for a port that has no QP0, such as a virtual function. It is what
// the subnet manager last saw, less what partitions hide from this port, and shows FDR10 as QDR.
func CablingFromSA(ctx context.Context, client *sa.Client, config Config) (*snapshot.Snapshot, error) {
	b := newSABuilder()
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
	b.Origin = b.byLID[client.Port().LID]
	interpret(b.Snapshot)
	b.SetNames(config.Names)
	endStage(b.Snapshot, 0)
	return b.Snapshot, nil
}

func forEachRecord[T any, P wire.Record[T]](ctx context.Context, client *sa.Client, table string, use func(*T) error, conds ...wire.Cond[T]) error {
	for record, err := range sa.Table[T, P](ctx, client, conds...) {
		if err == nil {
			err = use(&record)
		}
		if err != nil {
			return fmt.Errorf("read the SA's %s: %w", table, err)
		}
	}
	return nil
}

// An saBuilder makes a snapshot of the SA's records.
type saBuilder struct {
	*snapshot.Snapshot
	nodes map[mad.GUID]*snapshot.Node
	byLID lidIndex
}

func newSABuilder() *saBuilder {
	return &saBuilder{&snapshot.Snapshot{Start: time.Now(), Source: snapshot.FromSA}, map[mad.GUID]*snapshot.Node{}, lidIndex{}}
}

func (b *saBuilder) addNode(r *wire.NodeRecord) error {
	n := b.nodes[r.NodeGUID]
	if n == nil {
		if err := checkNodeInfo(&r.NodeInfo); err != nil {
			return err
		}
		n = b.AddNode(r.NodeInfo, r.Description.String())
		b.nodes[r.NodeGUID] = n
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
	if p := b.byLID[r.LID]; p != nil && p.Node.IsSwitch() {
		p.Node.Switch = new(r.SwitchInfo)
	}
	return nil
}

func (b *saBuilder) addLink(r *wire.LinkRecord) error {
	from, err := b.byLID.port(r.FromLID, r.FromPort)
	if err != nil {
		return err
	}
	to, err := b.byLID.port(r.ToLID, r.ToPort)
	if err != nil || from.Peer == to {
		return err
	}
	if from == to || from.Number == 0 || to.Number == 0 || from.Peer != nil || to.Peer != nil {
		return fmt.Errorf("%w: no cable can join %v and %v", errInconsistent, from, to)
	}
	from.Peer, to.Peer = to, from
	return nil
}

func (b *saBuilder) addPort(r *wire.PortInfoRecord) error {
	p, err := b.byLID.port(r.LID, r.Port)
	if err != nil {
		return err
	}
	p.Info = new(r.PortInfo)
	p.Info.MKey = 0
	if p == p.EndPort() && r.BaseLID == r.LID {
		p.GUID = b.byLID[r.LID].GUID // the planes of a port have one NodeRecord between them
	}
	return nil
}

// A lidIndex has end ports by their base LID, which is how the SA names them.
type lidIndex map[mad.LID]*snapshot.Port

func indexLIDs(s *snapshot.Snapshot) lidIndex {
	index := lidIndex{}
	for p := range everyPort(s) {
		if p.LID != 0 && index[p.LID] == nil {
			index[p.LID] = p
		}
	}
	return index
}

// port returns the port that a record names.
func (index lidIndex) port(lid mad.LID, number uint8) (*snapshot.Port, error) {
	if end := index[lid]; end != nil && end.Node.Port(int(number)) != nil {
		return end.Node.Port(int(number)), nil
	}
	return nil, fmt.Errorf("%w: no node has LID %d and a port %d", errInconsistent, lid, number)
}
