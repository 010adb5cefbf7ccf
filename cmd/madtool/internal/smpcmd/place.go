package smpcmd

import (
	"context"
	"errors"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp0"
)

// A place is how the command line names a port: by directed route, or else by name.
type place struct {
	path *qp0.Path
	name fabric.Name
}

func parsePlace(text string) (place, error) {
	name := fabric.ParseName(text)
	if name.Text == "0" || strings.Contains(text, ",") && strings.Trim(text, "0123456789, ") == "" {
		path, err := qp0.ParsePath(text)
		if err != nil {
			return place{}, cli.WithStatus(cli.ExitUsage, err)
		}
		return place{path: &path}, nil
	}
	return place{name: name}, nil
}

// locate returns where to send the SMPs for p. If p names a port, as leaf04/7 does, it also returns that.
func (p place) locate(ctx context.Context, a *cli.App, t *cli.Target) (to qp0.Target, named *snapshot.Port, err error) {
	if p.path != nil {
		return qp0.Target{Path: *p.path}, nil, nil
	}
	if p.name.LID != 0 {
		to, err = a.SMPClient(t).Reach(ctx, p.name.LID)
		if err == nil && to.LID == 0 {
			a.Notef("LID %d did not answer, so madtool asks by %v", p.name.LID, to)
		}
		return to, nil, err
	}
	s, err := sweep(ctx, a, t)
	if err != nil {
		return to, nil, err
	}
	m, err := findOne(s, p.name.Text)
	if errors.Is(err, hosts.ErrNotFound) {
		for _, gap := range s.Gaps {
			a.Notef("%v", gap) // it may lie behind one
		}
	}
	if err != nil {
		return to, nil, err
	}
	end := m.EndPorts()[0]
	if !end.Node.IsSwitch() && end.Peer == nil {
		end = hosts.Match{Node: m.Node}.EndPorts()[0] // an adapter answers for a port that has no cable
	}
	to, err = t.RouteTo(end)
	return to, m.Port, err
}

// sweep never falls back on the SA, whose names would be of no use to a port that sends no SMPs.
func sweep(ctx context.Context, a *cli.App, t *cli.Target) (*snapshot.Snapshot, error) {
	if t.Saved != nil {
		return t.Saved, nil
	}
	bar := a.StartProgress("SMPs")
	defer bar.Stop()
	s, _, err := collect.Cabling(ctx, a.SMPClient(t), collect.Config{Names: t.Names, SkipFDR10: true, Progress: bar.Set})
	return s, err
}

// findOne returns the one node that name means, or the one port.
func findOne(s *snapshot.Snapshot, name string) (hosts.Match, error) {
	resolver := hosts.NewResolver(s)
	if _, err := resolver.One(name); err != nil {
		return hosts.Match{}, err
	}
	matches, err := resolver.Resolve(name)
	if err != nil {
		return hosts.Match{}, err
	}
	if len(matches) > 1 {
		return hosts.Match{}, cli.Usagef("%q names %d ports; give one", name, len(matches))
	}
	return matches[0], nil
}
