package analysis_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// A wiring is a two-level fabric on paper. Each cable has a leaf at its near end.
type wiring struct {
	cables []paperCable
	guids  map[string]mad.GUID
}

type paperCable struct {
	leaf, peer     string
	port, peerPort int
	speed          wire.Speed
	unplugged      bool
}

const paperPorts = 16 // of which the last is always free

func isPaperSwitch(name string) bool {
	return strings.HasPrefix(name, "leaf") || strings.HasPrefix(name, "spine")
}

// randomWiring has the manager on the host "admin", which is on leaf0 and first in the list.
func randomWiring(r *rand.Rand) wiring {
	w := wiring{guids: map[string]mad.GUID{}}
	used := map[string]int{}
	add := func(leaf, peer string) {
		for _, name := range []string{peer, leaf} {
			if used[name]++; w.guids[name] == 0 {
				w.guids[name] = mad.GUID(0x0002c903<<32 | (len(w.guids)+1)<<8)
			}
		}
		w.cables = append(w.cables, paperCable{leaf: leaf, port: used[leaf], peer: peer, peerPort: used[peer], speed: wire.NDR})
	}
	add("leaf0", "admin mlx5_0")
	rails, spines, perGroup := 1+r.IntN(2), 2+r.IntN(2), 2+r.IntN(3)
	for leaf := range rails * (2 + r.IntN(2)) {
		for host := range perGroup {
			add(fmt.Sprint("leaf", leaf), fmt.Sprintf("gpu%02d mlx5_%d", leaf/rails*perGroup+host, leaf%rails))
		}
		for spine := range spines {
			add(fmt.Sprint("leaf", leaf), fmt.Sprint("spine", spine))
		}
	}
	return w
}

// topology builds the wiring with its GUIDs, or else with made-up ones in another order.
func (w wiring) topology(t *testing.T, withGUIDs bool) *fabric.Topology {
	t.Helper()
	topology, nodes := new(fabric.Topology), map[string]*fabric.Node{}
	port := func(name string, number int) *fabric.Port {
		if nodes[name] == nil {
			typ, ports, guid := wire.NodeCA, 1, w.guids[name]
			if isPaperSwitch(name) {
				typ, ports = wire.NodeSwitch, paperPorts
			}
			if !withGUIDs {
				guid = mad.GUID(0x200000 - 2*len(nodes))
			}
			n, err := topology.AddNode(typ, guid, name, ports)
			if err != nil {
				t.Fatal(err)
			}
			nodes[name] = n
		}
		return nodes[name].Port(number)
	}
	for _, c := range w.cables {
		if err := fabric.Connect(port(c.peer, c.peerPort), port(c.leaf, c.port), wire.LinkRate{Width: wire.Width4x, Speed: c.speed}); err != nil {
			t.Fatal(err)
		}
	}
	return topology
}

func (w wiring) plan(t *testing.T, spell func(string) string) *analysis.Plan {
	t.Helper()
	text := "switch,port,peer,peer_port,rate\n"
	for _, c := range w.cables {
		text += fmt.Sprintf("%s,%d,%s,%d,%v\n", c.leaf, c.port, spell(c.peer), c.peerPort, c.speed)
	}
	plan, err := analysis.ReadPlan(strings.NewReader(text), "plan.csv")
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// read starts the fabric, pulls the cables that are unplugged, and reads all of it.
func (w wiring) read(t *testing.T, prepare ...func(*simtest.Subnet) error) (s *snapshot.Snapshot) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, w.topology(t, true))
		for _, c := range w.cables {
			if c.unplugged {
				prepare = append(prepare, func(f *simtest.Subnet) error { return f.LinkDown(c.leaf, uint8(c.port)) },
					func(f *simtest.Subnet) error { return f.SetCounter(c.leaf, uint8(c.port), pm.LinkDowned, 1) },
					func(f *simtest.Subnet) error { return f.SetCounter(c.peer, uint8(c.peerPort), pm.LinkDowned, 1) })
			}
		}
		for _, step := range prepare {
			if err := step(subnet); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(15 * time.Second)
		var err error
		if s, err = collect.Fabric(t.Context(), subnet.Client("admin mlx5_0"), collect.Config{Parts: snapshot.Managers | snapshot.Errors}); err != nil {
			t.Fatal(err)
		}
	})
	return s
}

