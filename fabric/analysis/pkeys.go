package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// checkPKeys finds the adapters that are in a partition whose packets their switch port drops.
// Adapters that lack the same partitions on one switch share a finding.
func (c *checker) checkPKeys() {
	for _, n := range c.s.Nodes {
		if !n.IsSwitch() {
			continue
		}
		var kinds []string
		ports := map[string][]*snapshot.Port{}
		for number := range n.Ports {
			p := &n.Ports[number]
			if dropped := droppedPartitions(p); dropped != "" {
				if ports[dropped] == nil {
					kinds = append(kinds, dropped)
				}
				ports[dropped] = append(ports[dropped], p)
			}
		}
		for _, dropped := range kinds {
			f := newFinding(PKeyMismatch, ports[dropped][0], "drops the packets of P_Key %s, which the adapter has", dropped)
			if f.Others, f.Hosts = ports[dropped][1:], c.hostsAt(ports[dropped]...); len(f.Others) > 0 {
				f.Detail += "; the same on " + portNumbers(f.Others)
			}
			c.add(f)
		}
	}
}

// droppedPartitions lists the partitions that a switch's port keeps from its adapter.
// Without enforcement the switch's table has no effect, and managers need not fill it.
func droppedPartitions(p *snapshot.Port) string {
	if p.Peer == nil || p.Peer.Node.IsSwitch() || p.PKeys == nil || p.Info == nil || p.State != mad.PortActive ||
		!p.Info.PartitionEnforcementInbound && !p.Info.PartitionEnforcementOutbound {
		return ""
	}
	var dropped []string
	for _, key := range p.Peer.PKeys {
		if key.Partition() != 0 && !slices.ContainsFunc(p.PKeys, func(k mad.PKey) bool { return k.Partition() == key.Partition() }) {
			dropped = append(dropped, fmt.Sprintf("%#04x", key))
		}
	}
	return strings.Join(dropped, ", ")
}
