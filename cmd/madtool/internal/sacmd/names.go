package sacmd

import (
	"context"
	"fmt"
	"sync"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const maxLMC = 7

// A nodeTable is the SA's NodeRecords as a snapshot with no cables, indexed by the addresses that other records hold.
type nodeTable struct {
	snapshot.Snapshot
	client   *sa.Client
	names    fabric.NameMap
	resolver func() *hosts.Resolver // made at its first use
	nodes    map[mad.GUID]*snapshot.Node
	byLID    map[mad.LID]*snapshot.Port // by base LID
	byGUID   map[mad.GUID]*snapshot.Port
}

func readNodeTable(ctx context.Context, client *sa.Client, names fabric.NameMap) (*nodeTable, error) {
	t := &nodeTable{
		Snapshot: snapshot.Snapshot{Source: snapshot.FromSA}, client: client, names: names,
		nodes: map[mad.GUID]*snapshot.Node{}, byLID: map[mad.LID]*snapshot.Port{}, byGUID: map[mad.GUID]*snapshot.Port{},
	}
	t.resolver = sync.OnceValue(func() *hosts.Resolver { return hosts.NewResolver(&t.Snapshot) })
	for r, err := range sa.Table[wire.NodeRecord](ctx, client) {
		if err != nil {
			return nil, fmt.Errorf("read the nodes' names: %w", err)
		}
		t.add(&r)
	}
	return t, nil
}

// add takes any record, as one node that describes itself wrongly must not cost the others their names.
func (t *nodeTable) add(r *wire.NodeRecord) {
	number := max(r.LocalPort, 1)
	if r.NodeType == wire.NodeSwitch {
		number = 0
	}
	n := t.nodes[r.NodeGUID]
	if n == nil || n.Port(int(number)) == nil || n.Ports[number].LID != 0 {
		info := r.NodeInfo
		info.NumPorts = max(info.NumPorts, number)
		n = t.AddNode(info, r.Description.String())
		n.MappedName, t.nodes[r.NodeGUID] = t.names[r.NodeGUID], n
	}
	p := &n.Ports[number]
	p.GUID, p.LID = r.PortGUID, r.LID
	t.byLID[r.LID], t.byGUID[r.PortGUID] = p, p
}

// nameOf returns the name of a port's node, and "" for nil.
func nameOf(p *snapshot.Port) string {
	if p == nil {
		return ""
	}
	return p.Node.Name()
}

// portAt returns the port that has a GID, or else a base LID, or nil.
func (t *nodeTable) portAt(lid mad.LID, gid mad.GID) *snapshot.Port {
	if p := t.byGUID[gid.GUID()]; p != nil {
		return p
	}
	return t.byLID[lid] // an alias GUID has no NodeRecord
}

// A portFinder returns the end port that a row is about, or nil.
type portFinder func(row []byte) *snapshot.Port

// finder returns what finds the port whose base LID or GID is in a field of a record.
func (t *nodeTable) finder(address wire.Field) portFinder {
	if address.Width == 8*len(mad.GID{}) {
		return func(record []byte) *snapshot.Port { return t.portAt(0, mad.GID(record[address.Offset/8:])) }
	}
	return func(record []byte) *snapshot.Port { return t.byLID[mad.LID(address.Uint(record))] }
}

// baseLID returns the base LID of the port that owns lid, or lid itself if none does.
// A NodeRecord has no LMC, so that is asked for where it matters, and kept for the resolver.
func (t *nodeTable) baseLID(ctx context.Context, lid mad.LID) (mad.LID, error) {
	var p *snapshot.Port // the only one that could own lid
	for lmc := 0; lmc <= maxLMC && p == nil; lmc++ {
		p = t.byLID[lid>>lmc<<lmc]
	}
	if p == nil || p.LID == lid {
		return lid, nil
	}
	for r, err := range sa.Table(ctx, t.client, wire.Port.LID.Is(p.LID)) {
		if err != nil {
			return 0, fmt.Errorf("read the LMC of LID %d: %w", p.LID, err)
		}
		if r.LID == p.LID && (r.Port == 0 || !p.Node.IsSwitch()) && (lid-p.LID)>>r.LMC == 0 {
			p.LMC = r.LMC
			return p.LID, nil
		}
	}
	return lid, nil
}

// resolve returns what a person means by name, as [hosts.Resolver.Resolve] does.
func (t *nodeTable) resolve(ctx context.Context, name string) ([]hosts.Match, error) {
	if lid := fabric.ParseName(name).LID; lid != 0 {
		if _, err := t.baseLID(ctx, lid); err != nil {
			return nil, err
		}
	}
	return t.resolver().Resolve(name)
}
