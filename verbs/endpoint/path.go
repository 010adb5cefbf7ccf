package endpoint

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

const (
	// resolvePatience is how long to wait for a route that we can do without.
	resolvePatience = time.Second
	// maxResolveInterval keeps a path that never resolves from loading the SA.
	maxResolveInterval = 10 * time.Minute
)

// A path is one of a dialer's ways to the peer.
type path struct {
	resolve func(context.Context) (*route, error)
	known   *route // the latest, for when the subnet manager is gone
	failed  bool   // the last connection by it did
}

// A route is a path that has been resolved.
type route struct {
	anycm.Route
	port     localPort
	reusable bool
}

func (p *path) keep(r *route) {
	if p.known != nil {
		_ = p.known.Close() // nothing more can be done for it
	}
	p.known = r
}

// route resolves the path again, since a fault may have changed it. If that
// gets no answer it returns the known route, with half of budget left at least.
func (p *path) route(ctx context.Context, budget time.Duration) (*route, error) {
	if p.known != nil {
		patience := budget / 2
		if !p.failed {
			patience = min(patience, resolvePatience)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	r, err := p.resolve(ctx)
	switch {
	case err == nil:
		p.keep(r)
	case p.known == nil, errors.Is(err, sa.StatusNoRecords):
		return nil, err
	}
	return p.known, nil
}

// connect connects by the route that route returned.
func (p *path) connect(ctx context.Context, params cm.Params) (anycm.Conn, error) {
	r := p.known
	if !r.reusable {
		p.known = nil
	}
	return r.Connect(ctx, params)
}

// resolveAlternates resolves the paths that are not in use, in the background,
// until each has a route. The result is closed when each has been tried once.
func (d *dialer) resolveAlternates(s *session) <-chan struct{} {
	ctx, cancel := context.WithCancel(s.life)
	var tried, resolvers sync.WaitGroup
	d.stopResolving = func() {
		cancel()
		resolvers.Wait()
	}
	for _, p := range d.paths[:len(d.paths)-1] {
		if p.known != nil {
			continue
		}
		tried.Add(1)
		resolvers.Go(func() {
			p.learn(ctx, s.config.tryTimeout())
			tried.Done()
			for pause := s.config.FailoverTimeout; p.known == nil && sleep(ctx, pause); pause = min(2*pause, maxResolveInterval) {
				p.learn(ctx, s.config.tryTimeout())
			}
		})
	}
	done := make(chan struct{})
	resolvers.Go(func() {
		tried.Wait()
		close(done)
	})
	return done
}

// learn resolves the path if it can. A failover that needs the path reports why not.
func (p *path) learn(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if r, err := p.resolve(ctx); err == nil {
		p.keep(r)
	}
}
