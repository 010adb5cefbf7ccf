package mad

import (
	"cmp"
	"context"
	"time"

	"github.com/madstack/madstack/internal/ring"
)

// PipelineConfig sets up a [Pipeline]. A zero field takes the service's [Config].
type PipelineConfig struct {
	Policy Policy
	// Window is how many requests are in flight at once.
	Window int
	// Overdue, if set, is how long a request keeps its place in the window. It
	// then goes on waiting and retrying outside, so that silent peers do not
	// queue behind each other.
	Overdue time.Duration
}

// A Pipeline keeps many requests in flight from one goroutine, with no
// allocation for each. Every request carries a tag of type T, which comes back
// with its result. A Pipeline is not safe for concurrent use.
type Pipeline[T any] struct {
	service  *Service
	config   PipelineConfig
	from     *provenance
	wake     signal
	finished ring.Queue[*call] // under the engine's lock

	entries     []entry[T]
	spare       []*call
	waiting     ring.Queue[*call] // submitted, and not yet started
	collected   ring.Queue[*call]
	outstanding int // started, and not yet collected

	inWindow int
	places   ring.Queue[place] // in the window, oldest first; only with Overdue
	timer    *time.Timer
}

// A place is one use of an entry.
type place struct {
	entry int
	since time.Time
}

type entry[T any] struct {
	call     *call
	tag      T
	invalid  error
	inWindow bool
}

// A Result is the outcome of one request of a [Pipeline].
type Result[T any] struct {
	Tag T
	// Response is the caller's to release, unless Err is set.
	Response Buf
	// Err is what [Service.Do] would have returned.
	Err error
}

// NewPipeline returns an empty pipeline on s.
func NewPipeline[T any](s *Service, config PipelineConfig) *Pipeline[T] {
	config.Policy, config.Window = s.resolve(&config.Policy), positiveOr(config.Window, s.config.Window)
	return &Pipeline[T]{service: s, config: config, from: s.pool.provenanceOf(heldByPipeline), wake: newSignal()}
}

// Submit queues a copy of a request, and never waits. Requests leave in order
// and in batches, from within [Pipeline.Next], as the window has room. To bound
// memory, submit while [Pipeline.Len] is below a few windows.
func (p *Pipeline[T]) Submit(to Addr, request []byte, tag T) {
	if len(p.spare) == 0 {
		c := newCall(p.wake)
		c.body.from = p.from
		c.policy, c.finished, c.tag = p.config.Policy, &p.finished, len(p.entries)
		p.entries, p.spare = append(p.entries, entry[T]{call: c}), append(p.spare, c)
	}
	c := pop(&p.spare)
	e := &p.entries[c.tag]
	e.invalid = c.prepare(to, request, true)
	e.tag = tag
	p.waiting.Push(c)
}

// Len returns how many submitted requests have not yet come out of [Pipeline.Next].
func (p *Pipeline[T]) Len() int { return p.waiting.Len() + p.outstanding + p.collected.Len() }

// Window returns how many requests the pipeline keeps in flight.
func (p *Pipeline[T]) Window() int { return p.config.Window }

// Next waits for a request to complete, in any order, and returns false when
// none is left. Each comes out exactly once: if ctx ends, those that were still
// pending come out with its error.
func (p *Pipeline[T]) Next(ctx context.Context) (Result[T], bool) {
	if p.Wait(ctx, nil) == 0 {
		return Result[T]{}, false
	}
	c := p.collected.Pop()
	response, err := c.result(p.service.pool)
	p.spare = append(p.spare, c)
	return Result[T]{p.entries[c.tag].tag, response, err}, true
}

// Wait is the waiting half of [Pipeline.Next], for a caller with deadlines of
// its own. It sends what fits the window, and returns how many results Next can
// then give at once. That is 0 only if the pipeline is empty, or wake delivered first.
func (p *Pipeline[T]) Wait(ctx context.Context, wake <-chan time.Time) int {
	for woken := false; p.Len() > 0 && p.collected.Len() == 0; {
		p.exchange(cancellation(ctx))
		if p.collected.Len() > 0 || woken {
			break
		}
		select {
		case <-p.wake:
		case <-p.nextOverdue():
		case <-ctx.Done():
		case <-wake:
			woken = true
		}
	}
	return p.collected.Len()
}

// exchange collects what has finished and starts what fits the window, under
// one lock. Given an error, it ends every request with it.
func (p *Pipeline[T]) exchange(cancelled error) {
	e := p.service.lock()
	defer e.unlock()
	if cancelled != nil {
		for _, entry := range p.entries {
			e.finish(entry.call, cancelled)
		}
	}
	for p.finished.Len() > 0 {
		c := p.finished.Pop()
		e.collect(c)
		p.leaveWindow(c.tag)
		p.collected.Push(c)
		p.outstanding--
	}
	p.evictOverdue(e.now)
	for p.waiting.Len() > 0 && (p.inWindow < p.config.Window || cancelled != nil) {
		c := p.waiting.Pop()
		p.outstanding++
		p.inWindow++
		p.entries[c.tag].inWindow = true
		if p.config.Overdue > 0 {
			p.places.Push(place{c.tag, e.now})
		}
		e.start(c, cmp.Or(cancelled, p.entries[c.tag].invalid))
	}
}

func (p *Pipeline[T]) leaveWindow(index int) {
	if entry := &p.entries[index]; entry.inWindow {
		entry.inWindow = false
		p.inWindow--
	}
}

func (p *Pipeline[T]) evictOverdue(now time.Time) {
	for ; p.places.Len() > 0; p.places.Discard() {
		oldest := p.places.Front()
		entry := &p.entries[oldest.entry]
		if !entry.inWindow || !entry.call.started.Equal(oldest.since) {
			continue
		}
		if now.Sub(oldest.since) < p.config.Overdue {
			return
		}
		p.leaveWindow(oldest.entry)
	}
}

// nextOverdue fires when a waiting request can take the place of an overdue one.
func (p *Pipeline[T]) nextOverdue() <-chan time.Time {
	if p.places.Len() == 0 || p.waiting.Len() == 0 {
		return nil
	}
	wait := p.config.Overdue - time.Since(p.places.Front().since)
	if p.timer == nil {
		p.timer = time.NewTimer(wait)
	} else {
		p.timer.Reset(wait)
	}
	return p.timer.C
}

// Close cancels the requests that are left, and frees their responses. The
// pipeline is then empty, and may be used again. Close never fails.
func (p *Pipeline[T]) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for result, ok := p.Next(ctx); ok; result, ok = p.Next(ctx) {
		if result.Err == nil {
			result.Response.Release()
		}
	}
	return nil
}
