package analysis

import (
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
)

// listUnexamined says what the snapshot cannot show, by its source, its scope and its parts.
func (c *checker) listUnexamined() {
	s := c.s
	if s.Around != nil {
		c.skip("all but the named nodes and the cables that join them")
	}
	switch s.Source {
	case snapshot.FromFile:
		c.skip("down ports, link states and supported rates, which a topology file lacks")
	case snapshot.FromSA:
		c.skip("duplicate GUIDs, silent managers, other partitions and changes that the subnet manager has missed, which the SA does not show")
	case snapshot.FromNodes:
	}
	var unread []string
	for _, part := range []struct {
		snapshot.Parts
		name string
	}{{snapshot.Managers, "subnet managers"}, {snapshot.Errors, "error counters"}, {snapshot.PKeys, "P_Keys"}} {
		if !s.Parts.Has(part.Parts) {
			unread = append(unread, part.name)
		}
	}
	if !s.Parts.Has(snapshot.Traffic) && c.config.Policy.Parts().Has(snapshot.Traffic) {
		unread = append(unread, "xmit_wait")
	}
	if len(unread) > 0 {
		c.skip("%s, which were not read", joinAnd(unread))
	}
	if !s.Parts.Has(snapshot.Errors) {
		return
	}
	// A node with no LID cannot be asked, and has no gap to say so.
	uncounted := 0
	for p := range s.Ports() {
		if p.Peer != nil && p.Counters == nil {
			uncounted++
		}
	}
	if uncounted > 0 {
		c.skip("the counters of %s", howMany(uncounted, "linked port"))
	}
}

// joinAnd lists words as a sentence does.
func joinAnd(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
