package collect

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// Route reads only the cables and table entries that lead from the end of a directed route to a LID,
// as far as they go. It needs neither a sweep nor an SA. The snapshot's Around has the port at which that starts.
func Route(ctx context.Context, client *qp0.Client, from qp0.Path, to mad.LID, config Config) (*snapshot.Snapshot, error) {
	k := &seeker{sweeper: newSweeper(client, config), asked: map[question]bool{}}
	defer k.pipeline.Close()
	if err := k.start(ctx, client); err != nil {
		return nil, err
	}
	exits, _ := parseRoute(from.String())
	var start *snapshot.Port
	err := k.complete(ctx, func() *scope {
		sc := newScope(k.Snapshot, nil, Config{})
		if start = sc.addExits(k.Origin, exits); start != nil {
			sc.addRouteFrom(start, to)
		}
		return sc
	})
	if err == nil {
		err = k.finish(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case start == nil && len(k.Gaps) > 0:
		return nil, fmt.Errorf("follow the directed route %v: %w", from, k.Gaps[len(k.Gaps)-1])
	case start == nil:
		return nil, fmt.Errorf("the directed route %v leads to no node", from)
	}
	k.Around = []*snapshot.Port{start.EndPort()}
	endStage(k.Snapshot, snapshot.Forwarding)
	return k.Snapshot, nil
}
