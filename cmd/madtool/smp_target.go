package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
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
			return place{}, withStatus(exitUsage, err)
		}
		return place{path: &path}, nil
	}
	return place{name: name}, nil
}

// A locator finds places. It sweeps the subnet at most once, and only if it must.
type locator struct {
	app    *app
	target *target
	client *qp0.Client
	survey *fabric.Survey
}

func (a *app) newLocator(t *target) *locator {
	return &locator{app: a, target: t, client: a.smpClient(t)}
}

func (l *locator) find(ctx context.Context, name fabric.Name) (_ *fabric.Port, err error) {
	if l.survey == nil {
		if l.survey, err = l.app.survey(ctx, l.target); err != nil {
			return nil, err
		}
	}
	port, err := l.survey.Find(name.Text)
	if errors.Is(err, fabric.ErrNotFound) {
		l.app.noteGaps(l.target, l.survey.Gaps) // it may lie behind one
	}
	return port, err
}

// smpTarget returns where to send the SMPs for p.
func (l *locator) smpTarget(ctx context.Context, p place) (qp0.Target, error) {
	if p.name.LID == 0 {
		path, err := l.path(ctx, p)
		return qp0.Target{Path: path}, err
	}
	to, err := l.client.Reach(ctx, p.name.LID)
	if err == nil && to.LID == 0 {
		l.app.notef("LID %d did not answer, so madtool asks by %v", p.name.LID, to)
	}
	return to, err
}

// path returns a directed route to p, even if the forwarding tables do not lead there.
func (l *locator) path(ctx context.Context, p place) (qp0.Path, error) {
	if p.path != nil {
		return *p.path, nil
	}
	if p.name.LID != 0 {
		if path, err := l.client.PathTo(ctx, p.name.LID); err == nil {
			return path, nil
		}
	}
	port, err := l.find(ctx, p.name)
	if err != nil {
		return qp0.Path{}, err
	}
	return l.survey.Target(port).Path, nil
}

// lid returns the LID that p gives, or else its port's base LID.
func (l *locator) lid(ctx context.Context, p place) (mad.LID, error) {
	if p.name.LID != 0 {
		return p.name.LID, nil
	}
	path, err := l.path(ctx, p)
	if err != nil {
		return 0, err
	}
	step, err := l.client.Identify(ctx, path)
	if err == nil && !step.LID.IsUnicast() {
		err = fmt.Errorf("port %v has no LID: is a subnet manager running?", step.Node.PortGUID)
	}
	return step.LID, err
}
