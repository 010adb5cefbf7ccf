package collect

import (
	"context"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A directory is what the SA says about where to look: nodes with their names and
// LIDs, and cables only if the tables do not lead to one of them.
type directory struct {
	*saBuilder
	client   *sa.Client
	hasAll   bool // nodes
	hasLinks bool
	managers []*snapshot.Port
}

func readDirectory(ctx context.Context, client *sa.Client, config Config) (*directory, error) {
	d := &directory{saBuilder: newSABuilder(), client: client}
	if !allAddresses(config.Around) {
		if err := d.readNodes(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range config.Around {
		if lid := parseLID(name); lid.IsUnicast() {
			if _, err := d.find(ctx, lid); err != nil {
				return nil, err
			}
		}
	}
	if config.Parts.Has(snapshot.Managers) && !config.CablesOnly {
		if err := d.findManagers(ctx); err != nil {
			return nil, err
		}
	}
	d.SetNames(config.Names)
	return d, nil
}

func (d *directory) readNodes(ctx context.Context) error {
	if d.hasAll {
		return nil
	}
	d.hasAll = true
	return forEachRecord(ctx, d.client, "nodes", d.addNode)
}

func (d *directory) readLinks(ctx context.Context) error {
	if err := d.readNodes(ctx); err != nil || d.hasLinks {
		return err
	}
	d.hasLinks = true
	return forEachRecord(ctx, d.client, "links", func(r *wire.LinkRecord) error {
		_ = d.addLink(r) // a cable that has changed meanwhile is one route less
		return nil
	})
}

// resolve reads the cables too if a named host may have an adapter with a factory name.
func (d *directory) resolve(ctx context.Context, names []string, cablesOnly bool) (selection, error) {
	named, err := resolve(d.Snapshot, names, cablesOnly)
	if err != nil || cablesOnly || allAddresses(names) || len(shortHosts(d.Snapshot, named.ports)) == 0 {
		return named, err
	}
	if err := d.readLinks(ctx); err != nil {
		return named, err
	}
	return resolve(d.Snapshot, names, cablesOnly)
}

// find returns the port that has a LID, or nil.
func (d *directory) find(ctx context.Context, lid mad.LID) (found *snapshot.Port, err error) {
	if p := d.byLID[lid]; p != nil {
		return p, nil
	}
	err = forEachRecord(ctx, d.client, "nodes", func(r *wire.NodeRecord) error {
		if r.LID > lid || r.LID>>maxLMC != lid>>maxLMC {
			return nil
		}
		if err := d.addNode(r); err != nil {
			return err
		}
		// The record has the base LID and no LMC, which is at least what takes in this LID.
		for found = d.byLID[r.LID]; r.LID>>found.LMC != lid>>found.LMC; {
			found.LMC++
		}
		return nil
	}, wire.Node.LID.Is(lid))
	return found, err
}

const maxLMC = 7

// findManagers goes by the ports' capabilities, since the SA has no SMInfo of a manager that never answered.
func (d *directory) findManagers(ctx context.Context) error {
	record := wire.PortInfoRecord{PortInfo: wire.PortInfo{CapabilityMask: wire.CapIsSM}}
	query := sa.RawQuery{Attr: record.AttrID(), Modifier: sa.MatchCapabilities, Mask: wire.Port.CapabilityMask.Mask(), Record: make([]byte, record.Size())}
	record.Put(query.Record)
	rows := d.client.Rows(ctx, query)
	defer rows.Close()
	var lids []mad.LID
	for rows.Next() {
		if err := record.Decode(rows.Record()); err != nil {
			return fmt.Errorf("read the SA's subnet managers: %w", err)
		}
		lids = append(lids, record.LID)
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("read the SA's subnet managers: %w", err)
	}
	// A partition may hide the master's port from the SA's clients, but they know its LID.
	for _, lid := range append(lids, d.client.Port().SMLID) {
		p, err := d.find(ctx, lid)
		if err != nil {
			return err
		}
		if p != nil && !slices.Contains(d.managers, p) {
			d.managers = append(d.managers, p)
		}
	}
	return nil
}

// routesTo returns the exits of a directed route from the local port to each cable of
// each of the end ports, by the cables that the SA knows. It reads them all.
func (d *directory) routesTo(ctx context.Context, local *snapshot.Port, ends []*snapshot.Port) (routes [][]uint8, err error) {
	err = d.readLinks(ctx)
	start := d.nodes[local.Node.Info.NodeGUID]
	if err != nil || start == nil || start.Port(int(local.Number)) == nil {
		return nil, err
	}
	origin := start.Port(int(local.Number))
	exits := map[*snapshot.Port][]uint8{origin: {}}
	for queue := []*snapshot.Port{origin}; len(queue) > 0; queue = queue[1:] {
		for _, p := range cablesOf(queue[0]) {
			if p.Peer == nil || exits[p.Peer.EndPort()] != nil || !p.Node.IsSwitch() && p != origin {
				continue
			}
			exits[p.Peer.EndPort()] = append(slices.Clip(exits[queue[0]]), p.Number)
			queue = append(queue, p.Peer.EndPort())
		}
	}
	for _, end := range ends {
		for number := range end.Node.Ports {
			// The other planes of a port have no record of their own, and so no LID.
			if p := &end.Node.Ports[number]; exits[p] != nil && (p == end || p.LID == 0) {
				routes = append(routes, exits[p])
			}
		}
	}
	return routes, nil
}