// pick returns a random cable that passes a test, other than the manager's.
func (w wiring) pick(r *rand.Rand, ok func(paperCable) bool) *paperCable {
	for {
		if c := &w.cables[1+r.IntN(len(w.cables)-1)]; ok(*c) {
			return c
		}
	}
}

func (w wiring) unplug(name string) {
	for i, c := range w.cables {
		w.cables[i].unplugged = c.unplugged || c.leaf == name || c.peer == name || strings.HasPrefix(c.peer, name+" ")
	}
}

func anyCable(paperCable) bool      { return true }
func isUplink(c paperCable) bool    { return isPaperSwitch(c.peer) }
func isHostCable(c paperCable) bool { return !isUplink(c) }
func (c paperCable) place() string  { return fmt.Sprintf("%q port %d", c.leaf, c.port) }

func (c paperCable) host() string {
	host, _, _ := strings.Cut(c.peer, " ")
	return host
}

// A cablingFault has the problem that each kind of comparison must give, or "" for none.
type cablingFault struct {
	name                 string
	byGUID, byName, plan analysis.Problem
	change               analysis.ChangeKind
	// plant returns words that the finding must hold.
	plant func(r *rand.Rand, w *wiring) []string
}

var cablingFaults = []cablingFault{
	{"nothing", "", "", "", "", func(*rand.Rand, *wiring) []string { return nil }},
	{"dead leaf", analysis.MissingSwitch, analysis.MissingSwitch, analysis.MissingSwitch, analysis.SwitchGone, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, func(c paperCable) bool { return c.leaf != "leaf0" && isHostCable(c) })
		w.unplug(c.leaf)
		return []string{c.leaf, c.host()}
	}},
	{"dead spine", analysis.MissingSwitch, analysis.MissingSwitch, analysis.MissingSwitch, analysis.SwitchGone, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, isUplink)
		w.unplug(c.peer)
		return []string{c.peer}
	}},
	{"dead host", analysis.MissingHost, analysis.MissingHost, analysis.MissingHost, analysis.HostGone, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, isHostCable)
		w.unplug(c.host())
		return []string{c.host()}
	}},
	{"dead uplink", analysis.MissingCable, analysis.MissingCable, analysis.MissingCable, analysis.CableGone, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, isUplink)
		c.unplugged = true
		return []string{c.place(), c.peer}
	}},
	{"dead adapter", analysis.MissingCable, analysis.MissingCable, analysis.MissingCable, analysis.CableGone, func(r *rand.Rand, w *wiring) []string {
		if w.guids["gpu00 mlx5_1"] == 0 {
			return nil
		}
		c := w.pick(r, isHostCable)
		c.unplugged = true
		return []string{c.place(), c.host()}
	}},
	{"replaced device", analysis.Replaced, "", "", analysis.NodeReplaced, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, anyCable)
		name := []string{c.leaf, c.peer}[r.IntN(2)]
		old := w.guids[name]
		w.guids[name] += 1 << 24
		return []string{name, old.String(), w.guids[name].String()}
	}},
	{"spare leaf under another name", analysis.Replaced, analysis.Replaced, analysis.Miswired, analysis.NodeReplaced, func(r *rand.Rand, w *wiring) []string {
		name := w.pick(r, anyCable).leaf
		w.guids["leaf99"] = w.guids[name] + 1<<24
		for i, c := range w.cables {
			if c.leaf == name {
				w.cables[i].leaf = "leaf99"
			}
		}
		return []string{name, "leaf99"}
	}},
	{"moved cable", analysis.MovedCable, analysis.MovedCable, analysis.Miswired, analysis.CableMoved, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, anyCable)
		was := c.place()
		c.port = paperPorts
		return []string{was, c.place()}
	}},
	{"swap on a leaf", analysis.MovedCable, analysis.MovedCable, analysis.Miswired, analysis.CableMoved, func(r *rand.Rand, w *wiring) []string {
		a := w.pick(r, anyCable)
		b := w.pick(r, func(c paperCable) bool { return c.leaf == a.leaf && c.port != a.port })
		a.port, b.port = b.port, a.port
		return []string{a.place(), b.place()}
	}},
	{"swap between leaves", analysis.MovedCable, analysis.MovedCable, analysis.Miswired, analysis.CableMoved, func(r *rand.Rand, w *wiring) []string {
		a := w.pick(r, isHostCable)
		b := w.pick(r, func(c paperCable) bool { return isHostCable(c) && c.leaf != a.leaf && c.host() != a.host() })
		a.leaf, a.port, b.leaf, b.port = b.leaf, b.port, a.leaf, a.port
		return []string{a.place(), b.place()}
	}},
	{"new host", analysis.NewCable, analysis.NewCable, analysis.NewCable, analysis.HostAdded, func(r *rand.Rand, w *wiring) []string {
		c := paperCable{leaf: w.pick(r, anyCable).leaf, port: paperPorts, peer: "visitor mlx5_0", peerPort: 1, speed: wire.NDR}
		w.cables, w.guids[c.peer] = append(w.cables, c), 0x0002c904<<32
		return []string{c.place(), "visitor"}
	}},
	{"slower link", analysis.SlowerLink, analysis.SlowerLink, analysis.SlowerLink, analysis.LinkSlower, func(r *rand.Rand, w *wiring) []string {
		c := w.pick(r, isHostCable)
		c.speed = wire.HDR
		return []string{c.place(), "HDR", "NDR"}
	}},
}

