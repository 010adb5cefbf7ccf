package sm

import (
	"context"
	"errors"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A call is what an SMP is about, and what to do with its answer.
type call struct {
	port *snapshot.Port
	// answer, if set, receives the attribute.
	answer wire.Attribute
	// refused, if set, is offered the SMP's error, and reports whether it dealt with it.
	refused func(*snapshot.Port, error) bool
	// done, if set, is called after a success.
	done func()
}

// Node implements paced.Tag.
func (c call) Node() (pace.Node, bool) { return pace.Node{ID: uint64(c.port.Node.Info.NodeGUID)}, true }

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
	// check, if set, is called before any SMP can leave. Its error ends the batch.
	check func() error

	sent     uint32
	failures []snapshot.Gap
	failed   map[*snapshot.Port]bool
	fatal    error
}

func newBatch(ctx context.Context, client *qp0.Client, window int) *batch {
	pipeline := qp0.NewPipeline[call](client, qp0.PipelineConfig{Window: window})
	return &batch{ctx: ctx, pipeline: pipeline, failed: map[*snapshot.Port]bool{}}
}

func (b *batch) get(c call, modifier uint32) {
	if b.admit(c.port) {
		b.pipeline.Get(c.port.Target(), c.answer.AttrID(), modifier, c)
	}
}

func (b *batch) set(c call, value wire.Attribute, modifier uint32) {
	if b.admit(c.port) {
		b.pipeline.Set(c.port.Target(), value, modifier, c)
	}
}

// admit makes room for an SMP, and reports whether it is worth sending.
func (b *batch) admit(port *snapshot.Port) bool {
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

// outcome returns the error that ended the batch, or else the ports that failed.
func (b *batch) outcome() ([]snapshot.Gap, error) {
	if b.fatal != nil {
		return nil, b.fatal
	}
	return b.failures, nil
}

func (b *batch) drainTo(pending int) {
	for b.passesCheck() && b.pipeline.Len() > pending {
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
		case paced.EndsSweep(b.ctx, err):
			b.fatal = err
		case c.refused == nil || !c.refused(c.port, err):
			b.fail(c.port, err)
		}
	}
}

// passesCheck withdraws the SMPs that are left if the check fails.
func (b *batch) passesCheck() bool {
	if b.check == nil {
		return true
	}
	err := b.check()
	if err != nil {
		b.fatal = errors.Join(err, b.pipeline.Close())
	}
	return err == nil
}

func (b *batch) fail(port *snapshot.Port, err error) {
	if !b.failed[port] {
		b.failed[port], b.failures = true, append(b.failures, snapshot.Gap{Port: port, Err: err})
	}
}
