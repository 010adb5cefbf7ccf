package traffic

import (
	"context"
	"slices"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp1/pm"
)

// Refresh reads the counters of some ports of s once more, and keeps each port's last reading
// as its earlier one. It replaces the gaps of the counters. Nothing else may use s meanwhile.
func Refresh(ctx context.Context, client *pm.Client, s *snapshot.Snapshot, ports []*snapshot.Port) error {
	last := make([]*pm.Counters, len(ports))
	for i, p := range ports {
		last[i] = p.Counters
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Missing == snapshot.ItemCounters })
	err := collect.CountersOf(ctx, client, s, ports, collect.Config{Parts: snapshot.Counters})
	for i, p := range ports {
		p.Earlier = last[i]
	}
	return err
}
