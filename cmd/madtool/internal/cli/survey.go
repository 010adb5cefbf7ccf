package cli

import (
	"context"
	"errors"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// SMPClient returns a client that sends the M_Key of the options.
func (a *App) SMPClient(t *Target) *qp0.Client {
	return qp0.NewClient(t.Service, qp0.Config{MKey: a.Options.MKey})
}

// Survey sweeps the target's subnet. Its gaps are the caller's to report.
func (a *App) Survey(ctx context.Context, t *Target) (*fabric.Survey, error) {
	bar := a.StartProgress("SMPs")
	defer bar.Stop()
	survey, err := fabric.Discover(ctx, a.SMPClient(t), fabric.DiscoverConfig{Progress: bar.Set})
	if err != nil {
		return nil, err
	}
	survey.Names = t.Names
	return survey, nil
}

// TopologyAndGaps sweeps the subnet, or asks the SA if the port has no QP0.
func (a *App) TopologyAndGaps(ctx context.Context, t *Target) (*fabric.Topology, []fabric.Gap, error) {
	survey, refused := a.Survey(ctx, t)
	if refused == nil {
		return survey.Topology, survey.Gaps, nil
	}
	if !errors.Is(refused, errors.ErrUnsupported) {
		return nil, nil, refused
	}
	client, err := a.SAInPlaceOfSMPs(ctx, t, refused)
	if err != nil {
		return nil, nil, err
	}
	topology, err := fabric.FromSA(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	topology.Names = t.Names
	return topology, nil, nil
}

// SAInPlaceOfSMPs returns a client for a port that has refused an SMP. Without an SA, the error gives both causes.
func (a *App) SAInPlaceOfSMPs(ctx context.Context, t *Target, refused error) (*sa.Client, error) {
	client, err := sa.NewClient(ctx, t.Service, sa.Config{SMKey: a.Options.SMKey})
	if err != nil {
		return nil, errors.Join(refused, err)
	}
	a.Notef("this port has no QP0, so the topology is what the SA knows")
	return client, nil
}

// NoteGaps says on stderr what a sweep could not read.
func (a *App) NoteGaps(t *Target, gaps []fabric.Gap) {
	for _, gap := range gaps {
		n := gap.Port.Node
		a.Notef("port %d of %q (%v): %v", gap.Port.Number, t.Names.Name(n.GUID, n.Description), n.GUID, gap.Err)
	}
}
