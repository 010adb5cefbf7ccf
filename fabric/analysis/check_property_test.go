package analysis_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// A railSite is a random cluster: groups of hosts with a leaf for each rail, under common spines.
// The fields from host on pick the place of a fault, which is never in the group of the origin.
type railSite struct {
	*fabric.Topology
	t                                     *testing.T
	groups, rails, hosts, spines, bundles int

	host, adapter, leaf, spine string
	rail                       int
	hostPort, uplink           uint8 // of leaf
}

func newRailSite(t *testing.T, seed uint64) *railSite {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	s := &railSite{Topology: new(fabric.Topology), t: t, groups: 2 + r.IntN(2), rails: 3 + r.IntN(2), hosts: 4 + r.IntN(2), spines: 2 + r.IntN(2), bundles: 1 + r.IntN(2)}
	add := func(typ wire.NodeType, name string, ports int) *fabric.Node {
		n, err := s.AddNode(typ, 0x0002c90300000000+mad.GUID(len(s.Nodes)+1)<<8, name, ports)
		s.must(err)
		return n
	}
	firstUplink := s.hosts + 1 + r.IntN(3)
	var adapters []*fabric.Node
	for i := range s.groups * s.hosts * s.rails {
		adapters = append(adapters, add(wire.NodeCA, fmt.Sprintf("gpu%02d mlx5_%d", i/s.rails, i%s.rails), 1))
	}
	var spines []*fabric.Node
	for i := range s.spines {
		spines = append(spines, add(wire.NodeSwitch, fmt.Sprint("spine", i), 26))
	}
	for l := range s.groups * s.rails {
		leaf := add(wire.NodeSwitch, fmt.Sprint("leaf", l), 16)
		for h := range s.hosts {
			s.join(leaf.Port(h+1), adapters[(l/s.rails*s.hosts+h)*s.rails+l%s.rails].Port(1))
		}
		for i := range s.spines * s.bundles {
			s.join(leaf.Port(firstUplink+i), spines[i/s.bundles].Port(l*s.bundles+i%s.bundles+1))
		}
	}
	group, h, up := 1+r.IntN(s.groups-1), r.IntN(s.hosts), r.IntN(s.spines*s.bundles)
	s.rail = r.IntN(s.rails)
	s.host, s.leaf, s.spine = fmt.Sprintf("gpu%02d", group*s.hosts+h), fmt.Sprint("leaf", group*s.rails+s.rail), fmt.Sprint("spine", up/s.bundles)
	s.adapter, s.hostPort, s.uplink = fmt.Sprintf("%s mlx5_%d", s.host, s.rail), uint8(h+1), uint8(firstUplink+up)
	return s
}

func (s *railSite) must(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *railSite) join(a, b *fabric.Port) {
	s.must(fabric.Connect(a, b, wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}))
}

func (s *railSite) node(name string) *fabric.Node {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n *fabric.Node) bool { return n.Description == name })]
}

// unplug leaves no trace in the counters, as if the cable had never been there.
func (s *railSite) unplug(p *fabric.Port) (peer *fabric.Port) {
	peer = p.Peer
	for _, end := range []*fabric.Port{p, peer} {
		end.Peer, end.Rate, end.State = nil, wire.LinkRate{}, mad.PortDown
	}
	return peer
}

func (s *railSite) powerOff(subnet *simtest.Subnet, name string) {
	for _, p := range s.node(name).Ports {
		if p.Peer != nil {
			s.must(subnet.LinkDown(name, p.Number))
		}
	}
}

func (s *railSite) adapterOn(rail int) string { return fmt.Sprintf("%s mlx5_%d", s.host, rail%s.rails) }
func (s *railSite) atHostPort() string        { return fmt.Sprintf("%s/%d", s.leaf, s.hostPort) }
func (s *railSite) atUplink() string          { return fmt.Sprintf("%s/%d", s.leaf, s.uplink) }
func (s *railSite) atLeafsSpinePort() string {
	peer := s.node(s.leaf).Port(int(s.uplink)).Peer
	return fmt.Sprintf("%s/%d", peer.Node.Description, peer.Number)
}

func readPort(s *snapshot.Snapshot, name string, number uint8) *snapshot.Port {
	return hosts.NewResolver(s).Nodes(name)[0].Port(int(number))
}

