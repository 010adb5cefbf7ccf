//go:build interop

package infiniband

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func TestQueriesUnderOpenSM(t *testing.T) {
	s, _ := startSubnet(t)
	h := plugActive(t, s, "node00000")
	t.Run("Ports", h.testPorts)
	t.Run("Tables", h.testTables)
	t.Run("Saquery", h.testSaquery)
	t.Run("Discover", h.testDiscover)
	t.Run("Trace", h.testTrace)
	t.Run("CheckHealthy", func(t *testing.T) { wantSame(t, 0, nil, columns(h.rows(t, "check"), "problem", "detail")) })
	plantCounters(s)
	t.Run("Counters", h.testCounters)
	t.Run("CheckFaulty", h.testCheckFaulty)
	t.Run("Exporter", h.testExporter)
	t.Run("Watch", func(t *testing.T) { h.testWatch(t, s) }) // last, as it pulls a cable
}

// The guest has a RoCE port too, which must not be chosen.
func (h host) testPorts(t *testing.T) {
	theirs := lab.Run(t, lab.Command(t, "ibstat", h.Name)).Stdout
	want := matches(`(?s)CA '(\w+)'.*Firmware version: (\S+)\n.*Base lid: (\d+).*Port GUID: (\w+)`, theirs)
	chosen := slices.DeleteFunc(h.rows(t, "ports"), func(r row) bool { return r.get("chosen") != "true" })
	wantSame(t, 1, want, columns(chosen, "device", "firmware", "lid", "port_guid"))
}

// The table of all paths takes 128 segments, which is two of the kernel's windows.
func (h host) testTables(t *testing.T) {
	want := matches(`(?s)\bdgid\.+(\S+)\s+sgid\.+(\S+)\s+dlid\.+(\d+)\s+slid\.+(\d+)`, h.output(t, "saquery", "PR"))
	for name, config := range rmppModes {
		t.Run(name, func(t *testing.T) {
			service := madtest.NewService(t, h.open(t, config), mad.Config{})
			client, err := sa.NewClient(t.Context(), service, sa.Config{})
			must(t, err)
			defer func() { must(t, client.Close(context.Background())) }()
			var got []string
			for path, err := range sa.Table[wire.PathRecord](t.Context(), client) {
				must(t, err)
				got = append(got, fmt.Sprintf("%v %v %d %d", path.DGID, path.SGID, path.DLID, path.SLID))
			}
			wantSame(t, nodes*nodes, want, got)
			if received := service.Stats().Received; (received < 128) != config.KernelRMPP {
				t.Errorf("the table came in %d reads, so the wrong side reassembled it", received)
			}
		})
	}
}

func (h host) testSaquery(t *testing.T) {
	for query, count := range map[string]int{"NR": nodes, "LR": 2 * cables, "LFTR": 12} {
		want, got := h.output(t, "saquery", query), h.output(t, "madtool", "saquery", query)
		if got != want || strings.Count(got, " dump:") != count {
			t.Errorf("%s: want %d records as saquery has them:\n%.1000s\ngot:\n%.1000s", query, count, want, got)
		}
	}
}

// topoRecords returns the lines of each node in a topology file.
func topoRecords(text string) (records []string) {
	for block := range strings.SplitSeq(text, "\n\n") {
		if lines := matches(`(?m)^((?:Switch|Ca|\[|\w+=).*)$`, block); lines != nil {
			records = append(records, strings.Join(lines, "\n"))
		}
	}
	return records
}

func (h host) testDiscover(t *testing.T) {
	wantSame(t, nodes, topoRecords(h.output(t, "ibnetdiscover")), topoRecords(h.output(t, "madtool", "discover", "-o", "topo")))
}

// The route crosses the core, and so has six cables.
func (h host) testTrace(t *testing.T) {
	hops := h.rows(t, "trace", "node00001", "node00006")
	if len(hops) != 6 || hops[0].get("from_name") != "node00001" || hops[5].get("to_name") != "node00006" {
		t.Fatalf("got %v", hops)
	}
	theirs := h.output(t, "ibtracert", hops[0].get("from_lid"), hops[5].get("to_lid"))
	want := matches(`(?m)^\[(\d+)\] -> .*\[(\d+)\] lid (\d+)-\d+ "(.*)"`, theirs)
	if got := columns(hops, "from_port", "to_port", "to_lid", "to_name"); !slices.Equal(got, want) {
		t.Errorf("got %q, but ibtracert says:\n%s", got, theirs)
	}
}

// plantCounters gives errors to a port of a switch and to an adapter, and a count of more than 32 bits.
func plantCounters(s *lab.Subnet) {
	s.Console(`PerformanceSet "leaf1-1"[2] PortCounters.SymbolErrorCounter=7`)
	s.Console(`PerformanceSet "leaf1-1"[2] PortCountersExtended.PortMulticastXmitPkts=8589934593`)
	s.Console(`PerformanceSet "node00003"[1] PortCounters.PortRcvErrors=9`)
}

// testCounters expects what plantCounters has planted, and nothing on any other port.
func (h host) testCounters(t *testing.T) {
	got := columns(h.rows(t, "counters"), "name", "port", "peer_name", "symbol_errors", "rcv_errors", "multicast_xmit_packets")
	if len(got) != 2*cables {
		t.Errorf("got %d ports, want %d", len(got), 2*cables)
	}
	got = slices.DeleteFunc(got, func(line string) bool { return strings.HasSuffix(line, " 0 0 0") })
	wantSame(t, 2, []string{"leaf1-1 2 node00007 7 0 8589934593", "node00003 1 leaf0-1 0 9 0"}, got)
}

func (h host) testCheckFaulty(t *testing.T) {
	result := h.run(t, "madtool", "check", "-o", "jsonl")
	if result.ExitCode != 3 {
		t.Errorf("want exit status 3: %+v", result)
	}
	want := []string{"leaf1-1 2 counts symbol_errors 7", "node00003 1 counts rcv_errors 9"}
	wantSame(t, 2, want, columns(parseRows(t, result.Stdout), "name", "port", "detail"))
}

func (h host) testExporter(t *testing.T) {
	url, stop := h.serve(t, `ready url=(\S+)\n`, "exporter", "--listen", "127.0.0.1:0")
	defer stop()
	var page string
	eventually(t, "the exporter has swept", func() bool {
		response, err := http.Get(url)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		page = string(body)
		return matches(`madstack_sweeps_total\S* [1-9]`, page) != nil
	})
	wantSame(t, 2*cables, slices.Repeat([]string{"1"}, 2*cables), matches(`(?m)^madstack_link_up\S* (\d+)`, page))
	wantSame(t, 2, []string{"symbol leaf1-1 7", "rcv node00003 9"}, matches(`(?m)^madstack_port_(\w+)_errors_total\S*,name="([^"]+)"\S* ([1-9]\d*)`, page))
}
