package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// maxJobNames is more than a subnet has addresses. Looking up the million that a hostlist may have takes seconds.
const maxJobNames = 50_000

// A job is what a hostlist means on the fabric.
type job struct {
	Hosts hostlist `json:"hosts"`
	Ports int      `json:"ports"`
	// What has died is in no snapshot, so no broken route tells of it. These two lists do.
	Absent       hostlist `json:"absent,omitzero"`
	MissingRails hostlist `json:"missingRails,omitzero"`
	// Switches counts the switches and aggregation nodes that were named. They are no ends of routes.
	Switches int `json:"switches,omitzero"`

	whole []string           // the hosts of which every adapter was named
	ends  [][]*snapshot.Port // by host
	// standIns has the host of each adapter that has a factory name and is cabled as a rail.
	standIns map[*snapshot.Node]string
}

// A hostlist has a count of names, and a hostlist of them or of the first few thousand.
type hostlist struct {
	Count int    `json:"count"`
	List  string `json:"list"`
	Cut   bool   `json:"cut,omitzero"`
}

func listNames(names []string) hostlist {
	return hostlist{len(names), hosts.Fold(names[:min(len(names), maxRoutePorts)]), len(names) > maxRoutePorts}
}

func (v *view) findJob(names string) (job, error) {
	j := job{standIns: map[*snapshot.Node]string{}}
	// The resolver says what is wrong with a malformed list.
	if all, _ := hosts.Expand(names); len(all) > maxJobNames {
		return j, fmt.Errorf("%w: it has %d names, and the page takes at most %d", hosts.ErrTooLarge, len(all), maxJobNames)
	}
	matches, err := v.resolver.Resolve(names)
	var missing *hosts.NotFoundError
	switch {
	case errors.As(err, &missing) && len(matches) == 0:
		return j, notFoundf("%v", err)
	case missing != nil:
		j.Absent = listNames(missing.Names)
	case err != nil:
		return j, err
	}

	var owners []*hosts.Host
	named := map[*hosts.Host][]hosts.Match{}
	for _, m := range matches {
		if m.Node.IsSwitch() || hosts.IsAggregationNode(m.Node) {
			j.Switches++
			continue
		}
		h := cmp.Or(v.layout.HostOf(m.Node), &hosts.Host{Name: m.Node.Info.NodeGUID.String()})
		if named[h] == nil {
			owners = append(owners, h)
		}
		named[h] = append(named[h], m)
	}

	var found, missingRails []string
	seen := map[*snapshot.Port]bool{}
	for _, h := range owners {
		var ports []*snapshot.Port
		for _, m := range named[h] {
			ports = append(ports, m.EndPorts()...)
		}
		if isWhole(h, named[h]) {
			j.whole = append(j.whole, h.Name)
			for i, p := range h.Rails {
				if p == nil {
					missingRails = append(missingRails, h.Name+":"+cmp.Or(h.Group.Rails[i].Device, fmt.Sprint("rail", i)))
				} else if v.layout.HostOf(p.Node) == nil {
					ports, j.standIns[p.Node] = append(ports, p), h.Name
				}
			}
		}
		var own []*snapshot.Port
		for _, p := range ports {
			if p = p.FirstPlane(); !seen[p] {
				seen[p], own = true, append(own, p)
			}
		}
		if own != nil {
			found, j.ends = append(found, h.Name), append(j.ends, own)
		}
	}
	j.Hosts, j.Ports, j.MissingRails = listNames(found), len(seen), listNames(missingRails)
	return j, nil
}

// isWhole reports whether the matches have every adapter of h.
func isWhole(h *hosts.Host, matches []hosts.Match) bool {
	return !slices.ContainsFunc(h.Adapters, func(n *snapshot.Node) bool { return !slices.Contains(matches, hosts.Match{Node: n}) })
}
