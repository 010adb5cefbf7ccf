package sacmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const maxLMC = 7

// A directory holds the SA's NodeRecords, to turn addresses into names and names into addresses.
type directory struct {
	client *sa.Client
	names  fabric.NameMap
	ports  []fabric.Identity
	byLID  map[mad.LID]*endPort // by base LID
	byGUID map[mad.GUID]*endPort
}

type endPort struct {
	name     string // from the name map, or else the description
	isSwitch bool
	vendor   mad.OUI
}

func loadDirectory(ctx context.Context, client *sa.Client, names fabric.NameMap) (*directory, error) {
	d := &directory{client: client, names: names, byLID: map[mad.LID]*endPort{}, byGUID: map[mad.GUID]*endPort{}}
	for r, err := range sa.Table[wire.NodeRecord](ctx, client) {
		if err != nil {
			return nil, fmt.Errorf("read the nodes' names: %w", err)
		}
		d.add(&r)
	}
	return d, nil
}

func (d *directory) add(r *wire.NodeRecord) {
	description := r.Description.String()
	d.ports = append(d.ports, fabric.Identity{
		NodeGUID: r.NodeGUID, PortGUID: r.PortGUID, Description: description, LID: r.LID, Port: r.LocalPort,
	})
	port := &endPort{d.names.Name(r.NodeGUID, description), r.NodeType == wire.NodeSwitch, r.VendorID}
	d.byLID[r.LID], d.byGUID[r.PortGUID] = port, port
}

// nearestBase returns the only port that could own lid: the one whose base LID
// is lid with the fewest low bits cleared. Whether it does depends on its LMC.
func (d *directory) nearestBase(lid mad.LID) (mad.LID, *endPort) {
	for lmc := range maxLMC + 1 {
		base := lid >> lmc << lmc
		if port := d.byLID[base]; port != nil {
			return base, port
		}
	}
	return 0, nil
}

// name returns the name of the port with the given base LID, or "".
func (d *directory) name(base mad.LID) string {
	if port := d.byLID[base]; port != nil {
		return port.name
	}
	return ""
}

// nameAt is name for any LID of a port, given its GID too.
func (d *directory) nameAt(lid mad.LID, gid mad.GID) string {
	if port := d.byGUID[gid.GUID()]; port != nil {
		return port.name
	}
	return d.name(lid) // an alias GUID has no NodeRecord
}

// namer returns a function that names the port whose base LID or GID is in a field of a record.
func (d *directory) namer(address wire.Field) func(record []byte) string {
	if address.Width == 8*len(mad.GID{}) {
		return func(record []byte) string { return d.nameAt(0, mad.GID(record[address.Offset/8:])) }
	}
	return func(record []byte) string { return d.name(mad.LID(address.Uint(record))) }
}

// baseLID returns the base LID of the port that owns lid, or lid itself if none does.
func (d *directory) baseLID(ctx context.Context, lid mad.LID) (mad.LID, error) {
	base, port := d.nearestBase(lid)
	if port == nil || base == lid {
		return lid, nil
	}
	for r, err := range sa.Table(ctx, d.client, wire.Port.LID.Is(base)) {
		if err != nil {
			return 0, fmt.Errorf("read the LMC of LID %d: %w", base, err)
		}
		if r.LID == base && (r.Port == 0 || !port.isSwitch) && (lid-base)>>r.LMC == 0 {
			return base, nil
		}
	}
	return lid, nil
}

// find returns the end port that a person means by name.
func (d *directory) find(ctx context.Context, name fabric.Name) (id fabric.Identity, err error) {
	if name.LID != 0 {
		if name.LID, err = d.baseLID(ctx, name.LID); err != nil {
			return id, err
		}
	}
	return name.Match(slices.Values(d.ports), d.names)
}

func (d *directory) nodeCount() int {
	nodes := make(map[mad.GUID]bool, len(d.ports))
	for _, p := range d.ports {
		nodes[p.NodeGUID] = true
	}
	return len(nodes)
}
