package tenancy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/tenancy"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const a0, a1, b0, b1 = "a mlx5_0", "a mlx5_1", "b mlx5_0", "b mlx5_1"

// A testFabric is two hosts of two adapters, on a switch that enforces partitions. LIDs are the switch's port numbers.
type testFabric struct {
	*snapshot.Snapshot
	leaf *snapshot.Node
	port map[string]*snapshot.Port
}

func newFabric() testFabric {
	f := testFabric{Snapshot: &snapshot.Snapshot{Source: snapshot.FromNodes}, port: map[string]*snapshot.Port{}}
	f.leaf = f.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NumPorts: 4}, "leaf")
	f.leaf.Forwarding, f.leaf.Ports[0].PKeys = &snapshot.Table{Ports: []uint8{snapshot.NoRoute, 1, 2, 3, 4}}, []mad.PKey{0xffff}
	for i, name := range []string{a0, a1, b0, b1} {
		p := f.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, LocalPort: 1, PortGUID: mad.GUID(i + 1)}, name).Port(1)
		p.LID, p.State, p.Peer, f.port[name] = mad.LID(i+1), mad.PortActive, f.leaf.Port(i+1), p
		p.Peer.Peer, p.Peer.State = p, mad.PortActive
		p.Peer.Info = &wire.PortInfo{PartitionEnforcementInbound: true, PartitionEnforcementOutbound: true}
		f.setKeys(0xffff, name)
	}
	return f
}

func (f testFabric) setKeys(key mad.PKey, names ...string) {
	for _, name := range names {
		f.port[name].PKeys, f.port[name].Peer.PKeys = []mad.PKey{key}, []mad.PKey{key}
	}
}

func TestReach(t *testing.T) {
	for _, c := range []struct {
		name, want, detail string
		change             func(f testFabric)
	}{
		{"healthy", "likely path_record", "not examined", func(testFabric) {}},
		{"one port in Init", "partly port_state", `"b mlx5_1" port 1 is Init`, func(f testFabric) { f.port[b1].State = mad.PortInit }},
		{"no LIDs", "no port_state", "no LID", func(f testFabric) { f.port[a0].LID, f.port[a1].LID = 0, 0 }},
		{"no states", "unknown port_state", "not read", func(f testFabric) { f.port[a0].State = 0 }},
		{"other tenant", "no pkey", "share no partition", func(f testFabric) { f.setKeys(0x8001, a0, a1) }},
		{"invalid keys", "no pkey", "share no partition", func(f testFabric) { f.setKeys(0x8000, a0, a1, b0, b1) }},
		{"both limited", "no pkey", "both limited members of [0x7fff]", func(f testFabric) { f.setKeys(0x7fff, a0, a1, b0, b1) }},
		{"one limited", "likely path_record", "", func(f testFabric) { f.setKeys(0x7fff, a0, a1) }},
		{"a partition for each kind of adapter", "likely path_record", "", func(f testFabric) { f.setKeys(0x8001, a1, b0) }},
		{"an adapter left out", "partly pkey", b1, func(f testFabric) { f.setKeys(0x8001, b1) }},
		{"keys unread", "unknown pkey", "not read", func(f testFabric) { f.port[b1].PKeys = nil }},
		{"dropped inbound", "partly pkey", `"leaf" port 3 enforces`, func(f testFabric) {
			f.leaf.Ports[3].PKeys, f.leaf.Ports[3].Info.PartitionEnforcementOutbound = []mad.PKey{}, false
		}},
		{"dropped outbound", "partly pkey", `"leaf" port 3 enforces`, func(f testFabric) {
			f.leaf.Ports[3].PKeys, f.leaf.Ports[3].Info.PartitionEnforcementInbound = []mad.PKey{}, false
		}},
		{"not enforced", "likely path_record", "", func(f testFabric) { f.leaf.Ports[3].PKeys, f.leaf.Ports[3].Info = []mad.PKey{}, new(wire.PortInfo) }},
		{"one of two partitions dropped", "partly pkey", "lacks 0x0001", func(f testFabric) {
			f.port[a0].PKeys, f.port[b0].PKeys = []mad.PKey{0xffff, 0x8001}, []mad.PKey{0xffff, 0x8001}
		}},
		{"enforced as limited", "unknown pkey", "only limited", func(f testFabric) { f.leaf.Ports[3].PKeys = []mad.PKey{0x7fff} }},
		{"the switch's keys unread", "unknown pkey", "not read", func(f testFabric) { f.leaf.Ports[3].PKeys = nil }},
		{"enforcement unread", "unknown pkey", "not read", func(f testFabric) { f.leaf.Ports[3].Info = nil }},
		{"no way there", "partly route", "no route to LID 4", func(f testFabric) { f.leaf.Forwarding.Ports[4] = snapshot.NoRoute }},
		{"no way back", "no route", "no route to LID 1", func(f testFabric) { copy(f.leaf.Forwarding.Ports[1:], []uint8{255, 255}) }},
		{"a second LID unrouted", "partly route", "no route to LID 5", func(f testFabric) { f.port[b1].LMC = 1 }},
		{"a LID twice", "partly route", "has that LID too", func(f testFabric) { f.port[b1].LID = 3 }},
		{"routes unread", "unknown route", "not read", func(f testFabric) { f.leaf.Forwarding = nil }},
	} {
		f := newFabric()
		c.change(f)
		e := tenancy.Examiner{Snapshot: f.Snapshot}
		got, pairs := e.Examine(t.Context(),
			tenancy.Side{Ports: []*snapshot.Port{f.port[a0], f.port[a1]}}, tenancy.Side{Ports: []*snapshot.Port{f.port[b0], f.port[b1]}})
		if string(got.Answer)+" "+got.Reason.String() != c.want || !strings.Contains(got.Detail, c.detail) || len(pairs) != 4 {
			t.Errorf("%s: got %+v of %d pairs, want %s and %q", c.name, got, len(pairs), c.want, c.detail)
		}
	}
}

func TestAMissingRailFails(t *testing.T) {
	f := newFabric()
	a, b := []*snapshot.Port{f.port[a0]}, []*snapshot.Port{f.port[b0]}
	e := tenancy.Examiner{Snapshot: f.Snapshot}
	got, _ := e.Examine(t.Context(), tenancy.Side{Ports: a}, tenancy.Side{Ports: b, Host: &hosts.Host{Name: "b", Rails: append(b, nil)}})
	if got.Answer != tenancy.Partly || got.Reason != tenancy.PortState {
		t.Errorf("got %+v", got)
	}
}

func TestAHostlistResolvesToItsPorts(t *testing.T) {
	for _, names := range [][2]string{{b0, b1}, {b0, b0}, {"b", "b"}, {"b x,a", "b y z"}, {"", "c"}} {
		f := newFabric()
		f.port[b0].Node.Description, f.port[b1].Node.Description = names[0], names[1]
		want := []*snapshot.Port{f.port[a0], f.port[a1], f.port[b0]}
		list := tenancy.Hostlist(hosts.Infer(f.Snapshot), want)
		got, err := hosts.NewResolver(f.Snapshot).EndPorts(list)
		if slices.SortFunc(got, (*snapshot.Port).Compare); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: %s means %v, %v", names, list, got, err)
		}
	}
}
