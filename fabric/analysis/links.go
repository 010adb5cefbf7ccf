package analysis

import (
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// checkLinks finds the links that are up, but not Active or slow.
func (c *checker) checkLinks() {
	var inactive []Finding
	cables := 0
	for a, b := range c.s.Links() {
		cables++
		if isStuck(a) || isStuck(b) {
			inactive = append(inactive, newFinding(InactiveLink, a, "the ends are %v and %v, not Active", a.State, b.State))
		}
		c.checkRate(a, b)
	}
	// With no subnet manager every link is stuck, and a list would bury the other findings.
	if cables > 1 && len(inactive) == cables {
		inactive = inactive[:1]
		inactive[0].Detail += fmt.Sprintf("; none of the %d links is Active", cables)
	}
	c.add(inactive...)
}

func isStuck(p *snapshot.Port) bool { return p.State != mad.PortActive && p.State != mad.PortNoChange }

func (c *checker) checkRate(a, b *snapshot.Port) {
	expected, slow := ExpectedRate(a)
	if !slow {
		return
	}
	runs := a.Rate
	if !isBelow(runs, expected) {
		runs = b.Rate
	}
	switch {
	case a.Supported.Mbps() > 0 && b.Supported.Mbps() > 0 || a.Info != nil:
		c.add(newFinding(SlowLink, a, "runs at %v, but both ends support %v", runs, expected))
	case a.Rate == expected || b.Rate == expected:
		c.add(newFinding(SlowLink, a, "runs at %v by one end, and at %v by the other", runs, expected))
	default:
		c.add(newFinding(SlowLink, a, "runs at %v, but another cable between the two runs at %v", runs, expected))
	}
}
