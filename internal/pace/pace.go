// Package pace decides when to send requests to agents that are slow, and drop
// what they have no room for. It has no clock, goroutine or I/O: it is told the time.
//
//   - A node has at most [Limits.PerNode] requests outstanding, and the fabric
//     [Limits.Total]. A request is outstanding until its last try has ended.
//   - The window grows with prompt answers and shrinks on loss. An overdue
//     request leaves it, so that silent nodes are waited for together.
//   - Nodes take turns. Each gets its requests in the order in which they came.
//   - A probe can land on any node, so probes count as one node and never fly
//     beside other requests. Only overdue requests are exempt from that.
//   - A node that lets two requests time out, and answers nothing sent after
//     them, is not sent the rest of their kind. If they were of two kinds, it is
//     sent none of the rest.
package pace

import (
	"time"

	"github.com/madstack/madstack/internal/ring"
)

// Limits set up a [Policy]. All must be positive.
type Limits struct {
	// PerNode and Total bound the requests outstanding, overdue ones included.
	PerNode, Total int
	// The window begins at FirstWindow, and never exceeds MaxWindow.
	FirstWindow, MaxWindow int
	// Timeout is the wait for each try. An answer that takes longer means that a try was lost.
	Timeout time.Duration
	// MinOverdue is the least time after which a request is overdue.
	MinOverdue time.Duration
}

// A Node tells one agent from the others, by a number or a route of the caller's choice.
type Node struct {
	ID    uint64
	Route string
}

// A Kind groups the requests that a node may ignore while it answers others.
type Kind uint32

// A Destination says where a request lands.
type Destination struct {
	Node Node
	Kind Kind
	// Probe means that the node is not known.
	Probe bool
}

// A Request belongs to a policy from [Policy.Add] until it is done or given up.
type Request[T any] struct {
	Value T

	prev, next *Request[T]
	node       *node[T] // nil for a probe
	kind       Kind
	sequence   sequence
	sent       time.Time
	overdue    bool
}

// A sequence numbers requests in the order in which they were sent, from 1.
type sequence uint64

type node[T any] struct {
	name        Node
	queue       list[T]
	outstanding int
	hasTurn     bool     // it is in Policy.turns
	answered    sequence // the latest request that it has answered
	suspect     bool     // it has ignored a request, and answered none since
	ignored     Kind     // of that request
}

// An Outcome is how a request ended.
type Outcome uint8

// The outcomes.
const (
	Answered  Outcome = iota // with any status
	TimedOut                 // after all its tries
	Withdrawn                // which says nothing about the node
)

// A Policy holds queued requests, and says when each may leave. It is not safe for concurrent use.
type Policy[T any] struct {
	limits     Limits
	window     window
	roundTrips roundTrips

	nodes   map[Node]*node[T] // those with requests
	spare   []*node[T]
	turns   ring.Queue[*node[T]] // those that had work and room when they joined
	probes  list[T]
	probing bool // the prompt requests are probes
	givenUp list[T]

	prompt                        list[T] // in flight and not overdue, oldest first
	queued, inWindow, outstanding int
	latest                        sequence
}

// New returns a policy with nothing queued.
func New[T any](limits Limits) *Policy[T] {
	most := min(limits.MaxWindow, limits.Total)
	return &Policy[T]{limits: limits, window: window{size: min(limits.FirstWindow, most), max: most}, nodes: map[Node]*node[T]{}}
}

// Queued returns how many requests wait for their turn.
func (p *Policy[T]) Queued() int { return p.queued }

// Overdue returns the time after which a request now counts as overdue.
func (p *Policy[T]) Overdue() time.Duration { return p.roundTrips.overdue(&p.limits) }

// Add queues r.
func (p *Policy[T]) Add(r *Request[T], to Destination) {
	p.queued++
	r.node, r.kind = nil, to.Kind
	if to.Probe {
		p.probes.push(r)
		return
	}
	r.node = p.nodeOf(to.Node)
	r.node.queue.push(r)
	p.review(r.node)
}

// Next returns a request to send now, or nil. [Policy.Done] must follow.
func (p *Policy[T]) Next(now time.Time) *Request[T] {
	if p.inWindow >= p.window.size || p.outstanding >= p.limits.Total {
		return nil
	}
	r := p.take()
	if r == nil && p.inWindow == 0 {
		p.probing = !p.probing
		r = p.take()
	}
	if r == nil {
		return nil
	}
	p.queued--
	p.inWindow++
	p.outstanding++
	p.latest++
	r.sequence, r.sent, r.overdue = p.latest, now, false
	p.prompt.push(r)
	return r
}

