package mad

import (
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
	service *Service
	config  PipelineConfig
	group   group

	entries     []entry[T]
	spare       []*call
	waiting     ring.Queue[*call] // submitted, and not yet started
	collected   ring.Queue[*call]
	outstanding int // started, and not yet collected
}

type entry[T any] struct {
	call    *call
	tag     T
	invalid error
}

// A Result is the outcome of one request of a [Pipeline].
type Result[T any] struct {
	Tag T
	// Response is the caller's to release, unless Err is set.
	Response Buf
	// Err is what [Service.Do] would have returned.
	Err error
}

// A group is the part of a pipeline that the service's lock guards.
type group struct {
	overdueAfter time.Duration
	wake         signal
	inWindow     int
	complete     ring.Queue[*call]
}

func (g *group) add(c *call) {
	if !c.overdue {
		g.inWindow--
	}
	if g.complete.Push(c); g.complete.Len() == 1 {
		g.wake.raise()
	}
}

func (g *group) markOverdue(c *call) {
	if !c.overdue {
		c.overdue = true
		g.inWindow--
		g.wake.raise()
	}
}

// NewPipeline returns an empty pipeline on s.
func NewPipeline[T any](s *Service, config PipelineConfig) *Pipeline[T] {
	config.Policy, config.Window = s.resolve(&config.Policy), positiveOr(config.Window, s.config.Window)
	return &Pipeline[T]{service: s, config: config, group: group{overdueAfter: config.Overdue, wake: newSignal()}}
}

// Submit queues a copy of a request, and never waits. Requests leave in order
// and in batches, from within [Pipeline.Next], as the window has room. To bound
// memory, submit while [Pipeline.Len] is below a few windows.
func (p *Pipeline[T]) Submit(to Addr, request []byte, tag T) {
	if len(p.spare) == 0 {
		c := newCall()
		c.policy, c.group, c.tag = p.config.Policy, &p.group, len(p.entries)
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
	if p.Len() == 0 {
		return Result[T]{}, false
	}
	for p.collected.Len() == 0 {
		err := cancellation(ctx)
		if p.exchange(err); p.collected.Len() > 0 {
			break
		}
		cancelled := ctx.Done()
		if err != nil {
			cancelled = nil // only the transport is left to wait for
		}
		select {
		case <-p.group.wake:
		case <-cancelled:
		}
	}
	c := p.collected.Pop()
	response, err := c.result(p.service.pool)
	p.spare = append(p.spare, c)
	return Result[T]{p.entries[c.tag].tag, response, err}, true
}

// exchange starts what fits the window and collects what is complete, under one lock.
// Given an error, it ends every request with it.
func (p *Pipeline[T]) exchange(cancelled error) {
	s, g := p.service, &p.group
	s.lock()
	defer s.mu.Unlock()
	if cancelled != nil {
		for _, e := range p.entries {
			if e.call.state != callIdle {
				s.finish(e.call, cancelled)
			}
		}
	}
	for p.waiting.Len() > 0 && (g.inWindow < p.config.Window || cancelled != nil) {
		c := p.waiting.Pop()
		g.inWindow++
		p.outstanding++
		if cancelled != nil {
			s.start(c, cancelled)
		} else {
			s.start(c, p.entries[c.tag].invalid)
		}
	}
	for g.complete.Len() > 0 {
		c := g.complete.Pop()
		s.collect(c)
		p.collected.Push(c)
		p.outstanding--
	}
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
