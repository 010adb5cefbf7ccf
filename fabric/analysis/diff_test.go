package analysis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// A quietTree is a fat tree with every part read, at some hour of a day on which nothing happens.
type quietTree struct{ *snapshot.Snapshot }

func newQuietTree(t testing.TB, radix, hour int) quietTree {
	t.Helper()
	topology, err := fabric.FatTree(radix, radix)
	if err != nil {
		t.Fatal(err)
	}
	s := topology.Snapshot()
	s.Source, s.Parts = snapshot.FromNodes, snapshot.Managers|snapshot.Counters|snapshot.Forwarding|snapshot.PKeys
	for p := range s.EndPorts() {
		p.LID, p.PKeys, p.Info = mad.LID(p.Node.Index+1), []mad.PKey{0xffff}, new(wire.PortInfo)
		if p.Node.IsSwitch() {
			p.Node.Forwarding = &snapshot.Table{Ports: slices.Repeat([]uint8{1}, len(s.Nodes)+1)}
		}
	}
	for p := range s.Ports() {
		p.Counters = &pm.Counters{Time: time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC)}
		p.Counters.Set(pm.XmitBytes, 1000, false)
		p.Counters.Set(pm.SymbolErrors, 100, false)
	}
	s.Managers = []snapshot.Manager{
		{Port: s.Nodes[0].Port(1), Info: &wire.SMInfo{State: wire.SMMaster}},
		{Port: s.Nodes[9].Port(1), Info: &wire.SMInfo{State: wire.SMStandby, ActivityCount: uint32(hour)}},
	}
	return quietTree{s}
}

func (q quietTree) node(name string) *snapshot.Node {
	return q.Nodes[slices.IndexFunc(q.Nodes, func(n *snapshot.Node) bool { return n.Description == name })]
}

func TestDiffTellsEachChangeOnce(t *testing.T) {
	for name, c := range map[string]struct {
		change func(q quietTree)
		kind   analysis.ChangeKind
		words  []string
	}{
		"nothing": {func(quietTree) {}, "", nil},
		"name":    {func(q quietTree) { q.Nodes[3].Description = "login" }, analysis.NameChanged, []string{"login", `was called "node00003"`}},
		"state":   {func(q quietTree) { q.Nodes[3].Port(1).State = mad.PortArmed }, analysis.StateChanged, []string{"node00003", "is Armed, and was Active"}},
		"every state": {func(q quietTree) {
			for p := range q.Ports() {
				p.State = mad.PortInit
			}
		}, analysis.StateChanged, []string{"likewise 47 other ports"}},
		"one LID": {func(q quietTree) { q.Nodes[3].Port(1).LID = 5 }, analysis.LIDChanged, []string{"has LID 5, and had 4"}},
		"every LID": {func(q quietTree) {
			for p := range q.EndPorts() {
				p.LID = mad.LID(len(q.Nodes) - p.Node.Index)
			}
		}, analysis.LIDChanged, []string{"36 ports"}},
		"a partition": {func(q quietTree) {
			for _, n := range q.Nodes[2:5] {
				n.Port(1).PKeys = []mad.PKey{0xffff, 0x8001}
			}
		}, analysis.PKeysChanged, []string{"[node00002 node00003 node00004]", "[0xffff 0x8001], and had [0xffff]"}},
		"handover": {func(q quietTree) {
			q.Managers[0].Info.State, q.Managers[1].Info.State = wire.SMStandby, wire.SMMaster
		}, analysis.ManagerChanged, []string{`"node00009" port 1`, `took over as master from "node00000"`}},
		"standby gone": {func(q quietTree) { q.Managers = q.Managers[:1] }, analysis.ManagerChanged, []string{"node00009", "none"}},
		"routes": {func(q quietTree) {
			q.node("leaf0-0").Forwarding.Ports[7] = 2
			copy(q.node("core1-1").Forwarding.Ports[7:], []uint8{2, snapshot.NoRoute})
		}, analysis.RoutesChanged, []string{"core1-1", "3 forwarding entries changed in 2 switches", "1 now drop"}},
		"errors":                 {func(q quietTree) { q.Nodes[3].Port(1).Counters.Set(pm.SymbolErrors, 160, false) }, analysis.ErrorsCounted, []string{"node00003", "symbol_errors +60 (30.0/h)"}},
		"errors up to the limit": {func(q quietTree) { q.Nodes[3].Port(1).Counters.Set(pm.SymbolErrors, 65535, true) }, analysis.ErrorsCounted, []string{"at least +65435"}},
		"reset":                  {func(q quietTree) { q.Nodes[3].Port(1).Counters.Set(pm.SymbolErrors, 0, false) }, analysis.CountersReset, []string{"node00003", "1 port"}},
		"traffic everywhere": {func(q quietTree) {
			for p := range q.Ports() {
				p.Counters.Set(pm.XmitBytes, 1000+7200*1e9/8, false)
			}
			q.node("core0-0").Port(2).Counters.Set(pm.XmitBytes, 1000+7200*5e9/8, false)
		}, analysis.TrafficCounted, []string{`"core0-0" port 2`, "5.0 Gb/s over 2h", "together sent 16.0 Gb/s"}},
	} {
		after := newQuietTree(t, 4, 2)
		c.change(after)
		d := analysis.Diff(newQuietTree(t, 4, 0).Snapshot, after.Snapshot)
		expectOne(t, name, changeLines(d), string(c.kind), c.words...)
		if want := c.kind != "" && !c.kind.IsCounter(); d.Changed() != want || d.Uncompared != nil {
			t.Errorf("%s: changed is %t, want %t; not compared: %q", name, d.Changed(), want, d.Uncompared)
		}
	}
}

