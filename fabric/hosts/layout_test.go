package hosts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const factoryName = "MT4129 ConnectX7   Mellanox Technologies"

// A site is a snapshot that a test builds and damages.
type site struct{ *snapshot.Snapshot }

func (s site) add(typ wire.NodeType, name string, ports uint8) *snapshot.Node {
	guid := mad.GUID(0xa00000 + len(s.Nodes))
	return s.AddNode(wire.NodeInfo{NodeType: typ, NumPorts: ports, NodeGUID: guid, PortGUID: guid, LocalPort: 1}, name)
}

func (s site) node(name string) *snapshot.Node {
	for _, n := range s.Nodes {
		if n.Description == name {
			return n
		}
	}
	panic("no node " + name)
}

func (s site) port(adapter string) *snapshot.Port { return s.node(adapter).Port(1) }

// plug moves p to the first free port of a switch.
func (s site) plug(p *snapshot.Port, sw string) {
	unplug(p)
	for i, n := 1, s.node(sw); p.Peer == nil; i++ {
		if free := &n.Ports[i]; free.Peer == nil {
			p.Peer, free.Peer = free, p
		}
	}
}

func (s site) addHost(name, sw string) { s.plug(s.add(wire.NodeCA, name, 1).Port(1), sw) }

// empty unplugs the adapters of a switch.
func (s site) empty(sw string) {
	for _, p := range s.node(sw).Ports {
		if p.Peer != nil && !p.Peer.Node.IsSwitch() {
			unplug(p.Peer)
		}
	}
}

func unplug(p *snapshot.Port) {
	if p.Peer != nil {
		p.Peer.Peer, p.Peer = nil, nil
	}
}

// railed has three groups of six hosts. Host gpuGH has mlx5_8 to mlx5_11 on leafG0 to leafG3.
func railed() site {
	s := site{new(snapshot.Snapshot)}
	for group := range 3 {
		for rail := range 4 {
			leaf := fmt.Sprintf("leaf%d%d", group, rail)
			s.add(wire.NodeSwitch, leaf, 32)
			for host := range 6 {
				s.addHost(fmt.Sprintf("gpu%d%d mlx5_%d", group, host, 8+rail), leaf)
			}
		}
	}
	return s
}

// oddities lists what departs from full rails.
func oddities(l *hosts.Layout) string {
	var found []string
	for _, g := range l.Groups {
		for k, rail := range g.Rails {
			if rail.Leaf == nil {
				found = append(found, fmt.Sprintf("%s's group lacks %d", g.Hosts[0].Name, k))
				continue
			}
			for _, h := range g.Hosts {
				switch p := h.Rails[k]; {
				case p == nil:
					found = append(found, fmt.Sprintf("%s lacks %d", h.Name, k))
				case p.Peer.Node != rail.Leaf:
					found = append(found, fmt.Sprintf("%s has %d on %s", h.Name, k, p.Peer.Node.Name()))
				case l.HostOf(p.Node) != h:
					found = append(found, fmt.Sprintf("%s has %d unnamed", h.Name, k))
				}
			}
		}
	}
	return strings.Join(found, "; ")
}

func TestRailsSurviveDamage(t *testing.T) {
	for _, c := range []struct {
		damage func(site)
		want   string
	}{
		{func(site) {}, ""},
		{func(s site) { unplug(s.port("gpu00 mlx5_9")) }, "gpu00 lacks 1"},
		{func(s site) {
			for _, device := range []string{"8", "9", "11"} {
				unplug(s.port("gpu13 mlx5_" + device))
			}
		}, "gpu13 lacks 0; gpu13 lacks 1; gpu13 lacks 3"},
		{func(s site) {
			s.plug(s.port("gpu00 mlx5_8"), "leaf01")
			s.plug(s.port("gpu00 mlx5_9"), "leaf00")
		}, "gpu00 has 0 on leaf01; gpu00 has 1 on leaf00"},
		{func(s site) { s.plug(s.port("gpu01 mlx5_10"), "leaf12") }, "gpu01 has 2 on leaf12"},
		{func(s site) { s.plug(s.port("gpu01 mlx5_10"), "leaf03") }, "gpu01 has 2 on leaf03"},
		{func(s site) { s.empty("leaf11") }, "gpu10's group lacks 1"},
		{func(s site) { s.node("gpu22 mlx5_8").Description = factoryName }, "gpu22 has 0 unnamed"},
		{func(s site) {
			unplug(s.port("gpu22 mlx5_8"))
			s.addHost("storage mlx5_0", "leaf20")
			s.addHost(factoryName, "leaf20") // not where gpu22's was
		}, "gpu22 lacks 0"},
		{func(s site) { // management hosts
			for _, name := range []string{"ufm1", "ufm2"} {
				s.addHost(name+" mlx5_0", "leaf02")
				s.addHost(name+" mlx5_1", "leaf03")
			}
		}, ""},
		{func(s site) { // one leaf for the storage adapters of all groups
			s.add(wire.NodeSwitch, "storage", 32)
			for _, h := range hosts.Infer(s.Snapshot).Hosts {
				s.addHost(h.Name+" mlx5_4", "storage")
			}
		}, ""},
		{func(s site) { // a host that names its adapters otherwise
			for rail := range 4 {
				s.node(fmt.Sprint("gpu04 mlx5_", 8+rail)).Description = fmt.Sprint("GPU04 HCA-", rail+1, " ")
			}
		}, ""},
	} {
		s := railed()
		c.damage(s)
		l := hosts.Infer(s.Snapshot)
		if got := oddities(l); got != c.want || len(l.Groups) != 3 {
			t.Errorf("got %d groups and %q, want 3 and %q", len(l.Groups), got, c.want)
		}
		for _, g := range l.Groups {
			if len(g.Hosts) != 6 || len(g.Rails) != 4 {
				t.Errorf("%q: a group has %d hosts and %d rails", c.want, len(g.Hosts), len(g.Rails))
			}
		}
	}
}

