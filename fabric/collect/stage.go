package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

const (
	// backlog is how many SMPs a stage queues. It fills the widest window, and bounds memory.
	backlog = 4096
	// maxTimeouts is how many SMPs in a row a node may ignore before a stage asks it nothing more.
	maxTimeouts = 2
)

var errNotAsked = fmt.Errorf("not sent, because the node ignored the requests before it: %w", mad.ErrTimeout)

// everyPort yields every port of s, port 0 of a switch too.
func everyPort(s *snapshot.Snapshot) iter.Seq[*snapshot.Port] {
	return func(yield func(*snapshot.Port) bool) {
		for _, n := range s.Nodes {
			for number := range n.Ports {
				if p := n.Port(number); p != nil && !yield(p) {
					return
				}
			}
		}
	}
}

func interpret(s *snapshot.Snapshot) {
	for p := range everyPort(s) {
		p.Interpret()
	}
}

// beginStage forgets that a part was read, and what it lacked.
func beginStage(s *snapshot.Snapshot, part snapshot.Parts, item snapshot.Item) {
	s.Parts &^= part
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Missing == item })
}

func endStage(s *snapshot.Snapshot, part snapshot.Parts) {
	s.Parts, s.End = s.Parts|part, time.Now()
	sortGaps(s)
}

func sortGaps(s *snapshot.Snapshot) {
	slices.SortStableFunc(s.Gaps, func(a, b snapshot.Gap) int {
		return cmp.Or(a.Port.Compare(b.Port), cmp.Compare(a.Missing, b.Missing))
	})
}

// silentNodes returns the nodes that have ignored two kinds of SMP, or a whole forwarding
// table. A stopped manager says nothing about its node, whose agent is another program.
func silentNodes(s *snapshot.Snapshot) map[*snapshot.Node]bool {
	silent, ignored := map[*snapshot.Node]bool{}, map[*snapshot.Node]snapshot.Item{}
	for _, gap := range s.Gaps {
		n, item := gap.Port.Node, gap.Missing
		if !errors.Is(gap.Err, mad.ErrTimeout) || item == snapshot.ItemNeighbour || item == snapshot.ItemManager || item == snapshot.ItemCounters || item == snapshot.ItemRegister {
			continue
		}
		if other, ok := ignored[n]; ok && other != item || item == snapshot.ItemForwarding && n.Forwarding == nil {
			silent[n] = true
		}
		ignored[n] = item
	}
	return silent
}

// A batch sends the SMPs of one stage, and gives each port at most one gap.
type batch struct {
	snapshot *snapshot.Snapshot
	config   Config
	learn    func(question, []byte) error

	pipeline    *qp0.Pipeline[question]
	result      qp0.Result[question] // here, so that no answer needs an allocation
	silent      map[*snapshot.Node]bool
	timeouts    map[*snapshot.Node]int
	failed      map[*snapshot.Port]bool
	done, total int
}

// askBlocks reads an item of each port, in as many blocks as that port has. It goes block
// by block, so that the window is spread over many nodes.
func askBlocks(ctx context.Context, client *qp0.Client, s *snapshot.Snapshot, config Config, item snapshot.Item,
	blocks func(*snapshot.Port) int, learn func(question, []byte) error,
) error {
	b := batch{
		snapshot: s, config: config, learn: learn, pipeline: qp0.NewPipeline[question](client, qp0.PipelineConfig{Window: config.Window}),
		silent: silentNodes(s), timeouts: map[*snapshot.Node]int{}, failed: map[*snapshot.Port]bool{},
	}
	defer b.pipeline.Close()
	var ports []*snapshot.Port
	for p := range everyPort(s) {
		if count := blocks(p); count > 0 {
			ports, b.total = append(ports, p), b.total+count
		}
	}
	slices.SortStableFunc(ports, func(p, q *snapshot.Port) int { return cmp.Compare(p.Number, q.Number) })
	for block := 0; len(ports) > 0; block++ {
		for _, p := range ports {
			if err := b.drainTo(ctx, backlog-1); err != nil {
				return err
			}
			if q := (question{p, item, block}); b.silent[p.Node] {
				b.settle(q, errNotAsked)
			} else {
				q.submit(b.pipeline)
			}
		}
		ports = slices.DeleteFunc(ports, func(p *snapshot.Port) bool { return blocks(p) == block+1 })
	}
	return b.drainTo(ctx, 0)
}

func (b *batch) drainTo(ctx context.Context, pending int) error {
	for b.pipeline.Len() > pending {
		b.result, _ = b.pipeline.Next(ctx)
		q, err := b.result.Tag, b.result.Err
		switch n := q.port.Node; {
		case err == nil:
			delete(b.timeouts, n)
			err = b.learn(q, b.result.Data[:])
		case paced.EndsSweep(ctx, err) || !isNodesFault(err):
			return err
		case errors.Is(err, mad.ErrTimeout):
			b.timeouts[n]++
			b.silent[n] = b.timeouts[n] >= maxTimeouts
		}
		b.settle(q, err)
	}
	return nil
}

func (b *batch) settle(q question, err error) {
	if err != nil && !b.failed[q.port] {
		b.failed[q.port] = true
		b.snapshot.Gaps = append(b.snapshot.Gaps, snapshot.Gap{Port: q.port, Missing: q.item, Err: err})
	}
	b.done++
	b.config.progress(b.done, b.total)
}

// isNodesFault tells a node that is silent, refuses or garbles from a failure on our side.
func isNodesFault(err error) bool {
	return isRefusal(err) || errors.Is(err, mad.ErrMalformed) || errors.Is(err, mad.ErrTimeout) && !errors.Is(err, paced.ErrFabricSilent)
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*mad.StatusError](err)
	return refused
}
