package analysis

import (
	"slices"
	"strings"
	"unicode"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// The rules of this file are for a snapshot of some hosts: see [snapshot.Snapshot.Around].

// namedNodes returns the nodes that were asked about.
func (c *checker) namedNodes() map[*snapshot.Node]bool {
	named := map[*snapshot.Node]bool{}
	for _, p := range c.s.Around {
		named[p.Node] = true
	}
	return named
}

// judgedHosts returns the hosts of which every adapter in the fabric was read.
func (c *checker) judgedHosts() []*hosts.Host {
	if c.s.Around == nil {
		return c.layout.Hosts
	}
	named, partial := c.namedNodes(), map[string]bool{}
	for _, name := range c.s.Elsewhere {
		host, _ := splitAdapterName(name)
		partial[host] = true
	}
	return slices.DeleteFunc(slices.Clone(c.layout.Hosts), func(h *hosts.Host) bool {
		return partial[strings.ToLower(h.Name)] || slices.ContainsFunc(h.Adapters, func(n *snapshot.Node) bool { return !named[n] })
	})
}

// splitAdapterName returns the host, in lower case, and the device of a name such as "gpu01 mlx5_0".
func splitAdapterName(name string) (host, device string) {
	host, device, _ = strings.Cut(strings.TrimSpace(name), " ")
	return strings.ToLower(host), strings.TrimSpace(device)
}

// checkNamedHosts finds the hosts that are not there at all, or have fewer adapters than their namesakes.
func (c *checker) checkNamedHosts() {
	if c.s.Around == nil {
		return
	}
	told := c.hostsWithLosses()
	if absent := slices.DeleteFunc(slices.Clone(c.s.Absent), func(name string) bool { return told[name] }); len(absent) > 0 {
		f := newFinding(MissingHost, nil, "nothing in the fabric is called %s", hosts.Fold(absent))
		f.Hosts, f.Advice = absent, "check the name, and that the host is up and its driver is loaded"
		c.add(f)
	}
	devices := c.devicesByHost()
	usual := usualDevices(devices)
	unnamed := slices.DeleteFunc(slices.Clone(c.s.Around), func(p *snapshot.Port) bool { return !hosts.HasFactoryName(p.Node) })
	for _, h := range c.judgedHosts() {
		name := strings.ToLower(h.Name)
		own, want := devices[name], usual[stem(name)]
		// The rails judge better, where enough hosts were read to show them.
		if told[h.Name] || h.Group != nil && len(h.Rails) >= len(want) || len(own) >= len(want) || 2*len(own) < len(want) {
			continue
		}
		var adopted int
		if unnamed, adopted = adoptInLine(unnamed, h, len(want)-len(own)); len(own)+adopted == len(want) {
			continue
		}
		f := newFinding(MissingRail, nil, "%q has %s, where most hosts with such a name have %d", h.Name, howMany(len(own), "adapter"), len(want))
		if lacked := slices.DeleteFunc(slices.Clone(want), func(d string) bool { return slices.Contains(own, d) }); len(own)+len(lacked) == len(want) {
			f.Detail += "; none is called " + quoteAll(lacked)
		}
		f.Hosts, f.Advice = []string{h.Name}, "check on the host that each adapter is up and has its name"
		c.add(f)
	}
}

// adoptInLine takes from unnamed up to limit ports that have h's port number on another leaf.
func adoptInLine(unnamed []*snapshot.Port, h *hosts.Host, limit int) (rest []*snapshot.Port, adopted int) {
	rest = slices.DeleteFunc(unnamed, func(p *snapshot.Port) bool {
		fits := adopted < limit && p.Peer != nil && slices.ContainsFunc(h.Ports(), func(own *snapshot.Port) bool {
			return own.Peer != nil && own.Peer.Number == p.Peer.Number
		})
		if fits {
			adopted++
		}
		return fits
	})
	return rest, adopted
}

// devicesByHost lists the adapters of every host in the fabric, by their names alone.
func (c *checker) devicesByHost() map[string][]string {
	names := slices.Clone(c.s.Elsewhere)
	for n := range c.namedNodes() {
		if !n.IsSwitch() {
			names = append(names, n.Name())
		}
	}
	slices.Sort(names)
	devices := map[string][]string{}
	for _, name := range slices.Compact(names) {
		host, device := splitAdapterName(name)
		devices[host] = append(devices[host], device)
	}
	return devices
}

// usualDevices returns for each stem the devices of a host that has as many as most such hosts.
func usualDevices(devices map[string][]string) map[string][]string {
	lists := map[string]map[int][][]string{}
	for host, list := range devices {
		if lists[stem(host)] == nil {
			lists[stem(host)] = map[int][][]string{}
		}
		lists[stem(host)][len(list)] = append(lists[stem(host)][len(list)], list)
	}
	usual := map[string][]string{}
	for stem, byLength := range lists {
		hostCount := 0
		for _, alike := range byLength {
			hostCount += len(alike)
		}
		for _, alike := range byLength {
			if 2*len(alike) > hostCount {
				usual[stem] = slices.MinFunc(alike, slices.Compare)
			}
		}
	}
	return usual
}

// stem is the same for hosts whose names differ only in their numbers.
func stem(host string) string { return strings.Join(strings.FieldsFunc(host, unicode.IsDigit), "#") }

// degradedLink has the problems of a link that still carries traffic.
var degradedLink = []Problem{SlowLink, LinkErrors, HighBER, LowLight, HotModule}

// demoteBystanders makes notes of the faults near the named nodes that do not
// stand between them. A job must not be refused because the host beside it is off.
func (c *checker) demoteBystanders() {
	if c.s.Around == nil {
		return
	}
	named := c.namedNodes()
	// A host sends nothing from one of its rails to another, so the cables between their leaves are not its own.
	owners := c.hostsAt(c.s.Around...)
	alone := len(owners) > 0 && len(slices.Compact(owners)) == 1 &&
		!slices.ContainsFunc(c.s.Around, func(p *snapshot.Port) bool { return p.Node.IsSwitch() })
	for i := range c.report.Findings {
		f := &c.report.Findings[i]
		idle := (f.Problem == DownLink || f.Problem == DisabledPort) && f.Hosts == nil && f.Port != c.s.Origin
		beside := alone && slices.Contains(degradedLink, f.Problem) && f.Port.Node.IsSwitch()
		if (idle || beside || f.Problem == SilentManager || f.Problem == FailedFan) && !named[f.Port.Node] && (f.Peer == nil || !named[f.Peer.Node]) {
			f.Severity = Note
		}
	}
}
