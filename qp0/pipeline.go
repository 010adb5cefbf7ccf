package qp0

import (
	"context"
	"time"

	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// DefaultWindow is the window with which a [Pipeline] starts.
const DefaultWindow = 8

// SMPs travel on VL15, which has no flow control, so a switch that is sent too many at once drops them.
const (
	maxPerNode     = 2
	maxOutstanding = 128
)

// PipelineConfig sets up a [Pipeline].
type PipelineConfig struct {
	// Window is the most that the window grows to: the service's Window by default.
	Window int
	// Overdue is the least time that an SMP keeps its place in the window: a
	// twentieth of the timeout by default. It keeps it longer if answers are slow.
	Overdue time.Duration
}

// A Pipeline keeps many SMPs in flight from one goroutine. Each carries a tag
// of type T, which comes back with its result.
//
// It is gentle with switches. A target has at most 2 SMPs outstanding, which
// leave in the order in which they were queued, and all targets together 128.
// Use one [Target] for each node: two routes to a node count as two nodes. The
// window starts at [DefaultWindow], grows while answers are prompt and shrinks
// on loss. An overdue SMP leaves it, so silent nodes are waited for together.
//
// If a target lets two SMPs time out and answers nothing sent after them, those
// queued for it fail with [mad.ErrTimeout] too: only those for the same attribute,
// if both were for one. All SMPs fail if nothing answers any more, not even the local port.
type Pipeline[T any] struct {
	client *Client
	calls  *paced.Pipeline[pending[T]]
	// These spare each SMP an allocation, as both are reached through interfaces.
	smp [mad.Size]byte
	tag *T // a pointer, so that a Pipeline is comparable whatever T is
}

type pending[T any] struct {
	tag      T
	target   Target
	method   mad.Method
	attr     mad.AttrID
	modifier uint32
	data     [DataSize]byte
	invalid  error
}

// A Result is the outcome of one SMP of a [Pipeline]. It holds nothing to release.
type Result[T any] struct {
	Tag T
	// Data is the attribute, for its Decode method.
	Data [DataSize]byte
	Err  error
}

// NewPipeline returns an empty pipeline. Close it if it is left with requests in it.
func NewPipeline[T any](c *Client, config PipelineConfig) *Pipeline[T] {
	if config.Window <= 0 {
		config.Window = c.service.Config().Window
	}
	p := &Pipeline[T]{client: c, tag: new(T)}
	_, sweeps := any(p.tag).(paced.Tag)
	p.calls = paced.New(c.service, paced.Config[pending[T]]{
		Policy: c.config.Policy,
		Limits: pace.Limits{
			PerNode: maxPerNode, Total: maxOutstanding,
			FirstWindow: DefaultWindow, MaxWindow: config.Window, MinOverdue: config.Overdue,
		},
		Encode:     p.encode,
		EncodePing: p.encodePing,
		AlwaysPing: sweeps, // which must not take a silent fabric for a few gaps
	})
	return p
}

// Get queues a read, and never waits.
func (p *Pipeline[T]) Get(target Target, id mad.AttrID, modifier uint32, tag T) {
	p.submit(pending[T]{tag: tag, target: target, method: mad.Get, attr: id, modifier: modifier})
}

// Set queues a write of a copy of attribute, and never waits.
func (p *Pipeline[T]) Set(target Target, attribute wire.Attribute, modifier uint32, tag T) {
	smp := pending[T]{tag: tag, target: target, method: mad.Set, attr: attribute.AttrID(), modifier: modifier, invalid: fits(attribute)}
	if smp.invalid == nil {
		clear(p.smp[:])
		attribute.Put(p.smp[dataAt:])
		copy(smp.data[:], p.smp[dataAt:])
	}
	p.submit(smp)
}

func (p *Pipeline[T]) submit(smp pending[T]) {
	to := pace.Destination{Node: pace.Node{ID: uint64(smp.target.LID)}, Kind: pace.Kind(smp.method)<<16 | pace.Kind(smp.attr)}
	*p.tag = smp.tag
	if tag, ok := any(p.tag).(paced.Tag); ok {
		node, known := tag.Node()
		to.Node, to.Probe = node, !known
	} else if smp.target.LID == 0 {
		to.Node.Route = smp.target.Path.exits
	}
	p.calls.Submit(smp, to)
}

func (p *Pipeline[T]) encode(smp *pending[T], into *[mad.Size]byte) (to mad.Addr, _ error) {
	if tag, ok := any(&smp.tag).(paced.Tag); ok && tag.Obsolete() {
		smp.invalid = paced.ErrObsolete
	}
	if smp.invalid == nil {
		copy(into[dataAt:], smp.data[:])
		to, smp.invalid = p.client.encode(into, smp.method, smp.target, smp.attr, smp.modifier)
	}
	return to, smp.invalid
}

func (p *Pipeline[T]) encodePing(answered *pending[T], into *[mad.Size]byte) (mad.Addr, error) {
	var target Target
	if answered != nil {
		target = answered.target
	}
	return p.client.encode(into, mad.Get, target, wire.AttrNodeInfo, 0)
}

// Len returns how many SMPs have not yet come out of [Pipeline.Next].
func (p *Pipeline[T]) Len() int { return p.calls.Len() }

// Next waits for an SMP to complete, in any order, and returns false when none is left.
func (p *Pipeline[T]) Next(ctx context.Context) (Result[T], bool) {
	done, ok := p.calls.Next(ctx)
	result := Result[T]{Tag: done.Tag.tag, Err: done.Tag.invalid}
	switch {
	case !ok || result.Err != nil:
	case done.Err != nil:
		result.Err = p.client.describe(done.Tag.target, done.Err)
	default:
		copy(result.Data[:], done.Response.Bytes()[dataAt:])
		done.Response.Release()
	}
	return result, ok
}

// Close cancels the SMPs that are left. It never fails.
func (p *Pipeline[T]) Close() error {
	p.calls.Close()
	return nil
}
