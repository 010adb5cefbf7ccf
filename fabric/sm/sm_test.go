package sm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// checkUp checks the SA's counts, and that each LID leads to an active port that knows its manager.
func checkUp(t *testing.T, service *mad.Service, client *sa.Client, endPorts, cables int) {
	t.Helper()
	nodes, links := table[wire.NodeRecord](t, client), table[wire.LinkRecord](t, client)
	if paths := table[wire.PathRecord](t, client); len(nodes) != endPorts || len(links) != 2*cables || len(paths) < endPorts*endPorts {
		t.Fatalf("%d nodes, %d links, %d paths; want %d end ports and %d cables", len(nodes), len(links), len(paths), endPorts, cables)
	}
	smps := qp0.NewClient(service, qp0.Config{})
	for _, node := range nodes {
		var info wire.NodeInfo
		var port wire.PortInfo
		err := errors.Join(smps.Get(t.Context(), qp0.Target{LID: node.LID}, &info, 0), smps.Get(t.Context(), qp0.Target{LID: node.LID}, &port, 0))
		if err != nil || info.PortGUID != node.PortGUID || port.SMLID != client.Port().LID {
			t.Errorf("LID %d of %v leads to %v with SM LID %d: %v", node.LID, node.PortGUID, info.PortGUID, port.SMLID, err)
		}
	}
	for _, link := range links {
		var port wire.PortInfo
		if err := smps.Get(t.Context(), qp0.Target{LID: link.FromLID}, &port, uint32(link.FromPort)); err != nil || port.State != mad.PortActive {
			t.Errorf("link %+v is %v: %v", link, port.State, err)
		}
	}
}

func TestShapes(t *testing.T) {
	for name, cables := range map[string]string{
		"back to back":       "a:1-b:2",
		"lone switch":        "s:0",
		"manager on switch":  "s:1-a:1 s:2-s2:1 s2:2-b:1",
		"two ports each":     "a:1-s:1 a:2-s2:1 s:2-s2:2 b:1-s:3 b:2-s:4",
		"cable to itself":    "a:1-s:1 s:2-s:3 s:4-b:1",
		"parallel, port 254": "a:1-s:254 s:1-s2:253 s:200-s2:2 s2:254-b:1",
		"ring":               "a:1-s:1 s:2-s2:3 s2:2-s3:3 s3:2-s4:3 s4:2-s5:3 s5:2-s:3",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				topology := build(cables)
				service := attach(t, topology, lossy{})
				checkUp(t, service, start(t, service, sm.Config{}), len(slices.Collect(topology.EndPorts())), strings.Count(cables, "-"))
			})
		})
	}
}

func TestLIDs(t *testing.T) {
	topology := build("a:1-s:1 b:1-s:2 c:1-s:3 d:1-s:4 e:1-s:5 f:1-s:6")
	for name, had := range map[string][2]int{"a": {7, 0}, "b": {7, 0}, "c": {8, 2}, "d": {10, 0}, "e": {21, 1}, "f": {9000, 0}} {
		port := must(topology.Find(name))
		port.LID, port.LMC = mad.LID(had[0]), uint8(had[1])
	}
	blocks := 0
	service := attach(t, topology, lossy{request: func(h mad.Header, _ string) bool {
		if h.Attr == wire.AttrLinearFT {
			blocks++
		}
		return false
	}})
	client := start(t, service, sm.Config{})
	var got []string
	for _, node := range table[wire.NodeRecord](t, client) {
		port := must(sa.Get(t.Context(), client, wire.Port.LID.Is(node.LID), wire.Port.Port.Is(node.LocalPort)))
		got = append(got, fmt.Sprintf("%v=%d/%d", node.Description, node.LID, port.LMC))
	}
	if want := "s=1/0 b=2/0 d=3/0 a=7/0 c=8/2 e=21/0 f=9000/0"; strings.Join(got, " ") != want || blocks != 2 {
		t.Errorf("got %v in %d blocks, want %s in 2", got, blocks, want)
	}
	checkUp(t, service, client, 7, 6)
}

func TestPathTakesSlowestEnd(t *testing.T) {
	topology := build("a:1-s:1 s:2-s2:1 s2:2-b:1 s:3-c:1")
	must(topology.Find("s2")).Node.Port(1).Rate.Width = wire.Width1x
	client := start(t, attach(t, topology, lossy{}), sm.Config{})
	lids := map[string]mad.LID{}
	for _, node := range table[wire.NodeRecord](t, client) {
		lids[node.Description.String()] = node.LID
	}
	for pair, want := range map[string]string{"ab": "25 Gb/s 18", "ba": "25 Gb/s 18", "ac": "100 Gb/s 18", "aa": "100 Gb/s 0"} {
		path := must(sa.Get(t.Context(), client, wire.Path.SLID.Is(lids[pair[:1]]), wire.Path.DLID.Is(lids[pair[1:]])))
		if got := fmt.Sprint(path.Rate, path.Lifetime); got != want {
			t.Errorf("%s: got %s, want %s", pair, got, want)
		}
	}
}