// take dequeues the next probe, or else the request of the next node that has room.
func (p *Policy[T]) take() *Request[T] {
	if p.probing {
		if p.probes.empty() || p.inWindow >= p.perNode() {
			return nil
		}
		return p.takeProbe()
	}
	for p.turns.Len() > 0 {
		n := p.turns.Pop()
		n.hasTurn = false
		var r *Request[T]
		if p.isReady(n) {
			r = n.queue.pop()
			n.outstanding++
		}
		p.review(n)
		if r != nil {
			return r
		}
	}
	return nil
}

// takeProbe uses the two ends of a long queue in turn. Neighbours in it often lead to the
// same node, where one would wait for the other. A short queue keeps its order, so that
// the first hops of a sweep leave by the lowest ports, as the routes in a snapshot do.
func (p *Policy[T]) takeProbe() *Request[T] {
	const long = 64
	r := p.probes.front
	if p.probes.len > long && p.latest%2 == 0 {
		r = p.probes.back
	}
	p.probes.remove(r)
	return r
}

// perNode is 1 for agents so slow that a request would time out behind another.
func (p *Policy[T]) perNode() int {
	if p.roundTrips.slowest >= p.limits.Timeout/2 {
		return 1
	}
	return p.limits.PerNode
}

// isReady holds a suspect's work back until its other requests have shown whether it is silent.
func (p *Policy[T]) isReady(n *node[T]) bool {
	return !n.queue.empty() && (n.outstanding == 0 || !n.suspect && n.outstanding < p.perNode())
}

// review gives a node a turn if it is ready, and forgets it if it is idle.
func (p *Policy[T]) review(n *node[T]) {
	switch {
	case n.hasTurn:
	case p.isReady(n):
		n.hasTurn = true
		p.turns.Push(n)
	case n.outstanding == 0:
		delete(p.nodes, n.name)
		p.spare = append(p.spare, n)
	}
}

func (p *Policy[T]) nodeOf(name Node) *node[T] {
	n := p.nodes[name]
	if n != nil {
		return n
	}
	if last := len(p.spare) - 1; last >= 0 {
		n, p.spare = p.spare[last], p.spare[:last]
	} else {
		n = new(node[T])
	}
	*n = node[T]{name: name}
	p.nodes[name] = n
	return n
}

// Deadline returns when [Policy.Expire] may next let a request leave, if ever.
func (p *Policy[T]) Deadline() (time.Time, bool) {
	if p.prompt.empty() || p.queued == 0 {
		return time.Time{}, false
	}
	return p.prompt.front.sent.Add(p.Overdue()), true
}

// Expire takes the requests that are overdue out of the window.
func (p *Policy[T]) Expire(now time.Time) {
	for overdue := p.Overdue(); !p.prompt.empty() && now.Sub(p.prompt.front.sent) >= overdue; {
		p.prompt.pop().overdue = true
		p.inWindow--
	}
}

// Done ends a request that [Policy.Next] returned. A timeout may give up others: see [Policy.GivenUp].
func (p *Policy[T]) Done(r *Request[T], outcome Outcome, now time.Time) {
	switch took := now.Sub(r.sent); {
	case outcome == Withdrawn:
	case outcome == TimedOut || took >= p.limits.Timeout:
		p.window.shrink(r.sequence, p.latest)
	default:
		p.roundTrips.observe(took)
		// A window that is not used has not shown that it could be wider.
		if !r.overdue && 2*p.inWindow >= p.window.size {
			p.window.grow()
		}
	}
	p.outstanding--
	if !r.overdue {
		p.prompt.remove(r)
		p.inWindow--
	}
	n := r.node
	if n == nil {
		return
	}
	n.outstanding--
	switch {
	case outcome == Answered:
		n.answered, n.suspect = max(n.answered, r.sequence), false
	case outcome == TimedOut && n.answered < r.sequence:
		if n.suspect {
			p.giveUp(&n.queue, func(k Kind) bool { return k == r.kind || n.ignored != r.kind })
		}
		n.suspect, n.ignored = true, r.kind
	}
	p.review(n)
}

// GiveUpAll gives up every request that is queued.
func (p *Policy[T]) GiveUpAll() {
	all := func(Kind) bool { return true }
	p.giveUp(&p.probes, all)
	for _, n := range p.nodes {
		p.giveUp(&n.queue, all)
	}
}

func (p *Policy[T]) giveUp(queue *list[T], hopeless func(Kind) bool) {
	for r := queue.front; r != nil; {
		next := r.next
		if hopeless(r.kind) {
			queue.remove(r)
			p.givenUp.push(r)
			p.queued--
		}
		r = next
	}
}

// GivenUp returns a request that will never be sent, or nil.
func (p *Policy[T]) GivenUp() *Request[T] {
	if p.givenUp.empty() {
		return nil
	}
	return p.givenUp.pop()
}
