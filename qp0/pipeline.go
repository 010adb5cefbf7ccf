package qp0

import (
	"cmp"
	"context"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// DefaultWindow is gentle on real switches: SMPs travel on VL15, which has no
// flow control, so a switch that is sent too many at once drops them.
const DefaultWindow = 8

// PipelineConfig sets up a [Pipeline].
type PipelineConfig struct {
	// Window is how many SMPs are in flight at once: [DefaultWindow] by default.
	Window int
	// Overdue is how long an SMP keeps its place in the window, so that silent
	// nodes do not queue behind each other: a twentieth of the timeout by default.
	Overdue time.Duration
}

// A Pipeline keeps many SMPs in flight from one goroutine. Each carries a tag
// of type T, which comes back with its result. See [mad.Pipeline].
type Pipeline[T any] struct {
	client *Client
	calls  *mad.Pipeline[pending[T]]
	smp    [mad.Size]byte
}

type pending[T any] struct {
	tag     T
	target  Target
	invalid error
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
		config.Window = DefaultWindow
	}
	if config.Overdue <= 0 {
		config.Overdue = cmp.Or(c.config.Policy.Timeout, c.service.Config().Timeout) / 20
	}
	calls := mad.PipelineConfig{Policy: c.config.Policy, Window: config.Window, Overdue: config.Overdue}
	return &Pipeline[T]{client: c, calls: mad.NewPipeline[pending[T]](c.service, calls)}
}

// Get queues a read, and never waits.
func (p *Pipeline[T]) Get(target Target, id mad.AttrID, modifier uint32, tag T) {
	p.smp = [mad.Size]byte{}
	p.submit(mad.Get, target, id, modifier, tag)
}

// Set queues a write of a copy of attribute, and never waits.
func (p *Pipeline[T]) Set(target Target, attribute wire.Attribute, modifier uint32, tag T) {
	p.smp = [mad.Size]byte{}
	if err := fits(attribute); err != nil {
		p.calls.Submit(mad.Addr{}, p.smp[:], pending[T]{tag, target, err})
		return
	}
	putData(&p.smp, attribute)
	p.submit(mad.Set, target, attribute.AttrID(), modifier, tag)
}

func (p *Pipeline[T]) submit(method mad.Method, target Target, id mad.AttrID, modifier uint32, tag T) {
	// An SMP that could not be encoded has no header, so the service refuses it in its turn.
	to, err := p.client.encode(&p.smp, method, target, id, modifier)
	p.calls.Submit(to, p.smp[:], pending[T]{tag, target, err})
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
func (p *Pipeline[T]) Close() error { return p.calls.Close() }
