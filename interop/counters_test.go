//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/qp1/pm"
)

// perfqueryNames gives our key for each counter that perfquery prints on ibsim.
var perfqueryNames = [][2]string{
	{"LocalLinkIntegrityErrors", "link_integrity_errors"}, {"ExcessiveBufferOverrunErrors", "buffer_overruns"},
	{"SymbolErrorCounter", "symbol_errors"}, {"LinkErrorRecoveryCounter", "link_error_recoveries"}, {"LinkDownedCounter", "link_downed"},
	{"PortRcvErrors", "rcv_errors"}, {"PortRcvRemotePhysicalErrors", "rcv_remote_physical_errors"},
	{"PortRcvSwitchRelayErrors", "rcv_switch_relay_errors"}, {"PortXmitDiscards", "xmit_discards"},
	{"PortXmitConstraintErrors", "xmit_constraint_errors"}, {"PortRcvConstraintErrors", "rcv_constraint_errors"},
	{"VL15Dropped", "vl15_dropped"}, {"PortXmitWait", "xmit_wait"},
	{"PortXmitData", "xmit_bytes"}, {"PortRcvData", "rcv_bytes"}, {"PortXmitPkts", "xmit_packets"}, {"PortRcvPkts", "rcv_packets"},
	{"PortUnicastXmitPkts", "unicast_xmit_packets"}, {"PortUnicastRcvPkts", "unicast_rcv_packets"},
	{"PortMulticastXmitPkts", "multicast_xmit_packets"}, {"PortMulticastRcvPkts", "multicast_rcv_packets"},
}

// In perfqueryNames, the errors come first.
const errorCounters, firstExtendedCounter = 12, 13

// Two faults of ibsim's extended counters, which perfquery meets too.
const (
	ibsimNeverReports = "PortMulticastRcvPkts"
	ibsimNeverResets  = "PortRcvPkts"
)

var perfqueryLine = regexp.MustCompile(`(?m)^(\w+):\.+(\d+)$`)

// perfqueryCounters merges a port's basic and extended counters.
func perfqueryCounters(t *testing.T, s *lab.Subnet, lid, port string) map[string]uint64 {
	t.Helper()
	counters := map[string]uint64{}
	for _, args := range [][]string{{lid, port}, {"-x", lid, port}} {
		result := s.Stock("perfquery", args...)
		if result.ExitCode != 0 {
			t.Fatalf("perfquery %v: %+v", args, result)
		}
		for _, match := range perfqueryLine.FindAllStringSubmatch(result.Stdout, -1) {
			counters[match[1]], _ = strconv.ParseUint(match[2], 10, 64)
		}
	}
	return counters
}

