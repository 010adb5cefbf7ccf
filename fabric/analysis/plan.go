package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

// A Plan is how a fabric, or a part of it, is meant to be cabled. It names nodes as a person would.
// Every port of a switch that has rows of its own is judged, and other switches are not.
type Plan struct{ rows []planRow }

// A planRow is a cable, or an empty port if far is zero.
type planRow struct {
	near, far planEnd
	rate      planRate
	line      int // 0 in a topology file
}

type planEnd struct {
	name string
	port uint8
}

// key makes two spellings of one name equal.
func (e planEnd) key() planEnd { return planEnd{strings.ToLower(e.name), e.port} }

func (e planEnd) String() string {
	if e == (planEnd{}) {
		return "nothing"
	}
	return fmt.Sprintf("%q port %d", e.name, e.port)
}

// A planRate is zero if any rate will do. Its link is zero if the plan gives only a number.
type planRate struct {
	mbps int
	link wire.LinkRate
}

func (r planRate) String() string {
	if r.link == (wire.LinkRate{}) {
		return fmt.Sprintf("%d Gb/s", r.mbps/1000)
	}
	return r.link.String()
}

// PlanOf returns the plan that a topology file describes. It goes by
// names, so a device may be replaced, and it judges every switch of the file.
func PlanOf(s *snapshot.Snapshot) *Plan {
	unique, realGUIDs := uniqueDescriptions(s), !lacksGUIDs(s)
	end := func(p *snapshot.Port) planEnd {
		if realGUIDs && p.Node.MappedName == "" && unique[strings.TrimSpace(p.Node.Description)] == nil {
			return planEnd{p.GUID.String(), p.Number}
		}
		return planEnd{strings.TrimSpace(p.Node.Name()), p.Number}
	}
	plan := new(Plan)
	for p := range s.Ports() {
		switch {
		case p.Peer != nil && (p.Node.IsSwitch() || !p.Peer.Node.IsSwitch()):
			rate := linkRate(p)
			plan.rows = append(plan.rows, planRow{near: end(p), far: end(p.Peer), rate: planRate{rate.Mbps(), rate}})
		case p.Node.IsSwitch() && p.Number == 1:
			plan.rows = append(plan.rows, planRow{near: end(p)})
		}
	}
	return plan
}

// checkPlan compares the fabric with what the plan expects of it.
func (c *checker) checkPlan(plan *Plan) {
	e := expect(plan, c.s)
	c.add(e.faults...)
	d := newDiffer(e.matching, "the plan", "this reading")
	d.diffCabling()
	// A planned peer that is on another switch shows as wrong where it should be.
	d.Changes = slices.DeleteFunc(d.Changes, func(change Change) bool {
		return change.Kind == CableAdded && !isJudged(e.nodes[change.Port.Node]) && !isJudged(e.nodes[change.Peer.Node])
	})
	for old, p := range d.keptLinks() {
		if row, rate := e.rows[old], linkRate(p); rate.Mbps() > 0 && rate.Mbps() < row.rate.mbps {
			d.record(Change{Kind: LinkSlower, Before: row.rate.String(), After: rate.String()}, p)
		}
	}
	c.addChanges(d, func(change Change) Finding {
		f := planFinding(change)
		if row, ok := e.rowOf(change.Port); ok && row.line > 0 {
			f.Detail += fmt.Sprintf(" (line %d)", row.line)
		}
		return f
	})
}

func planFinding(change Change) Finding {
	f := findingOf(change, "the plan")
	switch {
	case change.swapWith != nil:
		f = withProblem(f, Miswired)
		f.Advice = swapAdvice(change)
	case change.Kind == CableMoved:
		f = withProblem(f, Miswired)
		f.Detail = "should lead to " + describe(change.was)
		f.Advice = fmt.Sprintf("cable %s to %s", describe(change.Port), describe(change.was))
	case change.Kind == NodeReplaced:
		f = withProblem(f, Miswired)
		f.Advice = "correct the name in the plan or on the device, or put the planned device there"
	case f.Problem == NewCable:
		f.Advice = "remove the cable, or add it to the plan"
	}
	return f
}

func withProblem(f Finding, problem Problem) Finding {
	usual := newFinding(problem, nil, "")
	f.Problem, f.Severity, f.Advice = problem, usual.Severity, usual.Advice
	return f
}
