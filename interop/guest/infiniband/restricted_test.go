//go:build interop

package infiniband

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// Each kind of adapter must give what a full one on the same node gave.
func TestRestrictedAdapters(t *testing.T) {
	const node = "node00000"
	s, _ := startSubnet(t)
	plantCounters(s)
	full := plugActive(t, s, node)
	cabling := topoRecords(full.output(t, "ibnetdiscover"))
	links := full.output(t, "madtool", "discover", "-o", "jsonl")
	table := full.output(t, "saquery", "NR")
	gids := matches(`(?s)\bdgid\.+(\S+).*?dlid\.+(\d+)`, full.output(t, "saquery", "PR", "--slid", parseRows(t, links)[0].get("lid")))
	smLID := matches(`(?m)^SMLid:\.+(\d+)`, full.output(t, "smpquery", "-D", "portinfo", "0"))[0]
	full.Unplug()

	queries := func(t *testing.T, h host) {
		t.Run("SA", func(t *testing.T) {
			wantSame(t, nodes, strings.Split(table, " dump:")[1:], strings.Split(h.output(t, "madtool", "saquery", "NR"), " dump:")[1:])
		})
		t.Run("Discover", func(t *testing.T) {
			wantSame(t, nodes, cabling, topoRecords(h.output(t, "madtool", "discover", "-o", "topo")))
			wantSame(t, 2*cables, lines(links), lines(h.output(t, "madtool", "discover", "-o", "jsonl")))
		})
		t.Run("Counters", h.testCounters)
		t.Run("CheckFaulty", h.testCheckFaulty)
		t.Run("Exporter", h.testExporter)
	}
	// ibsim delivers by LID alone, where a real port would drop a packet that names another's GID.
	wantRightGIDs := func(t *testing.T, h host) {
		sent := map[string]bool{}
		for lid, gids := range h.GRHs() {
			for _, gid := range gids {
				sent[gid+" "+lid] = true
			}
		}
		const saGID = "fe80::200:0:0:2"
		wantSame(t, nodes+1, append([]string{saGID + " " + smLID}, gids...), slices.Collect(maps.Keys(sent)))
	}

	t.Run("VirtualFunction", func(t *testing.T) {
		h := plugActive(t, s, node, lab.VirtualFunction)
		queries(t, h)
		t.Run("SaysWhatItCannotDo", h.testRefusals)
		t.Run("IsPassedOver", func(t *testing.T) {
			// With no adapter named, OpenSM's comes second by name, and is the only one with QP0.
			result := lab.Run(t, lab.Command(t, "madtool", "smp", "nodedesc", "0"))
			if result.ExitCode != 0 || !strings.Contains(result.Stdout, smNode) {
				t.Errorf("want %s: %+v", smNode, result)
			}
		})
	})
	t.Run("NeedsGRH", func(t *testing.T) {
		h := plugActive(t, s, node, lab.NeedsGRH)
		queries(t, h)
		wantRightGIDs(t, h)
	})
	t.Run("VirtualFunctionThatNeedsGRH", func(t *testing.T) {
		h := plugActive(t, s, node, lab.VirtualFunction, lab.NeedsGRH)
		queries(t, h)
		wantRightGIDs(t, h)
	})
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

func (h host) testRefusals(t *testing.T) {
	for _, command := range []string{"smp nodeinfo 0", "smp nodeinfo 0,1", "smp nodeinfo 1", "trace node00001 node00006", "sm --real-hardware"} {
		result := h.run(t, "madtool", strings.Fields(command)...)
		if result.ExitCode != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "virtual function") {
			t.Errorf("%s: %+v", command, result)
		}
	}
}

// The SA cannot show every fault, so a check that finds none must not call the fabric healthy.
func TestCheckOnAVirtualFunctionIsPartial(t *testing.T) {
	s, _ := startSubnet(t)
	result := plugActive(t, s, "node00000", lab.VirtualFunction).run(t, "madtool", "check")
	want := fmt.Sprintf("no findings in %d nodes and %d cables, but the check is partial", nodes, cables)
	if result.ExitCode != 3 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
		t.Errorf("got %+v", result)
	}
}
