package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// A port that was never cabled looks much like one whose cable has failed: both are
// Down and Polling. Only a sign of a past link tells them apart, or the cabling around them.

func isDown(p *snapshot.Port) bool { return p.Peer == nil && p.State == mad.PortDown && p.Info != nil }

func isDisabled(p *snapshot.Port) bool { return isDown(p) && p.Info.PhysState == wire.PhysDisabled }

// signOfCable says what shows that a down port has or had a cable, or returns "".
// Thresholds and intervals do not apply: a link that went down once is still down.
func signOfCable(p *snapshot.Port) string {
	if !isDown(p) {
		return ""
	}
	if p.Counters != nil {
		if counts := countsAbove(*p.Counters, nil); counts != "" {
			return "counts " + counts
		}
		// Sites clear the error counters often, and the traffic counters seldom.
		if packets, _ := p.Counters.Value(pm.RcvPackets); packets > 0 {
			return "has carried traffic"
		}
	}
	if state := p.Info.PhysState; state == wire.PhysTraining || state == wire.PhysErrorRecovery {
		return fmt.Sprint("is stuck in the physical state ", state)
	}
	return ""
}

// hasFailed reports whether p has lost a link, and no finding says so yet.
func (c *checker) hasFailed(p *snapshot.Port) bool {
	return p != nil && !c.explained[p] && signOfCable(p) != ""
}

// isSuspect is hasFailed, but includes a port that someone has disabled.
func (c *checker) isSuspect(p *snapshot.Port) bool {
	return c.hasFailed(p) || p != nil && !c.explained[p] && isDisabled(p)
}

// explain marks ports as accounted for.
func (c *checker) explain(ports ...*snapshot.Port) {
	for _, p := range ports {
		if p != nil {
			c.explained[p] = true
		}
	}
}

// downLink returns the finding for one cable, of whose ends one at least is
// suspect. The other may be nil, and is no more than a guess.
func (c *checker) downLink(p, peer *snapshot.Port) Finding {
	if !c.isSuspect(p) || peer != nil && isDisabled(peer) && !isDisabled(p) {
		p, peer = peer, p
	}
	f := newFinding(DownLink, p, "is down, and %s", signOfCable(p))
	if isDisabled(p) {
		f = newFinding(DisabledPort, p, "is disabled")
	}
	if f.Peer = peer; peer != nil {
		f.Detail += "; the peer is inferred from the other cables"
		if c.s.Around == nil {
			f.Hosts = append(c.hostsOn(p.Node), c.hostsOn(peer.Node)...)
		}
	}
	c.explain(p, peer)
	return f
}

// checkDownPorts reports the ports that no wider cause explains.
func (c *checker) checkDownPorts() {
	for _, n := range c.s.Nodes {
		var disabled []*snapshot.Port
		for number := 1; number < len(n.Ports); number++ {
			switch p := &n.Ports[number]; {
			case c.explained[p]:
			case p == c.s.Origin && isDown(p):
				c.add(newFinding(DownLink, p, "is the local port, and has no link"))
			case c.hasFailed(p):
				peer := parallelEnd(p)
				if c.explained[peer] {
					peer = nil
				}
				c.add(c.downLink(p, peer))
			case isDisabled(p):
				disabled = append(disabled, p)
			}
		}
		c.addDisabled(disabled)
	}
}

// addDisabled gives a switch one finding, since some sites disable every unused port.
func (c *checker) addDisabled(ports []*snapshot.Port) {
	if len(ports) == 0 {
		return
	}
	f := newFinding(DisabledPort, ports[0], "is disabled")
	if f.Others = ports[1:]; len(ports) > 1 {
		f.Detail = portNumbers(ports) + " are disabled"
	}
	c.add(f)
}

// checkParallelCables pairs two suspects that continue a row of cables between two switches.
func (c *checker) checkParallelCables() {
	for p := range c.s.Ports() {
		if !c.isSuspect(p) {
			continue
		}
		if peer := parallelEnd(p); c.isSuspect(peer) {
			c.add(c.downLink(p, peer))
		}
	}
}

// parallelEnd returns the down port to which p would lead if its cable ran beside its neighbour's, or nil.
func parallelEnd(p *snapshot.Port) *snapshot.Port {
	for _, step := range [...]int{-1, 1} {
		next := nextCabled(p, step)
		if next == nil || !next.Peer.Node.IsSwitch() || next.Peer.Node == p.Node {
			continue
		}
		distance := int(p.Number) - int(next.Number)
		end := next.Peer.Node.Port(int(next.Peer.Number) + distance)
		if end == nil || end.Number == 0 || !isDown(end) || nextCabled(end, step) != next.Peer {
			continue
		}
		if distance == -step || signOfCable(end) != "" {
			return end
		}
	}
	return nil
}

// nextCabled returns the nearest port with a peer below p, if step is -1, or above it. It may be nil.
func nextCabled(p *snapshot.Port, step int) *snapshot.Port {
	for number := int(p.Number) + step; number > 0 && number < len(p.Node.Ports); number += step {
		if next := &p.Node.Ports[number]; next.Peer != nil {
			return next
		}
	}
	return nil
}

// portNumbers returns "port 7" or "ports 1-4,7".
func portNumbers(ports []*snapshot.Port) string {
	var numbers []int
	for _, p := range ports {
		numbers = append(numbers, int(p.Number))
	}
	slices.Sort(numbers)
	if numbers = slices.Compact(numbers); len(numbers) == 1 {
		return fmt.Sprint("port ", numbers[0])
	}
	var runs []string
	for len(numbers) > 0 {
		length := 1
		for length < len(numbers) && numbers[length] == numbers[0]+length {
			length++
		}
		run := fmt.Sprint(numbers[0])
		if length > 1 {
			run += fmt.Sprint("-", numbers[length-1])
		}
		runs, numbers = append(runs, run), numbers[length:]
	}
	return "ports " + strings.Join(runs, ",")
}
