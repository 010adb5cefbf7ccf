package routing_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A treePlan describes a fat tree. With one pod it has two levels.
type treePlan struct {
	pods, leaves, spines int // the leaves and spines of each pod
	hosts, parallel      int // the hosts of each leaf, and its cables to each spine
	cores                int // above each spine
	lmc                  uint8
}

func threeLevels(radix, pods int) treePlan {
	half := radix / 2
	return treePlan{pods: pods, leaves: half, spines: half, hosts: half, parallel: 1, cores: half}
}

func twoLevels(leaves, spines, hosts, parallel int) treePlan {
	return treePlan{pods: 1, leaves: leaves, spines: spines, hosts: hosts, parallel: parallel}
}

// A testTree is a fabric that a test builds, damages and routes.
type testTree struct {
	*snapshot.Snapshot
	switches []*snapshot.Node
	nextLID  mad.LID
	lmc      uint8
}

func (p treePlan) build() *testTree {
	f := &testTree{Snapshot: new(snapshot.Snapshot), nextLID: 1, lmc: p.lmc}
	const spare = 2
	var cores []*snapshot.Node
	for range p.spines * p.cores {
		cores = append(cores, f.addSwitch(p.pods+spare))
	}
	for range p.pods {
		var spines []*snapshot.Node
		for i := range p.spines {
			spines = append(spines, f.addSwitch(p.leaves*p.parallel+p.cores+spare))
			for _, core := range cores[i*p.cores:][:p.cores] {
				f.join(spines[i], core)
			}
		}
		for range p.leaves {
			leaf := f.addSwitch(p.hosts + p.spines*p.parallel + spare)
			for range p.hosts {
				f.addAdapter(leaf, "host")
			}
			for _, spine := range slices.Repeat(spines, p.parallel) {
				f.join(leaf, spine)
			}
		}
	}
	return f
}

func (f *testTree) add(kind wire.NodeType, ports int, name string) *snapshot.Node {
	guid := mad.GUID(len(f.Nodes) + 1)
	n := f.AddNode(wire.NodeInfo{NodeType: kind, NumPorts: uint8(ports), NodeGUID: guid, PortGUID: guid, LocalPort: 1}, name)
	end := n.Ports[1].EndPort()
	if !n.IsSwitch() {
		end.LMC = f.lmc
	}
	size := mad.LID(1) << end.LMC
	end.LID = (f.nextLID + size - 1) / size * size
	f.nextLID = end.LID + size
	return n
}

func (f *testTree) addSwitch(ports int) *snapshot.Node {
	f.switches = append(f.switches, f.add(wire.NodeSwitch, ports, "switch"))
	return f.switches[len(f.switches)-1]
}

func (f *testTree) addAdapter(sw *snapshot.Node, name string) {
	f.join(sw, f.add(wire.NodeCA, 1, name))
}

func (f *testTree) join(a, b *snapshot.Node) {
	free := func(n *snapshot.Node) *snapshot.Port {
		return &n.Ports[1+slices.IndexFunc(n.Ports[1:], func(p snapshot.Port) bool { return p.Peer == nil })]
	}
	p, q := free(a), free(b)
	p.Peer, q.Peer = q, p
}

// uplinks returns one end of each cable between switches.
func (f *testTree) uplinks() (ports []*snapshot.Port) {
	for p, q := range f.Links() {
		if p.Node.IsSwitch() && q.Node.IsSwitch() {
			ports = append(ports, p)
		}
	}
	return ports
}

// pull takes a cable out, and returns what puts it back.
func (f *testTree) pull(p *snapshot.Port) (repair func()) {
	q := p.Peer
	p.Peer, q.Peer = nil, nil
	return func() { p.Peer, q.Peer = q, p }
}

// damage pulls a percentage of the cables between switches, but none that would cut the fabric in two.
func (f *testTree) damage(random *rand.Rand, percent int) {
	ports := f.uplinks()
	random.Shuffle(len(ports), func(i, j int) { ports[i], ports[j] = ports[j], ports[i] })
	for _, p := range ports[:len(ports)*percent/100] {
		if repair := f.pull(p); !f.connected() {
			repair()
		}
	}
}

func (f *testTree) connected() bool {
	found, seen := []*snapshot.Node{f.switches[0]}, make([]bool, len(f.Nodes))
	seen[found[0].Index] = true
	for i := 0; i < len(found); i++ {
		for j := range found[i].Ports {
			if peer := found[i].Ports[j].Peer; peer != nil && peer.Node.IsSwitch() && !seen[peer.Node.Index] {
				seen[peer.Node.Index], found = true, append(found, peer.Node)
			}
		}
	}
	return len(found) == len(f.switches)
}

