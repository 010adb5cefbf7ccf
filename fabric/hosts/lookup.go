package hosts

import (
	"errors"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
)

// Nodes returns every node that one name from a file may mean, in the snapshot's order. It takes an
// address, a description, a host or HOST:DEVICE, and no list, glob, route or port. It looks
// for no nearest names, so a file full of unknown ones costs no more than any other.
func (r *Resolver) Nodes(name string) (nodes []*snapshot.Node) {
	name = strings.TrimSpace(name)
	matches, err := r.whole(name)
	if matches == nil && err == nil && !strings.ContainsAny(name, "*?") {
		matches, err = (&query{Resolver: r}).adapters(name)
	}
	for _, m := range matches {
		nodes = append(nodes, m.Node)
	}
	if ambiguous, ok := errors.AsType[*AmbiguousError](err); ok {
		for _, p := range ambiguous.Matches {
			nodes = append(nodes, p.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b *snapshot.Node) int { return a.Index - b.Index })
	return slices.Compact(nodes)
}
