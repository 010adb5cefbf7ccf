package analysis

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

// ExpectedRate returns the rate at which p's link should run, and whether it is
// slow: whether either end reports fewer lanes or a lower speed than that.
//
// The rate is the best that both ends support. What both have disabled does not
// count: that is a choice, and not a fault. A topology file seldom says what
// ports support. There it is the best that any cable between the same two nodes runs at.
// The rate is zero if p has no peer, or nothing is known.
func ExpectedRate(p *snapshot.Port) (expected wire.LinkRate, slow bool) {
	switch peer := p.Peer; {
	case peer == nil:
		return wire.LinkRate{}, false
	case p.Info != nil && peer.Info != nil:
		expected = bestEnabled(p, peer)
	case p.Info != nil || peer.Info != nil:
		// The end that was not read may have anything disabled.
	case p.Supported != wire.LinkRate{} && peer.Supported != wire.LinkRate{}:
		expected = p.Supported
		expected.Speed = min(expected.Speed, peer.Supported.Speed)
		if peer.Supported.Width.Lanes() < expected.Width.Lanes() {
			expected.Width = peer.Supported.Width
		}
	default:
		expected = bestParallel(p)
	}
	return expected, isBelow(p.Rate, expected) || isBelow(p.Peer.Rate, expected)
}

// isBelow reports whether what is known of a rate has fewer lanes or a lower speed than want.
func isBelow(rate, want wire.LinkRate) bool {
	narrow := rate.Width.Lanes() > 0 && rate.Width.Lanes() < want.Width.Lanes()
	return narrow || rate.Speed != wire.SpeedUnknown && rate.Speed < want.Speed
}

func bestEnabled(a, b *snapshot.Port) (best wire.LinkRate) {
	x, y := a.Speeds(), b.Speeds()
	best.Speed = (x.Supported & y.Supported & (x.Enabled | y.Enabled)).Fastest()
	best.Width = (a.Info.LinkWidthSupported & b.Info.LinkWidthSupported & (a.Info.LinkWidthEnabled | b.Info.LinkWidthEnabled)).Widest()
	return best
}

// bestParallel returns the highest rate that an end of any cable between p's node and its peer's reports.
func bestParallel(p *snapshot.Port) (best wire.LinkRate) {
	if p.Peer.Node == p.Node {
		return best // test loops join unrelated ports
	}
	if len(p.Peer.Node.Ports) < len(p.Node.Ports) || len(p.Peer.Node.Ports) == len(p.Node.Ports) && p.Peer.Compare(p) < 0 {
		p = p.Peer // both ends get the same answer, from the shorter search
	}
	for i := range p.Node.Ports {
		if twin := &p.Node.Ports[i]; twin.Peer != nil && twin.Peer.Node == p.Peer.Node {
			for _, rate := range [...]wire.LinkRate{twin.Rate, twin.Peer.Rate} {
				if rate.Mbps() > best.Mbps() {
					best = rate
				}
			}
		}
	}
	return best
}
