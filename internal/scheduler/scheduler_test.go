package scheduler_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/scheduler"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A site is a snapshot that a test builds and damages.
type site struct {
	*snapshot.Snapshot
	nodes map[string]*snapshot.Node
}

func newSite() site { return site{new(snapshot.Snapshot), map[string]*snapshot.Node{}} }

func (s site) add(typ wire.NodeType, name string, ports uint8) *snapshot.Node {
	guid := mad.GUID(0xa00000 + len(s.Nodes))
	s.nodes[name] = s.AddNode(wire.NodeInfo{NodeType: typ, NumPorts: ports, NodeGUID: guid, PortGUID: guid, LocalPort: 1}, name)
	return s.nodes[name]
}

// freePort makes the switch if it is new.
func (s site) freePort(sw string) *snapshot.Port {
	if s.nodes[sw] == nil {
		s.add(wire.NodeSwitch, sw, 40)
	}
	ports := s.nodes[sw].Ports[1:]
	return &ports[slices.IndexFunc(ports, func(p snapshot.Port) bool { return p.Peer == nil })]
}

func cable(a, b *snapshot.Port) { a.Peer, b.Peer = b, a }

func (s site) plug(adapter, sw string) { cable(s.add(wire.NodeCA, adapter, 1).Port(1), s.freePort(sw)) }

// railed has two pods of two groups, with 2 to 5 hosts each. Host gpuGH has a cable to each leafGR.
// A storage server hangs on one leaf of the last group, and a manager on the first leaves of two groups.
func railed(rails int) site {
	s := newSite()
	for group := range 4 {
		for rail := range rails {
			leaf := fmt.Sprintf("leaf%d%d", group, rail)
			for host := range 2 + group {
				s.plug(fmt.Sprintf("gpu%d%d mlx5_%d", group, host, rail), leaf)
			}
			for spine := range 2 {
				cable(s.freePort(leaf), s.freePort(fmt.Sprintf("spine%d%d", group/2, spine)))
			}
		}
	}
	for i := range 8 {
		cable(s.freePort(fmt.Sprintf("spine%d%d", i/4, i%4/2)), s.freePort(fmt.Sprint("core", i%4)))
	}
	s.plug("store mlx5_0", "leaf31")
	s.plug("ufm mlx5_0", "leaf20")
	s.plug("ufm mlx5_1", "leaf30")
	return s
}

const railedTree = `SwitchName=group-leaf00 Nodes=gpu[00-01]
SwitchName=group-leaf10 Nodes=gpu[10-12]
SwitchName=group-leaf20 Nodes=gpu[20-23],ufm
SwitchName=group-leaf30 Nodes=gpu[30-34],store
SwitchName=tier2-leaf00 Switches=group-leaf00,group-leaf10
SwitchName=tier2-leaf20 Switches=group-leaf20,group-leaf30
SwitchName=fabric Switches=tier2-leaf00,tier2-leaf20
`

