// Package paced runs a [mad.Pipeline] by the rules of package pace.
package paced

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
)

const (
	// By default no request is overdue before this fraction of its timeout.
	overdueDivisor = 20
	// A ping follows a whole cycle of silence, so its tries share one timeout.
	pingTries      = 4
	minPingTimeout = 100 * time.Millisecond
)

var (
	// ErrFabricSilent ends every request of a pipeline when not even the local port answers.
	ErrFabricSilent = errors.New("the fabric has stopped answering, and so has the local port")
	// ErrObsolete ends a request that was no longer needed when its turn came.
	ErrObsolete = errors.New("no longer needed")
)

// A Tag of a qp0.Pipeline knows more about its SMP than the target tells.
type Tag interface {
	// Node returns the node on which the SMP lands, by any route, or false if that is not known.
	Node() (pace.Node, bool)
	// Obsolete reports whether the SMP need no longer be sent.
	Obsolete() bool
}

// Config sets up a [Pipeline].
type Config[T any] struct {
	// Policy is as for the service, whose settings fill in its zero fields.
	Policy mad.Policy
	// Limits takes its Timeout from Policy. MinOverdue is a twentieth of that by default.
	Limits pace.Limits
	// Encode writes a request into a zeroed MAD when its turn comes. An error becomes its result.
	Encode func(request *T, into *[mad.Size]byte) (mad.Addr, error)
	// EncodePing writes a harmless request to the node that answered a request,
	// or to the local port if that is nil. Pings tell silent nodes from a silent fabric.
	EncodePing func(answered *T, into *[mad.Size]byte) (mad.Addr, error)
	// AlwaysPing has them sent even if finding the fabric silent would save no time.
	AlwaysPing bool
}

// A Pipeline queues any number of requests, and sends each when the policy
// allows. It is not safe for concurrent use.
type Pipeline[T any] struct {
	service *mad.Service
	config  Config[T]
	policy  *pace.Policy[T]
	calls   *mad.Pipeline[*pace.Request[T]]

	results      ring.Queue[mad.Result[*pace.Request[T]]]
	spare        []*pace.Request[T]
	answers      int
	lastAnswered T
	lastHeard    time.Time // of an answer, also to a ping
	timer        *time.Timer
	scratch      [mad.Size]byte
}

// New returns an empty pipeline on service.
func New[T any](service *mad.Service, config Config[T]) *Pipeline[T] {
	policy, limits := &config.Policy, &config.Limits
	if policy.Timeout <= 0 {
		policy.Timeout = service.Config().Timeout
	}
	if policy.Tries <= 0 {
		policy.Tries = service.Config().Tries
	}
	limits.Timeout = policy.Timeout
	if limits.MinOverdue <= 0 {
		limits.MinOverdue = max(policy.Timeout/overdueDivisor, 1)
	}
	return &Pipeline[T]{
		service: service, config: config, policy: pace.New[T](*limits),
		calls: mad.NewPipeline[*pace.Request[T]](service, mad.PipelineConfig{Policy: *policy, Window: limits.Total}),
	}
}

// Submit queues a request, and never waits.
func (p *Pipeline[T]) Submit(request T, to pace.Destination) {
	var r *pace.Request[T]
	if last := len(p.spare) - 1; last >= 0 {
		r, p.spare = p.spare[last], p.spare[:last]
	} else {
		r = new(pace.Request[T])
	}
	r.Value = request
	p.policy.Add(r, to)
}

// Len returns how many requests have not yet come out of [Pipeline.Next].
func (p *Pipeline[T]) Len() int { return p.policy.Queued() + p.calls.Len() + p.results.Len() }

// Next is as [mad.Pipeline.Next].
func (p *Pipeline[T]) Next(ctx context.Context) (mad.Result[T], bool) {
	if p.Len() == 0 {
		return mad.Result[T]{}, false
	}
	for p.results.Len() == 0 {
		now := time.Now()
		p.send(now)
		if p.results.Len() == 0 {
			p.receive(ctx, now)
		}
	}
	done := p.results.Pop()
	p.spare = append(p.spare, done.Tag)
	return mad.Result[T]{Tag: done.Tag.Value, Response: done.Response, Err: done.Err}, true
}

// send submits all that may leave.
func (p *Pipeline[T]) send(now time.Time) {
	for r := p.policy.Next(now); r != nil; r = p.policy.Next(now) {
		clear(p.scratch[:])
		if to, err := p.config.Encode(&r.Value, &p.scratch); err == nil {
			p.calls.Submit(to, p.scratch[:], r)
		} else {
			p.policy.Done(r, pace.Withdrawn, now)
			p.fail(r, err)
		}
	}
}

