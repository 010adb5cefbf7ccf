package sasubnet

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// usualCrossed is room for the ports of all but the longest routes. Being constant, it comes from the stack.
const usualCrossed = 20

// Route implements [sa.Subnet].
func (v *Subnet) Route(from, to mad.LID) (sa.Route, bool) {
	route, exists, _ := v.Follow(from, to)
	return route, exists
}

// Follow is Route, with an error if the snapshot cannot tell whether there is one.
// No node holds the subnet manager's choice of SL and lifetime: the SL is 0, and the lifetime the source's SubnetTimeout.
func (v *Subnet) Follow(from, to mad.LID) (_ sa.Route, exists bool, _ error) {
	source, sourceErr := v.Owner(from)
	target, targetErr := v.Owner(to)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return sa.Route{}, false, err
	}
	var exits []*snapshot.Port
	if source != target {
		var err error
		if exits, err = analysis.Follow(v.snapshot, source, to); errors.Is(err, analysis.ErrNotRead) {
			return sa.Route{}, false, fmt.Errorf("%w a route: %w", ErrLacks, err)
		} else if err != nil {
			return sa.Route{}, false, nil //nolint:nilerr // a loop or a dead end is an answer: there is no route
		}
	}
	crossed := make([]*snapshot.Port, 0, usualCrossed)
	crossed = append(crossed, source, target)
	if source.Peer != nil {
		crossed = append(crossed, source.Peer) // which limits even a port's path to itself
	}
	for _, p := range exits {
		crossed = append(crossed, p, p.Peer)
	}
	var least capacity
	for _, p := range crossed {
		if p.Info == nil {
			return sa.Route{}, false, Lacksf("the PortInfo of %v", p)
		}
		least = least.limit(capacityOf(p))
	}
	if source.PKeys == nil || target.PKeys == nil {
		return sa.Route{}, false, Lacksf("the P_Key table of LID %d or %d", from, to)
	}
	route := sa.Route{MTU: least.mtu, Rate: least.rate}
	if source != target {
		route.Lifetime = source.Info.SubnetTimeout
	}
	return route, true, nil
}

// A capacity is the most that a port or a path carries. What a port does not state is zero, and limits nothing.
type capacity struct {
	rate wire.Rate
	mtu  wire.MTU
}

func capacityOf(p *snapshot.Port) (c capacity) {
	if p == nil || p.Info == nil || p.EndPort().Info == nil {
		return c
	}
	c.rate = p.Info.LinkRate(p.EndPort().Info).Rate()
	if p.Info.MTUCap.Bytes() != 0 {
		c.mtu = p.Info.MTUCap
	}
	if p.Number != 0 && p.Info.NeighborMTU.Bytes() != 0 {
		c = c.limit(capacity{mtu: p.Info.NeighborMTU})
	}
	return c
}

func (c capacity) limit(other capacity) capacity {
	if c.rate == 0 || other.rate != 0 && other.rate.Compare(c.rate) < 0 {
		c.rate = other.rate
	}
	if c.mtu == 0 || other.mtu != 0 && other.mtu < c.mtu {
		c.mtu = other.mtu
	}
	return c
}
