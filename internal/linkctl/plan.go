// Package linkctl takes links out of a fabric, puts them back and retrains them.
//
// [NewPlan] works out from a snapshot what to write where, who loses what, and why it
// should not be done. It does no I/O. [Plan.Apply] writes, and reads each port back.
package linkctl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// An Action is what is done to a link.
type Action string

// The actions. Reset and Set count as cuts, since a link that trains again may not come back.
const (
	Disable Action = "disable"
	Enable  Action = "enable"
	Reset   Action = "reset"
	Set     Action = "set"
)

// A Step changes one link.
type Step struct {
	// Port is the end that is written. It is the far end from Named if the cut would leave
	// Named out of reach, since nothing could then be read back or undone.
	Port, Named *snapshot.Port
	// Needless is set if the port is already as it should be. It is then only read.
	Needless bool
}

// A Plan is a change to some links, and what would come of it.
type Plan struct {
	// Steps is ordered so that none cuts the route to a later one.
	Steps []Step
	Impact

	action    Action
	limit     Limit
	routes    routes
	hasMaster bool
}

// NewPlan plans an action on ports of s, all of them together. Only [Set] uses the limit.
// An error is for what cannot be done at all: what is only unwise is in [Impact.Objections].
func NewPlan(s *snapshot.Snapshot, action Action, limit Limit, ports []*snapshot.Port) (*Plan, error) {
	if s.Around != nil {
		return nil, errors.New("the snapshot holds only some hosts, and what a link carries depends on the whole fabric")
	}
	cut := cut{}
	for _, p := range ports {
		if action != Enable && p.HasLink() && !isDisabled(p) {
			cut.add(p)
		}
	}
	from := viewpoint(s, cut)
	plan := &Plan{action: action, limit: limit, routes: findRoutes(from, cut, anyLink), hasMaster: hasMaster(s)}
	planned := map[*snapshot.Port]bool{}
	for _, named := range ports {
		if planned[named] || planned[named.Peer] {
			continue
		}
		planned[named] = true
		step := Step{Port: named, Named: named}
		if named.Peer != nil && plan.routes.to(named.Peer).cuts < plan.routes.to(named).cuts {
			step.Port = named.Peer
		}
		if err := plan.check(s, step.Port); err != nil {
			return nil, fmt.Errorf("%s %w", Name(step.Port), err)
		}
		step.Needless = action.needless(step.Port)
		plan.Steps = append(plan.Steps, step)
	}
	slices.SortStableFunc(plan.Steps, func(a, b Step) int { return cmp.Compare(plan.routes.to(b.Port).cuts, plan.routes.to(a.Port).cuts) })
	plan.Impact = assess(s, from, cut)
	return plan, nil
}

// check returns why p cannot be written, as the end of a sentence about it.
func (plan *Plan) check(s *snapshot.Snapshot, p *snapshot.Port) error {
	switch {
	case p.Number == 0:
		return errors.New("is the switch's own management port, and has no link")
	case !p.Node.IsSwitch() && p.Peer == nil && p != s.Origin:
		return errors.New("has no link to this subnet: change it on its own host, or name the switch's end of its cable")
	case s.Source == snapshot.FromFile:
		return nil // it has only the cables
	case p.Info == nil || p.EndPort().Info == nil:
		return errors.New("could not be read")
	case plan.routes.to(p).path.Hops() > qp0.MaxHops:
		return fmt.Errorf("would be more than %d hops away", qp0.MaxHops)
	case plan.action == Reset && isDisabled(p):
		return errors.New(`is disabled, and a reset would put it back in use: "link enable" does that`)
	case plan.action == Set:
		return plan.limit.check(p)
	}
	return nil
}

// needless keeps Enable off a port that has a link, which the same Set would take down.
func (a Action) needless(p *snapshot.Port) bool {
	if p.Info == nil {
		return a == Enable && p.HasLink()
	}
	return a == Disable && isDisabled(p) || a == Enable && !isDisabled(p) && p.Info.PhysState != wire.PhysSleep
}

func isDisabled(p *snapshot.Port) bool { return p.Info != nil && p.Info.PhysState == wire.PhysDisabled }

func hasMaster(s *snapshot.Snapshot) bool {
	return slices.ContainsFunc(s.Managers, func(m snapshot.Manager) bool { return m.Info != nil && m.Info.State == wire.SMMaster })
}

// Name returns a short name for p, such as "leaf04/7". It is untrusted text.
func Name(p *snapshot.Port) string { return fmt.Sprintf("%s/%d", nodeName(p.Node), p.Number) }

func nodeName(n *snapshot.Node) string {
	if hosts.HasFactoryName(n) || n.Name() == "" {
		return n.Info.NodeGUID.String()
	}
	return hosts.ShortName(n)
}