// A plantedFault is made in the cabling, in the running fabric or, if the simulator cannot have it, in what was read.
type plantedFault struct {
	name    string
	problem analysis.Problem
	place   func(*railSite) string
	hasHost bool
	detail  string // a part of it
	cable   func(*railSite)
	run     func(*railSite, *simtest.Subnet)
	edit    func(*railSite, *snapshot.Snapshot)
}

func plantedFaults() []plantedFault {
	type (
		site   = *railSite
		subnet = *simtest.Subnet
		read   = *snapshot.Snapshot
	)
	atAdapter := func(s site) string { return s.adapter + "/1" }
	pullHost := func(s site, n subnet) { s.must(n.LinkDown(s.leaf, s.hostPort)) }
	pullUplink := func(s site, n subnet) { s.must(n.LinkDown(s.leaf, s.uplink)) }
	disable := func(p *snapshot.Port) { p.Info.PhysState = wire.PhysDisabled }
	return []plantedFault{
		{name: "nothing"},
		{name: "a host's cable", problem: analysis.DownLink, place: site.atHostPort, hasHost: true, run: pullHost},
		{name: "a host's cable, with the errors cleared", problem: analysis.DownLink, place: site.atHostPort, hasHost: true, run: func(s site, n subnet) {
			pullHost(s, n)
			s.must(n.SetCounter(s.leaf, s.hostPort, pm.LinkDowned, 0), n.SetCounter(s.leaf, s.hostPort, pm.RcvPackets, 9))
		}},
		{name: "an uplink", problem: analysis.DownLink, place: site.atUplink, hasHost: true, run: pullUplink},
		{name: "a dead leaf", problem: analysis.DownLink, place: site.atLeafsSpinePort, hasHost: true, run: func(s site, n subnet) { s.powerOff(n, s.leaf) }},
		{name: "a dead spine", problem: analysis.DownLink, place: site.atUplink, hasHost: true, run: func(s site, n subnet) { s.powerOff(n, s.spine) }},
		{name: "a dead host", problem: analysis.DownLink, place: site.atHostPort, run: func(s site, n subnet) {
			for rail := range s.rails {
				s.powerOff(n, s.adapterOn(rail))
			}
		}},
		{name: "a silent adapter", problem: analysis.SilentNode, place: site.atHostPort, run: func(s site, n subnet) { s.must(n.Silence(s.adapter, true)) }},
		{name: "a silent leaf", problem: analysis.SilentNode, place: site.atLeafsSpinePort, hasHost: true, run: func(s site, n subnet) { s.must(n.Silence(s.leaf, true)) }},
		{name: "a narrow link", problem: analysis.SlowLink, place: site.atUplink, run: func(s site, n subnet) {
			s.must(n.Degrade(s.leaf, s.uplink, wire.LinkRate{Width: wire.Width1x, Speed: wire.NDR}))
		}},
		{name: "errors", problem: analysis.LinkErrors, place: atAdapter, hasHost: true, run: func(s site, n subnet) { s.must(n.SetCounter(s.adapter, 1, pm.RcvErrors, 5)) }},
		{name: "no host cable", problem: analysis.MissingRail, place: site.atHostPort, hasHost: true, cable: func(s site) { s.unplug(s.node(s.adapter).Port(1)) }},
		{name: "no uplink", problem: analysis.UnevenUplinks, place: site.atUplink, hasHost: true, cable: func(s site) { s.unplug(s.node(s.leaf).Port(int(s.uplink))) }},
		{name: "swapped rails", problem: analysis.WrongRail, place: atAdapter, hasHost: true, cable: func(s site) {
			a, b := s.node(s.adapter).Port(1), s.node(s.adapterOn(s.rail+1)).Port(1)
			x, y := s.unplug(a), s.unplug(b)
			s.join(a, y)
			s.join(b, x)
		}},
		{name: "a factory name", problem: analysis.UnnamedAdapter, place: site.atHostPort, cable: func(s site) {
			s.node(s.adapter).Description = "MT4129 ConnectX7   Mellanox Technologies"
		}},
		{name: "a name twice", problem: analysis.DuplicateName, place: func(site) string { return "spine0/0" }, cable: func(s site) { s.node("spine1").Description = "spine0" }},
		{name: "a disabled uplink", problem: analysis.DisabledPort, place: site.atUplink, hasHost: true, run: pullUplink, edit: func(s site, r read) { disable(readPort(r, s.leaf, s.uplink)) }},
		{name: "a disabled host port", problem: analysis.DisabledPort, place: site.atHostPort, hasHost: true, run: pullHost, edit: func(s site, r read) { disable(readPort(r, s.leaf, s.hostPort)) }},
		{name: "a link in Init", problem: analysis.InactiveLink, place: atAdapter, hasHost: true, edit: func(s site, r read) { readPort(r, s.adapter, 1).State = mad.PortInit }},
		{name: "a LID twice", problem: analysis.DuplicateLID, place: atAdapter, hasHost: true, edit: func(s site, r read) { readPort(r, s.adapter, 1).LID = r.Origin.LID }},
		{name: "a stopped standby", problem: analysis.SilentManager, place: atAdapter, hasHost: true, edit: func(s site, r read) {
			r.Managers = append(r.Managers, snapshot.Manager{Port: readPort(r, s.adapter, 1)})
		}},
		{name: "only a standby", problem: analysis.NoMaster, place: atAdapter, hasHost: true, edit: func(s site, r read) {
			r.Managers = []snapshot.Manager{{Port: readPort(r, s.adapter, 1), Info: &wire.SMInfo{State: wire.SMStandby}}}
		}},
		{name: "a dropped partition", problem: analysis.PKeyMismatch, detail: "P_Key 0x8012,", place: site.atHostPort, hasHost: true, edit: func(s site, r read) {
			p := readPort(r, s.leaf, s.hostPort)
			p.Info.PartitionEnforcementInbound, p.PKeys, p.Peer.PKeys = true, []mad.PKey{0x7fff}, []mad.PKey{0xffff, 0x8012}
		}},
		{name: "a leaf that gives no PortInfo", problem: analysis.SilentNode, place: func(s site) string { return s.leaf + "/0" }, hasHost: true, edit: func(s site, r read) {
			leaf := readPort(r, s.leaf, 0).Node
			for number := range leaf.Ports {
				p := &leaf.Ports[number]
				p.Info, p.State, p.Counters = nil, 0, nil
				r.Gaps = append(r.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemPortInfo, Err: mad.ErrTimeout})
			}
		}},
	}
}

