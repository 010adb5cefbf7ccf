package linkctl

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// An Impact is what comes of taking some links down together.
type Impact struct {
	Losses []Loss
	// Objections has a sentence for each reason not to go ahead.
	Objections []string
}

// A Loss is something that some hosts lose.
type Loss struct {
	// Hosts is a hostlist. An adapter that is part of no host stands in it by its GUID.
	Hosts string
	// What is such as "1 of 8 uplinks of leaf02". It is untrusted text.
	What string
	// CutOff is set if the hosts are left with no link to the fabric.
	CutOff bool
}

// An assessor judges a cut, counting only the links that are usable.
type assessor struct {
	s      *snapshot.Snapshot
	layout *hosts.Layout
	cut    cut
	usable func(*snapshot.Port) bool
	routes routes
	Impact
}

// assess judges the cut twice. A link that is up but not active is no spare for one that
// carries data, and yet it may be the only way by which a manager can reach a node.
func assess(s *snapshot.Snapshot, from *snapshot.Port, cut cut) Impact {
	layout := hosts.Infer(s)
	judge := func(usable func(*snapshot.Port) bool) Impact {
		a := &assessor{s: s, layout: layout, cut: cut, usable: usable, routes: findRoutes(from, cut, usable)}
		a.checkManagement()
		a.checkHosts()
		a.checkSwitches()
		if len(a.Objections) == 0 {
			a.checkCommonSwitches()
		}
		return a.Impact
	}
	impact := judge(anyLink)
	if data := judge(activeLink); len(data.Objections) > len(impact.Objections) || len(impact.Objections) == 0 && len(data.Losses) > 0 {
		impact = data
	}
	impact.Objections = append(impact.Objections, doubts(s, cut)...)
	return impact
}

func (a *assessor) objectf(format string, args ...any) {
	a.Objections = append(a.Objections, fmt.Sprintf(format, args...))
}

// isLost reports whether an end port's link goes down, or no longer leads to the local port.
func (a *assessor) isLost(end *snapshot.Port) bool { return a.cut[end] || a.routes.loses(end) }

func (a *assessor) checkManagement() {
	origin := a.s.Origin
	if origin != nil && a.cut[origin] {
		a.objectf("it cuts the link of the local port, %s", Name(origin))
	}
	for p := range a.s.EndPorts() {
		runs := slices.ContainsFunc(a.s.Managers, func(m snapshot.Manager) bool { return m.Port == p })
		obeyed := origin != nil && origin.Info != nil && p.LID != 0 && p.LID == origin.Info.SMLID
		if (runs || obeyed) && a.isLost(p) {
			a.objectf("it cuts the path to the subnet manager on %s", nodeName(p.Node))
		}
	}
}

func (a *assessor) checkHosts() {
	type links struct {
		all  int
		lost []string
	}
	byHost := map[string]links{}
	for p := range a.s.Ports() {
		if p.Node.IsSwitch() || hosts.IsAggregationNode(p.Node) || !a.usable(p) {
			continue
		}
		host := a.hostName(p.Node)
		l := byHost[host]
		l.all++
		if a.isLost(p) {
			l.lost = append(l.lost, nodeName(p.Peer.Node))
		}
		byHost[host] = l
	}
	var cutOff []string
	byLoss := map[string][]string{}
	for host, l := range byHost {
		if len(l.lost) == l.all {
			cutOff = append(cutOff, host)
		} else if len(l.lost) > 0 {
			what := fmt.Sprintf("%d of %d links, to %s", len(l.lost), l.all, hosts.Fold(l.lost))
			byLoss[what] = append(byLoss[what], host)
		}
	}
	if list := hosts.Fold(cutOff); list != "" {
		a.Losses = append(a.Losses, Loss{list, "every link to the fabric", true})
		a.objectf("it leaves %s with no link to the fabric", list)
	}
	for _, what := range slices.Sorted(maps.Keys(byLoss)) {
		a.Losses = append(a.Losses, Loss{Hosts: hosts.Fold(byLoss[what]), What: what})
	}
}

func (a *assessor) hostName(adapter *snapshot.Node) string {
	if h := a.layout.HostOf(adapter); h != nil {
		return h.Name
	}
	return adapter.Info.NodeGUID.String()
}

// doubts returns what keeps the cut from being judged. A gap elsewhere does not: what it
// hides is not counted as a spare, and hangs from a switch that may not be cut off.
func doubts(s *snapshot.Snapshot, cut cut) (objections []string) {
	ends, carriesData := map[*snapshot.Port]bool{}, false
	for p := range s.Ports() {
		if !cut[p] {
			continue
		}
		ends[p], ends[p.EndPort()], carriesData = true, true, carriesData || p.State == mad.PortActive
		if p.Peer == nil {
			objections = append(objections, fmt.Sprintf("%s has a link, and what is behind it is not known", Name(p)))
		}
	}
	for _, gap := range s.Gaps {
		isAboutEnd := gap.Missing == snapshot.ItemPortInfo && ends[gap.Port]
		if isAboutEnd || len(cut) > 0 && errors.Is(gap.Err, snapshot.ErrDuplicateGUID) {
			objections = append(objections, "the sweep is incomplete: "+gap.Error())
		}
	}
	if carriesData && s.Parts.Has(snapshot.Managers) && !hasMaster(s) {
		objections = append(objections, "no master subnet manager answers, so nothing would route round the link or make it active again")
	}
	return objections
}

// portsOf yields the ports of n that can take a cable.
func portsOf(n *snapshot.Node) iter.Seq[*snapshot.Port] {
	return func(yield func(*snapshot.Port) bool) {
		for number := 1; number < len(n.Ports); number++ {
			if !yield(&n.Ports[number]) {
				return
			}
		}
	}
}
