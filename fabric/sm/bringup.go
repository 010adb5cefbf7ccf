package sm

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/internal/sweep"
	"github.com/madstack/madstack/mad"
)

const (
	// maxFailures is how many rounds a port may spoil before it is left out. One
	// proves little: its directed route may have crossed a switch that just died.
	maxFailures = 2
	// maxRounds ends the bring-up of a fabric in which new ports keep failing.
	maxRounds = 3 * maxFailures
)

// A portID names a port from one sweep to the next.
type portID struct {
	node   mad.GUID
	number uint8
}

func idOf(p *sweep.Port) portID { return portID{p.Node.Info.NodeGUID, p.Number} }

// bringUp sweeps and configures the subnet, and publishes it. If a port fails
// on the way it starts again, so that no route leads through that port.
func (m *Manager) bringUp(ctx context.Context) error {
	failures := map[portID]int{}
	log := m.config.Logger
	for round := 1; ; round++ {
		found, err := sweep.Run(ctx, m.client, sweep.Config{Window: m.config.Window})
		if err != nil {
			return err
		}
		s, err := plan(found, func(p *sweep.Port) bool { return failures[idOf(p)] >= maxFailures })
		if err != nil {
			return err
		}
		failed, err := m.program(ctx, s)
		if err != nil {
			return err
		}
		if len(failed) == 0 {
			for _, gap := range found.Gaps {
				log.WarnContext(ctx, "part of the subnet could not be read", "error", gap)
			}
			s.describe(m.config.Prefix, m.info)
			m.master.Store(true)
			m.server.Publish(s)
			log.InfoContext(ctx, "subnet up", "end_ports", len(s.ends), "switches", len(s.switches), "sm_lid", s.ends[0].lid)
			return nil
		}
		for _, f := range failed {
			failures[idOf(f.Port)]++
			if round == maxRounds || f.Port == found.Origin && failures[idOf(f.Port)] == maxFailures {
				return fmt.Errorf("configure %w", f)
			}
			log.WarnContext(ctx, "a port could not be configured", "error", f, "left_out", failures[idOf(f.Port)] >= maxFailures)
		}
	}
}
