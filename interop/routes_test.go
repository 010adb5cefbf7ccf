//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// A routeVerdict is what both ibdmchk and madtool routes say.
type routeVerdict struct {
	pairs, unreachable, maxHops int
	creditLoop                  bool
}

type routeSummary struct {
	Pairs, Unreachable int
	ForwardingLoops    int     `json:"forwarding_loops"`
	CreditLoops        int     `json:"credit_loops"`
	MaxHops            int     `json:"max_hops"`
	MaxPortPairs       int     `json:"max_port_pairs"`
	BandwidthShare     float64 `json:"bandwidth_share"`
}

func ringOfSwitches(t *testing.T, n int) string {
	t.Helper()
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "Hca\t1 \"host%d\"\n[1]\t\"sw%[1]d\"[1]\n\n", i)
		fmt.Fprintf(&text, "Switch\t8 \"sw%d\"\n[1]\t\"host%[1]d\"[1]\n[2]\t\"sw%d\"[3]\n[3]\t\"sw%d\"[2]\n\n", i, (i+1)%n, (i+n-1)%n)
	}
	return saveTopo(t, text.String())
}

// histogram returns the rows of ibdmchk's table with this title.
func histogram(report, title string) map[int]int {
	_, table, _ := strings.Cut(report, title)
	table, _, _ = strings.Cut(table, "\n-----")
	counts := map[int]int{}
	for _, row := range regexp.MustCompile(`(?m)^ *(\d+) +(\d+) *$`).FindAllStringSubmatch(table, -1) {
		key, _ := strconv.Atoi(row[1])
		counts[key], _ = strconv.Atoi(row[2])
	}
	return counts
}

// ibdmchk returns its verdict on OpenSM's dumps, and how many ports carry each number of destinations.
// It crashes after its last line, whatever that says, so its status is no use.
func ibdmchk(t *testing.T, dir string) (v routeVerdict, ports map[int]int) {
	t.Helper()
	report := lab.Run(t, lab.Command(t, "ibdmchk", "-s", filepath.Join(dir, "opensm-subnet.lst"),
		"-f", filepath.Join(dir, "opensm.fdbs"), "-m", filepath.Join(dir, "opensm.mcfdbs"))).Stdout
	paths := regexp.MustCompile(`Scanned:(\d+) CA to CA paths|Found (\d+) missing paths out of:(\d+)`).FindStringSubmatch(report)
	hops := histogram(report, "LFT ROUTE HOP HISTOGRAM")
	v.creditLoop = strings.Contains(report, "-E- credit loops in routing")
	// With missing paths it does not look for credit loops.
	judged := v.creditLoop || strings.Contains(report, "-I- no credit loops found") || strings.Contains(report, "missing paths")
	if paths == nil || len(hops) == 0 || !judged {
		t.Fatalf("ibdmchk gave no verdict:\n%s", report)
	}
	v.pairs, _ = strconv.Atoi(paths[1] + paths[3])
	v.unreachable, _ = strconv.Atoi(paths[2])
	v.maxHops = slices.Max(slices.Collect(maps.Keys(hops)))
	return v, histogram(report, "NUM DLIDS HISTOGRAM")
}

func summarizeRoutes(t *testing.T, target ...string) (summary routeSummary) {
	t.Helper()
	result := lab.Run(t, lab.Command(t, lab.Madtool(t), append(target, "--node-name-map=", "routes", "-o", "jsonl")...))
	if err := json.Unmarshal([]byte(result.Stdout), &summary); err != nil || result.ExitCode != 3*min(summary.Unreachable+summary.CreditLoops, 1) {
		t.Fatalf("routes %v: %v: %+v", target, err, result)
	}
	return summary
}

// agreeWithIbdmchk routes a subnet with OpenSM, and audits it live and from each kind of dump.
func agreeWithIbdmchk(t *testing.T, s *lab.Subnet, opensmArgs ...string) routeSummary {
	t.Helper()
	lab.Need(t, "ibdmchk")
	dir := t.TempDir()
	s.StartOpenSM(append(opensmArgs, "-D", "0x43", "--dump_files_dir", dir)...)
	want, wantPorts := ibdmchk(t, dir)
	live := summarizeRoutes(t, "--ibsim", s.Name)
	if got := (routeVerdict{live.Pairs, live.Unreachable, live.MaxHops, live.CreditLoops > 0}); got != want {
		t.Errorf("got %+v, and ibdmchk %+v", got, want)
	}
	topology := saveTopo(t, s.Stock("ibnetdiscover").Stdout)
	for _, tables := range []string{filepath.Join(dir, "opensm-lfts.dump"), saveTopo(t, s.Stock("dump_fts").Stdout)} {
		if saved := summarizeRoutes(t, "--from", topology, "--tables", tables); saved != live {
			t.Errorf("%s gives %+v, and the fabric %+v", tables, saved, live)
		}
	}
	if want.unreachable > 0 {
		return live // ibdmchk counts the start of a broken route as load
	}
	ports := map[int]int{}
	for _, match := range regexp.MustCompile(`"destinations":([1-9]\d*)`).FindAllStringSubmatch(runMadtool(t, s, "routes", "--ports", "-o", "jsonl").Stdout, -1) {
		destinations, _ := strconv.Atoi(match[1])
		ports[destinations]++
	}
	if delete(wantPorts, 0); !maps.Equal(ports, wantPorts) {
		t.Errorf("the ports by their destinations are %v, and by ibdmchk %v", ports, wantPorts)
	}
	return live
}