func TestDiffListsOnlyThePortsWithTheMostErrors(t *testing.T) {
	after := newQuietTree(t, 4, 1)
	for p := range after.Ports() {
		p.Counters.Set(pm.SymbolErrors, uint64(101+p.Node.Index), false)
	}
	d := analysis.Diff(newQuietTree(t, 4, 0).Snapshot, after.Snapshot)
	if lines := changeLines(d); len(d.Growth) != 96 || len(lines) != 11 || !strings.Contains(lines[0], "core1-1") || !strings.Contains(lines[10], "86 more ports") {
		t.Errorf("%d ports have rates, and the changes are:\n%s", len(d.Growth), strings.Join(lines, "\n"))
	}
}

func TestWhatWasNotReadIsNoChangeAndIsSaid(t *testing.T) {
	for said, forget := range map[string]func(q quietTree){
		"counters, which":        func(q quietTree) { q.Parts &^= snapshot.Counters },
		"subnet managers, which": func(q quietTree) { q.Parts, q.Managers = q.Parts&^snapshot.Managers, nil },
		"the counters of 1 port": func(q quietTree) { q.Nodes[3].Port(1).Counters = nil },
		"the P_Keys of 1 port":   func(q quietTree) { q.Nodes[3].Port(1).PKeys = nil },
		"the LID of 1 port":      func(q quietTree) { q.Nodes[3].Port(1).LID, q.Nodes[3].Port(1).Info = 0, nil },
		"1 subnet manager":       func(q quietTree) { q.Managers[1].Info = nil },
		"routes of 2 switches": func(q quietTree) {
			q.node("leaf0-0").Forwarding, q.node("leaf0-1").Forwarding = nil, &snapshot.Table{Ports: make([]uint8, 37), Unread: []bool{true}}
		},
		"the name of 1 node": func(q quietTree) {
			q.Nodes[3].Description, q.Gaps = "", []snapshot.Gap{{Port: q.Nodes[3].Port(1), Missing: snapshot.ItemDescription, Err: mad.ErrTimeout}}
		},
	} {
		for partial := range 2 {
			sides := [2]quietTree{newQuietTree(t, 4, 0), newQuietTree(t, 4, 1)}
			forget(sides[partial])
			if d := analysis.Diff(sides[0].Snapshot, sides[1].Snapshot); d.Changes != nil || len(d.Uncompared) != 1 || !strings.Contains(d.Uncompared[0], said) {
				t.Errorf("%s, in snapshot %d: changes %q, not compared %q", said, partial, changeLines(d), d.Uncompared)
			}
		}
	}
}

func TestWhatIsBehindASilentSwitchIsNotMissing(t *testing.T) {
	w := randomWiring(rand.New(rand.NewPCG(1, 1)))
	whole, partial := w.read(t), w.read(t, func(f *simtest.Subnet) error { return f.Silence("leaf1", true) })
	for _, d := range []analysis.Difference{analysis.Diff(whole, partial), analysis.Diff(partial, whole)} {
		if d.Changed() || !strings.Contains(fmt.Sprint(d.Uncompared), "does not cover") {
			t.Errorf("changes %q, not compared %q", changeLines(d), d.Uncompared)
		}
	}
	alone := findingLines(analysis.Check(partial, analysis.Config{}))
	for _, config := range []analysis.Config{{Against: whole}, {Plan: w.plan(t, strings.TrimSpace)}} {
		if got := findingLines(analysis.Check(partial, config)); !slices.Equal(got, alone) {
			t.Errorf("found %q, want only %q", got, alone)
		}
	}
}

func BenchmarkDiff(b *testing.B) {
	for _, radix := range []int{16, 32, 52} {
		before, after := newQuietTree(b, radix, 0), newQuietTree(b, radix, 1)
		b.Run(fmt.Sprint(len(after.Nodes), "nodes"), func(b *testing.B) {
			for b.Loop() {
				analysis.Diff(before.Snapshot, after.Snapshot)
			}
		})
	}
}

func ExampleDiff() {
	topology, _ := fabric.FatTree(4, 2)
	before := topology.Snapshot()
	topology.Nodes[2].Port(1).Rate.Speed = wire.HDR

	for _, c := range analysis.Diff(before, topology.Snapshot()).Changes {
		fmt.Println(c.Kind, c.Hosts, c.Detail)
	}
	// Output: slower_link [node00002] runs at 4x HDR, and ran at 4x NDR
}
