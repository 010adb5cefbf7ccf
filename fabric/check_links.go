package fabric

import (
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func (s *Survey) checkLinks() (findings []Finding) {
	var inactive []Finding
	cables := 0
	for a, b := range s.Links() {
		cables++
		if stuck(a) || stuck(b) {
			inactive = append(inactive, finding(InactiveLink, a, "the ends are %v and %v, not Active", a.State, b.State))
		}
		if best, runs, slow := s.shortfall(a, b); slow {
			findings = append(findings, finding(SlowLink, a, "runs at %v, but both ends support %v", runs, best))
		}
	}
	// With no subnet manager every link is stuck, and a list would bury the other findings.
	if cables > 1 && len(inactive) == cables {
		inactive = inactive[:1]
		inactive[0].Detail += fmt.Sprintf("; none of the %d links is Active", cables)
	}
	return append(findings, inactive...)
}

func stuck(p *Port) bool { return p.State != mad.PortActive && p.State != mad.PortNoChange }

// shortfall compares a link's rate with the best that both ends support. What
// both ends have disabled does not count: that is a choice, and not a fault.
func (s *Survey) shortfall(a, b *Port) (best, runs wire.LinkRate, slow bool) {
	near, far := s.Info(a), s.Info(b)
	nearEnd, farEnd := s.Info(a.EndPort()), s.Info(b.EndPort())
	x, y := near.Speeds(&nearEnd), far.Speeds(&farEnd)
	best.Speed = (x.Supported & y.Supported & (x.Enabled | y.Enabled)).Fastest()
	if best.Speed == wire.QDR && a.Supported.Speed == wire.FDR10 && b.Supported.Speed == wire.FDR10 {
		best.Speed = wire.FDR10 // which PortInfo cannot show
	}
	widths := near.LinkWidthSupported & far.LinkWidthSupported & (near.LinkWidthEnabled | far.LinkWidthEnabled)
	for width := wire.Width(1); width != 0; width <<= 1 {
		if widths&width != 0 && width.Lanes() > best.Width.Lanes() {
			best.Width = width
		}
	}
	for _, runs = range []wire.LinkRate{a.Rate, b.Rate} {
		narrow := runs.Width.Lanes() > 0 && runs.Width.Lanes() < best.Width.Lanes()
		if narrow || runs.Speed != wire.SpeedUnknown && runs.Speed < best.Speed {
			return best, runs, true
		}
	}
	return best, a.Rate, false
}
