package analysis_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// A pairAudit is what following each route on its own gives.
type pairAudit struct {
	pairs, unreachable, unread, maxHops int
	load                                map[*snapshot.Port]int
	waits                               map[[2]*snapshot.Port]bool
	loops                               map[string]bool
}

func auditEachPair(s *snapshot.Snapshot, ends []*snapshot.Port) *pairAudit {
	a := &pairAudit{load: map[*snapshot.Port]int{}, waits: map[[2]*snapshot.Port]bool{}, loops: map[string]bool{}}
	for _, from := range ends {
		for _, to := range ends {
			if from != to {
				a.addPair(s, from, to)
			}
		}
	}
	return a
}

func (a *pairAudit) addPair(s *snapshot.Snapshot, from, to *snapshot.Port) {
	a.pairs++
	idle := func(p *snapshot.Port) bool { return p.LID == 0 || p.State != mad.PortActive }
	if idle(from) || idle(to) {
		a.unreachable++
		return
	}
	var broken, unread bool
	for i := range mad.LID(1) << to.LMC {
		route, err := analysis.Follow(s, from, to.LID+i)
		unread = unread || errors.Is(err, analysis.ErrNotRead)
		broken = broken || errors.Is(err, qp0.ErrDeadEnd) || errors.Is(err, qp0.ErrLoop)
		if errors.Is(err, qp0.ErrLoop) {
			back := route[len(route)-1].Peer.Node
			a.loops[switchCycle(route[slices.IndexFunc(route, func(p *snapshot.Port) bool { return p.Node == back }):])] = true
			continue
		}
		if err == nil {
			a.maxHops = max(a.maxHops, len(route))
		}
		if from.Node.IsSwitch() || to.Node.IsSwitch() {
			continue
		}
		route = slices.DeleteFunc(route, func(p *snapshot.Port) bool { return !p.Node.IsSwitch() || !p.Peer.Node.IsSwitch() })
		for hop, p := range route {
			if err == nil && i == 0 {
				a.load[p]++
			}
			if hop > 0 {
				a.waits[[2]*snapshot.Port{route[hop-1], p}] = true
			}
		}
	}
	if broken {
		a.unreachable++
	} else if unread {
		a.unread++
	}
}

func switchCycle(ports []*snapshot.Port) string {
	var nodes []int
	for _, p := range ports {
		nodes = append(nodes, p.Node.Index)
	}
	lowest := slices.Index(nodes, slices.Min(nodes))
	return fmt.Sprint(slices.Concat(nodes[lowest:], nodes[:lowest]))
}

// creditLoops counts the sets of ports that wait for each other, from the transitive closure.
func (a *pairAudit) creditLoops() (sets int) {
	reach := maps.Clone(a.waits)
	var ports []*snapshot.Port
	for edge := range reach {
		ports = append(ports, edge[0])
	}
	slices.SortFunc(ports, (*snapshot.Port).Compare)
	ports = slices.Compact(ports)
	reaches := func(p, q *snapshot.Port) bool { return reach[[2]*snapshot.Port{p, q}] }
	for _, via := range ports {
		for _, p := range ports {
			for _, q := range ports {
				if reaches(p, via) && reaches(via, q) {
					reach[[2]*snapshot.Port{p, q}] = true
				}
			}
		}
	}
	for i, p := range ports {
		if reaches(p, p) && !slices.ContainsFunc(ports[:i], func(q *snapshot.Port) bool { return reaches(p, q) && reaches(q, p) }) {
			sets++
		}
	}
	return sets
}

// damagedRoutes returns a routed ring with chords, to which a few random things have happened.
func damagedRoutes(random *rand.Rand) *snapshot.Snapshot {
	count := 2 + random.IntN(7)
	r := newRoutedFabric(count, uint8(random.IntN(2)))
	for i := range count {
		r.join(i, (i+1)%count)
		for range random.IntN(3) {
			r.addHost(i)
		}
	}
	for range random.IntN(3) {
		r.join(random.IntN(count), random.IntN(count))
	}
	r.route()
	ends := slices.Collect(r.EndPorts())
	for range random.IntN(5) {
		n, end := r.Nodes[random.IntN(count)], ends[random.IntN(len(ends))]
		entry, p := &n.Forwarding.Ports[random.IntN(len(n.Forwarding.Ports))], &n.Ports[1+random.IntN(4)]
		switch kind := random.IntN(12); {
		case kind == 0:
			*entry = snapshot.NoRoute
		case kind == 1:
			*entry = uint8(random.IntN(40))
		case kind == 2:
			n.Forwarding.Unread = []bool{true}
		case kind == 3:
			end.LID = 0
		case kind == 4 && p.Peer != nil:
			p.State, p.Peer.State = mad.PortInit, mad.PortInit
		case kind == 5 && p.Peer != nil && p.Peer.Node.IsSwitch():
			p.Peer.Peer, p.Peer.State = nil, mad.PortDown
			p.Peer, p.State = nil, mad.PortDown
		case kind == 6:
			r.setEverywhere(end.LID, snapshot.NoRoute)
		default:
			*entry = p.Number
		}
	}
	return r.Snapshot
}

