package analysis

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// checkLIDs finds the ports whose LIDs overlap those of an earlier one.
func (c *checker) checkLIDs() {
	owners := map[mad.LID]*snapshot.Port{}
	for port := range c.s.EndPorts() {
		reported := false
		for lid := port.LID; port.LID.IsUnicast() && lid < port.LID+1<<port.LMC; lid++ {
			if owner := owners[lid]; owner == nil {
				owners[lid] = port
			} else if !reported {
				f := newFinding(DuplicateLID, port, "LID %d is also on %s", lid, describe(owner))
				f.Others, f.Hosts = []*snapshot.Port{owner}, c.hostsAt(port, owner)
				c.add(f)
				reported = true
			}
		}
	}
}
