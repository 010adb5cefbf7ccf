package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A whatIf asks which routes an engine would give a fabric. It changes only the snapshot.
type whatIf struct {
	engine  string   // "" to mend the present routes with auto
	without []string // ports and nodes whose cables are taken out
}

// computedRoutes are the answer to a whatIf.
type computedRoutes struct {
	s      *snapshot.Snapshot
	engine routing.Engine
	tables []*snapshot.Table
	// unplugged has the adapter ports that lost their cable, and so are in no pair.
	unplugged []*snapshot.Port
}

func (w whatIf) compute(ctx context.Context, a *cli.App) (r computedRoutes, err error) {
	if slices.Contains(w.without, "") {
		return r, cli.Usagef("--without is empty")
	}
	var config collect.Config
	if w.engine == "" {
		r.engine, config.Parts = routing.Auto(), snapshot.Forwarding
	} else if r.engine, err = routing.Named(w.engine); err != nil {
		return r, cli.Usagef("--engine: %v", err)
	}
	if r.s, err = a.Snapshot(ctx, config); err != nil {
		return r, err
	}
	if r.s.Around != nil {
		return r, errors.New("the snapshot holds only some hosts, and an engine needs the whole fabric")
	}
	if w.engine != "" {
		// The engine would keep them, and be judged by another's work.
		for _, n := range r.s.Nodes {
			n.Forwarding = nil
		}
	}
	cables, err := w.cables(a, r.s)
	if err != nil {
		return r, fmt.Errorf("--without: %w", err)
	}
	if err := inventLIDs(a, r.s); err != nil {
		return r, err
	}
	r.unplugged = unplug(r.s, cables)
	if r.tables, err = r.engine.Route(ctx, r.s); err != nil {
		return r, err
	}
	r.describe(a, len(cables))
	return r, nil
}

// cables returns one end of each cable that is to be taken out.
func (w whatIf) cables(a *cli.App, s *snapshot.Snapshot) (ends []*snapshot.Port, err error) {
	seen := map[*snapshot.Port]bool{}
	for _, name := range w.without {
		matches, err := resolveNames(a, s, []string{name})
		if err != nil {
			return nil, err
		}
		cabled := portsOfMatches(matches, func(p *snapshot.Port, _ bool) bool { return p.Peer != nil })
		if len(cabled) == 0 {
			return nil, fmt.Errorf("%q has no cable to take out", name)
		}
		for _, p := range cabled {
			if !seen[p] {
				seen[p], seen[p.Peer], ends = true, true, append(ends, p)
			}
		}
	}
	return ends, nil
}

// inventLIDs gives the lowest free LIDs to the ports that have none, as a subnet manager would.
func inventLIDs(a *cli.App, s *snapshot.Snapshot) error {
	taken := map[mad.LID]bool{}
	for p := range s.EndPorts() {
		for offset := range mad.LID(1) << p.LMC {
			taken[p.LID+offset] = true
		}
	}
	next, invented := mad.LID(1), 0
	// The planes of an adapter are those of its ports that share a LID, so the list must be made first.
	for _, p := range slices.Collect(s.EndPorts()) {
		if p.LID != 0 {
			continue
		}
		for taken[next] {
			next++
		}
		if !next.IsUnicast() {
			return fmt.Errorf("the fabric needs more than the %d LIDs that a subnet has", mad.MaxUnicastLID)
		}
		for _, plane := range planesOf(p) {
			plane.LID, plane.LMC = next, 0
		}
		next, invented = next+1, invented+1
	}
	if invented > 0 {
		a.Notef("ports that have no LID were given a made-up one: %d", invented)
	}
	return nil
}

// planesOf returns an end port, and the further ports that share its address.
func planesOf(end *snapshot.Port) (planes []*snapshot.Port) {
	for number := range end.Node.Ports {
		if p := &end.Node.Ports[number]; p.FirstPlane() == end {
			planes = append(planes, p)
		}
	}
	return planes
}

// unplug takes out the cables at some ports. It returns the adapter ports that have none left, less aggregation nodes.
func unplug(s *snapshot.Snapshot, cables []*snapshot.Port) (unplugged []*snapshot.Port) {
	planes := map[*snapshot.Port][]*snapshot.Port{}
	ends := slices.Collect(s.EndPorts())
	for _, p := range ends {
		planes[p] = planesOf(p)
	}
	for _, p := range cables {
		p.State, p.Peer.State = mad.PortDown, mad.PortDown
		p.Peer.Peer, p.Peer = nil, nil
	}
	return slices.DeleteFunc(ends, func(p *snapshot.Port) bool {
		return p.Node.IsSwitch() || hosts.IsAggregationNode(p.Node) || slices.ContainsFunc(planes[p], (*snapshot.Port).HasLink)
	})
}

// describe says on stderr where the routes come from.
func (r computedRoutes) describe(a *cli.App, cablesOut int) {
	a.Notef("these routes were computed by the engine %v, and not measured", r.engine)
	if cablesOut > 0 {
		a.Notef("cables taken out: %d", cablesOut)
	}
	changed, entries := 0, 0
	for i, table := range r.tables {
		for lid := 0; table != nil && lid < len(table.Ports); lid++ {
			if old, _ := r.s.Nodes[i].Forwarding.Lookup(mad.LID(lid)); old != snapshot.NoRoute {
				entries++
				if old != table.Ports[lid] {
					changed++
				}
			}
		}
	}
	if entries > 0 {
		a.Notef("%d of the %d entries in the present tables would change", changed, entries)
	}
}

// unpluggedError keeps a cable that an adapter depends on from passing for one that can be spared.
func (r computedRoutes) unpluggedError() error {
	if len(r.unplugged) == 0 {
		return nil
	}
	first := r.unplugged[0]
	if len(r.unplugged) == 1 {
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%v would be cut off, and is in no pair", first))
	}
	return cli.WithStatus(cli.ExitPartial,
		fmt.Errorf("%d adapter ports would be cut off, and are in no pair; the first is %v", len(r.unplugged), first))
}

// computedBy marks each row of a layout with the engine, if there is one, since stderr is seldom saved with the rows.
func computedBy[R any](layout output.Layout[R], engine routing.Engine) output.Layout[R] {
	if engine == nil {
		return layout
	}
	name := fmt.Sprint(engine)
	column := output.Text("computed_by", func(R) string { return name })
	layout.Columns = append(layout.Columns, column)
	if layout.Brief != nil {
		layout.Brief = append(layout.Brief, column)
	}
	return layout
}
