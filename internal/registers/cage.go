package registers

import (
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// HasCage reports whether p takes a module. The link to an aggregation node never leaves the switch's chip.
func HasCage(p *snapshot.Port) bool {
	return p.Number > 0 && !hosts.IsAggregationNode(p.Node) && (p.Peer == nil || !hosts.IsAggregationNode(p.Peer.Node))
}
