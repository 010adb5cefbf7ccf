package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/madstack/madstack/fabric"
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
	app    *App
	target *Target
	Client *qp0.Client
	survey *fabric.Survey
}

// NewLocator returns a locator for the subnet of t.
func (a *App) NewLocator(t *Target) *Locator {
	return &Locator{app: a, target: t, Client: a.SMPClient(t)}
}

func (l *Locator) find(ctx context.Context, name fabric.Name) (_ *fabric.Port, err error) {
	if l.survey == nil {
		if l.survey, err = l.app.Survey(ctx, l.target); err != nil {
			return nil, err
		}
	}
	port, err := l.survey.Find(name.Text)
	if errors.Is(err, fabric.ErrNotFound) {
		l.app.NoteGaps(l.target, l.survey.Gaps) // it may lie behind one
	}
	return port, err
}

// SMPTarget returns where to send the SMPs for p.
func (l *Locator) SMPTarget(ctx context.Context, p Place) (qp0.Target, error) {
	if p.name.LID == 0 {
		path, err := l.Path(ctx, p)
		return qp0.Target{Path: path}, err
	}
	to, err := l.Client.Reach(ctx, p.name.LID)
	if err == nil && to.LID == 0 {
		l.app.Notef("LID %d did not answer, so madtool asks by %v", p.name.LID, to)
	}
	return to, err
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
	port, err := l.find(ctx, p.name)
	if err != nil {
		return qp0.Path{}, err
	}
	return l.survey.Target(port).Path, nil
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
