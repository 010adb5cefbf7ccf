package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

// Counters reads the error counters, and the others too if config.Parts has [snapshot.Traffic] or [snapshot.Details].
// It includes a switch's down ports, whose counters tell a cable that failed from one that was never there.
// Of those it always reads the traffic too.
//
// Counters travel by LID. So a node that has no LID or no active link is left out, without a gap,
// and so is every node while the local port is not active.
// Any other port gets Counters or a gap of its own, unless it is down and its switch denies having it.
func Counters(ctx context.Context, client *pm.Client, s *snapshot.Snapshot, config Config) error {
	beginStage(s, snapshot.Counters|snapshot.Details, snapshot.ItemCounters)
	for p := range everyPort(s) {
		p.Counters, p.Earlier = nil, nil
	}
	r := counterReader{client: client, snapshot: s, config: config, ports: countedPorts(s)}
	err := r.read(ctx)
	if err == nil && config.Interval > 0 {
		select {
		case <-time.After(config.Interval):
			err = r.read(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("read the counters: %w", err)
	}
	endStage(s, snapshot.Errors|config.Parts&(snapshot.Traffic|snapshot.Details))
	return nil
}

func countedPorts(s *snapshot.Snapshot) (ports []*snapshot.Port) {
	for _, n := range s.Nodes {
		reachable := hasActiveLink(s, n)
		for number := range n.Ports {
			p := &n.Ports[number]
			counts := p.State == mad.PortActive && canSendByLID(s)
			if n.IsSwitch() {
				counts = reachable && (p.Info != nil || counts) && (number > 0 || n.Switch != nil && n.Switch.EnhancedPort0)
			}
			if counts && p.EndPort().LID.IsUnicast() {
				ports = append(ports, p)
			}
		}
	}
	return ports
}

// canSendByLID is false while the local adapter's port is not active. Every node would then seem silent.
func canSendByLID(s *snapshot.Snapshot) bool {
	return s.Origin == nil || s.Origin.Node.IsSwitch() || s.Origin.Info == nil || s.Origin.State == mad.PortActive
}

// hasActiveLink reports whether a packet with a LID can get to n.
func hasActiveLink(s *snapshot.Snapshot, n *snapshot.Node) bool {
	if !canSendByLID(s) {
		return false
	}
	// Around some hosts, a switch's active links need not be among those that were read.
	reachable := s.Around != nil || n.IsSwitch() && s.Origin == &n.Ports[0]
	for number := 1; number < len(n.Ports) && !reachable; number++ {
		reachable = n.Ports[number].State == mad.PortActive
	}
	return reachable
}

type counterReader struct {
	client   *pm.Client
	snapshot *snapshot.Snapshot
	config   Config
	ports    []*snapshot.Port
	chosen   bool // the caller picked the ports, and wants to hear of every refusal
	done     int
	timedOut map[*snapshot.Node]error // in the last call of readPorts
}

// read takes one reading, and drops the ports that fail from the next.
func (r *counterReader) read(ctx context.Context) error {
	var errorsOnly, all []*snapshot.Port
	for _, p := range r.ports {
		if r.config.Parts.Has(snapshot.Traffic) || isDown(p) {
			all = append(all, p)
		} else {
			errorsOnly = append(errorsOnly, p)
		}
	}
	total := r.done + len(r.ports)
	if err := r.readPorts(ctx, errorsOnly, true, total); err != nil {
		return err
	}
	if err := r.readPorts(ctx, r.dropSilent(all), false, total); err != nil {
		return err
	}
	r.ports = slices.DeleteFunc(r.ports, func(p *snapshot.Port) bool { return p.Counters == nil })
	return nil
}

// dropSilent gives the ports of a node that has just timed out the same gap, and returns the others.
func (r *counterReader) dropSilent(ports []*snapshot.Port) []*snapshot.Port {
	return slices.DeleteFunc(ports, func(p *snapshot.Port) bool {
		err := r.timedOut[p.Node]
		if err != nil {
			r.fail(p, err)
			r.done++
		}
		return err != nil
	})
}

func (r *counterReader) fail(p *snapshot.Port, err error) {
	p.Counters = nil
	r.snapshot.Gaps = append(r.snapshot.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemCounters, Err: err})
}

func (r *counterReader) readPorts(ctx context.Context, ports []*snapshot.Port, errorsOnly bool, total int) error {
	r.timedOut = map[*snapshot.Node]error{}
	asked := make([]pm.Port, len(ports))
	for i, p := range ports {
		asked[i] = pm.Port{LID: p.EndPort().LID, Number: p.Number, RSFEC: p.Extended != nil && p.Extended.UsesRSFEC()}
	}
	readings := make([]pm.Counters, len(asked))
	config := pm.ReadConfig{Window: r.config.Window, ErrorsOnly: errorsOnly, Details: r.config.Parts.Has(snapshot.Details)}
	for i, result := range r.client.ReadAll(ctx, asked, config) {
		switch p := ports[i]; {
		case result.Err == nil:
			readings[i] = result.Counters
			p.Earlier, p.Counters = p.Counters, &readings[i]
		case !isNodesFault(result.Err):
			return result.Err
		case !r.chosen && isRefusal(result.Err) && (p.Number == 0 || !p.HasLink()):
			p.Counters = nil
		default:
			if r.fail(p, result.Err); errors.Is(result.Err, mad.ErrTimeout) {
				r.timedOut[p.Node] = result.Err
			}
		}
		r.done++
		r.config.progress(r.done, total)
	}
	return nil
}
