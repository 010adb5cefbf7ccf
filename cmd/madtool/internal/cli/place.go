package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// A Place is how the command line names a port: by directed route, or else by name.
type Place struct {
	path *qp0.Path
	name fabric.Name
}

// ParsePlace reads an argument. A bad directed route is a usage error.
func ParsePlace(text string) (Place, error) {
	name := fabric.ParseName(text)
	if name.Text == "0" || strings.Contains(text, ",") && strings.Trim(text, "0123456789, ") == "" {
		path, err := qp0.ParsePath(text)
		if err != nil {
			return Place{}, WithStatus(ExitUsage, err)
		}
		return Place{path: &path}, nil
	}
	return Place{name: name}, nil
}

// A Locator finds places. It sweeps the subnet at most once, and only if it must.
type Locator struct {
	app     *App
	target  *Target
	Client  *qp0.Client
	cabling *snapshot.Snapshot // nil until it is needed
}

// NewLocator returns a locator for the subnet of t.
func (a *App) NewLocator(t *Target) *Locator {
	return &Locator{app: a, target: t, Client: a.SMPClient(t)}
}

// find returns the one node that name means, or the one port.
func (l *Locator) find(ctx context.Context, name fabric.Name) (_ hosts.Match, err error) {
	if l.cabling == nil {
		if l.cabling, err = l.sweep(ctx); err != nil {
			return hosts.Match{}, err
		}
	}
	resolver := hosts.NewResolver(l.cabling)
	if _, err := resolver.One(name.Text); err != nil {
		if errors.Is(err, hosts.ErrNotFound) {
			for _, gap := range l.cabling.Gaps {
				l.app.Notef("%v", gap) // it may lie behind one
			}
		}
		return hosts.Match{}, err
	}
	matches, err := resolver.Resolve(name.Text)
	if err == nil && len(matches) > 1 {
		err = Usagef("%q names %d ports; give one", name.Text, len(matches))
	}
	if err != nil {
		return hosts.Match{}, err
	}
	return matches[0], nil
}

func (l *Locator) sweep(ctx context.Context) (*snapshot.Snapshot, error) {
	if l.target.Saved != nil {
		return l.target.Saved, nil
	}
	bar := l.app.StartProgress("SMPs")
	defer bar.Stop()
	s, _, err := collect.Cabling(ctx, l.Client, collect.Config{Names: l.target.Names, SkipFDR10: true, Progress: bar.Set})
	return s, err
}

// SMPTarget returns where to send the SMPs for p. If p names a port, as leaf04/7 does, it also returns that.
func (l *Locator) SMPTarget(ctx context.Context, p Place) (to qp0.Target, named *snapshot.Port, err error) {
	if p.path != nil {
		return qp0.Target{Path: *p.path}, nil, nil
	}
	if p.name.LID == 0 {
		m, err := l.find(ctx, p.name)
		if err != nil {
			return to, nil, err
		}
		to, err = l.targetOf(m)
		return to, m.Port, err
	}
	to, err = l.Client.Reach(ctx, p.name.LID)
	if err == nil && to.LID == 0 {
		l.app.Notef("LID %d did not answer, so madtool asks by %v", p.name.LID, to)
	}
	return to, nil, err
}

func (l *Locator) targetOf(m hosts.Match) (qp0.Target, error) {
	end := m.EndPorts()[0]
	if !end.Node.IsSwitch() && end.Peer == nil {
		end = hosts.Match{Node: m.Node}.EndPorts()[0] // an adapter answers for a port that has no cable
	}
	if l.target.replay != nil {
		return l.target.replay.Target(end)
	}
	return end.Target(), nil
}

// Path returns a directed route to p, even if the forwarding tables do not lead there.
func (l *Locator) Path(ctx context.Context, p Place) (qp0.Path, error) {
	if p.path != nil {
		return *p.path, nil
	}
	if p.name.LID != 0 {
		if path, err := l.Client.PathTo(ctx, p.name.LID); err == nil {
			return path, nil
		}
	}
	m, err := l.find(ctx, p.name)
	if err != nil {
		return qp0.Path{}, err
	}
	return m.EndPorts()[0].Path, nil
}

// LID returns the LID that p gives, or else its port's base LID.
func (l *Locator) LID(ctx context.Context, p Place) (mad.LID, error) {
	if p.name.LID != 0 {
		return p.name.LID, nil
	}
	path, err := l.Path(ctx, p)
	if err != nil {
		return 0, err
	}
	step, err := l.Client.Identify(ctx, path)
	if err == nil && !step.LID.IsUnicast() {
		err = fmt.Errorf("port %v has no LID: is a subnet manager running?", step.Node.PortGUID)
	}
	return step.LID, err
}
