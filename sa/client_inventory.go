package sa

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// An inventory is what a watch has told its user of the subnet. Only the tables that its traps concern are filled.
type inventory struct {
	manager  mad.LID
	ports    map[mad.GID]mad.LID      // the LID is 0 if only a notice told of the port
	groups   map[mad.GID]mad.LID      // likewise
	links    map[wire.LinkRecord]bool // those from a switch
	switches map[mad.LID]bool
	reported map[mad.LID]bool // switches with a notice about their links since these were read
	records  int              // how many it took to read
}

// timeForAll is how long the SA would need to send the tables to every port, within its budget.
func (v *inventory) timeForAll() time.Duration {
	readers := len(v.ports)
	if readers == 0 {
		readers = v.records // IPv6 over IPoIB makes a group for each host
	}
	return time.Duration(readers) * time.Duration(v.records) * (time.Second / recordBudget)
}

// read returns the subnet as it is now, and an error unless every table was whole.
func (w *Watch) read(ctx context.Context, known *inventory) (*inventory, error) {
	c := w.client()
	v := &inventory{
		ports: map[mad.GID]mad.LID{}, groups: map[mad.GID]mad.LID{}, links: map[wire.LinkRecord]bool{},
		switches: map[mad.LID]bool{}, reported: map[mad.LID]bool{},
	}
	if w.wants(wire.TrapGIDUp, wire.TrapGIDDown, wire.TrapLinkState) {
		if err := v.readPorts(ctx, c, known); err != nil {
			return nil, fmt.Errorf("read the ports: %w", err)
		}
	}
	if w.wants(wire.TrapGroupCreated, wire.TrapGroupDeleted) {
		if err := v.readGroups(ctx, c); err != nil {
			return nil, fmt.Errorf("read the groups: %w", err)
		}
	}
	if w.wants(wire.TrapLinkState) {
		for link, err := range Table[wire.LinkRecord](ctx, c) {
			if errors.Is(err, mad.StatusUnsupportedAttr) && !w.Polls() {
				break // the record is optional, and the Reports remain
			} else if err != nil {
				return nil, fmt.Errorf("read the links: %w", err)
			}
			if v.records++; v.switches[link.FromLID] {
				v.links[link] = true
			}
		}
	}
	v.manager = c.Port().SMLID
	return v, nil
}

func (v *inventory) readPorts(ctx context.Context, c *Client, known *inventory) error {
	self := c.Port().GID
	for node, err := range Table[wire.NodeRecord](ctx, c) {
		if err != nil {
			return err
		}
		v.records++
		v.ports[self.Prefix().GID(node.PortGUID)] = node.LID
		if node.NodeType == wire.NodeSwitch {
			v.switches[node.LID] = true
		}
	}
	// An alias GUID has notices but no NodeRecord. It is there while a path leads to it.
	for gid, lid := range known.ports {
		if _, listed := v.ports[gid]; listed || lid != 0 {
			continue
		}
		_, err := Get(ctx, c, wire.Path.SGID.Is(self), wire.Path.DGID.Is(gid), wire.Path.NumbPath.Is(1))
		if err == nil {
			v.ports[gid] = 0
		} else if !errors.Is(err, StatusNoRecords) && !errors.Is(err, StatusInvalidGID) {
			return err
		}
	}
	return nil
}

// readGroups asks without the SM_Key. A trusted query gets a record for each member, and none for an empty group.
func (v *inventory) readGroups(ctx context.Context, c *Client) error {
	rows := &Rows{client: c, ctx: ctx}
	defer rows.Close()
	RawQuery{Attr: wire.AttrMCMemberRecord}.put(&rows.request, mad.GetTable, 0)
	for rows.Next() {
		var group wire.MCMemberRecord
		if err := group.Decode(rows.Record()); err != nil {
			return err
		}
		v.records++
		v.groups[group.MGID] = group.MLID
	}
	return rows.Err()
}

// apply enters a notice that the SA reported, so that it is not inferred later.
func (v *inventory) apply(n *wire.Notice) {
	switch about := n.Details().(type) {
	case *wire.LinkStateDetails:
		v.reported[about.LID] = true
	case *wire.GIDDetails:
		switch n.Trap {
		case wire.TrapGIDUp:
			v.ports[about.GID] = 0
		case wire.TrapGIDDown:
			delete(v.ports, about.GID)
		case wire.TrapGroupCreated:
			v.groups[about.GID] = 0
		case wire.TrapGroupDeleted:
			delete(v.groups, about.GID)
		}
	}
}

// changes yields the notices that lead from v to now, with what went before what came.
func (v *inventory) changes(now *inventory) iter.Seq[wire.Notice] {
	return func(yield func(wire.Notice) bool) {
		for _, lid := range v.relinked(now) {
			n := wire.Notice{IsGeneric: true, Type: wire.NoticeUrgent, Producer: wire.ProducerSwitch, Trap: wire.TrapLinkState, IssuerLID: lid}
			if n.SetDetails(&wire.LinkStateDetails{LID: lid}); !yield(n) {
				return
			}
		}
		for _, change := range []struct {
			trap wire.TrapNumber
			gids []mad.GID
		}{
			{wire.TrapGIDDown, missing(v.ports, now.ports)},
			{wire.TrapGIDUp, missing(now.ports, v.ports)},
			{wire.TrapGroupDeleted, missing(v.groups, now.groups)},
			{wire.TrapGroupCreated, missing(now.groups, v.groups)},
		} {
			n := wire.Notice{
				IsGeneric: true, Type: wire.NoticeSubnetManagement, Producer: wire.ProducerClassManager, Trap: change.trap, IssuerLID: now.manager,
			}
			for _, gid := range change.gids {
				if n.SetDetails(&wire.GIDDetails{GID: gid}); !yield(n) {
					return
				}
			}
		}
	}
}

// missing returns, in order, the GIDs of a that b lacks or has with another LID.
func missing(a, b map[mad.GID]mad.LID) (gids []mad.GID) {
	for gid, lid := range a {
		if other, ok := b[gid]; !ok || lid != other && lid != 0 && other != 0 {
			gids = append(gids, gid)
		}
	}
	slices.SortFunc(gids, func(x, y mad.GID) int { return bytes.Compare(x[:], y[:]) })
	return gids
}

// relinked returns the switches of both inventories whose links differ, unless a notice has said so.
func (v *inventory) relinked(now *inventory) []mad.LID {
	changed := map[mad.LID]bool{}
	for _, links := range []map[wire.LinkRecord]bool{v.links, now.links} {
		for link := range links {
			if lid := link.FromLID; v.links[link] != now.links[link] && v.switches[lid] && now.switches[lid] && !v.reported[lid] {
				changed[lid] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}
