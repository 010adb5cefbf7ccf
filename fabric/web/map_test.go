package web

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func mapOf(t *testing.T, s, baseline *snapshot.Snapshot) mapView {
	t.Helper()
	state := monitor.Still(s, analysis.Check(s, analysis.Config{Against: baseline}))
	state.Baseline = baseline
	m, err := newView(state).fabricMap(nil)
	if err != nil {
		t.Fatal(err)
	}
	return m.(mapView)
}

// outline has a line for each group, with its devices and their tiers.
func (g *group) outline(indent string) string {
	line := fmt.Sprintf("%s%s %s:", indent, g.Kind, g.Name)
	for _, d := range g.Devices {
		line += fmt.Sprintf(" %s@%d", d.Name, d.Tier)
	}
	for _, sub := range g.Groups {
		line += "\n" + sub.outline(indent+"  ")
	}
	return line
}

func (g *group) ids() []string {
	ids := []string{g.ID}
	for _, sub := range g.Groups {
		ids = append(ids, sub.ids()...)
	}
	return ids
}

// cabled builds a fabric from cables such as "sw1=gpu01". Names that start with sw are switches.
func cabled(cables ...string) *snapshot.Snapshot {
	s, nodes := &snapshot.Snapshot{Source: snapshot.FromFile}, map[string]*snapshot.Node{}
	free := func(name string) *snapshot.Port {
		if nodes[name] == nil {
			info := wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, NodeGUID: mad.GUID(len(nodes) + 1)}
			if strings.HasPrefix(name, "sw") {
				info.NodeType, info.NumPorts = wire.NodeSwitch, 16
			}
			nodes[name] = s.AddNode(info, name)
		}
		ports := nodes[name].Ports[1:]
		return &ports[slices.IndexFunc(ports, func(p snapshot.Port) bool { return p.Peer == nil })]
	}
	for _, cable := range cables {
		near, far, _ := strings.Cut(cable, "=")
		a, b := free(near), free(far)
		a.Peer, b.Peer = b, a
	}
	return s
}

func smallTree(t *testing.T, radix, pods int) *snapshot.Snapshot {
	t.Helper()
	topology, err := fabric.FatTree(radix, pods)
	if err != nil {
		t.Fatal(err)
	}
	return topology.Snapshot()
}

