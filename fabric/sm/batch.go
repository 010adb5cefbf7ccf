package sm

import (
	"context"

	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/internal/sweep"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A call is what an SMP is about, and what to do with its answer.
type call struct {
	port *sweep.Port
	attr mad.AttrID
	// answer, if set, receives the attribute.
	answer wire.Attribute
	// refused, if set, is offered the SMP's error, and reports whether it dealt with it.
	refused func(*sweep.Port, error) bool
	// done, if set, is called after a success.
	done func()
}

// Node implements paced.Tag.
func (c call) Node() (pace.Node, bool) { return c.port.Node.Agent(), true }

// Obsolete implements paced.Tag.
func (call) Obsolete() bool { return false }

var _ paced.Tag = call{}

// backlog is how many SMPs a batch holds: all ports of 64 switches, which fill the widest window.
const backlog = 4096

// A batch pipelines any number of SMPs in bounded memory. It keeps the first
// failure of each port, and sends that port nothing more.
type batch struct {
	ctx      context.Context
	pipeline *qp0.Pipeline[call]

	sent     uint32
	failures []sweep.Gap
	failed   map[*sweep.Port]bool
	fatal    error
}

func newBatch(ctx context.Context, client *qp0.Client, window int) *batch {
	pipeline := qp0.NewPipeline[call](client, qp0.PipelineConfig{Window: window})
	return &batch{ctx: ctx, pipeline: pipeline, failed: map[*sweep.Port]bool{}}
}

func (b *batch) get(c call, modifier uint32) {
	if c.attr = c.answer.AttrID(); b.admit(c.port) {
		b.pipeline.Get(c.port.Target(), c.attr, modifier, c)
	}
}

func (b *batch) set(c call, value wire.Attribute, modifier uint32) {
	if c.attr = value.AttrID(); b.admit(c.port) {
		b.pipeline.Set(c.port.Target(), value, modifier, c)
	}
}

// admit makes room for an SMP, and reports whether it is worth sending.
func (b *batch) admit(port *sweep.Port) bool {
	b.drainTo(backlog - 1)
	if b.fatal != nil || b.failed[port] {
		return false
	}
	b.sent++
	return true
}

// wait completes every SMP, and reports whether all have succeeded.
func (b *batch) wait() bool {
	b.drainTo(0)
	return b.fatal == nil && len(b.failures) == 0
}

func (b *batch) drainTo(pending int) {
	for b.pipeline.Len() > pending {
		result, _ := b.pipeline.Next(b.ctx)
		c, err := result.Tag, result.Err
		if err == nil && c.answer != nil {
			data := result.Data // a copy, so that only results with an answer escape to the heap
			err = c.answer.Decode(data[:])
		}
		switch {
		case err == nil:
			if c.done != nil {
				c.done()
			}
		case sweep.EndsSweep(b.ctx, err):
			b.fatal = err
		case c.refused == nil || !c.refused(c.port, err):
			b.fail(c.port, c.attr, err)
		}
	}
}

func (b *batch) fail(port *sweep.Port, attr mad.AttrID, err error) {
	if !b.failed[port] {
		b.failed[port], b.failures = true, append(b.failures, sweep.Gap{Port: port, Attr: attr, Err: err})
	}
}
