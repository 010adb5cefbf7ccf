package fabriccmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

const (
	noRail = -1
	// maxTracedPairs keeps two large hostlists from flooding the switches with SMPs.
	maxTracedPairs = 256
)

// A traceEnd is SRC or DST.
type traceEnd struct {
	fabric.Name
	path *qp0.Path // if it is a directed route
}

func parseTraceEnd(text string) (traceEnd, error) {
	end := traceEnd{Name: fabric.ParseName(text)}
	if end.Text == "0" || strings.Contains(text, ",") && strings.Trim(text, "0123456789, ") == "" {
		path, err := qp0.ParsePath(text)
		if err != nil {
			return end, cli.WithStatus(cli.ExitUsage, err)
		}
		end.path = &path
	}
	return end, nil
}

// A leg is one route to follow.
type leg struct {
	from  *snapshot.Port // if the fabric was not swept, only its Path is known
	to    mad.LID
	rail  int
	label string // starts its messages, if there are several legs
	err   error  // why there is no such route
}

func (l leg) onRail() bool { return l.rail != noRail }

// plan sweeps the fabric only if an end is a name, or a LID that the tables do not lead to.
func (t *tracer) plan(ctx context.Context, src, dst traceEnd) ([]leg, error) {
	if t.target.Saved == nil {
		if l, ok := t.planWithoutSweep(ctx, src, dst); ok {
			return []leg{l}, nil
		}
		// On a virtual function the SA would supply the names, but nothing could be traced.
		if _, err := t.app.SMPClient(t.target).Identify(ctx, qp0.Path{}); err != nil {
			return nil, err
		}
	}
	s, err := t.app.SnapshotOf(ctx, t.target, collect.Config{})
	if err != nil {
		return nil, err
	}
	layout := hosts.Infer(s)
	sources, err := t.parties(s, layout, src)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	// A LID is taken as it is: it need not be a port's first, or anyone's.
	destinations := []party{{ports: []*snapshot.Port{{LID: dst.LID}}}}
	if dst.LID == 0 {
		if destinations, err = t.parties(s, layout, dst); err != nil {
			return nil, fmt.Errorf("destination: %w", err)
		}
	}
	if pairs := len(sources) * len(destinations); pairs > maxTracedPairs {
		return nil, cli.Usagef(`that is %d pairs of hosts, and the limit is %d; "madtool routes" follows any number`, pairs, maxTracedPairs)
	}
	return legsBetween(sources, destinations), nil
}

func (t *tracer) planWithoutSweep(ctx context.Context, src, dst traceEnd) (leg, bool) {
	client, l := t.app.SMPClient(t.target), leg{from: new(snapshot.Port), to: dst.LID, rail: noRail}
	if dst.path != nil {
		if step, err := client.Identify(ctx, *dst.path); err == nil && step.LID.IsUnicast() {
			l.to = step.LID
		}
	}
	switch {
	case l.to == 0:
		return l, false
	case src.path != nil:
		l.from.Path = *src.path
		return l, true
	case src.LID == 0:
		return l, false
	}
	var err error
	l.from.Path, err = client.PathTo(ctx, src.LID)
	return l, err == nil
}

// A party is the ports of one host, or one port of any node.
type party struct {
	ports []*snapshot.Port
	host  *hosts.Host // if all of it was named
}

func (t *tracer) parties(s *snapshot.Snapshot, layout *hosts.Layout, end traceEnd) ([]party, error) {
	matches, err := resolveNames(t.app, s, []string{end.Text})
	if err != nil {
		return nil, err
	}
	first := matches[0]
	if len(matches) == 1 && (end.GUID != 0 || isCalled(first.Node, end.Text)) {
		return []party{{ports: first.EndPorts()[:1]}}, nil
	}
	return partiesOf(layout, matches), nil
}

// partiesOf makes one party of the adapters of a host, if all were named.
func partiesOf(layout *hosts.Layout, matches []hosts.Match) (parties []party) {
	named := map[*hosts.Host]int{} // how many of its adapters
	for _, m := range matches {
		if m.Port == nil {
			named[layout.HostOf(m.Node)]++
		}
	}
	seen := map[*snapshot.Port]bool{}
	for _, m := range matches {
		p := party{ports: m.EndPorts()[:1]}
		if h := layout.HostOf(m.Node); h != nil && named[h] == len(h.Adapters) {
			p = party{h.Ports(), h}
			for _, port := range h.Rails {
				if port != nil && !slices.Contains(p.ports, port) { // it has a factory name
					p.ports = append(p.ports, port)
				}
			}
		}
		if !seen[p.ports[0]] {
			seen[p.ports[0]], parties = true, append(parties, p)
		}
	}
	return parties
}

func legsBetween(sources, destinations []party) (legs []leg) {
	for _, src := range sources {
		for _, dst := range destinations {
			if src.ports[0] != dst.ports[0] || len(sources)*len(destinations) == 1 {
				legs = append(legs, pairPorts(src, dst)...)
			}
		}
	}
	if len(legs) == 1 {
		legs[0].label = ""
	}
	return legs
}

// pairPorts pairs the ports of two hosts by rail. Without rails in common it goes by their
// order, and starts again on the shorter side, so that every port is traced.
func pairPorts(src, dst party) (legs []leg) {
	if src.host != nil && dst.host != nil && len(src.host.Rails) > 0 && len(src.host.Rails) == len(dst.host.Rails) {
		for rail, from := range src.host.Rails {
			legs = append(legs, railLeg(rail, src.host, dst.host, from, dst.host.Rails[rail]))
		}
		// What is left is such as their storage adapters.
		src, dst = src.offRails(), dst.offRails()
		if len(src.ports) == 0 || len(dst.ports) == 0 {
			return legs
		}
	}
	for i := range max(len(src.ports), len(dst.ports)) {
		from, to := src.ports[i%len(src.ports)], dst.ports[i%len(dst.ports)]
		l := newLeg(from, to)
		if l.rail = src.railOf(from); l.rail == noRail {
			l.rail = dst.railOf(to)
		}
		legs = append(legs, l)
	}
	return legs
}

func (p party) offRails() party {
	return party{ports: slices.DeleteFunc(slices.Clone(p.ports), func(port *snapshot.Port) bool { return p.railOf(port) != noRail })}
}

func (p party) railOf(port *snapshot.Port) int {
	if p.host == nil {
		return noRail
	}
	return slices.Index(p.host.Rails, port)
}

func railLeg(rail int, src, dst *hosts.Host, from, to *snapshot.Port) leg {
	var lacking []string
	if from == nil {
		lacking = append(lacking, src.Name)
	}
	if to == nil {
		lacking = append(lacking, dst.Name)
	}
	if lacking != nil {
		return leg{rail: rail, err: fmt.Errorf("rail %d: %w: no adapter of %s is on it", rail, qp0.ErrDeadEnd, hosts.Fold(lacking))}
	}
	l := newLeg(from, to)
	l.rail, l.label = rail, fmt.Sprintf("rail %d, %s", rail, l.label)
	return l
}

func newLeg(from, to *snapshot.Port) leg {
	l := leg{from: from, to: to.LID, rail: noRail, label: fmt.Sprintf("from %q to LID %d: ", from.Node.Name(), to.LID)}
	if !to.LID.IsUnicast() {
		l.err = fmt.Errorf("destination: port %v has no LID: is a subnet manager running?", to.GUID)
	}
	return l
}