func TestMapFoldsByTiers(t *testing.T) {
	for name, c := range map[string]struct {
		fabric *snapshot.Snapshot
		want   string
	}{
		"three tiers": {smallTree(t, 4, 2), `tree Fabric: core0-0@3 core0-1@3 core1-0@3 core1-1@3
  pod 0: spine0-0@2 spine0-1@2
    unit leaf0-0: leaf0-0@1 node00000@0 node00001@0
    unit leaf0-1: leaf0-1@1 node00002@0 node00003@0
  pod 1: spine1-0@2 spine1-1@2
    unit leaf1-0: leaf1-0@1 node00004@0 node00005@0
    unit leaf1-1: leaf1-1@1 node00006@0 node00007@0`},
		"one set of rails, with an unnamed adapter on gpu03's": {sim.Demo().Snapshot(), "tree Fabric: spine01@2 spine02@2 leaf01@1 leaf02@1 leaf03@1 leaf04@1" +
			" gpu01@0 gpu02@0 gpu03@0 gpu04@0 gpu05@0 gpu06@0 gpu07@0 gpu08@0 mgmt01@0 storage01@0 storage02@0 storage03@0"},
		"ring": {cabled("sw1=sw2", "sw2=sw3", "sw3=sw1", "sw1=a", "sw2=b", "sw3=c"), `mesh Fabric:
  unit sw1: sw1@1 a@0
  unit sw2: sw2@1 b@0
  unit sw3: sw3@1 c@0`},
		"a host on a spine": {cabled("sw9=sw1", "sw9=sw2", "sw9=ufm", "sw1=a", "sw1=b", "sw1=c", "sw2=d", "sw2=e", "sw2=f"), `tree Fabric: sw9@2
  unit sw1: sw1@1 a@0 b@0 c@0
  unit sw2: sw2@1 d@0 e@0 f@0
  stray Other hosts: ufm@0`},
		"no switch": {cabled("a=b"), "tree Fabric: a@0 b@0"},
		"nothing":   {cabled(), "tree Fabric:"},
	} {
		if diff := cmp.Diff(c.want, mapOf(t, c.fabric, nil).Root.outline("")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestMapIgnoresAStrayUplink(t *testing.T) {
	s := smallTree(t, 8, 3)
	want := mapOf(t, s, nil).Root.outline("")
	named := func(name string) *snapshot.Node {
		return s.Nodes[slices.IndexFunc(s.Nodes, func(n *snapshot.Node) bool { return n.Name() == name })]
	}
	a, b := named("leaf0-0").Port(5), named("leaf1-0").Port(5)
	a.Peer, b.Peer = b.Peer, a.Peer
	a.Peer.Peer, b.Peer.Peer = a, b
	if diff := cmp.Diff(want, mapOf(t, s, nil).Root.outline("")); diff != "" {
		t.Errorf("two swapped uplinks moved something (-want +got):\n%s", diff)
	}
}

// damage returns s as another sweep might find it: in another order, and without some nodes and cables.
func damage(s *snapshot.Snapshot, r *rand.Rand) (damaged *snapshot.Snapshot, cut int) {
	var kept [][2]*snapshot.Port
	dead := s.Nodes[r.IntN(len(s.Nodes))]
	for a, b := range s.Links() {
		if a.Node == dead || b.Node == dead || r.IntN(8) == 0 {
			cut++
		} else {
			kept = append(kept, [2]*snapshot.Port{a, b})
		}
	}
	r.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
	damaged, copies := &snapshot.Snapshot{Source: snapshot.FromFile}, map[*snapshot.Node]*snapshot.Node{}
	for _, ends := range kept {
		for i, p := range ends {
			if copies[p.Node] == nil {
				copies[p.Node] = copyNode(damaged, p.Node)
			}
			ends[i] = copies[p.Node].Port(int(p.Number))
		}
		ends[0].Peer, ends[1].Peer = ends[1], ends[0]
	}
	return damaged, cut
}

func TestMapStaysPutWhenThingsDie(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, baseline := range []*snapshot.Snapshot{sim.Demo().Snapshot(), smallTree(t, 6, 3)} {
		want := mapOf(t, baseline, nil)
		for range 20 {
			s, cut := damage(baseline, r)
			got := mapOf(t, s, baseline)
			if diff := cmp.Diff(want.Root.outline(""), got.Root.outline("")) + cmp.Diff(want.Root.ids(), got.Root.ids()); diff != "" {
				t.Fatalf("the layout changed (-want +got):\n%s", diff)
			}
			if len(got.Lost) != cut || len(got.Cables) != len(want.Cables)-cut || got.Present != len(s.Nodes) {
				t.Fatalf("%d cables, %d lost, %d nodes present; want %d, %d, %d", len(got.Cables), len(got.Lost), got.Present, len(want.Cables)-cut, cut, len(s.Nodes))
			}
			findings := analysis.Check(s, analysis.Config{Against: baseline}).Findings
			if len(findings) == 0 || findings[0].Severity != analysis.Error {
				t.Fatal("the damage gave no error to mark")
			}
			for i, f := range findings {
				if f.Port != nil && !slices.ContainsFunc(got.Marks, func(m mapMark) bool {
					return m.Finding == i && m.Severity == f.Severity && got.GUIDs[m.Node] == f.Port.Node.Info.NodeGUID.String() && m.Port == f.Port.Number
				}) {
					t.Fatalf("no mark for %s at %v", f.Problem, f.Port)
				}
			}
		}
	}
}

func TestMapForgetsWhatWasReplaced(t *testing.T) {
	s := cabled("sw1=a", "sw1=new")
	m := mapOf(t, s, cabled("sw1=a", "sw1=old", "sw1=dead"))
	if got, want := m.Names[m.Present:], []string{"dead"}; !slices.Equal(got, want) {
		t.Errorf("gone are %q, want %q", got, want)
	}
}

func TestMapShowsWhatASavedReportMisses(t *testing.T) {
	s := cabled("sw1=a", "sw1=b")
	report := analysis.Check(s, analysis.Config{Against: cabled("sw1=a", "sw1=b", "sw1=dead")})
	answer, err := newView(monitor.Still(s, report)).fabricMap(nil)
	if err != nil {
		t.Fatal(err)
	}
	if m := answer.(mapView); len(m.Lost) != 1 || len(m.Marks) == 0 || m.Names[m.Marks[0].Node] != "dead" {
		t.Errorf("want a lost cable and a mark on the dead host, got %+v", m)
	}
}

func TestGroupNames(t *testing.T) {
	for _, c := range []struct{ names, stem, glob, list string }{
		{"LG01-01,LG01-02", "LG01", "", "LG01-[01-02]"},
		{"leaf10,leaf11", "", "", "leaf[10-11]"},
		{"ib-1-a,ib-2-a", "ib", "ib-*-a", "ib-1-a,ib-2-a"},
		{"Quantum Switch,Quantum Switch", "Quantum Switch", "", "Quantum Switch +1"},
		{"a,a-a", "a", "", "a,a-a"},
	} {
		names := strings.Split(c.names, ",")
		if got, want := [...]string{stem(names), glob(names), nameList(names)}, [...]string{c.stem, c.glob, c.list}; got != want {
			t.Errorf("%s: got %q, want %q", c.names, got, want)
		}
	}
}
