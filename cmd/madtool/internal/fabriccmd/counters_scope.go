package fabriccmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

// A counterScope says whose counters are wanted.
type counterScope struct {
	node    fabric.Name // zero for the whole fabric
	port    uint8
	onePort bool
	noNames bool
}

// A cableEnd is a port with its node's identity, if that is known.
type cableEnd struct {
	pm.Port
	guid mad.GUID
	name string
}

func parseCounterScope(args []string, noNames bool) (counterScope, error) {
	s := counterScope{onePort: len(args) > 1, noNames: noNames}
	if len(args) > 0 {
		// An unset shell variable must not widen a reset to the whole fabric.
		if s.node = fabric.ParseName(args[0]); s.node.Text == "" {
			return s, cli.Usagef("NODE is empty")
		}
	}
	if s.onePort {
		number, err := strconv.ParseUint(args[1], 10, 8)
		if err != nil || number > fabric.MaxPorts {
			return s, cli.Usagef("PORT is %q, want a number from 0 to %d", args[1], fabric.MaxPorts)
		}
		s.port = uint8(number)
	}
	if noNames && (s.node.LID == 0 || !s.onePort) {
		return s, cli.Usagef("--no-names needs a LID and a PORT")
	}
	return s, nil
}

// counterRows returns a row for each port in scope, and how many gaps may hide further ones.
func counterRows(ctx context.Context, a *cli.App, t *cli.Target, scope counterScope) ([]*counterRow, int, error) {
	if scope.noNames {
		return []*counterRow{{near: cableEnd{Port: pm.Port{LID: scope.node.LID, Number: scope.port}}}}, 0, nil
	}
	if scope.node.LID != 0 {
		// Whatever keeps the SA from answering, a sweep does without it.
		if rows, err := counterRowsFromSA(ctx, a, t, scope); err == nil && len(rows) > 0 {
			return rows, 0, nil
		}
	}
	topology, gaps, err := a.TopologyAndGaps(ctx, t)
	if err != nil {
		return nil, 0, err
	}
	if scope.node.Text == "" {
		a.NoteGaps(t, gaps)
		var rows []*counterRow
		for _, n := range topology.Nodes {
			rows = append(rows, linkedRows(n, t.Names)...)
		}
		return rows, len(gaps), nil
	}
	end, err := topology.Find(scope.node.Text)
	if errors.Is(err, fabric.ErrNotFound) && len(gaps) > 0 {
		a.NoteGaps(t, gaps)
		err = fmt.Errorf("%w; it may be in a part of the fabric that did not answer", err)
	}
	if err != nil {
		return nil, 0, err
	}
	rows, err := nodeRows(end, scope, t.Names)
	return rows, 0, err
}

func nodeRows(end *fabric.Port, scope counterScope, names fabric.NameMap) ([]*counterRow, error) {
	n := end.Node
	switch {
	case scope.onePort && n.Port(int(scope.port)) == nil:
		return nil, fmt.Errorf("%q has no port %d: its highest is %d", names.Name(n.GUID, n.Description), scope.port, n.NumPorts())
	case scope.onePort:
		return []*counterRow{newCounterRow(n.Port(int(scope.port)), names)}, nil
	case n.Type != wire.NodeSwitch && (scope.node.LID != 0 || scope.node.GUID == end.GUID || !scope.node.GID.IsZero()):
		return []*counterRow{newCounterRow(end, names)}, nil // an address means one port of a host
	}
	return linkedRows(n, names), nil
}

func linkedRows(n *fabric.Node, names fabric.NameMap) (rows []*counterRow) {
	for i := 1; i <= n.NumPorts(); i++ {
		if p := n.Port(i); p.Peer != nil || p.State > mad.PortDown {
			rows = append(rows, newCounterRow(p, names))
		}
	}
	return rows
}

func newCounterRow(p *fabric.Port, names fabric.NameMap) *counterRow {
	end := func(p *fabric.Port) cableEnd {
		if p == nil {
			return cableEnd{}
		}
		return cableEnd{pm.Port{LID: p.EndPort().LID, Number: p.Number}, p.Node.GUID, names.Name(p.Node.GUID, p.Node.Description)}
	}
	return &counterRow{near: end(p), far: end(p.Peer)}
}

// counterRowsFromSA names the cables of one LID with a few queries, however large the fabric is.
func counterRowsFromSA(ctx context.Context, a *cli.App, t *cli.Target, scope counterScope) (rows []*counterRow, err error) {
	client, err := sa.NewClient(ctx, t.Service, sa.Config{SMKey: a.Options.SMKey})
	if err != nil {
		return nil, err
	}
	lid := scope.node.LID
	for link, err := range sa.Table(ctx, client, wire.Link.FromLID.Is(lid)) {
		if err != nil {
			return nil, err
		}
		if link.FromLID == lid && (!scope.onePort || link.FromPort == scope.port) {
			row := new(counterRow)
			row.near.Port, row.far.Port = pm.Port{LID: lid, Number: link.FromPort}, pm.Port{LID: link.ToLID, Number: link.ToPort}
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(x, y *counterRow) int { return cmp.Compare(x.near.Number, y.near.Number) })
	nodes := map[mad.LID]wire.NodeRecord{}
	for _, row := range rows {
		for _, end := range [...]*cableEnd{&row.near, &row.far} {
			node, ok := nodes[end.LID]
			if !ok {
				if node, err = nodeRecordAt(ctx, client, end.LID); err != nil {
					return nil, err
				}
				nodes[end.LID] = node
			}
			end.guid, end.name = node.NodeGUID, t.Names.Name(node.NodeGUID, node.Description.String())
		}
	}
	return rows, nil
}

func nodeRecordAt(ctx context.Context, client *sa.Client, lid mad.LID) (wire.NodeRecord, error) {
	for node, err := range sa.Table(ctx, client, wire.Node.LID.Is(lid)) {
		if err != nil || node.LID == lid {
			return node, err
		}
	}
	return wire.NodeRecord{}, fmt.Errorf("%w: LID %d", fabric.ErrNotFound, lid)
}
