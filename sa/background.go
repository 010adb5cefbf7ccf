package sa

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
)

// The service's workers answer only what is quick, so that a path query never
// waits behind a table. A search that finds itself slow returns one of these
// errors, and is run again in the background.
var (
	errLongSearch = errors.New("the search is long")
	errAsksNodes  = errors.New("the search may wait for a node")
)

const (
	// quickSearch is the most records that a worker looks at: some tens of microseconds.
	quickSearch = 256
	// maxQueueTime is OpenSM's too. By then the client has given up.
	maxQueueTime = 10 * time.Second
)

var errQueueFull = fmt.Errorf("%w: the port has its share of the SA's queue", mad.ErrLimit)

// A background holds the slow requests. Each port's are served in order, and
// the ports take turns, so one core searches and one table is being built.
type background struct {
	turn chan struct{} // holds a token while a request has the turn

	mu     sync.Mutex
	queues map[queueKey][]*request // the first of each is being served
	queued int
}

// A port has two queues, so that a silent node does not hold up its other tables.
type queueKey struct {
	port      mad.GUID
	asksNodes bool
}

// searchLimit returns how many records a search may look at before it gives up with errLongSearch.
func (r *request) searchLimit() int {
	if r.background == nil {
		return quickSearch
	}
	return math.MaxInt
}

// mayExamine lets a search go on to look at count records, or sends it to the background.
func (r *request) mayExamine(count int) error {
	if count > r.searchLimit() {
		return errLongSearch
	}
	return nil
}

// takeTurn waits until no other background request is at work. Waiters go in order of arrival.
func (r *request) takeTurn() {
	if r.background != nil && !r.hasTurn {
		r.background.turn <- struct{}{}
		r.hasTurn = true
	}
}

// postpone queues a copy of r, unless it repeats a request that is queued.
func (s *Server) postpone(r *request, asksNodes bool) error {
	b, key := &s.background, queueKey{r.requester.Node.PortGUID, asksNodes}
	message := r.message[:min(len(r.message), maxQuerySize)]
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[key]
	for _, other := range queue {
		if other.Header.TID == r.Header.TID && other.addr == r.addr && bytes.Equal(other.message, message) {
			return nil
		}
	}
	// A port's first request always has a place, however many the others have queued.
	if len(queue) > 0 && (len(queue) >= shareOf(s.backlog) || b.queued >= s.backlog) {
		return errQueueFull
	}
	b.queued++
	b.queues[key] = append(queue, &request{
		Header: r.Header, message: slices.Clone(message), asker: asker{addr: r.addr, mask: r.mask, trusted: r.trusted},
		w: r.w, limit: r.limit, background: b, queuedAt: time.Now(),
	})
	if len(queue) == 0 {
		first := b.queues[key][0]
		s.running.Go(func() {
			for next := first; next != nil; next = b.advance(key) {
				s.servePostponed(next, asksNodes)
			}
		})
	}
	return nil
}

// advance removes the first request of a queue, and returns the next or nil.
func (b *background) advance(key queueKey) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queued--
	queue := slices.Delete(b.queues[key], 0, 1)
	if len(queue) == 0 {
		delete(b.queues, key)
		return nil
	}
	b.queues[key] = queue
	return queue[0]
}

func (s *Server) servePostponed(r *request, asksNodes bool) {
	defer func() {
		if r.hasTurn {
			<-r.background.turn
		}
		// The service survives a Subnet that panics on a worker, and so must this.
		if cause := recover(); cause != nil {
			s.service.Config().Logger.Error("SA query panicked", "from", r.addr, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	if !asksNodes { // otherwise newTable takes the turn, once the nodes have answered
		r.takeTurn()
	}
	if s.lifetime.Err() != nil || time.Since(r.queuedAt) > maxQueueTime {
		return
	}
	if err := s.respond(r); err != nil && s.lifetime.Err() == nil {
		s.service.Config().Logger.Warn("SA query not answered", "attribute", r.Header.Attr, "from", r.addr, "error", err)
	}
}