func TestAuditAgreesWithFollowingEachPair(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3)) // so that the audit has parts on any machine
	var seen struct{ unreachable, unread, loops, credit, sound int }
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, config := damagedRoutes(random), analysis.AuditConfig{Switches: seed%4 == 0}
		ends := slices.DeleteFunc(slices.Collect(s.EndPorts()), func(p *snapshot.Port) bool {
			return p.Node.IsSwitch() && !config.Switches || seed%3 == 0 && random.IntN(3) == 0
		})
		if seed%3 == 0 {
			config.Among = ends
		}
		got, want := analysis.AuditRoutes(s, config), auditEachPair(s, ends)
		gotCounts := []int{got.Pairs, got.Unreachable, got.Unread, got.MaxHops, got.ForwardingLoops(), len(got.CreditLoops)}
		wantCounts := []int{want.pairs, want.unreachable, want.unread, want.maxHops, len(want.loops), want.creditLoops()}
		if !slices.Equal(gotCounts, wantCounts) {
			t.Fatalf("seed %d: pairs, unreachable, unread, hops, loops and credit loops are %v, want %v", seed, gotCounts, wantCounts)
		}
		if err := want.checkPlaces(got); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		seen.unreachable += min(got.Unreachable, 1)
		seen.unread += min(got.Unread, 1)
		seen.loops += got.ForwardingLoops()
		seen.credit += len(got.CreditLoops)
		seen.sound += 1 - min(len(got.Faults)+len(got.CreditLoops), 1)
	}
	if min(seen.unreachable, seen.unread, seen.loops, seen.credit, seen.sound) < 20 {
		t.Errorf("some kinds of fabric hardly came up: %+v", seen)
	}
}

func (a *pairAudit) checkPlaces(got *analysis.Audit) error {
	loads := map[*snapshot.Port]int{}
	for _, load := range got.Loads {
		if load.Pairs > 0 {
			loads[load.Port] = load.Pairs
		}
	}
	if !maps.Equal(loads, a.load) {
		return fmt.Errorf("the loads are %v, want %v", loads, a.load)
	}
	for _, cycle := range got.CreditLoops {
		for i, p := range cycle {
			if !a.waits[[2]*snapshot.Port{p, cycle[(i+1)%len(cycle)]}] {
				return fmt.Errorf("in the credit loop %v, %v does not wait for the next", cycle, p)
			}
		}
	}
	explained := 0
	for _, f := range got.Faults {
		explained += f.Pairs
		if f.Loop != nil && !a.loops[switchCycle(f.Loop)] || errors.Is(f.Err, qp0.ErrLoop) != (f.Loop != nil) || len(f.CutOff) == 0 {
			return fmt.Errorf("a fault is %+v", f)
		}
	}
	if explained < a.unreachable {
		return fmt.Errorf("the faults explain %d of %d pairs", explained, a.unreachable)
	}
	return nil
}

func TestAuditOfTablesThatAreNotYetWritten(t *testing.T) {
	r := routedLine(3, 2)
	tables := make([]*snapshot.Table, len(r.Nodes))
	for _, n := range r.Nodes {
		tables[n.Index], n.Forwarding = n.Forwarding, nil
	}
	for a, b := range r.Links() {
		a.State, b.State = mad.PortInit, mad.PortInit
	}
	config := analysis.AuditConfig{Tables: tables, AssumeActive: true, Switches: true}
	if a := analysis.AuditRoutes(r.Snapshot, config); a.Pairs != 9*8 || a.Unreachable+a.Unread != 0 {
		t.Errorf("sound tables give %+v", a)
	}
	tables[0].Ports[r.Nodes[2].Ports[0].LID] = snapshot.NoRoute
	if a := analysis.AuditRoutes(r.Snapshot, config); a.Unreachable != 3 {
		t.Errorf("a switch and its two hosts have no route to another switch, but the audit is %+v", a)
	}
}

func TestBandwidthShare(t *testing.T) {
	share := func(r *routedFabric) float64 {
		return analysis.AuditRoutes(r.Snapshot, analysis.AuditConfig{Bandwidth: true}).BandwidthShare
	}
	if got := share(routedLine(1, 6)); got != 1 {
		t.Errorf("on one switch the share is %v", got)
	}
	// Of the 24 permutations, 4 keep to their switches, 16 send one flow each way, and 4 two.
	// Those 4 have 16 of the 72 flows, at a half each.
	r := routedLine(2, 2)
	if got, want := share(r), 64.0/72; got < want-0.04 || got > want+0.04 || got != share(r) {
		t.Errorf("over one cable the share is %v and then %v, want %.3f", got, share(r), want)
	}
	r.Nodes[0].Forwarding = nil
	if got := share(r); got != 0 {
		t.Errorf("with an unread table the share is %v", got)
	}
}

func BenchmarkAuditRoutes(b *testing.B) {
	for _, size := range []struct{ leaves, hosts int }{{108, 18}, {1200, 32}} {
		r := routedTree(size.leaves, size.hosts)
		for _, bandwidth := range []bool{false, true} {
			b.Run(fmt.Sprintf("nodes=%d/bandwidth=%v", len(r.Nodes), bandwidth), func(b *testing.B) {
				for b.Loop() {
					if a := analysis.AuditRoutes(r.Snapshot, analysis.AuditConfig{Bandwidth: bandwidth}); a.Unreachable+a.Unread > 0 {
						b.Fatal(a.Faults)
					}
				}
			})
		}
	}
}
