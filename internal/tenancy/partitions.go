// Package tenancy says who is in which partition, and whether two hosts can talk.
package tenancy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A Partition is the end ports whose tables hold one P_Key.
type Partition struct {
	// Key lacks the membership bit, as in partitions.conf.
	Key mad.PKey
	// A port that holds both memberships is only in Full.
	Full, Limited []*snapshot.Port
}

// Partitions returns the partitions of s by key, and the end ports whose tables were not read.
func Partitions(s *snapshot.Snapshot) (partitions []*Partition, unread []*snapshot.Port) {
	byKey := map[mad.PKey]*Partition{}
	for p := range s.EndPorts() {
		if p.PKeys == nil {
			unread = append(unread, p)
		}
		for _, key := range partitionsOf(p) {
			if byKey[key] == nil {
				byKey[key] = &Partition{Key: key}
			}
			members := &byKey[key].Limited
			if membership(p, key).IsFull() {
				members = &byKey[key].Full
			}
			*members = append(*members, p)
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *Partition) int { return cmp.Compare(a.Key, b.Key) }), unread
}

// partitionsOf returns the partitions in p's table, in order and once each.
func partitionsOf(p *snapshot.Port) (keys []mad.PKey) {
	for _, key := range p.PKeys {
		if key.Partition() != 0 {
			keys = append(keys, key.Partition())
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// membership returns p's best key for a partition, or 0 if it has none.
func membership(p *snapshot.Port, partition mad.PKey) (best mad.PKey) {
	for _, key := range p.PKeys {
		if key.Partition() == partition {
			best = max(best, key)
		}
	}
	return best
}

// InSwitch reports whether p is a switch's own port, or that of its aggregation node.
func InSwitch(p *snapshot.Port) bool { return p.Node.IsSwitch() || hosts.IsAggregationNode(p.Node) }

// Hostlist names exactly these end ports, less those [InSwitch], as the resolver reads names.
// A host stands for all its ports. Any other port is HOST:DEVICE, or else its GUID.
func Hostlist(layout *hosts.Layout, ports []*snapshot.Port) string {
	listed := map[*hosts.Host]int{}
	for _, p := range ports {
		listed[layout.HostOf(p.Node)]++
	}
	var names, guids []string
	for _, p := range ports {
		switch h := layout.HostOf(p.Node); {
		case InSwitch(p):
		case h != nil && listed[h] == len(h.Ports()):
			names = append(names, h.Name)
		case h != nil && hasOwnName(h, p):
			names = append(names, deviceName(p))
		default:
			guids = append(guids, p.GUID.String())
		}
	}
	slices.Sort(guids)
	return strings.Trim(hosts.Fold(names)+","+strings.Join(guids, ","), ",")
}

func deviceName(p *snapshot.Port) string { return strings.Join(strings.Fields(p.Node.Name()), ":") }

// hasOwnName reports whether HOST:DEVICE needs no escapes, and means p alone.
func hasOwnName(h *hosts.Host, p *snapshot.Port) bool {
	plain := len(strings.Fields(p.Node.Name())) == 2 && hosts.Fold([]string{deviceName(p)}) == deviceName(p)
	return plain && !slices.ContainsFunc(h.Ports(), func(other *snapshot.Port) bool {
		return other != p && strings.EqualFold(other.Node.Name(), p.Node.Name())
	})
}
