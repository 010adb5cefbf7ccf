package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A lackedRail is a rail that has a leaf, on which a host has no port.
type lackedRail struct {
	hosts.Rail
	// port is the leaf's port where the cable belongs, or nil if that is not known.
	port *snapshot.Port
}

// lackedRails leaves out the rails on which something that cannot be named may be the host's adapter.
func (c *checker) lackedRails(h *hosts.Host) (lacked []lackedRail) {
	for k, own := range h.Rails {
		rail := h.Group.Rails[k]
		if own != nil || rail.Leaf == nil {
			continue
		}
		if p := portInLine(h, rail.Leaf); p != nil && (p.Peer == nil || hosts.HasFactoryName(p.Peer.Node)) {
			if !c.mayBeTaken(p) {
				lacked = append(lacked, lackedRail{rail, p})
			}
			continue
		}
		var suspects []*snapshot.Port
		taken := false
		for number := 1; number < len(rail.Leaf.Ports); number++ {
			if p := &rail.Leaf.Ports[number]; c.isSuspect(p) && c.mayFace(p, facesHost) {
				suspects = append(suspects, p)
			} else if c.s.Around == nil && c.mayFace(p, facesHost) && c.mayBeTaken(p) {
				taken = true
			}
		}
		if len(suspects) == 1 {
			lacked = append(lacked, lackedRail{rail, suspects[0]})
		} else if !taken {
			lacked = append(lacked, lackedRail{Rail: rail})
		}
	}
	return lacked
}

// mayBeTaken reports whether a leaf's port may lead to a host that is not seen there, or has a finding that says why not.
func (c *checker) mayBeTaken(p *snapshot.Port) bool {
	if p.Peer != nil {
		return hosts.HasFactoryName(p.Peer.Node)
	}
	return c.explained[p] || c.isUnknown(p)
}

// portInLine returns the leaf's port with the number that h has on all its other leaves, or nil.
func portInLine(h *hosts.Host, leaf *snapshot.Node) (port *snapshot.Port) {
	for _, p := range h.Rails {
		if p == nil {
			continue
		}
		twin := leaf.Port(int(p.Peer.Number))
		if twin == nil || port != nil && twin != port {
			return nil
		}
		port = twin
	}
	return port
}

// checkFailedRails gives a down port the host that lacks a cable there.
func (c *checker) checkFailedRails() {
	for _, h := range c.judgedHosts() {
		lacked := c.lackedRails(h)
		first := slices.IndexFunc(lacked, func(r lackedRail) bool { return c.isSuspect(r.port) })
		if first < 0 {
			continue
		}
		f := c.downLink(lacked[first].port, nil)
		f.Detail += fmt.Sprintf("; %q lacks %s", h.Name, listDevices(lacked))
		for i, rail := range lacked {
			if i != first && rail.port != nil {
				f.Others = append(f.Others, rail.port)
			}
		}
		f.Hosts = []string{h.Name}
		c.explain(f.Others...)
		c.add(f)
	}
}

func listDevices(lacked []lackedRail) string {
	var devices []string
	for _, rail := range lacked {
		devices = append(devices, rail.Device)
	}
	return quoteAll(devices)
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = fmt.Sprintf("%q", word)
	}
	return strings.Join(quoted, ", ")
}

// checkRails finds the hosts that lack a rail for no known cause, or are on the wrong leaf.
func (c *checker) checkRails() {
	told := c.hostsWithLosses()
	for _, h := range c.judgedHosts() {
		if lacked := c.lackedRails(h); len(lacked) > 0 && !told[h.Name] {
			c.add(missingRail(h, lacked))
		}
		c.checkLeaves(h)
	}
	for _, g := range c.layout.Groups {
		for _, rail := range g.Rails {
			if rail.Leaf == nil && c.s.Around == nil {
				c.addLeaflessRail(g, rail, told)
			}
		}
	}
}

// hostsWithLosses returns the hosts of which a finding already says that a cable is gone.
func (c *checker) hostsWithLosses() map[string]bool {
	told := map[string]bool{}
	for _, f := range c.report.Findings {
		ofUplink := f.Port != nil && f.Port.Node.IsSwitch() && f.Peer != nil && f.Peer.Node.IsSwitch()
		if f.Problem == MissingSwitch || f.Problem == MissingHost || !ofUplink && (f.Problem == MissingCable || f.Problem == DownLink && len(f.Hosts) == 1) {
			for _, name := range f.Hosts {
				told[name] = true
			}
		}
	}
	return told
}

func missingRail(h *hosts.Host, lacked []lackedRail) Finding {
	place := lacked[0].port
	if place == nil {
		place = &lacked[0].Leaf.Ports[0]
	}
	f := newFinding(MissingRail, place, "%q lacks %s, which the other hosts of its leaves have", h.Name, listDevices(lacked))
	for _, rail := range lacked[1:] {
		if rail.port != nil {
			f.Others = append(f.Others, rail.port)
		}
	}
	f.Hosts = []string{h.Name}
	return f
}

// addLeaflessRail reports a rail that a whole group lacks. If a leaf is lost, that is the cause.
func (c *checker) addLeaflessRail(g *hosts.Group, rail hosts.Rail, told map[string]bool) {
	var names []string
	for _, h := range g.Hosts {
		if !told[h.Name] {
			names = append(names, h.Name)
		}
	}
	switch {
	case len(names) == 0:
	case len(c.lostLeaves) == 1:
		f := &c.report.Findings[c.lostLeaves[0]]
		f.Hosts = append(f.Hosts, names...)
		f.Detail += fmt.Sprintf("; %s lack %q", howMany(len(names), "host"), rail.Device)
	default:
		f := newFinding(MissingRail, g.Hosts[0].Ports()[0], "all %s of these leaves lack %q, which other such hosts have", howMany(len(g.Hosts), "host"), rail.Device)
		f.Hosts, f.Advice = names, "check the power and the uplinks of that rail's leaf"
		c.add(f)
	}
}

// checkLeaves gives a host one finding for all its cables that are on another leaf than their rail's.
func (c *checker) checkLeaves(h *hosts.Host) {
	var astray []*snapshot.Port
	var leaves []*snapshot.Node
	for k, p := range h.Rails {
		if leaf := h.Group.Rails[k].Leaf; p != nil && leaf != nil && p.Peer.Node != leaf && !c.explained[p] && !c.explained[p.Peer] {
			astray, leaves = append(astray, p), append(leaves, leaf)
		}
	}
	if len(astray) == 0 {
		return
	}
	f := newFinding(WrongRail, astray[0], "the other hosts have this adapter on %s", listNodes(leaves[:1]))
	f.Others, f.Hosts, f.Advice = astray[1:], []string{h.Name}, "move the cable to "+listNodes(leaves[:1])
	if len(astray) == 2 && astray[0].Peer.Node == leaves[1] && astray[1].Peer.Node == leaves[0] {
		f.Advice = fmt.Sprintf("swap the cables in %s and %s", describe(astray[0]), describe(astray[1]))
	}
	if len(astray) > 1 {
		f.Detail += fmt.Sprintf("; %d of the host's cables are on the wrong leaf", len(astray))
	}
	c.add(f)
}
