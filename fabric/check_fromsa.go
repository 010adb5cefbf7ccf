package fabric

import (
	"context"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

// CheckFromSA is [FromSA] and [Survey.Check] for a port that sends no SMPs. The
// counters come from the nodes, and all else from the SA. So a lack of findings
// does not show that the fabric is healthy: it cannot see duplicate GUIDs, a
// change that the subnet manager has missed, or what partitions hide.
//
// With an error the findings are those made until then, and the topology may be nil.
func CheckFromSA(ctx context.Context, client *sa.Client, counters *pm.Client, names NameMap, config CheckConfig) (*Topology, []Finding, error) {
	found, err := collect.CablingFromSA(ctx, client, collect.Config{})
	if err != nil {
		return nil, nil, err
	}
	s, err := newSurvey(found, nil)
	if err != nil {
		return nil, nil, err
	}
	s.Names = names
	found.SetNames(names)
	if err = collect.ManagersFromSA(ctx, client, found); err == nil {
		err = readErrors(ctx, counters, found, config)
	}
	return s.Topology, s.judge(found, config.Against), err
}
