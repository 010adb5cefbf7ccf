package collect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

// Counters reads the error counters, and the others too if config.Parts has [snapshot.Traffic].
// It includes a switch's down ports, whose counters tell a cable that failed from one that was never there.
//
// Counters travel by LID. So a node that has no LID or no active link is left out, without a gap.
// Any other port gets Counters or a gap of its own, unless it is down and its switch denies having it.
func Counters(ctx context.Context, client *pm.Client, s *snapshot.Snapshot, config Config) error {
	beginStage(s, snapshot.Counters, snapshot.ItemCounters)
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
	endStage(s, snapshot.Errors|config.Parts&snapshot.Traffic)
	return nil
}

func countedPorts(s *snapshot.Snapshot) (ports []*snapshot.Port) {
	for _, n := range s.Nodes {
		// Around some hosts, a switch's active links need not be among those that were read.
		reachable := s.Around != nil || n.IsSwitch() && s.Origin == &n.Ports[0]
		for number := 1; number < len(n.Ports) && !reachable; number++ {
			reachable = n.Ports[number].State == mad.PortActive
		}
		for number := range n.Ports {
			p := &n.Ports[number]
			counts := p.State == mad.PortActive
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

type counterReader struct {
	client   *pm.Client
	snapshot *snapshot.Snapshot
	config   Config
	ports    []*snapshot.Port
	chosen   bool // the caller picked the ports, and wants to hear of every refusal
	done     int
}

// read takes one reading, and drops the ports that fail from the next.
func (r *counterReader) read(ctx context.Context) error {
	asked := make([]pm.Port, len(r.ports))
	for i, p := range r.ports {
		asked[i] = pm.Port{LID: p.EndPort().LID, Number: p.Number}
	}
	readings, total := make([]pm.Counters, len(asked)), r.done+len(asked)
	for i, result := range r.client.ReadAll(ctx, asked, pm.ReadConfig{Window: r.config.Window, ErrorsOnly: !r.config.Parts.Has(snapshot.Traffic)}) {
		switch p := r.ports[i]; {
		case result.Err == nil:
			readings[i] = result.Counters
			p.Earlier, p.Counters = p.Counters, &readings[i]
		case !isNodesFault(result.Err):
			return result.Err
		case !r.chosen && isRefusal(result.Err) && (p.Number == 0 || !p.HasLink()):
			p.Counters = nil
		default:
			p.Counters = nil
			r.snapshot.Gaps = append(r.snapshot.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemCounters, Err: result.Err})
		}
		r.done++
		r.config.progress(r.done, total)
	}
	r.ports = slices.DeleteFunc(r.ports, func(p *snapshot.Port) bool { return p.Counters == nil })
	return nil
}
