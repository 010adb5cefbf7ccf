package analysis

import (
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A place is what an acceptance may name for one problem: anywhere, a node, a port or a host.
type place struct {
	problem Problem
	node    *snapshot.Node
	port    *snapshot.Port
	host    string
}

// applyAcceptances moves the findings that the policy accepts, and lists the acceptances that it did not need.
func (c *checker) applyAcceptances() {
	accept := c.config.Policy.Accept
	if len(accept) == 0 {
		return
	}
	resolvers := []*hosts.Resolver{hosts.NewResolver(c.s)}
	if c.config.Against != nil {
		resolvers = append(resolvers, hosts.NewResolver(c.config.Against))
	}
	wanted := map[place]bool{}
	for _, f := range c.report.Findings {
		for _, way := range waysToAccept(f) {
			for _, at := range slices.Concat(way...) {
				wanted[at] = true
			}
		}
	}
	namedBy := map[place][]int{}
	for i, a := range accept {
		if !wanted[place{problem: a.Problem}] {
			continue
		}
		for _, at := range placesOf(a, resolvers) {
			if wanted[at] {
				namedBy[at] = append(namedBy[at], i)
			}
		}
	}
	used := make([]bool, len(accept))
	c.report.Findings = slices.DeleteFunc(c.report.Findings, func(f Finding) (accepted bool) {
		for _, way := range waysToAccept(f) {
			accepted = isCovered(way, namedBy, used) || accepted
		}
		if accepted {
			c.report.Accepted = append(c.report.Accepted, f)
		}
		return accepted
	})
	for i, a := range accept {
		if !used[i] && c.s.Around == nil {
			c.report.Stale = append(c.report.Stale, a)
		}
	}
}

// isCovered reports whether all of a way is named. It marks the acceptances that name any of it as used.
func isCovered(way [][]place, namedBy map[place][]int, used []bool) bool {
	covered := true
	for _, choices := range way {
		named := false
		for _, at := range choices {
			for _, i := range namedBy[at] {
				named, used[i] = true, true
			}
		}
		covered = covered && named
	}
	return covered
}

// waysToAccept returns the ways to name a finding. Each lists the things that must all be named, by any of their places.
func waysToAccept(f Finding) (ways [][][]place) {
	ways = append(ways, [][]place{{{problem: f.Problem}}})
	ends := func(ports ...*snapshot.Port) (choices []place) {
		for _, p := range ports {
			if p != nil {
				choices = append(choices, place{problem: f.Problem, port: p}, place{problem: f.Problem, node: p.Node})
			}
		}
		return choices
	}
	if f.Port != nil {
		byPort := [][]place{ends(f.Port, f.Peer)}
		for _, p := range f.Others {
			byPort = append(byPort, ends(p, p.Peer))
		}
		ways = append(ways, byPort)
	}
	// To accept a host's fault is not to accept one of the uplinks that it shares.
	if ofSwitches := f.Problem == UnevenUplinks || f.Peer != nil && f.Peer.Node.IsSwitch() && f.Port.Node.IsSwitch(); len(f.Hosts) > 0 && !ofSwitches {
		var byHost [][]place
		for _, name := range f.Hosts {
			byHost = append(byHost, []place{{problem: f.Problem, host: strings.ToLower(name)}})
		}
		ways = append(ways, byHost)
	}
	return ways
}

// placesOf returns all that an acceptance names. A name that means nothing is no error:
// what it names may be gone, and the acceptance then shows as stale.
func placesOf(a Acceptance, resolvers []*hosts.Resolver) (places []place) {
	if a.Name == "" {
		return []place{{problem: a.Problem}}
	}
	for _, r := range resolvers {
		for _, n := range r.Nodes(a.Name) { // several nodes may share the name, which Resolve refuses
			places = append(places, place{problem: a.Problem, node: n})
		}
		matches, _ := r.Resolve(a.Name)
		for _, m := range matches {
			if m.Port != nil {
				places = append(places, place{problem: a.Problem, port: m.Port})
				continue
			}
			places = append(places, place{problem: a.Problem, node: m.Node})
			if host, _ := splitAdapterName(m.Node.Name()); strings.ContainsAny(a.Name, "*?") && !strings.Contains(a.Name, ":") {
				places = append(places, place{problem: a.Problem, host: host})
			}
		}
	}
	names, _ := hosts.Expand(a.Name) // these need not be in the fabric
	for _, name := range names {
		if !strings.ContainsRune(a.Name, ' ') {
			places = append(places, place{problem: a.Problem, host: strings.ToLower(name)})
		}
	}
	return places
}
