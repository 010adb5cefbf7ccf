package routing

import (
	"cmp"
	"context"
	"slices"
)

const (
	// maxRoots is how many switches are tried as the root.
	maxRoots = 8
	// maxTrialTargets is how many targets are routed to judge a root.
	maxTrialTargets = 64
	// keptRootCongestion is how much more congested than the best root the old one may be, and still stay.
	// On a torus, a root that has lost a cable reaches 1.5, which costs a tenth of the bandwidth.
	keptRootCongestion = 1.6
	// Old routes had another root, or none, if more than one entry in keptRootMisfit breaks its rule.
	keptRootMisfit = 8
)

// chooseRoot returns the rule of the root that the old routes had, since another would
// move half of them. Failing that, it returns the one that is least congested.
func chooseRoot(ctx context.Context, g *graph) (*upDown, error) {
	type trial struct {
		rule       *upDown
		congestion float64
	}
	var trials []trial
	roots := rootOrder(g)
	for _, root := range roots[:min(len(roots), maxRoots)] {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		rule := newUpDown(g, root, roots)
		trials = append(trials, trial{rule, trialCongestion(g, rule)})
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(a.congestion, b.congestion) })
	chosen := trials[0].rule
	if !g.hasOldRoutes() {
		return chosen, nil
	}
	fewest := g.entries()/keptRootMisfit + 1
	for _, t := range trials {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if t.congestion > keptRootCongestion*trials[0].congestion {
			break
		}
		if refused := refusedEntries(g, t.rule, fewest); refused < fewest {
			chosen, fewest = t.rule, refused
		}
	}
	return chosen, nil
}

// entries counts the routes that the tables would hold if every switch reached every LID.
func (g *graph) entries() (count int) {
	for _, t := range g.targets {
		count += len(g.switches) * len(t.destinations)
	}
	return count
}

// rootOrder lists the switches, those with hosts first: with a leaf as its root, a fat tree keeps
// all its shortest routes. Scrambling the GUIDs scatters the first few over the fabric, and leaves
// them first when other switches come and go.
func rootOrder(g *graph) []int32 {
	const scramble = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio
	order := make([]int32, len(g.switches))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(i, j int32) int {
		a, b := &g.switches[i], &g.switches[j]
		return cmp.Or(cmp.Compare(min(b.hosts, 1), min(a.hosts, 1)),
			cmp.Compare(uint64(a.node.Info.NodeGUID)*scramble, uint64(b.node.Info.NodeGUID)*scramble))
	})
	return order
}

// trialCongestion routes a sample of the hosts, and leaves the tables alone.
func trialCongestion(g *graph, rule pathRule) float64 {
	b := newBalancer(g, rule)
	for i := 0; i < len(g.targets); i += (len(g.targets)-1)/maxTrialTargets + 1 {
		t := &g.targets[i]
		rule.allow(t, &b.hops)
		for _, d := range t.destinations {
			if d.loaded() {
				b.choose(t, d)
				b.carry(1)
			}
		}
	}
	return b.congestion()
}

// refusedEntries counts the old entries that lead to a switch and that a rule does not allow. It may stop at limit.
func refusedEntries(g *graph, rule pathRule, limit int) (refused int) {
	var hops nextHops
	for i := 0; i < len(g.targets) && refused < limit; i++ {
		rule.allow(&g.targets[i], &hops)
		for _, r := range hops.switches {
			for _, d := range g.targets[i].destinations {
				if c := g.old(r.at, d.lid); c != none && !slices.Contains(hops.channels[r.first:r.end], c) {
					refused++
				}
			}
		}
	}
	return refused
}
