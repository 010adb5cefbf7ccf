//go:build interop && linux

package bench

import (
	"bytes"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/umad/ibsim"
)

const smpsSent unit = "SMPs"

func BenchmarkBringUpSlowAgents(b *testing.B) {
	tree, err := fabric.FatTree(24, 4)
	check(b, err)
	lab.Madtool(b)
	bringUp := func(start manager) func() sample {
		return func() sample {
			hardware, err := sim.New(tree, sim.Config{AgentTime: time.Millisecond})
			check(b, err)
			defer hardware.Close()
			s := lab.Attach(b, lab.UniqueName())
			_, err = hardware.Serve(s.Name)
			check(b, err)
			began := time.Now()
			_, stop := start(b, s)
			defer stop()
			took, agents := time.Since(began), hardware.AgentStats()
			if agents.Dropped > 0 {
				b.Errorf("%d SMPs were dropped", agents.Dropped)
			}
			check(b, hardware.SetAgents(0, 0))
			if found := readRouted(b, s); len(found.Nodes) != len(tree.Nodes) {
				b.Errorf("%d of %d nodes are up", len(found.Nodes), len(tree.Nodes))
			}
			return sample{seconds: took.Seconds(), smpsSent: float64(agents.Served)}
		}
	}
	compare("Bringing up `fattree:24,4`, 1 ms for each SMP (OpenSM)", bringUp(openSM), bringUp(ourSM), seconds, smpsSent)
}

// BenchmarkPulledCable gives each manager a subnet, and pulls the same cables from both, one in each run.
// It takes neither's word: the time and the SMPs are those that ibsim saw.
func BenchmarkPulledCable(b *testing.B) {
	net, name := largeFabric(b)
	lab.Madtool(b)
	pull := func(start manager) (run func() sample, stop func()) {
		s, packets := startTappedIbsim(b, net)
		_, stop = start(b, s)
		before, cables := readRouted(b, s), switchCables(b, net)
		return func() sample {
			packets.awaitSilence(b)
			packets.clear(b)
			pulled := time.Now()
			s.Console("Unlink " + cables[0])
			var smps []tappedSMP
			for !slices.ContainsFunc(smps, tappedSMP.writesRoutes) { // a manager is silent while it routes, too
				if time.Since(pulled) > time.Minute {
					b.Fatalf("no route has changed since %s was pulled", cables[0])
				}
				packets.awaitSilence(b)
				smps = packets.smps(b)
			}
			after := readRouted(b, s)
			took := timeOfRecovery(b, before, after, smps).Sub(pulled)
			b.Logf("%s: %v, %d SMPs", cables[0], took, len(smps))
			before, cables = after, cables[1:]
			return sample{seconds: took.Seconds(), smpsSent: float64(len(smps))}
		}, stop
	}
	theirs, stopTheirs := pull(openSM)
	defer stopTheirs()
	ours, stopOurs := pull(ourSM)
	defer stopOurs()
	compare("From a pulled cable on "+name+" until all pairs have routes (OpenSM)", theirs, ours, seconds, smpsSent)
}

func (smp tappedSMP) writesRoutes() bool {
	return smp.Method == mad.Set && smp.Attr == wire.AttrLinearFT
}

// switchCables returns one end of each cable between switches, as ibsim's console names it, in a fixed random order.
func switchCables(b *testing.B, net string) (ends []string) {
	text, err := os.ReadFile(net)
	check(b, err)
	records := regexp.MustCompile(`(?m)^Switch\s+\d+\s+("[^"]+").*((?:\n\[.*)*)`).FindAllStringSubmatch(string(text), -1)
	isSwitch := map[string]bool{}
	for _, record := range records {
		isSwitch[record[1]] = true
	}
	cable := regexp.MustCompile(`(?m)^(\[\d+\])\s*("[^"]+")`)
	for _, record := range records {
		for _, port := range cable.FindAllStringSubmatch(record[2], -1) {
			if isSwitch[port[2]] && record[1] < port[2] {
				ends = append(ends, record[1]+port[1])
			}
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(ends), func(i, j int) { ends[i], ends[j] = ends[j], ends[i] })
	return ends
}

// readRouted reads a subnet, in which every port must reach every other.
func readRouted(b *testing.B, s *lab.Subnet) *snapshot.Snapshot {
	link, err := ibsim.Dial(b.Context(), ibsim.Config{Name: s.Name})
	check(b, err)
	service := mad.NewService(link, mad.Config{})
	defer service.Close()
	client := qp0.NewClient(service, qp0.Config{})
	found, _, err := collect.Cabling(b.Context(), client, collect.Config{})
	check(b, err)
	check(b, collect.Forwarding(b.Context(), client, found, collect.Config{}))
	if a := analysis.AuditRoutes(found, analysis.AuditConfig{Switches: true}); a.Pairs == 0 || a.Unreachable+a.Unread > 0 {
		b.Fatalf("of %d pairs, %d are unreachable and %d unread", a.Pairs, a.Unreachable, a.Unread)
	}
	return found
}

// A routeWrite is a Set of a block of a forwarding table, with what that held before.
type routeWrite struct {
	time     time.Time
	node     *snapshot.Node
	first    mad.LID
	replaced []uint8
}

// timeOfRecovery returns the time of the write since which all pairs have had routes. It undoes the writes, last
// first, until a route breaks. Any route that a write changes passes its switch, so it follows only those from there.
func timeOfRecovery(b *testing.B, before, after *snapshot.Snapshot, smps []tappedSMP) time.Time {
	writes := replay(b, before, after, smps)
	used := map[mad.LID]bool{}
	for p := range after.EndPorts() {
		used[p.LID] = true
	}
	for _, n := range after.Nodes {
		if table := n.Forwarding; table != nil {
			defer copy(table.Ports, slices.Clone(table.Ports))
		}
	}
	for _, w := range slices.Backward(writes) {
		copy(w.node.Forwarding.Ports[w.first:], w.replaced)
		for lid := w.first; lid < w.first+snapshot.BlockSize; lid++ {
			if _, err := analysis.Follow(after, &w.node.Ports[0], lid); err != nil && used[lid] {
				return w.time
			}
		}
	}
	b.Fatal("the cable carried no route")
	return time.Time{}
}

// replay applies the SMPs to the tables of before, which must then be those of after.
func replay(b *testing.B, before, after *snapshot.Snapshot, smps []tappedSMP) (writes []routeWrite) {
	tables := map[mad.GUID]*snapshot.Table{}
	for _, n := range before.Nodes {
		tables[n.Info.NodeGUID] = n.Forwarding
	}
	for _, smp := range smps {
		if !smp.writesRoutes() {
			continue
		}
		w := routeWrite{time: smp.time, node: after.Origin.Node, first: mad.LID(smp.Modifier * snapshot.BlockSize)}
		for _, exit := range smp.exits {
			w.node = w.node.Ports[exit].Peer.Node
		}
		held := tables[w.node.Info.NodeGUID].Ports[w.first:]
		w.replaced = slices.Clone(held[:min(len(held), snapshot.BlockSize)])
		copy(held, smp.data)
		writes = append(writes, w)
	}
	for _, n := range after.Nodes {
		if n.IsSwitch() && !bytes.Equal(n.Forwarding.Ports, tables[n.Info.NodeGUID].Ports) {
			b.Fatalf("%v does not hold what the tap saw written", n)
		}
	}
	return writes
}