func (s *railSite) plant(fault plantedFault) *snapshot.Snapshot {
	if fault.cable != nil {
		fault.cable(s)
	}
	subnet := simtest.Start(s.t, s.Topology)
	if fault.run != nil {
		fault.run(s, subnet)
		time.Sleep(time.Minute) // for the subnet manager to route round it
	}
	read, err := collect.Fabric(s.t.Context(), subnet.Client(""), collect.Config{Parts: analysis.Policy{}.Parts()})
	s.must(err)
	if fault.edit != nil {
		fault.edit(s, read)
	}
	return read
}

func placesOfFinding(f analysis.Finding) (places []string) {
	for _, p := range append([]*snapshot.Port{f.Port, f.Peer}, f.Others...) {
		if p != nil {
			places = append(places, fmt.Sprintf("%s/%d", p.Node.Name(), p.Number))
		}
	}
	return places
}

func TestEachPlantedFaultIsOneFindingAtItsPlace(t *testing.T) {
	t.Parallel()
	const seedsPerFault = 2
	for i, fault := range plantedFaults() {
		for round := range seedsPerFault {
			seed := uint64(i*seedsPerFault + round)
			t.Run(fmt.Sprint(fault.name, ", seed ", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { checkPlanted(t, newRailSite(t, seed), fault) })
			})
		}
	}
}

func checkPlanted(t *testing.T, s *railSite, fault plantedFault) {
	t.Helper()
	findings := analysis.Check(s.plant(fault), analysis.Config{}).Findings
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.Problem, placesOfFinding(f), f.Hosts, " ", f.Detail))
	}
	if fault.problem == "" {
		if len(findings) > 0 {
			t.Errorf("a sound fabric gave\n%s", strings.Join(got, "\n"))
		}
		return
	}
	if place := fault.place(s); len(findings) != 1 || findings[0].Problem != fault.problem || !slices.Contains(placesOfFinding(findings[0]), place) ||
		fault.hasHost && !slices.Contains(findings[0].Hosts, s.host) || !strings.Contains(findings[0].Detail, fault.detail) {
		t.Errorf("want one %s at %s, near %s; got\n%s", fault.problem, place, s.host, strings.Join(got, "\n"))
	}
}