func (s site) tree(t *testing.T) *scheduler.Tree {
	t.Helper()
	tree, err := scheduler.Build(s.Snapshot, func(*snapshot.Port) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func (s site) slurm(t *testing.T) string { t.Helper(); return written(t, s.tree(t).WriteSlurm) }

func (s site) everyFormat(t *testing.T) string {
	t.Helper()
	tree := s.tree(t)
	return written(t, func(w io.Writer) error {
		return errors.Join(tree.WriteSlurm(w), tree.WriteSlurmBlocks(w, nil), tree.WriteSlurmYAML(w, nil), tree.WriteKubernetes(w, nil))
	})
}

func TestADeadCableMovesNoHost(t *testing.T) {
	for _, rails := range []int{2, 4, 8} {
		s := railed(rails)
		var cables [][2]*snapshot.Port
		for a, b := range s.Links() {
			cables = append(cables, [2]*snapshot.Port{a, b})
		}
		if want := rails*(14+8) + 8 + 3; len(cables) != want {
			t.Fatalf("%d cables, want %d", len(cables), want)
		}
		for _, ends := range cables {
			a, b := ends[0], ends[1]
			want := railedTree
			switch {
			case a.Node == s.nodes["store mlx5_0"] || b.Node == s.nodes["store mlx5_0"]: // its only cable
				want = strings.Replace(want, ",store", "", 1)
			case a.Node == s.nodes["ufm mlx5_0"] || b.Node == s.nodes["ufm mlx5_0"]: // its only cable into that group
				want = strings.NewReplacer(",ufm", "", ",store", ",store,ufm").Replace(want)
			}
			a.Peer, b.Peer = nil, nil
			if diff := cmp.Diff(want, s.slurm(t)); diff != "" {
				t.Errorf("%d rails, without the cable from %v to %v:\n%s", rails, a, b, diff)
			}
			cable(a, b)
		}
	}
}

func TestAStrayCableMovesNoHost(t *testing.T) {
	s := railed(4)
	for name, n := range s.nodes {
		if !strings.HasPrefix(name, "gpu") {
			continue
		}
		p, home := n.Port(1), n.Port(1).Peer
		for _, leaf := range []string{"leaf00", "leaf13", "leaf31"} {
			stray := s.freePort(leaf)
			home.Peer = nil
			cable(p, stray)
			// Of two hosts, one is no majority: their group loses its first leaf, and with it only its name.
			got := strings.ReplaceAll(s.slurm(t), "leaf01", "leaf00")
			if diff := cmp.Diff(railedTree, got); diff != "" {
				t.Errorf("with %s on %s:\n%s", name, leaf, diff)
			}
			stray.Peer = nil
			cable(p, home)
		}
	}
}

func TestTheOrderOfDiscoveryChangesNothing(t *testing.T) {
	s := railed(4)
	s.nodes["gpu11 mlx5_2"].Description = "GPU11 mlx5_2"
	for _, leaf := range []string{"leaf10", "leaf11", "leaf12", "leaf13"} {
		s.nodes[leaf].Description = "Quantum Mellanox Technologies"
	}
	want := s.everyFormat(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		random.Shuffle(len(s.Nodes), func(i, j int) {
			s.Nodes[i], s.Nodes[j] = s.Nodes[j], s.Nodes[i]
			s.Nodes[i].Index, s.Nodes[j].Index = i, j
		})
		if diff := cmp.Diff(want, s.everyFormat(t)); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestDualHomedServersJoinNoLeaves(t *testing.T) {
	s := newSite()
	for i := range 16 {
		s.plug(fmt.Sprintf("n%d mlx5_0", i), fmt.Sprint("leaf", 9+i/8))
	}
	for i := range 4 {
		s.plug(fmt.Sprintf("io%d mlx5_%d", i/2, i%2), fmt.Sprint("leaf", 9+i%2))
	}
	const want = "SwitchName=group-leaf9 Nodes=io[0-1],n[0-7]\nSwitchName=group-leaf10 Nodes=n[8-15]\n" // and no parent, as no cable joins them
	if got, straddling := s.slurm(t), s.tree(t).Straddling; got != want || !slices.Equal(straddling, []string{"io0", "io1"}) {
		t.Errorf("got\n%sand %q straddle", got, straddling)
	}
}

func TestAdaptersThatDoNotCountChangeNothing(t *testing.T) {
	want := railed(2).everyFormat(t)
	for reason, names := range map[scheduler.Reason][]string{
		scheduler.Aggregation: {"Mellanox Technologies Aggregation Node"},
		scheduler.Unnamed:     {"", " \n", "MT4129 ConnectX7   Mellanox Technologies"},
		scheduler.Shared:      {"ubuntu mlx5_0"},
		scheduler.Unfit: {
			"a,gpu00", "gpu[00-99]", "a=b", "a#", `a\`, `"a"`, "a:", "*a", "&a", "{a}", "---", "a\x00", "a\x1b[2J", "a\xff", "é",
			"ALL", "localhost", "n" + strings.Repeat("9", 20), strings.Repeat("a", 64),
		},
	} {
		for _, name := range names {
			s := railed(2)
			s.plug(name, "leaf00")
			s.plug(name, "leaf10")
			if got, leftOut := s.everyFormat(t), s.tree(t).LeftOut; got != want || len(leftOut) != 1 || len(leftOut[reason]) != 2 {
				t.Errorf("%q: left out %v\n%s", name, leftOut, cmp.Diff(want, got))
			}
		}
	}
}

func TestOneNameOnVeryManyLeavesIsNoHost(t *testing.T) {
	s := newSite()
	for i := range 65 {
		s.plug("ubuntu", fmt.Sprint("leaf", i))
	}
	tree, err := scheduler.Build(s.Snapshot, func(*snapshot.Port) bool { return true })
	if !errors.Is(err, scheduler.ErrNoHosts) || len(tree.LeftOut[scheduler.Shared]) != 65 {
		t.Errorf("%v, with %d left out", err, len(tree.LeftOut[scheduler.Shared]))
	}
}

func TestAPartOfAFabricIsRefused(t *testing.T) {
	s := railed(2)
	s.Around = []*snapshot.Port{s.nodes["gpu00 mlx5_0"].Port(1)}
	if _, err := scheduler.Build(s.Snapshot, func(*snapshot.Port) bool { return true }); err == nil {
		t.Error("a tree was built")
	}
}

func TestHostileNamesAddNoLineAndNoKey(t *testing.T) {
	renamed := func(node, name string) string {
		s := railed(2)
		s.nodes[node].Description = name
		return s.everyFormat(t)
	}
	for _, tail := range []string{"\nSwitchName=x Nodes=y", " Switches=x", "\r\n    x: y", "\u2028x: y", "\u0085---"} {
		if diff := cmp.Diff(renamed("store mlx5_0", "store"), renamed("store mlx5_0", "store"+tail)); diff != "" {
			t.Errorf("a host with %q:\n%s", tail, diff)
		}
		if diff := cmp.Diff(renamed("leaf00", ""), renamed("leaf00", "leaf00"+tail)); diff != "" {
			t.Errorf("a switch with %q:\n%s", tail, diff)
		}
	}
	// Slurm does not start if two switches have one name.
	s := newSite()
	for i, name := range []string{"", "0x0000000000a00001", "leaf", "LEAF"} {
		s.plug(fmt.Sprint("n", i), name)
	}
	var got []string
	for _, group := range s.tree(t).Levels[0] {
		got = append(got, strings.ToLower(group.Name))
	}
	if slices.Sort(got); len(slices.Compact(got)) != 4 {
		t.Errorf("the groups are %q", got)
	}
}

func TestKubernetesNamesStayStrings(t *testing.T) {
	for _, name := range []string{"null", "true", "no", "0x10", "1e3", "007", "2026-01-01"} {
		s := newSite()
		s.plug(name, "leaf")
		text := written(t, func(w io.Writer) error { return s.tree(t).WriteKubernetes(w, scheduler.Labels{"leaf", "spine"}) })
		var node struct{ Metadata map[string]any }
		want := map[string]any{"name": name, "labels": map[string]any{"leaf": "group-leaf", "spine": "group-leaf"}}
		if err := yaml.Unmarshal([]byte(text), &node); err != nil || !cmp.Equal(node.Metadata, want) || !strings.Contains(text, `"`+name+`"`) {
			t.Errorf("%v:\n%s", err, text)
		}
	}
}
