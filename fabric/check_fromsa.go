package fabric

import (
	"context"
	"slices"

	"github.com/madstack/madstack/internal/sweep"
	"github.com/madstack/madstack/mad/wire"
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
	b, err := readSA(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	s := b.survey()
	s.Names = names
	findings := slices.Concat(s.checkLIDs(), s.checkLinks())
	if config.Against != nil {
		findings = append(findings, s.checkCabling(config.Against)...)
	}
	var masters []*Port
	err = forEachRecord(ctx, client, "subnet managers", func(r *wire.SMInfoRecord) error {
		if port := b.byLID[r.LID]; port != nil && r.State == wire.SMMaster {
			masters = append(masters, port)
		}
		return nil
	})
	findings = append(findings, s.checkRivals(masters)...)
	if err == nil {
		var counted []Finding
		counted, err = s.checkCounters(ctx, counters, config)
		findings = append(findings, counted...)
	}
	sortFindings(findings)
	return s.Topology, findings, err
}

// survey returns one that has each port's PortInfo, but no directed routes.
func (b *saBuilder) survey() *Survey {
	s := &Survey{Topology: b.topology, swept: make(map[*Node]*sweep.Node, len(b.topology.Nodes))}
	for _, n := range s.Nodes {
		s.swept[n] = &sweep.Node{Ports: make([]sweep.Port, len(n.Ports))}
	}
	for _, r := range b.ports {
		s.swept[r.port.Node].Ports[r.port.Number].Info = r.info
	}
	return s
}
