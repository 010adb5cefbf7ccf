package scheduler

import (
	"regexp"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad/wire"
)

// A Reason says why adapters were left out. It ends the phrase "adapters that ...".
type Reason string

// The reasons for which an adapter does not count.
const (
	Aggregation Reason = "are switches' aggregation nodes"
	NotChosen   Reason = "were not chosen"
	Unnamed     Reason = "no host has named"
	Unfit       Reason = "have a name that is no host name"
	Shared      Reason = "share their name with another"
	Uncabled    Reason = "have no cable to a switch"
)

// maxLeaves is more than any one machine is cabled to. It bounds the work for each host.
const maxLeaves = 64

var (
	plainName = regexp.MustCompile(`^[[:alnum:]]([\w.-]{0,61}[[:alnum:]])?$`)
	// Slurm reads a name's digits as a 64-bit number. A longer one comes back as another name.
	longNumber = regexp.MustCompile(`\d{19}`)
	// These are Slurm's keywords, and what hosts are called before they know their names.
	reservedName = regexp.MustCompile(`(?i)^(all|default|localhost(\..*)?)$`)
)

// isPlain reports whether name means only itself in a hostlist, a Slurm file and a label.
func isPlain(name string) bool { return plainName.MatchString(name) && !longNumber.MatchString(name) }

// A member is a host of the tree.
type member struct {
	name   string
	leaves []*snapshot.Node // each once, in the order of its adapters
}

// admit returns the hosts that have an adapter that counts, and records the adapters that do not.
func (t *Tree) admit(s *snapshot.Snapshot, layout *hosts.Layout, chosen func(*snapshot.Port) bool) (members []member) {
	uses := map[string]int{}
	for _, n := range s.Nodes {
		uses[nodename.Key(n.Name())]++
	}
	leavesOf := map[*snapshot.Node][]*snapshot.Node{}
	for _, n := range s.Nodes {
		if n.Info.NodeType != wire.NodeCA {
			continue
		}
		leaves, reason := judge(n, chosen, uses[nodename.Key(n.Name())] > 1)
		if leavesOf[n] = leaves; reason != "" {
			t.LeftOut[reason] = append(t.LeftOut[reason], n)
		}
	}
	for _, h := range layout.Hosts {
		var m member
		counted := slices.DeleteFunc(slices.Clone(h.Adapters), func(n *snapshot.Node) bool { return leavesOf[n] == nil })
		for _, n := range counted {
			// Adapters may differ in letter case, and h.Name is that of the one found first.
			m.name = max(m.name, strings.Fields(n.Name())[0])
			for _, leaf := range leavesOf[n] {
				if len(m.leaves) <= maxLeaves && !slices.Contains(m.leaves, leaf) {
					m.leaves = append(m.leaves, leaf)
				}
			}
		}
		if len(m.leaves) > maxLeaves {
			t.LeftOut[Shared] = append(t.LeftOut[Shared], counted...)
		} else if len(m.leaves) > 0 {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b member) int { return nodename.Compare(a.name, b.name) })
	return members
}

// judge returns the switches that an adapter's chosen ports lead to, or why it does not count.
func judge(n *snapshot.Node, chosen func(*snapshot.Port) bool, hasNamesake bool) (leaves []*snapshot.Node, _ Reason) {
	ports := slices.DeleteFunc(hosts.Match{Node: n}.Ports(), func(p *snapshot.Port) bool { return !chosen(p) })
	words := strings.Fields(n.Name())
	switch {
	case hosts.IsAggregationNode(n):
		return nil, Aggregation
	case len(ports) == 0:
		return nil, NotChosen
	case hosts.HasFactoryName(n):
		return nil, Unnamed
	case !isPlain(words[0]) || reservedName.MatchString(words[0]):
		return nil, Unfit
	case hasNamesake && len(words) > 1: // some sites give every adapter just its host's name
		return nil, Shared
	}
	for _, p := range ports {
		if p.Peer != nil && p.Peer.Node.IsSwitch() {
			leaves = append(leaves, p.Peer.Node)
		}
	}
	if leaves == nil {
		return nil, Uncabled
	}
	return leaves, ""
}
