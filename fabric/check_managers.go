package fabric

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// checkManagers asks each port that advertises a subnet manager, since an SA knows only of its own master.
func (s *Survey) checkManagers(ctx context.Context, smp *qp0.Client) ([]Finding, error) {
	var candidates []*Port
	pipeline := qp0.NewPipeline[int](smp, qp0.PipelineConfig{})
	defer pipeline.Close()
	for port := range s.EndPorts() {
		if s.Info(port).CapabilityMask&wire.CapIsSM != 0 {
			pipeline.Get(s.Target(port), wire.AttrSMInfo, 0, len(candidates))
			candidates = append(candidates, port)
		}
	}
	infos := make([]wire.SMInfo, len(candidates))
	for result, ok := pipeline.Next(ctx); ok; result, ok = pipeline.Next(ctx) {
		if result.Err == nil {
			result.Err = infos[result.Tag].Decode(result.Data[:])
		}
		if result.Err != nil && !isNodesFault(result.Err) {
			return nil, fmt.Errorf("ask the subnet managers: %w", result.Err)
		}
	}
	var masters []*Port
	for i, info := range infos {
		if info.State == wire.SMMaster {
			masters = append(masters, candidates[i])
		}
	}
	switch {
	case len(candidates) == 0:
		return []Finding{finding(NoMaster, s.Origin, "no port advertises a subnet manager")}, nil
	case len(masters) == 0:
		return []Finding{finding(NoMaster, candidates[0], "%d ports advertise a subnet manager, and none answers as master", len(candidates))}, nil
	}
	return s.checkRivals(masters), nil
}

func (s *Survey) checkRivals(masters []*Port) (findings []Finding) {
	for _, rival := range masters[min(1, len(masters)):] {
		findings = append(findings, finding(SeveralMasters, rival, "is a master subnet manager, and so is %s", s.describe(masters[0])))
	}
	return findings
}