func TestRoutesOfTreesAgreeWithIbdmchk(t *testing.T) {
	// These figures come from a separate script that read ibnetdiscover and dump_fts.
	for engine, want := range map[string]routeSummary{
		"ftree":  {MaxPortPairs: 210, BandwidthShare: 0.592},
		"minhop": {MaxPortPairs: 1080, BandwidthShare: 0.263},
	} {
		t.Run(engine, func(t *testing.T) {
			got := agreeWithIbdmchk(t, lab.StartIbsim(t, lab.FatTree(t, 12, 6)), "-R", engine)
			if got.MaxPortPairs != want.MaxPortPairs || math.Abs(got.BandwidthShare-want.BandwidthShare) > 0.005 {
				t.Errorf("got %+v, want %d pairs on a port and a share of %v", got, want.MaxPortPairs, want.BandwidthShare)
			}
		})
	}
	t.Run("damaged", func(t *testing.T) {
		s := lab.StartIbsim(t, lab.FatTree(t, 8, 4))
		for _, port := range []string{`"leaf0-0"[5]`, `"leaf0-0"[6]`, `"leaf0-1"[7]`, `"leaf0-1"[8]`, `"leaf2-3"[5]`, `"spine1-2"[6]`} {
			s.Console("Unlink " + port)
		}
		t.Logf("%+v", agreeWithIbdmchk(t, s, "-R", "minhop"))
	})
}

func TestRoutesOfRingsAgreeWithIbdmchk(t *testing.T) {
	root := saveTopo(t, "0x200000\n")
	for name, test := range map[string]struct {
		switches    int
		args        []string
		creditLoops int
	}{
		"3 minhop": {3, []string{"-R", "minhop"}, 0},
		"5 minhop": {5, []string{"-R", "minhop"}, 2},
		"5 updn":   {5, []string{"-R", "updn", "-a", root}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if got := agreeWithIbdmchk(t, lab.StartIbsim(t, ringOfSwitches(t, test.switches)), test.args...); got.CreditLoops != test.creditLoops {
				t.Errorf("got %+v, want %d credit loops", got, test.creditLoops)
			}
		})
	}
}

func TestAForwardingLoopAgreesWithIbdmchk(t *testing.T) {
	s, dir := lab.StartIbsim(t, ringOfSwitches(t, 5)), t.TempDir()
	s.StartOpenSM("-R", "updn", "-a", saveTopo(t, "0x200000\n"), "-D", "0x43", "--dump_files_dir", dir).Stop()
	sound, err := os.ReadFile(filepath.Join(dir, "opensm-lfts.dump"))
	if err != nil {
		t.Fatal(err)
	}
	// sw0 sends host2's packets to sw1, which now sends them back.
	looped := regexp.MustCompile(`(?s)(\('sw1'\):.*?) 002( #[^\n]*'host2')`).ReplaceAllString(string(sound), "$1 003$2")
	if got := agreeWithIbdmchk(t, s, "-R", "file", "-U", saveTopo(t, looped)); got.ForwardingLoops != 1 || got.Unreachable == 0 {
		t.Errorf("got %+v, want one forwarding loop", got)
	}
	for _, names := range [][]string{nil, {"host0", "host2"}} {
		got := runMadtool(t, s, append([]string{"check", "--routes", "-o", "csv"}, names...)...)
		if got.ExitCode != 3 || len(regexp.MustCompile(`(?m)^forwarding_loop,sw[01],`).FindAllString(got.Stdout, -1)) != 1 {
			t.Errorf("check --routes %v gives %+v", names, got)
		}
	}
}

func TestRoutesOverACableThatFailedAfterTheLastSweep(t *testing.T) {
	s := lab.StartIbsim(t, ringOfSwitches(t, 5))
	s.StartOpenSM().Stop()
	s.Console(`Unlink "sw1"[2]`)
	// Each way, the cable carried one pair of neighbours and two pairs that are a switch further apart.
	if got := summarizeRoutes(t, "--ibsim", s.Name); got.Unreachable != 6 || got.CreditLoops != 0 {
		t.Errorf("got %+v, want 6 unreachable pairs and no credit loop", got)
	}
	if got := runMadtool(t, s, "routes", "host1", "host2", "-o", "csv"); got.ExitCode != 3 || !strings.Contains(got.Stdout, "\n2,2,") {
		t.Errorf("between its neighbours: %+v", got)
	}
}