func fatTree(t testing.TB, radix, pods int) site {
	t.Helper()
	tree, err := fabric.FatTree(radix, pods)
	if err != nil {
		t.Fatal(err)
	}
	return site{tree.Snapshot()}
}

func TestPlainTreesHaveNoRails(t *testing.T) {
	for name, rename := range map[string]func(i int) string{
		"one adapter each":      func(i int) string { return fmt.Sprintf("n%d mlx5_0", i) },
		"two on the same leaf":  func(i int) string { return fmt.Sprintf("n%d mlx5_%d", i/2, i%2) },
		"all called localhost":  func(int) string { return "localhost mlx5_0" },
		"two hosts have two":    func(i int) string { return map[int]string{0: "n8 b", 1: "n9 b"}[i] },
		"leaves in a long ring": func(i int) string { return fmt.Sprintf("n%d mlx5_%d", (i+1)%128/2, i%2) },
	} {
		s := fatTree(t, 16, 2)
		for i, n := range s.Nodes[:128] {
			if n.Description = rename(i); n.Description == "" {
				n.Description = fmt.Sprintf("n%d a", i)
			}
		}
		if l := hosts.Infer(s.Snapshot); len(l.Groups) > 0 {
			t.Errorf("%s: found rails %v", name, l.Groups[0].Rails)
		}
	}
}

func TestWhichAdaptersMakeAHost(t *testing.T) {
	s := site{sim.Demo().Snapshot()}
	for _, name := range []string{"Mellanox Technologies Aggregation Node", "", " ", "MT25408 ConnectX Mellanox Technologies", "HCA-1", "QLogic Infiniband HCA"} {
		if n := s.add(wire.NodeCA, name, 1); hosts.HasFactoryName(n) == hosts.IsAggregationNode(n) {
			t.Errorf("%q must be either unnamed or an aggregation node", name)
		}
	}
	s.add(wire.NodeRouter, "router1", 2)
	s.add(wire.NodeCA, factoryName, 1).MappedName = "mt01 mlx5_0"
	l := hosts.Infer(s.Snapshot)
	if got, want := l.Hostlist(s.Nodes...), "gpu[01-08],mgmt01,mt01,storage[01-03]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := oddities(l); got != "gpu03 has 3 unnamed" || len(l.Groups[0].Hosts) != 8 {
		t.Errorf("the demo's rails: %q among %d hosts", got, len(l.Groups[0].Hosts))
	}
}

func TestTiersSurviveDamage(t *testing.T) {
	// attach adds ports, as the switches of a fat tree have none free.
	attach := func(s site, sw string, count int, name string) {
		n := s.node(sw)
		old := n.Ports
		n.Ports = append(make([]snapshot.Port, 0, len(old)+count), old...)
		for i := range n.Ports {
			if p := &n.Ports[i]; p.Peer != nil {
				p.Peer.Peer = p
			}
		}
		for range count {
			n.Ports = append(n.Ports, snapshot.Port{Node: n, Number: uint8(len(n.Ports))})
			s.addHost(name, sw)
		}
	}
	for name, damage := range map[string]func(site){
		"none":                  func(site) {},
		"hosts on a spine":      func(s site) { attach(s, "spine0-0", 2, "mgmt") },
		"many hosts on a spine": func(s site) { attach(s, "spine1-2", 6, "storage") },
		"a host on a core":      func(s site) { attach(s, "core0-0", 1, "mgmt") },
		"an empty leaf":         func(s site) { s.empty("leaf0-0") },
		"an empty leaf that lacks an uplink": func(s site) {
			s.empty("leaf0-0")
			unplug(s.node("leaf0-0").Port(5))
		},
		"an almost empty leaf under a spine with hosts": func(s site) {
			s.empty("leaf0-0")
			s.addHost("last", "leaf0-0")
			attach(s, "spine0-0", 2, "mgmt")
		},
		"an empty pod": func(s site) {
			for i := range 4 {
				s.empty(fmt.Sprint("leaf1-", i))
			}
		},
		"a dead leaf": func(s site) {
			for number := range 8 {
				unplug(s.node("leaf0-0").Port(number + 1))
			}
		},
		"aggregation nodes": func(s site) {
			for _, n := range s.Nodes {
				if n.IsSwitch() {
					attach(s, n.Description, 1, "Mellanox Technologies Aggregation Node")
				}
			}
		},
	} {
		s := fatTree(t, 8, 3)
		damage(s)
		l := hosts.Infer(s.Snapshot)
		for _, n := range s.Nodes {
			if want := map[string]int{"leaf": 1, "spin": 2, "core": 3}[n.Description[:4]]; l.Tier(n) != want {
				t.Errorf("%s: %s is in tier %d", name, n.Description, l.Tier(n))
			}
		}
	}
}

func BenchmarkInfer(b *testing.B) {
	s := fatTree(b, 64, 36)
	for b.Loop() {
		hosts.Infer(s.Snapshot)
	}
}
