package sm

import (
	"context"
	"log/slog"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/sa"
)

// A programmer writes a planned subnet to the hardware, and enters the answers in its snapshot.
type programmer struct {
	reading
	*batch
	switches  []*snapshot.Node
	multicast []multicastTable // by the index of the node
	// mended has the audited tables that were written ahead of routing, if any were.
	mended []*snapshot.Table

	memory     *memory
	prefix     mad.GIDPrefix
	mKey       mad.Key
	partitions PartitionPolicy
	groups     func() []sa.Group
	log        *slog.Logger

	// strangers has the end ports that this master had not configured, or not as they are.
	strangers map[*snapshot.Port]bool
	// unconfirmed has the ports that refused a Set(PortInfo), with their errors.
	unconfirmed []snapshot.Gap
}

func (m *Manager) newProgrammer(ctx context.Context, r reading) *programmer {
	if m.settings.prefix != 0 {
		m.memory.prefix = m.settings.prefix
	} else if m.memory.prefix == 0 {
		m.memory.prefix = commonPrefix(r.Snapshot)
	}
	b := newBatch(ctx, m.client, m.config.Window)
	b.check = m.election.checkWrite
	return &programmer{
		reading: r, batch: b, switches: switchesOf(r.Snapshot),
		memory: &m.memory, prefix: m.memory.prefix, mKey: m.config.MKey, partitions: m.settings.partitions,
		groups: m.server.Groups, log: m.config.Logger, strangers: map[*snapshot.Port]bool{},
	}
}

// commonPrefix returns the prefix that most of the ports in use have, or else the default.
func commonPrefix(s *snapshot.Snapshot) mad.GIDPrefix {
	common, counts := mad.DefaultGIDPrefix, map[mad.GIDPrefix]int{}
	for p := range s.EndPorts() {
		if prefix := p.Info.GIDPrefix; prefix != 0 && inUse(p) {
			if counts[prefix]++; counts[prefix] > counts[common] {
				common = prefix
			}
		}
	}
	return common
}

func (p *programmer) known(sw *snapshot.Node) *knownSwitch {
	return p.memory.switches[sw.Info.NodeGUID]
}

// settle completes the writes. It records them for each switch that took them all, and forgets the others.
func (p *programmer) settle(record func(sw *snapshot.Node, known *knownSwitch)) {
	p.wait()
	for _, sw := range p.switches {
		if p.fatal != nil || p.failed[&sw.Ports[0]] {
			*p.known(sw) = knownSwitch{}
		} else {
			record(sw, p.known(sw))
		}
	}
}
