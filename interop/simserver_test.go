//go:build interop

package interop

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/qp1/pm"
)

const demoNodes = 42

// startMadtoolSim runs madtool sim until the test ends, or stop is called.
func startMadtoolSim(t *testing.T, subnet string, args ...string) (_ *lab.Subnet, stop func()) {
	t.Helper()
	name := lab.UniqueName()
	cmd := lab.Command(t, lab.Madtool(t), append([]string{"--sim", subnet, "sim", "--listen", name}, args...)...)
	// It must outlast the cleanups of its clients, which run after the test's context ends.
	cmd.Cancel, cmd.WaitDelay = nil, 0
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = func() { _ = cmd.Process.Signal(syscall.SIGTERM) }
	t.Cleanup(func() {
		stop()
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("madtool sim: %v", cmd.ProcessState)
		}
	})
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "ready") {
		t.Fatalf("madtool sim: %s", line)
	}
	return lab.Attach(t, name), stop
}

// serveDemoUnderOpenSM serves the demo from this process, which can then change the hardware.
func serveDemoUnderOpenSM(t *testing.T) (*simtest.Subnet, *lab.Subnet, *lab.OpenSM) {
	t.Helper()
	hardware, name := simtest.New(t, sim.Demo()), lab.UniqueName()
	if _, err := hardware.Serve(name); err != nil {
		t.Fatal(err)
	}
	s := lab.Attach(t, name)
	return hardware, s, s.StartOpenSM()
}

// wantCleanLog fails on any line of OpenSM's error level.
func wantCleanLog(t *testing.T, sm *lab.OpenSM) {
	t.Helper()
	if log := sm.Log(); !strings.Contains(log, "SUBNET UP") || strings.Contains(log, "] 0x01 ->") || strings.Contains(log, "ERR ") {
		t.Errorf("OpenSM's log:\n%s", log)
	}
}

// stockMatches returns the groups of each match in a stock tool's output, of which there must be some.
func stockMatches(t *testing.T, s *lab.Subnet, pattern, tool string, args ...string) (groups [][]string) {
	t.Helper()
	result := s.Stock(tool, args...)
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(result.Stdout, -1) {
		groups = append(groups, match[1:])
	}
	if result.ExitCode != 0 || len(groups) == 0 {
		t.Fatalf("%s %v: %+v", tool, args, result)
	}
	return groups
}

func stockFields(t *testing.T, s *lab.Subnet, tool string, args ...string) map[string]string {
	t.Helper()
	fields := map[string]string{}
	for _, match := range stockMatches(t, s, `^(\w+):\.*(.*)$`, tool, args...) {
		fields[match[0]] = match[1]
	}
	return fields
}

