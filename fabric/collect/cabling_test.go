package collect_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A tap shows each NodeInfo that arrives to a function, which may change it, or refuse it.
type tap struct {
	mad.Transport
	keep func(*wire.NodeInfo) bool
}

func (t tap) Recv(packets []mad.Packet) (int, error) {
	for {
		n, err := t.Transport.Recv(packets[:1])
		data := packets[0].Data
		if err != nil || t.keep == nil || mad.AttrID(binary.BigEndian.Uint16(data[16:])) != wire.AttrNodeInfo {
			return n, err
		}
		var info wire.NodeInfo
		if must(0, info.Decode(data[64:])); t.keep(&info) {
			info.Put(data[64:])
			return n, nil
		}
	}
}

func run(topology *fabric.Topology, keep func(*wire.NodeInfo) bool) (found *snapshot.Snapshot, smps uint64) {
	hardware := must(sim.New(topology, sim.Config{}))
	defer hardware.Close()
	service := mad.NewService(tap{must(hardware.Attach("")), keep}, mad.Config{})
	defer service.Close()
	found, _, err := collect.Cabling(context.Background(), qp0.NewClient(service, qp0.Config{}), collect.Config{SkipFDR10: true})
	return must(found, err), service.Stats().Calls
}

func ExampleCabling() {
	found, _ := run(sim.Demo(), nil)
	fmt.Println(len(found.Nodes), "nodes and", len(found.Gaps), "gaps")
	// Output: 42 nodes and 0 gaps
}

func TestEveryCableWithFewestSMPs(t *testing.T) {
	topology := must(fabric.FatTree(8, 4))
	found, smps := run(topology, nil)
	const nodes, switches, ports, cables = 112, 48, 496, 192
	if want := uint64(nodes + switches + ports + cables + 1); smps != want || len(found.Nodes) != nodes {
		t.Errorf("%d nodes in %d SMPs, want %d in %d", len(found.Nodes), smps, nodes, want)
	}
	for _, node := range found.Nodes {
		for number, port := range node.Ports[1:] {
			got, want := port.Peer, topology.Node(node.Info.NodeGUID).Port(number+1).Peer
			if (got == nil) != (want == nil) || got != nil && (got.Node.Info.NodeGUID != want.Node.GUID || got.Number != want.Number) {
				t.Errorf("%v leads to %v, want %v", &port, got, want)
			}
		}
	}
}

func TestOrderIgnoresLateAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list := func(keep func(*wire.NodeInfo) bool) (lines []string) {
			found, _ := run(must(fabric.FatTree(4, 2)), keep)
			for _, node := range found.Nodes {
				lines = append(lines, fmt.Sprint(node.Index, node.Info, node.Ports[node.Info.LocalPort].Target()))
			}
			return lines
		}
		seen := 0
		if got, want := list(func(*wire.NodeInfo) bool { seen++; return seen%4 != 0 }), list(nil); !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	})
}

func TestSilentNodesWaitTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		topology := must(fabric.FatTree(8, 4))
		silent := topology.Nodes[1:21]
		timed := func(silent []*fabric.Node) (*snapshot.Snapshot, time.Duration) {
			began := time.Now()
			found, _ := run(topology, func(info *wire.NodeInfo) bool { return !slices.Contains(silent, topology.Node(info.NodeGUID)) })
			return found, time.Since(began)
		}
		_, one := timed(silent[:1])
		found, twenty := timed(silent)
		if len(found.Nodes) != 92 || len(found.Gaps) != 20 || twenty > 2*one {
			t.Errorf("%d nodes and %d gaps in %v; one silent node takes %v", len(found.Nodes), len(found.Gaps), twenty, one)
		}
		for _, gap := range found.Gaps {
			behind := topology.Node(gap.Port.Node.Info.NodeGUID).Port(int(gap.Port.Number)).Peer
			if !errors.Is(gap, mad.ErrTimeout) || !slices.Contains(silent, behind.Node) {
				t.Errorf("unexpected gap: %v", gap)
			}
		}
	})
}

func TestDuplicateGUIDs(t *testing.T) {
	topology := must(fabric.FatTree(4, 2))
	for _, pair := range [][2]string{{"node00001", "node00005"}, {"leaf0-0", "leaf0-1"}, {"leaf0-0", "node00005"}} {
		original, twin := must(topology.Find(pair[0])), must(topology.Find(pair[1]))
		found, _ := run(topology, func(info *wire.NodeInfo) bool {
			if info.NodeGUID == twin.Node.GUID {
				info.NodeGUID, info.PortGUID = original.Node.GUID, original.GUID
			}
			return true
		})
		if len(found.Gaps) == 0 || !errors.Is(found.Gaps[0], snapshot.ErrDuplicateGUID) {
			t.Errorf("%v: gaps %v", pair, found.Gaps)
		}
	}
}
