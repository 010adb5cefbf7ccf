package hosts_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

// namedDemo is the demo with some addresses, and with names that could be read in another way.
func namedDemo() site {
	s := site{sim.Demo().Snapshot()}
	s.port("gpu01 mlx5_0").LID = 12
	s.port("gpu02 mlx5_0").LID, s.port("gpu02 mlx5_0").LMC = 16, 2
	s.node("MF0;spine01:MQM9700/U1").Ports[0].LID = 30
	s.node("MF0;spine02:MQM9700/U1").MappedName = "top right"
	for _, name := range []string{"12", "odd[1]", "odd*", "odd/1", "odder", "plain", "plain", "twin mlx5_0", "twin mlx5_0 "} {
		s.add(wire.NodeCA, name, 1)
	}
	return s
}

func describe(matches []hosts.Match) string {
	var texts []string
	for _, m := range matches {
		text := hosts.ShortName(m.Node)
		if m.Port != nil {
			text += fmt.Sprint("#", m.Port.Number)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ",")
}

func TestResolve(t *testing.T) {
	cabled, bare := namedDemo(), namedDemo()
	for p := range bare.Ports() { // as if made of an SA's NodeRecords
		p.Peer, p.State = nil, 0
	}
	for name, want := range map[string]string{
		"12": "gpu01 mlx5_0#1", "0x13": "gpu02 mlx5_0#1", "30": "spine01", "12,30": "gpu01 mlx5_0#1,spine01",
		"a088:c203:005c:0e64": "gpu01 mlx5_0#1", "fe80::a088:c203:5c:e64": "gpu01 mlx5_0#1", "S-fc6a1c0300a41200": "spine01",
		" GPU01 mlx5_1 ": "gpu01 mlx5_1", "leaf04": "leaf04", "MF0;leaf04:MQM9700/U1": "leaf04", "Top Right": "top right", "spine02": "top right",
		"gpu03": "gpu03 mlx5_0,gpu03 mlx5_1,gpu03 mlx5_2", "gpu03:MLX5_1": "gpu03 mlx5_1", "plain": "plain,plain",
		"storage[01,03],mgmt01,storage01": "storage01 mlx5_0,storage03 mlx5_0,mgmt01 mlx5_0", "top right,gpu01 mlx5_1": "top right,gpu01 mlx5_1",
		"m*": "mgmt01 mlx5_0", "MT4129*": factoryName, "*leaf01*/U1": "leaf01", "gpu0[1-2]*:*_3": "gpu01 mlx5_3,gpu02 mlx5_3", "spine0?": "spine01",
		"leaf04/7": "leaf04#7", "leaf04/1-2,12,1": "leaf04#1,leaf04#2,leaf04#12", "MF0;leaf04:MQM9700/U1/0": "leaf04#0",
		"leaf0[1-2]/3,30/[4-5]": "leaf01#3,leaf02#3,spine01#4,spine01#5", "gpu01:mlx5_0/1": "gpu01 mlx5_0#1",
		"odd[1]": "odd[1]", "odd*": "odd*", "odd/1": "odd/1",
	} {
		for _, s := range []site{cabled, bare} {
			if got, err := hosts.NewResolver(s.Snapshot).Resolve(name); err != nil || describe(got) != want {
				t.Errorf("%q is %s, %v; want %s", name, describe(got), err, want)
			}
		}
	}
	for route, want := range map[string]string{"0": "mgmt01 mlx5_0#1", "0,1": "leaf01", "0, 1, 33, 5, 2": "gpu02 mlx5_1#1"} {
		if got, err := hosts.NewResolver(cabled.Snapshot).Resolve(route); err != nil || describe(got) != want {
			t.Errorf("%q is %s, %v; want %s", route, describe(got), err, want)
		}
	}
}

func TestResolveSaysWhatIsWrong(t *testing.T) {
	r := hosts.NewResolver(namedDemo().Snapshot)
	for name, want := range map[string]string{
		"": "no such node", ",": "no such node", "20": `"20" matches no`, "leaf04/": "no such node", "x*": "no such node",
		"gup01": `nearest: "gpu01"`, "laef04/7": `nearest: "leaf04"`, "gpu01:mlx_0": `nearest: "gpu01:mlx5_0"`,
		"gpu[07-12]": `"gpu[09-12]"`, "gpu[1": "brackets", "leaf04/60-9999999999": "no port 65", "leaf04/3-1": "backwards", "gpu01/0": "no port 0",
		"0,1,20": "leads nowhere from port 20", "0,1,1,1": "leads nowhere", "0,1,": "not a directed route",
		"twin mlx5_0": "matches 2 ports", "twin:mlx5_0": "matches 2 ports", "x[1-300]*": "limit of 256 globs", "x[0-1000000]": "limit of 1000000",
	} {
		if _, err := r.Resolve(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
	matches, err := r.Resolve("mgmt01", "mgmt02")
	if !errors.Is(err, hosts.ErrNotFound) || len(matches) != 1 {
		t.Errorf("one name of two gave %d matches and %v", len(matches), err)
	}
	if _, err := hosts.NewResolver(new(snapshot.Snapshot)).One("0"); err == nil {
		t.Error("a route was followed without an origin")
	}
}

func TestOneListsTenMatchesAtMost(t *testing.T) {
	_, err := hosts.NewResolver(sim.Demo().Snapshot()).One("gpu*")
	ambiguous, ok := errors.AsType[*hosts.AmbiguousError](err)
	if !ok || len(ambiguous.Matches) != 31 || strings.Count(err.Error(), "mlx5_") != 10 || !strings.HasSuffix(err.Error(), "and 21 more") {
		t.Errorf("got %v", err)
	}
}

func TestOneAgreesWithFindOnWholeNames(t *testing.T) {
	demo := sim.Demo()
	r := hosts.NewResolver(demo.Snapshot())
	for _, n := range demo.Nodes {
		for _, name := range []string{n.Description, strings.ToUpper(n.Description), n.GUID.String()} {
			want, _ := demo.Find(name)
			if got, err := r.One(name); err != nil || got.GUID != want.GUID || got.Number != want.Number {
				t.Errorf("%q is %v, %v; want %v", name, got, err, want)
			}
		}
	}
}

func BenchmarkResolveTheLimit(b *testing.B) {
	s := fatTree(b, 64, 36)
	for b.Loop() {
		if matches, _ := hosts.NewResolver(s.Snapshot).Resolve("node[00000-999999]"); len(matches) != 36*32*32 {
			b.Fatal(len(matches))
		}
	}
}
