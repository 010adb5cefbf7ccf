// Package hosts sees a fabric as its operators do: as hosts, tiers and rails, called by name.
//
// [Infer] works out the [Layout] of a snapshot. A [Resolver] finds the nodes and
// ports that a person means. [Expand] and [Fold] read and write Slurm's hostlists.
package hosts

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad/wire"
)

// A Layout is what the names and cables of a snapshot say about its design.
// Any number of goroutines may read it at once.
type Layout struct {
	// Hosts is in the order of their names.
	Hosts []*Host
	// Groups is empty if the fabric has no rails.
	Groups []*Group

	hostOf []*Host // by the index of a node
	tiers  []int   // likewise
}

// A Host is the adapters whose names start with the same word, in any letter case.
type Host struct {
	// Name is that word. It is untrusted text.
	Name string
	// Adapters is in the order of their device names, with mlx5_2 before mlx5_10.
	Adapters []*snapshot.Node
	// Group is nil unless the host is cabled in rails.
	Group *Group
	// Rails has the host's port for each of its group's rails, or nil where it has none.
	// A miscabled port stands under the rail that it belongs on, so its peer is not that
	// rail's leaf. An adapter with a factory name stands in, though it is not one of
	// Adapters, if it is cabled exactly where the host's own would be.
	Rails []*snapshot.Port
}

// Infer works out the hosts, tiers and rails of s. It needs only names for
// the hosts, and cables for the rest. Call it after [snapshot.Snapshot.SetNames].
func Infer(s *snapshot.Snapshot) *Layout {
	l := &Layout{tiers: inferTiers(s)}
	l.Hosts, l.hostOf = inferHosts(s)
	l.Groups = inferRails(l.Hosts)
	return l
}

// HostOf returns the host of a node of the snapshot, or nil if it is part of none.
func (l *Layout) HostOf(n *snapshot.Node) *Host { return l.hostOf[n.Index] }

// Tier returns 1 for a leaf, 2 for a spine, and so on. It is 0 for a node that is not a switch.
func (l *Layout) Tier(n *snapshot.Node) int { return l.tiers[n.Index] }

// Hostlist folds the names of the hosts that the nodes are part of. Other nodes are left out.
func (l *Layout) Hostlist(nodes ...*snapshot.Node) string {
	var names []string
	for _, n := range nodes {
		if h := l.HostOf(n); h != nil {
			names = append(names, h.Name)
		}
	}
	return Fold(names)
}

// Ports returns the end ports of h's adapters, in order.
func (h *Host) Ports() (ports []*snapshot.Port) {
	for _, n := range h.Adapters {
		ports = append(ports, Match{Node: n}.EndPorts()...)
	}
	return ports
}

func inferHosts(s *snapshot.Snapshot) (hosts, hostOf []*Host) {
	hostOf = make([]*Host, len(s.Nodes))
	byName := map[string]*Host{}
	for _, n := range s.Nodes {
		name, _ := splitName(n)
		if n.Info.NodeType != wire.NodeCA || name == "" || IsAggregationNode(n) || HasFactoryName(n) {
			continue
		}
		key := nodename.Key(name)
		h := byName[key]
		if h == nil {
			h = &Host{Name: name}
			byName[key], hosts = h, append(hosts, h)
		}
		h.Adapters, hostOf[n.Index] = append(h.Adapters, n), h
	}
	for _, h := range hosts {
		slices.SortFunc(h.Adapters, func(a, b *snapshot.Node) int {
			return cmp.Or(nodename.Compare(device(a), device(b)), cmp.Compare(a.Info.NodeGUID, b.Info.NodeGUID))
		})
	}
	slices.SortFunc(hosts, func(a, b *Host) int { return nodename.Compare(a.Name, b.Name) })
	return hosts, hostOf
}

// splitName returns the two halves of "gpu01 mlx5_0".
func splitName(n *snapshot.Node) (host, device string) {
	name := strings.TrimSpace(n.Name())
	if i := strings.IndexFunc(name, unicode.IsSpace); i >= 0 {
		return name[:i], strings.TrimSpace(name[i:])
	}
	return name, ""
}

func device(n *snapshot.Node) string {
	_, device := splitName(n)
	return device
}

// IsAggregationNode reports whether n is the adapter inside a switch that serves SHARP.
func IsAggregationNode(n *snapshot.Node) bool {
	return n.Info.NodeType == wire.NodeCA && strings.HasSuffix(strings.TrimSpace(n.Description), "Aggregation Node")
}

// factoryName matches what firmware and drivers call an adapter until its host names it.
var factoryName = regexp.MustCompile(`^(MT\d{4,5} |ConnectX|BlueField|Mellanox |NVIDIA |QLogic |Intel Infini|HCA-\d+$|mlx\d_\d+$)`)

// HasFactoryName reports whether n is an adapter that neither its host nor a name map has
// named. That is false for an aggregation node, and true for an empty name.
func HasFactoryName(n *snapshot.Node) bool {
	name := strings.TrimSpace(n.Name())
	return n.Info.NodeType == wire.NodeCA && !IsAggregationNode(n) &&
		(name == "" || strings.HasSuffix(name, "Mellanox Technologies") || factoryName.MatchString(name))
}

// ShortName returns n's name, or only the "leaf01" of a managed switch's "MF0;leaf01:MQM9700/U1".
func ShortName(n *snapshot.Node) string {
	return strings.TrimSpace(cmp.Or(nodename.SwitchName(n.Name()), n.Name()))
}
