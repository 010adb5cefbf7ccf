package metrics

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var typeNames = map[wire.NodeType]string{wire.NodeCA: "adapter", wire.NodeSwitch: "switch", wire.NodeRouter: "router"}

// A node is what labels say of one.
type node struct {
	name, host string
	kind       wire.NodeType
	tier       int
}

// A directory has the nodes at the ends of the exported links, in sight or not.
type directory map[mad.GUID]node

// newDirectory describes each node as s does, or else as earlier or baseline did. The last two may be nil.
func newDirectory(ends []linkEnd, s, baseline *snapshot.Snapshot, earlier directory) directory {
	current := describeNodes(s)
	expected := sync.OnceValue(func() directory { return describeNodes(baseline) })
	nodes := make(directory, len(current))
	for i := range ends {
		for _, id := range [...]portid.ID{ends[i].near, ends[i].far} {
			guid := id.Node
			if _, done := nodes[guid]; done || id == (portid.ID{}) {
				continue
			}
			n := current[guid].or(earlier[guid])
			if n.name == "" && baseline != nil {
				n = n.or(expected()[guid])
			}
			nodes[guid] = n
		}
	}
	return nodes
}

// or fills in what a sweep did not learn of a node.
func (n node) or(other node) node {
	if n == (node{}) {
		return other
	}
	if n.name == "" {
		n.name, n.host = other.name, other.host
	}
	return n
}

func describeNodes(s *snapshot.Snapshot) directory {
	layout, nodes := hosts.Infer(s), make(directory, len(s.Nodes))
	for _, n := range s.Nodes {
		described := node{name: n.Name(), kind: n.Info.NodeType, tier: layout.Tier(n)}
		if host := layout.HostOf(n); host != nil {
			described.host = host.Name
		}
		nodes[n.Info.NodeGUID] = described
	}
	return nodes
}

// labels returns the name of a link's near end, and all that is known of its far end.
func (d directory) labels(l link) string {
	name := ",name=" + quote(d[l.near.Node].name)
	if l.far == (portid.ID{}) {
		return name
	}
	return name + idLabels(l.far, "peer_") + ",peer_name=" + quote(d[l.far.Node].name)
}

// info returns the labels of each node.
func (d directory) info(fabricLabel string) []string {
	labels := make([]string, 0, len(d))
	for _, guid := range slices.Sorted(maps.Keys(d)) {
		n := d[guid]
		labels = append(labels, fmt.Sprintf(`%s,guid="%v",name=%s,type="%s",host=%s,tier="%d"`,
			fabricLabel, guid, quote(n.name), typeNames[n.kind], quote(n.host), n.tier))
	}
	return labels
}