func (f *testTree) tables(t testing.TB, engine routing.Engine) []*snapshot.Table {
	t.Helper()
	tables, err := engine.Route(t.Context(), f.Snapshot)
	if err != nil {
		t.Fatal(err)
	}
	return tables
}

// install gives the switches their tables, and reports whether any changed.
func (f *testTree) install(tables []*snapshot.Table) (changed bool) {
	for i, n := range f.Nodes {
		changed = changed || !reflect.DeepEqual(n.Forwarding, tables[i])
		n.Forwarding = tables[i]
	}
	return changed
}

// audit fails unless every LID is reached from every node, with no credit loop.
func (f *testTree) audit(t testing.TB, bandwidth bool) *analysis.Audit {
	t.Helper()
	a := analysis.AuditRoutes(f.Snapshot, analysis.AuditConfig{Switches: true, AssumeActive: true, Bandwidth: bandwidth})
	if a.Pairs == 0 || a.Unreachable+a.Unread+len(a.CreditLoops) > 0 {
		t.Fatalf("of %d pairs, %d are unreachable and %d unread; credit loops: %v", a.Pairs, a.Unreachable, a.Unread, a.CreditLoops)
	}
	return a
}

func (f *testTree) route(t testing.TB) *analysis.Audit {
	t.Helper()
	f.install(f.tables(t, routing.FatTree()))
	return f.audit(t, true)
}

// routes returns the ports by which each pair of adapters leaves switches.
func (f *testTree) routes() (routes [][]*snapshot.Port) {
	ends := slices.DeleteFunc(slices.Collect(f.EndPorts()), func(p *snapshot.Port) bool { return p.Node.IsSwitch() })
	for _, from := range ends {
		for _, to := range ends {
			var route []*snapshot.Port
			for at := from.Peer.Node; at.IsSwitch(); at = route[len(route)-1].Peer.Node {
				route = append(route, &at.Ports[at.Forwarding.Ports[to.LID]])
			}
			routes = append(routes, route)
		}
	}
	return routes
}

func TestFatTreeIsSafeUnderAnyDamage(t *testing.T) {
	const trees = 100
	refused := 0
	for seed := range uint64(trees) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			plan := treePlan{
				pods: 1 + random.IntN(4), leaves: 2 + random.IntN(4), spines: 2 + random.IntN(3),
				hosts: 3 + random.IntN(2), parallel: 1 + random.IntN(2), lmc: uint8(random.IntN(4) / 3),
			}
			if plan.pods > 1 {
				plan.cores = 1 + random.IntN(3)
			}
			f := plan.build()
			// With an adapter on each switch, the audit looks for credit loops in all routes.
			for _, sw := range f.switches {
				f.addAdapter(sw, "Mellanox Technologies Aggregation Node")
			}
			stray := random.Perm(len(f.switches))
			f.addAdapter(f.switches[stray[0]], "manager")
			if seed%3 == 0 {
				f.join(f.switches[stray[1]], f.switches[stray[2]])
			}
			for range 3 { // the later rounds mend
				f.damage(random, random.IntN(20))
				tables, err := routing.FatTree().Route(t.Context(), f.Snapshot)
				if errors.Is(err, routing.ErrNotTree) {
					refused++
					return
				} else if err != nil {
					t.Fatal(err)
				}
				f.install(tables)
				f.audit(t, false)
			}
		})
	}
	if refused > trees/4 {
		t.Errorf("%d of %d trees were refused", refused, trees)
	}
}

func TestAWholeFatTreeGivesEachHostItsOwnWayDown(t *testing.T) {
	withLMC := threeLevels(8, 3)
	withLMC.lmc = 2
	for _, plan := range []treePlan{threeLevels(8, 3), threeLevels(6, 6), twoLevels(6, 4, 4, 1), twoLevels(5, 2, 6, 3), withLMC} {
		f := plan.build()
		for _, load := range f.route(t).Loads {
			// The builder adds a switch before those below it.
			if down := load.Port.Node.Index < load.Port.Peer.Node.Index; down && load.Destinations != 1 {
				t.Fatalf("%+v: %v carries %d destinations", plan, load.Port, load.Destinations)
			}
		}
	}
}

