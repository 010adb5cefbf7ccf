//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// ibsim gives node N the port GUID 0x100001 + 2N.
const tenantsConf = `Default=0x7fff : ALL=limited, SELF=full ;
red=0x10 : 0x100003=full, 0x100005=full, 0x10000d=full ;
store=0x20 : 0x10000f=full, 0x100003=limited, 0x100007=limited, 0x100009=limited ;`

func stopAt(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func printedNumber(t *testing.T, text string) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(text, 0, 64)
	stopAt(t, err)
	return n
}

func wantReach(t *testing.T, s *lab.Subnet, status int, want string, args ...string) {
	t.Helper()
	if result := runMadtool(t, s, append([]string{"reach", "-o", "csv"}, args...)...); result.ExitCode != status || !strings.Contains(result.Stdout, want) {
		t.Errorf("reach %v: want status %d and %q: %+v", args, status, want, result)
	}
}

func wantPartitionsAsSmpquery(t *testing.T, s *lab.Subnet) {
	var want, got []string
	for port, table := range pkeyTables(t, s) {
		for key := range strings.FieldsSeq(table) {
			if host, _, _ := strings.Cut(port, "/"); strings.HasPrefix(host, "node") {
				want = append(want, host+" "+key)
			}
		}
	}
	for _, row := range madtoolColumns(t, s, []string{"pkey", "limited", "full"}, "partitions") {
		key := printedNumber(t, row[0])
		for full, list := range row[1:] {
			names, _ := hosts.Expand(list)
			for _, name := range names {
				got = append(got, fmt.Sprintf("%s %#04x", name, int(key)|full<<15))
			}
		}
	}
	wantSameLines(t, 15, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

func wantReachAsSaquery(t *testing.T, s *lab.Subnet, lids map[string]string) {
	paths := map[[2]string]bool{}
	for _, r := range saqueryRecords(t, s, "PR") {
		paths[[2]string{r["slid"], r["dlid"]}] = true
	}
	result, talking := runMadtool(t, s, "reach", "node*", "node*", "-o", "json"), 0
	var rows []struct{ A, B, Reach, Reason string }
	if err := json.Unmarshal([]byte(result.Stdout), &rows); err != nil || result.ExitCode != 3 || len(rows) != 56 {
		t.Fatalf("%v: %+v", err, result)
	}
	for _, row := range rows {
		want := "no pkey"
		if paths[[2]string{lids[row.A], lids[row.B]}] {
			want, talking = "yes ", talking+1
		}
		if row.Reach+" "+row.Reason != want {
			t.Errorf("%+v, want %s", row, want)
		}
	}
	if talking != 2*(7+3+3) { // with the manager's host, in red, and with the store
		t.Errorf("saquery has paths for %d pairs", talking)
	}
}

func TestTenantsUnderOpenSM(t *testing.T) {
	t.Parallel()
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	sm := s.StartOpenSMWith(lab.OpenSMConfig{Partitions: tenantsConf})
	lids := lidsByName(t, s)
	wantPartitionsAsSmpquery(t, s)
	wantReachAsSaquery(t, s, lids)

	wantReach(t, s, 3, "both limited members of [0x0020 0x7fff]", "node00003", "node00004")
	wantReach(t, s, 0, ",yes,0x0010,", "--host", "node00001", "node00002", "node00006")
	wantReach(t, s, 1, ",unknown,,path_record,\"the SA hides", "--host", "node00005", "node00001", "node00006")
	names := saveText(t, "0x100002 \"a mlx5_0\"\n0x100004 \"a mlx5_1\"\n0x10000c \"b mlx5_0\"\n0x10000a \"b mlx5_1\"\n")
	wantReach(t, s, 3, "a,b,partly,0x0010,pkey,", "--node-name-map", names, "a", "b")

	// OpenSM does not see these changes, and goes on giving out the paths.
	smps := qp0.NewClient(saqueryService(t, s, "node00000"), qp0.Config{})
	lid := func(name string) mad.LID { return mad.LID(printedNumber(t, lids[name])) }
	leaf := qp0.Target{LID: lid("leaf1-1")}
	var routes wire.LinearFT
	stopAt(t, smps.Get(t.Context(), leaf, &routes, 0))
	routes.Ports[lid("node00002")] = snapshot.NoRoute
	stopAt(t, smps.Set(t.Context(), leaf, &routes, 0))
	wantReach(t, s, 3, `,no,,route,"from ""node00006""`, "node00002", "node00006")
	stopAt(t, smps.Set(t.Context(), leaf, &wire.PKeyTable{PKeys: [32]mad.PKey{0x7fff}}, 1<<16))
	wantReach(t, s, 0, ",yes,0x0010,", "node00001", "node00006") // ibsim's switches keep a table, but do not enforce it

	// Nor does it know of a partition that it did not make.
	for _, host := range []string{"node00000", "node00001"} {
		for _, target := range []struct {
			lid  mad.LID
			port uint32
		}{{lid(host), 0}, {lid("leaf0-0"), uint32(host[len(host)-1]-'0') + 1}} {
			var keys wire.PKeyTable
			stopAt(t, smps.Get(t.Context(), qp0.Target{LID: target.lid}, &keys, target.port<<16))
			keys.PKeys[9] = 0x8030
			stopAt(t, smps.Set(t.Context(), qp0.Target{LID: target.lid}, &keys, target.port<<16))
		}
	}
	wantReach(t, s, 3, ",no,,path_record,", "node00000", "node00001", "--pkey", "0x30")

	sm.Stop()
	s.Console(`Unlink "node00007"`)
	s.Console(`ReLink "node00007"`)
	wantReach(t, s, 3, ",no,,port_state,", "node00001", "node00007", "-t", "100ms")
}

func TestReachSeesTheEnforcementThatOpenSMSetsUp(t *testing.T) {
	t.Parallel()
	_, s, _ := serveDemoUnderOpenSM(t)
	lids := lidsByName(t, s)
	leaf := lids["MF0;leaf03:MQM9700/U1"]
	stockMatches(t, s, `PartEnforceInb:\.+1`, "smpquery", "portinfo", leaf, "6")
	wantReach(t, s, 0, "gpu01,gpu06,yes,0x7fff,", "gpu01", "gpu06")
	smps := qp0.NewClient(saqueryService(t, s, ""), qp0.Config{})
	stopAt(t, smps.Set(t.Context(), qp0.Target{LID: mad.LID(printedNumber(t, leaf))}, new(wire.PKeyTable), 6<<16))
	wantReach(t, s, 3, `partly,0x7fff,pkey,"""MF0;leaf03:MQM9700/U1"" port 6 enforces partitions and lacks 0x7fff`, "gpu01", "gpu06")
	wantReach(t, s, 0, ",yes,", "gpu01", "gpu06:mlx5_1")
}

func TestSMsAgreesWithSminfo(t *testing.T) {
	t.Parallel()
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.On(lowGUID).StartOpenSM("-p", "9")
	s.On(highGUID).StartOpenSM("-p", "3")
	awaitOneMaster(t, s, lowGUID, highGUID)
	lids := lidsByName(t, s)
	var want, got []string
	for _, host := range []string{lowGUID, highGUID} {
		m := stockMatches(t, s.On(bystander), `sm guid (\w+),.* priority (\d+) .* SMINFO_(\w+)`, "sminfo", lids[host])[0]
		want = append(want, fmt.Sprintf("%s %#016x %s %s", host, printedNumber(t, m[0]), m[1], m[2]))
	}
	for _, row := range madtoolColumns(t, s, []string{"name", "guid", "priority", "state"}, "--host", bystander, "sms") {
		got = append(got, strings.Join(row[:3], " ")+" "+strings.ToUpper(row[3]))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-sminfo +sms):\n%s", diff)
	}
}

func TestWatchNamesThePortUnderOpenSM(t *testing.T) {
	t.Parallel()
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	stdout, interrupt := holdSAVerb(t, s, "node00001", "watch", "link-state")
	defer interrupt()
	for _, step := range []struct{ command, want string }{
		{`Unlink "leaf1-1"[2]`, "leaf1-1 2 true node00007"}, {`ReLink "leaf1-1"[2]`, "leaf1-1 2 false node00007"},
	} {
		s.Console(step.command)
		var row map[string]any
		for row["port"] == nil { // a repeated trap has none
			line, err := stdout.ReadBytes('\n')
			stopAt(t, err)
			stopAt(t, json.Unmarshal(line, &row))
		}
		if got := fmt.Sprint(row["name"], " ", row["port"], row["state"] == "Down", " ", row["peer_name"]); got != step.want {
			t.Errorf("after %s: %v", step.command, row)
		}
	}
}
