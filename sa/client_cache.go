package sa

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	defaultPathAge = time.Minute
	maxCachedPaths = 1 << 16
)

// PathCacheConfig sets up a [PathCache].
type PathCacheConfig struct {
	// MaxAge is the longest that a path is used without asking again. By default
	// it is a minute, or the client's CheckInterval if another agent owns the port's Reports.
	MaxAge time.Duration
	// OnLoss, if set, is called after the cache has emptied itself because notices
	// may have been lost, so that the caller can get the paths in use again. The
	// error wraps [ErrNoticesLost]. It may call Get but not Close, and should return soon.
	OnLoss func(error)
}

// A PathCache remembers up to 65,536 paths. It is safe for concurrent use.
//
// It forgets a path when either port goes or comes, and all of them when notices
// may have been lost. While the client is out of touch with the SA it keeps none.
// No notice tells of a new route, so a path's rate and MTU may be as old as MaxAge.
type PathCache struct {
	client       *Client
	config       PathCacheConfig
	subscription *Subscription
	done         chan struct{}

	mu      sync.Mutex
	paths   map[pathKey]cachedPath // nil once closed
	byPort  index[mad.GUID, pathKey]
	changes uint64 // an answer is not kept if this grew while it was awaited
}

type cachedPath struct {
	path    wire.PathRecord
	expires time.Time
}

// CachePaths returns an empty cache, which must be closed. It subscribes to the
// notices about ports. If another agent owns the port's Reports, it polls the
// subnet manager's identity instead, in one packet for each CheckInterval.
func (c *Client) CachePaths(ctx context.Context, config PathCacheConfig) (*PathCache, error) {
	s, err := c.subscribeOrPoll(ctx, wire.TrapGIDUp, wire.TrapGIDDown)
	if err != nil {
		return nil, err
	}
	if config.MaxAge <= 0 {
		config.MaxAge = defaultPathAge
		if s.polls() {
			config.MaxAge = c.config.CheckInterval
		}
	}
	pc := &PathCache{
		client: c, config: config, subscription: s, done: make(chan struct{}),
		paths: map[pathKey]cachedPath{}, byPort: index[mad.GUID, pathKey]{},
	}
	go pc.run()
	return pc, nil
}

// Get is [Get] for a path, from the cache if it can be. Errors are never
// cached, and after Close every call asks the SA.
func (pc *PathCache) Get(ctx context.Context, conds ...wire.Cond[wire.PathRecord]) (wire.PathRecord, error) {
	q := wire.Where(conds...)
	key, asked, inTouch := keyOf(&q), time.Now(), pc.subscription.Err() == nil
	pc.mu.Lock()
	cached, changes := pc.paths[key], pc.changes
	pc.mu.Unlock()
	if inTouch && asked.Before(cached.expires) {
		return cached.path, nil
	}
	path, err := pc.client.getPath(ctx, q)
	pc.mu.Lock()
	defer pc.mu.Unlock()
	if err == nil && inTouch && changes == pc.changes && pc.paths != nil {
		pc.keep(key, cachedPath{path, asked.Add(jitter(pc.config.MaxAge))})
	}
	return path, err
}

// jitter takes up to a quarter off d, so that hosts that began together drift apart.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/4+1) }

// keep needs the lock. A full cache makes room by forgetting any one path.
func (pc *PathCache) keep(key pathKey, cached cachedPath) {
	pc.forget(key)
	if len(pc.paths) >= maxCachedPaths {
		for other := range pc.paths {
			pc.forget(other)
			break
		}
	}
	pc.paths[key] = cached
	pc.byPort.add(cached.path.SGID.GUID(), key)
	pc.byPort.add(cached.path.DGID.GUID(), key)
}

// forget needs the lock.
func (pc *PathCache) forget(key pathKey) {
	if cached, ok := pc.paths[key]; ok {
		delete(pc.paths, key)
		pc.byPort.remove(cached.path.SGID.GUID(), key)
		pc.byPort.remove(cached.path.DGID.GUID(), key)
	}
}

func (pc *PathCache) run() {
	defer close(pc.done)
	for {
		notice, err := pc.subscription.Next(context.Background())
		if open := pc.invalidate(&notice, err); !open {
			return
		}
		if err != nil && pc.config.OnLoss != nil {
			pc.config.OnLoss(err)
		}
	}
}

// invalidate forgets what a result of [Subscription.Next] puts in doubt, and returns whether more will come.
func (pc *PathCache) invalidate(notice *wire.Notice, err error) (open bool) {
	pc.mu.Lock()
	defer pc.mu.Unlock()
	pc.changes++
	pc.client.flights.outdate()
	switch {
	case errors.Is(err, ErrNoticesLost):
		clear(pc.paths)
		clear(pc.byPort)
	case err != nil:
		pc.paths, pc.byPort = nil, nil
		return false
	default:
		if about, ok := notice.Details().(*wire.GIDDetails); ok {
			for key := range pc.byPort[about.GID.GUID()] {
				pc.forget(key)
			}
		}
	}
	return true
}

// Close empties the cache and ends its subscription. After an error it may be called again.
func (pc *PathCache) Close(ctx context.Context) error {
	err := pc.subscription.Close(ctx)
	<-pc.done
	return err
}
