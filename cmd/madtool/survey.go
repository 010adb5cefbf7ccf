package main

import (
	"context"
	"errors"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

func (a *app) smpClient(t *target) *qp0.Client {
	return qp0.NewClient(t.service, qp0.Config{MKey: a.options.mKey})
}

// survey sweeps the target's subnet. Its gaps are the caller's to report.
func (a *app) survey(ctx context.Context, t *target) (*fabric.Survey, error) {
	bar := a.startProgress("SMPs")
	defer bar.stop()
	survey, err := fabric.Discover(ctx, a.smpClient(t), fabric.DiscoverConfig{Progress: bar.set})
	if err != nil {
		return nil, err
	}
	survey.Names = t.names
	return survey, nil
}

// topologyAndGaps sweeps the subnet, or asks the SA if the port has no QP0.
func (a *app) topologyAndGaps(ctx context.Context, t *target) (*fabric.Topology, []fabric.Gap, error) {
	survey, refused := a.survey(ctx, t)
	if refused == nil {
		return survey.Topology, survey.Gaps, nil
	}
	if !errors.Is(refused, errors.ErrUnsupported) {
		return nil, nil, refused
	}
	client, err := a.saInPlaceOfSMPs(ctx, t, refused)
	if err != nil {
		return nil, nil, err
	}
	topology, err := fabric.FromSA(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	topology.Names = t.names
	return topology, nil, nil
}

// saInPlaceOfSMPs returns a client for a port that has refused an SMP. Without an SA, the error gives both causes.
func (a *app) saInPlaceOfSMPs(ctx context.Context, t *target, refused error) (*sa.Client, error) {
	client, err := sa.NewClient(ctx, t.service, sa.Config{SMKey: a.options.smKey})
	if err != nil {
		return nil, errors.Join(refused, err)
	}
	a.notef("this port has no QP0, so the topology is what the SA knows")
	return client, nil
}

func (a *app) noteGaps(t *target, gaps []fabric.Gap) {
	for _, gap := range gaps {
		n := gap.Port.Node
		a.notef("port %d of %q (%v): %v", gap.Port.Number, t.names.Name(n.GUID, n.Description), n.GUID, gap.Err)
	}
}