func TestFatTreeSendsTheLIDsOfAPortDifferentWays(t *testing.T) {
	plan := twoLevels(4, 4, 4, 1)
	plan.lmc = 2
	f := plan.build()
	f.route(t)
	leaf := f.switches[len(f.switches)-1]
	for p := range f.EndPorts() {
		if !p.Node.IsSwitch() && p.Peer.Node != leaf {
			if ports := leaf.Forwarding.Ports[p.LID:][:4]; len(slices.Compact(slices.Sorted(slices.Values(ports)))) != 4 {
				t.Errorf("the LIDs of %v leave by ports %v", p, ports)
			}
		}
	}
}

func TestFatTreeMovesOnlyTheRoutesOfAFailedCableAndBringsThemBack(t *testing.T) {
	for _, plan := range []treePlan{threeLevels(8, 4), twoLevels(10, 6, 6, 1), twoLevels(8, 3, 6, 2)} {
		for _, percent := range []int{0, 10} {
			f, random := plan.build(), rand.New(rand.NewPCG(1, 0))
			f.damage(random, percent)
			for range 2 {
				for _, sw := range f.switches {
					sw.Forwarding = nil
				}
				before, routes, ports := f.route(t), f.routes(), f.uplinks()
				p := ports[random.IntN(len(ports))]
				q := p.Peer
				crosses := func(route []*snapshot.Port) bool { return slices.Contains(route, p) || slices.Contains(route, q) }

				repair := f.pull(p)
				f.route(t)
				crossed, others := 0, 0
				for i, route := range f.routes() {
					if crosses(routes[i]) {
						crossed++
					} else if !slices.Equal(route, routes[i]) {
						others++
					}
				}
				repair()
				after := f.route(t)
				back := len(slices.DeleteFunc(f.routes(), func(route []*snapshot.Port) bool { return !crosses(route) }))
				t.Logf("%+v, %d%% out: %d crossed, %d others moved, %d are back", plan, percent, crossed, others, back)
				if 10*others > crossed || 2*back < crossed || after.BandwidthShare < 0.98*before.BandwidthShare {
					t.Errorf("the share went from %.3f to %.3f", before.BandwidthShare, after.BandwidthShare)
				}
				if f.install(f.tables(t, routing.FatTree())) {
					t.Error("its own tables changed")
				}
			}
		}
	}
}

// Once a table names the cable, the routing that follows takes it for an old one.
func TestARepairedCableCarriesTrafficThoughMendingMeetsItFirst(t *testing.T) {
	f := threeLevels(12, 6).build()
	f.damage(rand.New(rand.NewPCG(1, 0)), 3)
	f.route(t)
	p := f.uplinks()[0]
	crossing := func() int {
		return len(slices.DeleteFunc(f.routes(), func(route []*snapshot.Port) bool { return !slices.Contains(route, p) }))
	}
	mendAndRoute := func() {
		f.install(f.tables(t, routing.EngineFunc(routing.FatTree().(routing.Mender).Mend)))
		f.route(t)
	}
	before, repair := crossing(), f.pull(p)
	mendAndRoute()
	repair()
	if mendAndRoute(); before == 0 || 2*crossing() < before {
		t.Errorf("%d routes crossed it, and %d are back", before, crossing())
	}
}

func TestFatTreeMovesNoOtherRouteWhenAHostGoesAndReturns(t *testing.T) {
	f := threeLevels(8, 4).build()
	f.route(t)
	routes := f.routes()
	gone := &f.Nodes[len(f.Nodes)-2].Ports[1]
	repair := f.pull(gone)
	f.install(f.tables(t, routing.FatTree()))
	for _, sw := range f.switches {
		if port := sw.Forwarding.Ports[gone.LID]; port != snapshot.NoRoute {
			t.Fatalf("%v still sends its LID by port %d", sw, port)
		}
	}
	repair()
	f.route(t)
	if !slices.EqualFunc(routes, f.routes(), slices.Equal) {
		t.Error("routes moved")
	}
}

func TestFatTreeReplacesPoorOrSenselessTables(t *testing.T) {
	f, random := threeLevels(8, 4).build(), rand.New(rand.NewPCG(1, 0))
	want := f.route(t).BandwidthShare
	for name, port := range map[string]func() uint8{
		"all by the first uplink": func() uint8 { return 5 },
		"random":                  func() uint8 { return uint8(random.IntN(12)) },
		"empty":                   func() uint8 { return snapshot.NoRoute },
	} {
		for _, sw := range f.switches {
			for lid := range sw.Forwarding.Ports {
				sw.Forwarding.Ports[lid] = port()
			}
		}
		if got := f.route(t).BandwidthShare; got < 0.98*want {
			t.Errorf("%s: the share is %.3f, and %.3f with no old tables", name, got, want)
		}
	}
}

func TestTablesDoNotDependOnTheNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var want [][]*snapshot.Table
	for cores := 1; cores <= 4; cores++ {
		runtime.GOMAXPROCS(cores)
		f, engine := threeLevels(8, 7).build(), routing.FatTree()
		fresh := f.tables(t, engine)
		f.install(fresh)
		for i, p := range f.uplinks() {
			if i%17 == 0 {
				f.pull(p)
			}
		}
		got := [][]*snapshot.Table{fresh, f.tables(t, routing.EngineFunc(engine.(routing.Mender).Mend)), f.tables(t, engine)}
		if want == nil {
			want = got
		} else if !reflect.DeepEqual(got, want) {
			t.Errorf("%d cores give other tables than one", cores)
		}
	}
}

func TestMendingRestoresEveryRouteAndKeepsPoorOnes(t *testing.T) {
	for _, name := range routing.Names() {
		f := twoLevels(6, 4, 4, 1).build()
		engine, _ := routing.Named(name)
		f.install(f.tables(t, engine))
		const firstUplink = 5
		for _, leaf := range f.switches[4:] {
			for lid, port := range leaf.Forwarding.Ports {
				if port != snapshot.NoRoute {
					leaf.Forwarding.Ports[lid] = min(port, firstUplink)
				}
			}
		}
		f.pull(&f.switches[len(f.switches)-1].Ports[firstUplink])
		f.install(f.tables(t, routing.EngineFunc(engine.(routing.Mender).Mend)))
		mended := f.audit(t, true).BandwidthShare
		f.install(f.tables(t, engine))
		if routed := f.audit(t, true).BandwidthShare; routed < 1.2*mended {
			t.Errorf("%s: the share is %.3f when mended, and %.3f when routed", name, mended, routed)
		}
	}
}

func TestFatTreeIgnoresTheOrderOfNodes(t *testing.T) {
	f, random := threeLevels(8, 4).build(), rand.New(rand.NewPCG(1, 0))
	f.damage(random, 15)
	f.route(t)
	want := map[*snapshot.Node]*snapshot.Table{}
	random.Shuffle(len(f.Nodes), func(i, j int) { f.Nodes[i], f.Nodes[j] = f.Nodes[j], f.Nodes[i] })
	for i, n := range f.Nodes {
		want[n], n.Forwarding, n.Index = n.Forwarding, nil, i
	}
	for i, table := range f.tables(t, routing.FatTree()) {
		if !reflect.DeepEqual(table, want[f.Nodes[i]]) {
			t.Fatalf("the table of %v differs", f.Nodes[i])
		}
	}
}

func TestFatTreeRefusesRings(t *testing.T) {
	for _, spacing := range []int{1, 2, 3} {
		f := treePlan{}.build()
		for i := range 18 {
			if sw := f.addSwitch(3); i%spacing == 0 {
				f.addAdapter(sw, "host")
			}
		}
		for i, sw := range f.switches {
			f.join(sw, f.switches[(i+1)%len(f.switches)])
		}
		if _, err := routing.FatTree().Route(t.Context(), f.Snapshot); !errors.Is(err, routing.ErrNotTree) {
			t.Errorf("with a host on one switch in %d: got %v", spacing, err)
		}
	}
}

func TestFatTreeStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := routing.FatTree().Route(ctx, threeLevels(4, 2).build().Snapshot); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkFatTree(b *testing.B) {
	for _, plan := range []treePlan{threeLevels(36, 32), threeLevels(54, 50)} {
		for _, job := range []string{"whole", "damaged", "failure", "repair"} {
			b.Run(fmt.Sprintf("%d hosts/%s", plan.pods*plan.leaves*plan.hosts, job), func(b *testing.B) {
				f := plan.build()
				switch random := rand.New(rand.NewPCG(1, 0)); job {
				case "damaged":
					for _, p := range f.uplinks() {
						if random.IntN(100) < 5 {
							f.pull(p)
						}
					}
				case "failure":
					f.install(f.tables(b, routing.FatTree()))
					f.pull(f.uplinks()[0])
				case "repair":
					repair := f.pull(f.uplinks()[0])
					f.install(f.tables(b, routing.FatTree()))
					repair()
				}
				for b.Loop() {
					f.tables(b, routing.FatTree())
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(f.switches)*len(f.Nodes)), "ns/entry")
			})
		}
	}
}