func TestCountersAgreeWithPerfquery(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	const node, port = "leaf1-1", "2" // no MAD of this test crosses it
	for i, names := range perfqueryNames {
		attribute, value := "PortCounters", uint64(i+1)
		if i >= firstExtendedCounter {
			attribute, value = "PortCountersExtended", value<<33+value
		}
		s.Console(fmt.Sprintf("PerformanceSet %q[%s] %s.%s=%d", node, port, attribute, names[0], value))
	}
	read := func(args ...string) map[string]json.RawMessage {
		result := runMadtool(t, s, append([]string{"counters", "-o", "jsonl"}, args...)...)
		var row map[string]json.RawMessage
		if err := json.Unmarshal([]byte(result.Stdout), &row); err != nil || result.ExitCode != 0 {
			t.Fatalf("%v: %+v", err, result)
		}
		return row
	}
	ours := read(node, port)
	lid := string(ours["lid"])
	theirs := perfqueryCounters(t, s, lid, port)
	for _, names := range perfqueryNames {
		want := theirs[names[0]]
		if strings.HasSuffix(names[1], "_bytes") {
			want *= 4
		}
		if got := string(ours[names[1]]); got != strconv.FormatUint(want, 10) || want == 0 && names[0] != ibsimNeverReports {
			t.Errorf("%s is %s; by perfquery it is %d", names[1], got, want)
		}
	}
	if got := string(ours["qp1_dropped"]); got != "null" {
		t.Errorf("qp1_dropped is %s, but ibsim does not count it", got)
	}
	s.Console(fmt.Sprintf("PerformanceSet %q[%s] PortXmitDiscardDetails.PortNeighborMTUDiscards=301", node, port))
	s.Console(fmt.Sprintf("PerformanceSet %q[%s] PortRcvErrorDetails.PortLoopingErrors=302", node, port))
	details := read(node, port, "--details")
	for key, want := range map[string]string{
		"neighbor_mtu_discards": "301", "inactive_discards": "0", "looping_errors": "302", "vl_mapping_errors": "0", "fec_corrected_blocks": "null",
	} {
		if got := string(details[key]); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
	if bySA := read(lid, port, "--reset"); string(bySA["peer_name"]) != string(ours["peer_name"]) {
		t.Errorf("the peer is %s by LID, and %s by name", bySA["peer_name"], ours["peer_name"])
	}
	theirs = perfqueryCounters(t, s, lid, port)
	for _, names := range perfqueryNames {
		if left, ok := theirs[names[0]]; left != 0 && names[0] != ibsimNeverResets || !ok {
			t.Errorf("%s is %d after a reset", names[0], left)
		}
	}
}

// check asks a switch for the sum of its ports first, which must hide no counter.
func TestCheckFindsEachErrorCounterOnIbsim(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	for _, names := range perfqueryNames[:errorCounters] {
		const set = `PerformanceSet "leaf1-1"[2] PortCounters.%s=%d`
		s.Console(fmt.Sprintf(set, names[0], 1))
		result := runMadtool(t, s, "check", "-o", "jsonl")
		if result.ExitCode != 3 || strings.Count(result.Stdout, "\n") != 1 || !strings.Contains(result.Stdout, `"counts `+names[1]+` 1"`) {
			t.Errorf("%s: %+v", names[0], result)
		}
		s.Console(fmt.Sprintf(set, names[0], 0))
	}
	if result := runMadtool(t, s, "check"); result.ExitCode != 0 {
		t.Errorf("without errors: %+v", result)
	}
}

// perfqueryDetails gives perfquery's flag and name for each of pm.DetailCounters.
var perfqueryDetails = [][2]string{
	{"-D", "PortInactiveDiscards"}, {"-D", "PortNeighborMTUDiscards"}, {"-D", "PortSwLifetimeLimitDiscards"}, {"-D", "PortSwHOQLifetimeLimitDiscards"},
	{"-E", "PortLocalPhysicalErrors"}, {"-E", "PortMalformedPktErrors"}, {"-E", "PortBufferOverrunErrors"},
	{"-E", "PortDLIDMappingErrors"}, {"-E", "PortVLMappingErrors"}, {"-E", "PortLoopingErrors"},
	{"-T", "PortFECCorrectableBlockCtr"}, {"-T", "PortFECUncorrectableBlockCtr"}, {"-T", "PortFECCorrectedSymbolCtr"},
}

func TestPerfqueryReadsTheDetailsOfOurSim(t *testing.T) {
	const node = "gpu02 mlx5_1"
	hardware, s, _ := serveDemoUnderOpenSM(t)
	keys := []string{"lid"}
	for i, counter := range pm.DetailCounters() {
		keys = append(keys, counter.String())
		if err := hardware.SetCounter(node, 1, counter, uint64(300+i)); err != nil {
			t.Fatal(err)
		}
	}
	ours := madtoolColumns(t, s, keys, "counters", "--details", node, "1")[0]
	for i, stock := range perfqueryDetails {
		theirs := stockFields(t, s, "perfquery", stock[0], ours[0], "1")[stock[1]]
		if want := strconv.Itoa(300 + i); ours[i+1] != want || theirs != want {
			t.Errorf("%s is %s: madtool says %q, and perfquery %q", keys[i+1], want, ours[i+1], theirs)
		}
	}
}