func TestAllToAllIsShortestAndBalanced(t *testing.T) {
	service := attach(t, must(fabric.FatTree(8, 4)), lossy{})
	client, smps := start(t, service, sm.Config{}), qp0.NewClient(service, qp0.Config{})
	type exit struct {
		lid  mad.LID
		port uint8
	}
	next, tables, names := map[exit]mad.LID{}, map[mad.LID][]uint8{}, map[mad.LID]string{}
	for _, link := range table[wire.LinkRecord](t, client) {
		next[exit{link.FromLID, link.FromPort}] = link.ToLID
	}
	var hosts []mad.LID
	for _, node := range table[wire.NodeRecord](t, client) {
		if names[node.LID] = node.Description.String(); node.NodeType == wire.NodeCA {
			hosts = append(hosts, node.LID)
			continue
		}
		for number := range uint32(2) {
			var block wire.LinearFT
			must(0, smps.Get(t.Context(), qp0.Target{LID: node.LID}, &block, number))
			tables[node.LID] = append(tables[node.LID], block.Ports[:]...)
		}
	}
	loads, crossed := map[exit]int{}, 0
	for _, from := range hosts {
		for _, to := range hosts {
			for at := next[exit{from, 1}]; at != to; crossed++ {
				e := exit{at, tables[at][to]}
				loads[e]++
				at = next[e]
			}
		}
	}
	// Each host has 4 on its leaf, 12 more in its pod and 48 beyond.
	if want := 64 * (4*1 + 12*3 + 48*5); crossed != want {
		t.Errorf("the routes cross %d switches, want %d", crossed, want)
	}
	if busiest := slices.Max(slices.Collect(maps.Values(loads))); busiest > len(hosts) {
		t.Errorf("a cable carries %d flows, more than the %d of a host's own", busiest, len(hosts))
	}
}

func TestFaults(t *testing.T) {
	// s2 is at [1 2], and s3 is the other way to s4.
	const diamond = "a:1-s:1 s:2-s2:1 s:3-s3:1 s2:2-s4:1 s3:2-s4:2 s4:3-b:1 s:4-c:1"
	var dead bool
	var sets int
	for name, c := range map[string]struct {
		link             lossy
		endPorts, cables int
	}{
		"silent adapter": {lossy{request: func(_ mad.Header, path string) bool { return path == "[1 4]" }}, 6, 6},
		"adapter ignores Sets": {lossy{request: func(h mad.Header, path string) bool {
			return path == "[1 4]" && h.Method == mad.Set
		}}, 6, 6},
		"switch dies": {lossy{request: func(h mad.Header, path string) bool {
			dead = dead || h.Attr == wire.AttrLinearFT
			return dead && (strings.HasPrefix(path, "[1 2") || path == "[1 3 2 1]")
		}}, 6, 5},
		"answers to Sets lost": {lossy{response: func(h mad.Header, _ string) bool {
			sets++
			return h.Attr == wire.AttrPortInfo && h.Modifier>>31 != 0 && h.Outcome() == 0 && sets%2 == 0
		}}, 7, 7},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log bytes.Buffer
				service := attach(t, build(diamond), c.link)
				client := start(t, service, sm.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
				checkUp(t, service, client, c.endPorts, c.cables)
				if strings.Contains(log.String(), "WARN") != (c.endPorts < 7) {
					t.Errorf("log: %s", &log)
				}
			})
		})
	}
}

func TestSMInfoAndRestart(t *testing.T) {
	service := attach(t, build("a:1-s:1 b:1-s:2"), lossy{})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sm.Start(cancelled, service, sm.Config{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled Start: %v", err)
	}
	must(0, must(sm.Start(t.Context(), service, sm.Config{})).Close())
	client := start(t, service, sm.Config{})
	checkUp(t, service, client, 3, 2)
	last := table[wire.SMInfoRecord](t, client)[0]
	for _, target := range []qp0.Target{{}, {LID: last.LID}} {
		var info wire.SMInfo
		err := qp0.NewClient(service, qp0.Config{}).Get(t.Context(), target, &info, 0)
		if err != nil || info.State != wire.SMMaster || info.GUID != client.Port().GID.GUID() || info.ActivityCount <= last.ActivityCount {
			t.Errorf("%v: %+v after %+v: %v", target, info, last, err)
		}
		last.SMInfo = info
	}
}

func BenchmarkStart(b *testing.B) {
	for _, size := range [][2]int{{36, 3}, {36, 12}, {54, 50}} {
		topology := must(fabric.FatTree(size[0], size[1]))
		b.Run(fmt.Sprint(len(topology.Nodes), "nodes"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(0, must(sim.Start(b.Context(), topology, sim.Config{})).Close())
			}
		})
	}
}