// receive waits until requests have ended or are overdue, and tells the policy.
func (p *Pipeline[T]) receive(ctx context.Context, now time.Time) {
	ended := p.calls.Wait(ctx, p.alarm(now))
	now = time.Now()
	var silence error
	for range ended {
		done, _ := p.calls.Next(ctx)
		outcome := outcomeOf(done.Err)
		p.policy.Done(done.Tag, outcome, now)
		p.results.Push(done)
		switch outcome {
		case pace.Answered:
			p.answers++
			p.lastHeard, p.lastAnswered, silence = now, done.Tag.Value, nil
		case pace.TimedOut:
			if p.doubtsFabric(now) {
				silence = done.Err
			}
			p.failGivenUp(fmt.Errorf("not sent, because the node ignored the requests before it: %w", done.Err))
		case pace.Withdrawn:
		}
	}
	p.policy.Expire(now)
	if silence != nil && !p.ping(ctx) {
		p.failAsSilent(fmt.Errorf("%w: %w", ErrFabricSilent, silence))
	}
}

// alarm returns a channel that delivers at the policy's deadline, or nil if it has none.
func (p *Pipeline[T]) alarm(now time.Time) <-chan time.Time {
	deadline, ok := p.policy.Deadline()
	switch {
	case !ok:
		return nil
	case p.timer == nil:
		p.timer = time.NewTimer(deadline.Sub(now))
	default:
		p.timer.Reset(deadline.Sub(now))
	}
	return p.timer.C
}

func outcomeOf(err error) pace.Outcome {
	if err == nil {
		return pace.Answered
	}
	if _, refused := errors.AsType[*mad.StatusError](err); refused {
		return pace.Answered
	}
	if errors.Is(err, mad.ErrTimeout) {
		return pace.TimedOut
	}
	return pace.Withdrawn
}

// doubtsFabric reports whether a timeout is a reason to ping: nothing has
// answered for half a cycle, and work is queued or most of it is unanswered.
func (p *Pipeline[T]) doubtsFabric(now time.Time) bool {
	quiet := now.Sub(p.lastHeard)/time.Duration(p.config.Policy.Tries) >= p.config.Policy.Timeout/2
	matters := p.policy.Queued() > 0 || p.calls.Len() > p.answers
	return quiet && (matters || p.config.AlwaysPing)
}

// ping reports false if the local port is silent, and so is the node that answered last.
func (p *Pipeline[T]) ping(ctx context.Context) bool {
	timeout := max(p.config.Policy.Timeout/pingTries, p.policy.Overdue(), minPingTimeout)
	pings := mad.NewPipeline[struct{}](p.service, mad.PipelineConfig{Policy: mad.Policy{Timeout: timeout, Tries: pingTries}, Window: 3})
	defer pings.Close()
	// A lost SMP to the local port gets no timeout report, so its tries take twice
	// as long. The port is asked twice at once instead, and for no longer than others.
	limited, cancel := context.WithTimeout(ctx, pingTries*timeout)
	defer cancel()
	asked := []*T{nil, nil}
	if p.answers > 0 {
		asked = append(asked, &p.lastAnswered)
	}
	for _, answered := range asked {
		clear(p.scratch[:])
		to, err := p.config.EncodePing(answered, &p.scratch)
		if err != nil {
			return true // only silence counts against the fabric
		}
		pings.Submit(to, p.scratch[:], struct{}{})
	}
	for done, ok := pings.Next(limited); ok; done, ok = pings.Next(limited) {
		if done.Err == nil {
			done.Response.Release()
		}
		silent := errors.Is(done.Err, mad.ErrTimeout) || errors.Is(done.Err, context.DeadlineExceeded)
		if !silent || ctx.Err() != nil {
			p.lastHeard = time.Now()
			return true
		}
	}
	return false
}

// failAsSilent ends every request with err, also those that have just timed out.
func (p *Pipeline[T]) failAsSilent(err error) {
	for range p.results.Len() {
		done := p.results.Pop()
		if errors.Is(done.Err, mad.ErrTimeout) {
			done.Err = err
		}
		p.results.Push(done)
	}
	p.failAll(err)
}

// failAll ends with err every request that is queued or in flight.
func (p *Pipeline[T]) failAll(err error) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for done, ok := p.calls.Next(ctx); ok; done, ok = p.calls.Next(ctx) {
		if errors.Is(done.Err, context.Canceled) {
			done.Err = err
		}
		p.policy.Done(done.Tag, pace.Withdrawn, time.Time{})
		p.results.Push(done)
	}
	p.policy.GiveUpAll()
	p.failGivenUp(err)
}

func (p *Pipeline[T]) failGivenUp(err error) {
	for r := p.policy.GivenUp(); r != nil; r = p.policy.GivenUp() {
		p.fail(r, err)
	}
}

func (p *Pipeline[T]) fail(r *pace.Request[T], err error) {
	p.results.Push(mad.Result[*pace.Request[T]]{Tag: r, Err: err})
}

// Close cancels the requests that are left, and frees their responses. The pipeline may be used again.
func (p *Pipeline[T]) Close() {
	p.failAll(context.Canceled)
	for p.results.Len() > 0 {
		if done := p.results.Pop(); done.Err == nil {
			done.Response.Release()
		}
	}
}