// madtoolColumns returns the named columns of each row that a command prints.
func madtoolColumns(t *testing.T, s *lab.Subnet, columns []string, args ...string) (rows [][]string) {
	t.Helper()
	result := runMadtool(t, s, append(args, "-o", "csv")...)
	table, err := csv.NewReader(strings.NewReader(result.Stdout)).ReadAll()
	if result.ExitCode != 0 || err != nil || len(table) < 2 {
		t.Fatalf("madtool %v: %v: %+v", args, err, result)
	}
	for _, cells := range table[1:] {
		var row []string
		for _, column := range columns {
			i := slices.Index(table[0], column)
			if i < 0 {
				t.Fatalf("madtool %v has no column %s: %v", args, column, table[0])
			}
			row = append(row, cells[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func TestOpenSMBringsUpMadtoolSim(t *testing.T) {
	subnets := map[string]string{"demo": "demo", "fat tree": lab.FatTree(t, 8, 4), "NDR file": "../fabric/testdata/small.topo"}
	for name, subnet := range subnets {
		for wrapper, plain := range map[string]bool{"stock": false, "ibsim-run": true} {
			t.Run(name+"/"+wrapper, func(t *testing.T) {
				t.Parallel()
				s, _ := startMadtoolSim(t, subnet, "--no-sm")
				sm := s.StartOpenSMWith(lab.OpenSMConfig{Plain: plain})
				for _, row := range madtoolColumns(t, s, []string{"state", "name", "port"}, "discover") {
					if row[0] != "Active" {
						t.Errorf("a link end is %v", row)
					}
				}
				wantCleanLog(t, sm)
			})
		}
	}
}

func TestOpenSMSweepsOurSimOnATrap(t *testing.T) {
	hardware, s, sm := serveDemoUnderOpenSM(t)
	for _, step := range []struct {
		change func(string, uint8) error
		nodes  int
	}{{hardware.LinkDown, demoNodes - 1}, {hardware.LinkUp, demoNodes}} {
		if err := step.change("gpu02 mlx5_1", 1); err != nil {
			t.Fatal(err)
		}
		awaitSM(t, fmt.Sprint(step.nodes, " nodes"), func() bool { _, n := stockTable(t, s, "NR"); return n == step.nodes })
	}
	if log := sm.Log(); !strings.Contains(log, "num:128") || strings.Contains(log, "ERR ") {
		t.Errorf("OpenSM's log:\n%s", log)
	}
}

func TestStockToolsAgreeOnMadtoolSim(t *testing.T) {
	s, _ := startMadtoolSim(t, "demo", "--no-sm")
	s.StartOpenSM()
	agree := func(what string, stock, ours [][]string) {
		t.Helper()
		if diff := cmp.Diff(stock, ours); diff != "" {
			t.Errorf("%s (-stock +madtool):\n%s", what, diff)
		}
	}

	const end = `(?:CA|SW) +(\d+) +(\d+) (0x\w+)`
	stock := stockMatches(t, s, "^"+end+` (\w+ \w+) - `+end, "ibnetdiscover", "-p")
	links := madtoolColumns(t, s, strings.Fields("lid port port_guid rate peer_lid peer_port peer_port_guid"), "discover")
	slices.SortFunc(stock, slices.Compare)
	slices.SortFunc(links, slices.Compare)
	agree("ibnetdiscover", stock, links)

	for i := 0; i < len(links); i += 9 {
		lid, port := links[i][0], links[i][1]
		for attribute, names := range map[string][2]string{
			"nodeinfo": {
				"NumPorts SystemGuid Guid PortGuid PartCap DevId Revision LocalPort VendorId",
				"num_ports system_image_guid node_guid port_guid partition_cap device_id revision local_port vendor_id",
			},
			"portinfo": {
				"GidPrefix Lid SMLid LocalPort LinkWidthActive LinkState PhysLinkState NeighborMTU HoqLife SubnetTimeout",
				"gid_prefix base_lid sm_lid local_port link_width_active state phys_state neighbor_mtu hoq_life subnet_timeout",
			},
		} {
			args := []string{attribute, lid}
			if attribute == "portinfo" {
				args = append(args, port)
			}
			fields := stockFields(t, s, "smpquery", args...)
			var want []string
			for name := range strings.FieldsSeq(names[0]) {
				want = append(want, strings.ReplaceAll(fields[name], "X", "x"))
			}
			agree(fmt.Sprint("smpquery ", args), [][]string{want}, madtoolColumns(t, s, strings.Fields(names[1]), append([]string{"smp"}, args...)...))
		}

		if to := links[len(links)-1-i][0]; to != lid {
			agree("ibtracert "+lid+" "+to,
				stockMatches(t, s, `^\[(\d+)\] -> \w+ port \{(\w+)\}\[(\d+)\] lid (\d+)`, "ibtracert", lid, to),
				madtoolColumns(t, s, strings.Fields("from_port to_port_guid to_port to_lid"), "trace", lid, to))
		}
	}
}

func TestPerfqueryAgreesOnOurSim(t *testing.T) {
	const node = "gpu02 mlx5_1"
	hardware, s, _ := serveDemoUnderOpenSM(t)
	counters := []struct {
		counter     pm.Counter
		stock       string
		value, unit uint64
	}{
		{pm.XmitBytes, "PortXmitData", 0x123456789a0, 4},
		{pm.RcvBytes, "PortRcvData", 4000, 4},
		{pm.XmitPackets, "PortXmitPkts", 0x987654321, 1},
		{pm.XmitWait, "PortXmitWait", 70001, 1},
		{pm.SymbolErrors, "SymbolErrorCounter", 258, 1},
		{pm.LinkDowned, "LinkDownedCounter", 3, 1},
	}
	for _, c := range counters {
		if err := hardware.SetCounter(node, 1, c.counter, c.value); err != nil {
			t.Fatal(err)
		}
	}
	lid := dialRaw(t, s, node).port().LID
	fields := stockFields(t, s, "perfquery", "-x", fmt.Sprint(uint16(lid)), "1")
	for _, c := range counters {
		ours := madtoolColumns(t, s, []string{c.counter.String()}, "counters", node, "1")[0][0]
		if ours != fmt.Sprint(c.value) || fields[c.stock] != fmt.Sprint(c.value/c.unit) {
			t.Errorf("%v is %d: madtool says %s, and perfquery %s units of %d", c.counter, c.value, ours, fields[c.stock], c.unit)
		}
	}
}

func TestStockSaqueryReadsMadtoolSim(t *testing.T) {
	s, _ := startMadtoolSim(t, "demo")
	first, nodes := stockTable(t, s, "NR")
	if nodes != demoNodes {
		t.Fatalf("%d nodes, want %d", nodes, demoNodes)
	}
	for run := range 30 {
		if _, links := stockTable(t, s.On("gpu01 mlx5_0"), "LR"); links != 136 {
			t.Fatalf("run %d: %d link records, want 136", run, links)
		}
		if again, _ := stockTable(t, s, "NR"); again != first {
			t.Fatalf("run %d differs from the first:\n%s", run, again)
		}
	}
}

func TestMadtoolSimConformance(t *testing.T) {
	s, stop := startMadtoolSim(t, "demo")
	madtest.Conformance(t, func(t *testing.T) madtest.Pair {
		a, b := dialRaw(t, s, "gpu01 mlx5_0"), dialRaw(t, s, "gpu05 mlx5_3")
		return madtest.Pair{
			A: a, B: b, ToA: mad.Addr{LID: a.port().LID, QP: 1}, ToB: mad.Addr{LID: b.port().LID, QP: 1},
			HasSMA: true, RemoveA: stop,
		}
	})
}

func TestMadtoolSimOutlivesStalledAndDeadClients(t *testing.T) {
	const victimHost = "gpu01 mlx5_0"
	s, _ := startMadtoolSim(t, "demo")
	lid := dialRaw(t, s, victimHost).port().LID
	isSM := func() bool {
		return strings.Contains(s.Stock("smpquery", "portinfo", fmt.Sprint(uint16(lid))).Stdout, "IsSM\n")
	}
	// This ibping serves whatever comes to its port, until it is stopped.
	victim := s.On(victimHost).StockCommand("ibping", "-S")
	victim.Env = append(victim.Env, "SIM_SET_ISSM=1")
	flooder := dialRaw(t, s, "gpu02 mlx5_0")
	flooder.check(victim.Start())
	awaitSM(t, "the victim to attach", isSM)
	flooder.check(victim.Process.Signal(syscall.SIGSTOP))

	flood := rawRequest(lid, mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Report})
	flood.Timeout = 0
	flooder.send(slices.Repeat([]mad.Packet{flood}, 100_000)...)
	if _, nodes := stockTable(t, s.On(victimHost), "NR"); nodes != demoNodes {
		t.Errorf("beside a stalled client: %d nodes", nodes)
	}

	flooder.check(victim.Process.Kill())
	_ = victim.Wait() // it was killed
	awaitSM(t, "the dead client to be detached", func() bool { return !isSM() })
	if _, nodes := stockTable(t, s.On(victimHost), "NR"); nodes != demoNodes {
		t.Errorf("after a dead client: %d nodes", nodes)
	}
}