func placesOf(ports ...*snapshot.Port) (text string) {
	for _, p := range ports {
		if p != nil {
			text += fmt.Sprintf("%q port %d ", p.Node.Name(), p.Number)
		}
	}
	return text
}

func findingLines(r analysis.Report) (lines []string) {
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%s %s%v %s; %s", f.Problem, placesOf(f.Port, f.Peer), f.Hosts, f.Detail, f.Advice))
	}
	return lines
}

func changeLines(d analysis.Difference) (lines []string) {
	for _, c := range d.Changes {
		lines = append(lines, fmt.Sprintf("%s %s%v %s", c.Kind, placesOf(c.Port, c.Peer), c.Hosts, c.Detail))
	}
	return lines
}

// expectOne wants no line if kind is "", and otherwise one of that kind that holds all the words.
func expectOne(t *testing.T, what string, lines []string, kind string, words ...string) {
	t.Helper()
	if kind == "" && len(lines) == 0 || kind != "" && len(lines) == 1 && strings.HasPrefix(lines[0], kind+" ") &&
		!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(lines[0], word) }) {
		return
	}
	t.Errorf("%s: want only %q with %q, got:\n%s", what, kind, words, strings.Join(lines, "\n"))
}

func TestOneCablingFaultIsOneFindingAtItsPlace(t *testing.T) {
	for seed := range uint64(5) {
		r := rand.New(rand.NewPCG(seed, 12))
		sound := randomWiring(r)
		saved, written := sound.read(t), sound.topology(t, false).Snapshot()
		for _, fault := range cablingFaults {
			w := wiring{slices.Clone(sound.cables), maps.Clone(sound.guids)}
			words := fault.plant(r, &w)
			if words == nil && fault.change != "" {
				continue
			}
			now := w.read(t)
			check := func(what string, config analysis.Config, want analysis.Problem) {
				expectOne(t, fmt.Sprintf("seed %d, %s, %s", seed, fault.name, what), findingLines(analysis.Check(now, config)), string(want), words...)
			}
			check("against a snapshot", analysis.Config{Against: saved}, fault.byGUID)
			check("against a saved topology", analysis.Config{Against: sound.topology(t, true).Snapshot()}, fault.byGUID)
			check("against names", analysis.Config{Against: written}, fault.byName)
			check("a topology as the plan", analysis.Config{Plan: analysis.PlanOf(written)}, fault.plan)
			check("a plan of adapters", analysis.Config{Plan: sound.plan(t, func(name string) string { return strings.Replace(name, " ", ":", 1) })}, fault.plan)
			check("a plan of hosts", analysis.Config{Plan: sound.plan(t, func(name string) string { return strings.Fields(name)[0] })}, fault.plan)

			// Each run of the manager numbers the ports afresh.
			d := analysis.Diff(saved, now)
			d.Changes = slices.DeleteFunc(d.Changes, func(c analysis.Change) bool { return c.Kind.IsCounter() || c.Kind == analysis.LIDChanged })
			expectOne(t, fmt.Sprintf("seed %d, %s, diff", seed, fault.name), changeLines(d), string(fault.change), words...)
		}
	}
}
