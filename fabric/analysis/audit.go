package analysis

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// AuditConfig sets up [AuditRoutes]. Its zero value follows the snapshot's own tables between its adapters.
type AuditConfig struct {
	// Among limits the audit to these ports. If it is nil, [snapshot.Snapshot.Around] does.
	Among []*snapshot.Port
	// Switches makes each switch a source and a destination too, as a subnet manager needs.
	// Their routes carry no load and close no credit loop.
	Switches bool
	// Tables, if not nil, replaces the switches' own. It is indexed by [snapshot.Node.Index].
	Tables []*snapshot.Table
	// AssumeActive takes every cable as Active, for tables that are to be written before the links are.
	AssumeActive bool
	// Bandwidth asks for [Audit.BandwidthShare], which can take longer than all the rest.
	Bandwidth bool
}

// An Audit is the verdict on a fabric's unicast routes.
type Audit struct {
	// Pairs counts the ordered pairs of ports. A pair is Unreachable if the route to any LID of
	// its destination ends or loops, and else Unread if one leads to something that was not read.
	Pairs, Unreachable, Unread int
	// Faults has the causes of the unreachable pairs.
	Faults []RouteFault
	// CreditLoops has one cycle from each set of ports that can wait for each other's buffers,
	// if all traffic shares one lane. Each port of a cycle sends to the switch of the next.
	CreditLoops [][]*snapshot.Port
	// MaxHops is the most cables on a route that arrives.
	MaxHops int
	// Loads has each port that joins two switches, in the order of nodes and ports.
	Loads []PortLoad
	// BandwidthShare is the part of a link that a flow gets when each adapter sends to one other:
	// the mean, over 200 random permutations, of 1 divided by the most flows on a port of its route.
	// It is the same on every run. It is 0 if it was not asked for, or if any pair is Unread.
	BandwidthShare float64
	// Unexamined has a phrase for each thing that the verdict does not cover.
	Unexamined []string
}

// A PortLoad is what leaves by one port, on the routes between adapters that arrive.
// Under an LMC, it is of the routes to base LIDs.
type PortLoad struct {
	Port                *snapshot.Port
	Pairs, Destinations int
}

// A RouteFault is one cause of unreachable pairs.
type RouteFault struct {
	// Port is where the routes stop. Port 0 stands for a switch's table.
	Port *snapshot.Port
	// Loop has the ports of a forwarding loop, in order. It is nil for a dead end.
	Loop []*snapshot.Port
	// Err says why the first of the routes stops. It wraps what an error of [Follow] would.
	Err error
	// From and To are the ends of that route.
	From, To *snapshot.Port
	// Pairs counts the pairs that it cuts off. Under an LMC, two faults can cut off the same pair.
	Pairs int
	// CutOff has their sources or their destinations, whichever are fewer, and both if neither are.
	CutOff []*snapshot.Port

	why stop
}

// ForwardingLoops counts the faults that are loops.
func (a *Audit) ForwardingLoops() (loops int) {
	for _, f := range a.Faults {
		if f.Loop != nil {
			loops++
		}
	}
	return loops
}

// MaxPortPairs returns the most pairs in any of Loads.
func (a *Audit) MaxPortPairs() (most int) {
	for _, load := range a.Loads {
		most = max(most, load.Pairs)
	}
	return most
}

// AuditRoutes follows the forwarding tables between every ordered pair of adapter ports.
// The routes to one LID form a tree, which it walks once, so its time grows with the
// entries of the tables and not with the pairs.
func AuditRoutes(s *snapshot.Snapshot, config AuditConfig) *Audit {
	return newAuditor(newRouteGraph(s, config)).run(config.Bandwidth)
}

func (a *auditor) run(bandwidth bool) *Audit {
	a.auditEnds()
	a.audit.Pairs = len(a.ends) * max(len(a.ends)-1, 0)
	a.audit.Faults = a.listFaults()
	a.audit.CreditLoops = a.creditLoops()
	for i := range a.channels {
		if c := &a.channels[i]; c.next >= 0 {
			a.audit.Loads = append(a.audit.Loads, PortLoad{Port: c.port, Pairs: c.pairs, Destinations: c.destinations})
		}
	}
	if bandwidth && a.audit.Unread == 0 {
		a.audit.BandwidthShare = a.bandwidthShare()
	}
	a.listUnexamined()
	return &a.audit
}

// An auditor holds one run of [AuditRoutes].
type auditor struct {
	*routeGraph
	audit  Audit
	tree   routeTree
	faults faultSet
	// verdicts has, for each origin, what became of its routes to the current destination.
	verdicts []verdict
	// allArrived means that the verdicts are all empty.
	allArrived bool
}

// A verdict sums up the routes from one origin to the LIDs of one destination.
type verdict struct {
	unread bool
	faults []*fault
}

func newAuditor(g *routeGraph) *auditor {
	return &auditor{
		routeGraph: g,
		tree: routeTree{
			routeGraph: g, columns: routeColumns{switches: g.switches},
			visits: make([]visit, len(g.switches)), outcomes: make([]outcome, len(g.origins)),
		},
		faults:   faultSet{byKey: map[faultKey]*fault{}},
		verdicts: make([]verdict, len(g.origins)),
	}
}

// auditEnd judges every pair that ends at one port.
func (a *auditor) auditEnd(dest int) {
	port := a.ends[dest].port
	a.allArrived = true
	for i := range 1 << port.LMC {
		if lid := port.LID + mad.LID(i); i == 0 || lid.IsUnicast() && port.LID != 0 {
			a.auditLID(dest, lid)
		}
	}
	if a.allArrived {
		return
	}
	for i := range a.verdicts {
		v := &a.verdicts[i]
		if len(v.faults) > 0 {
			a.audit.Unreachable += a.senders(i, dest)
		} else if v.unread {
			a.audit.Unread += a.senders(i, dest)
		}
		v.unread, v.faults = false, v.faults[:0]
	}
}

func (a *auditor) auditLID(dest int, lid mad.LID) {
	outcomes := a.tree.grow(dest, lid)
	blameDestination(a.routeGraph, outcomes, dest)
	for i, o := range outcomes {
		switch v := &a.verdicts[i]; {
		case o.why == stopArrived:
			a.audit.MaxHops = max(a.audit.MaxHops, int(o.hops))
		case o.why.unread():
			v.unread, a.allArrived = true, false
		case o.why.broken():
			a.allArrived = false
			if f := a.faultOf(o, i, dest, lid); !slices.Contains(v.faults, f) {
				v.faults = append(v.faults, f)
				f.add(i, dest, a.senders(i, dest))
			}
		}
	}
	if port := a.ends[dest].port; !port.Node.IsSwitch() {
		a.tree.carry(lid == port.LID)
	}
}

func (a *auditor) listUnexamined() {
	audit := &a.audit
	if audit.Unread > 0 {
		audit.Unexamined = append(audit.Unexamined,
			fmt.Sprintf("the routes of %d of %d pairs (they lead to tables, links or LIDs that were not read)", audit.Unread, audit.Pairs))
	}
	if a.limited {
		audit.Unexamined = append(audit.Unexamined, "routes of other adapters (they may close a credit loop with these)")
	}
	if a.planes {
		audit.Unexamined = append(audit.Unexamined, "routes from the further planes of adapters (each port's first is followed)")
	}
	audit.Unexamined = append(audit.Unexamined,
		"adaptive routing (only the static tables are followed)", "virtual lanes (all traffic is taken to share one)")
}
