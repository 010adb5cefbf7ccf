package collect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

var errNoLID = errors.New("the port has no LID, by which counters are read: is a subnet manager running?")

// CountersOf is [Counters] for just the given ports of s, whatever their state. It leaves s.Parts as it is.
// Each port gets Counters or a gap.
func CountersOf(ctx context.Context, client *pm.Client, s *snapshot.Snapshot, ports []*snapshot.Port, config Config) error {
	r := counterReader{client: client, snapshot: s, config: config, chosen: true}
	for _, p := range ports {
		if p.Counters, p.Earlier = nil, nil; p.EndPort().LID.IsUnicast() {
			r.ports = append(r.ports, p)
		} else {
			s.Gaps = append(s.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemCounters, Err: errNoLID})
		}
	}
	due := time.After(config.Interval)
	err := r.read(ctx)
	if err == nil && config.Interval > 0 && len(r.ports) > 0 {
		select {
		case <-due:
			err = r.read(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("read the counters: %w", err)
	}
	endStage(s, 0)
	return nil
}

// CablesOfLID asks the SA for the node with a base LID, its cables and the nodes at their
// far ends, but for no port's attributes. That costs a query for each neighbour and no
// SMP, however large the fabric is. The snapshot's Around has the port with that LID.
func CablesOfLID(ctx context.Context, client *sa.Client, lid mad.LID, config Config) (*snapshot.Snapshot, error) {
	b := newSABuilder()
	addNode := func(lid mad.LID) (err error) {
		if b.byLID[lid] == nil {
			err = forEachRecord(ctx, client, "nodes", b.addNode, wire.Node.LID.Is(lid))
		}
		if err == nil && b.byLID[lid] == nil {
			err = fmt.Errorf("%w: the SA lists none with LID %d", nodename.ErrNotFound, lid)
		}
		return err
	}
	if err := addNode(lid); err != nil {
		return nil, err
	}
	var links []wire.LinkRecord
	keep := func(r *wire.LinkRecord) error {
		links = append(links, *r)
		return nil
	}
	if err := forEachRecord(ctx, client, "links", keep, wire.Link.FromLID.Is(lid)); err != nil {
		return nil, err
	}
	for _, link := range links {
		if link.FromLID != lid {
			continue
		}
		if err := addNode(link.ToLID); err != nil {
			return nil, err
		}
		if err := b.addLink(&link); err != nil {
			return nil, err
		}
	}
	b.Around = []*snapshot.Port{b.byLID[lid]}
	b.SetNames(config.Names)
	endStage(b.Snapshot, 0)
	return b.Snapshot, nil
}
