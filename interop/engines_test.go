//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
)

func torusOfSwitches(t *testing.T, width, height int) string {
	t.Helper()
	var text strings.Builder
	for i := range width * height {
		fmt.Fprintf(&text, "Hca\t1 \"host%d\"\n[1]\t\"sw%[1]d\"[1]\n\nSwitch\t8 \"sw%[1]d\"\n[1]\t\"host%[1]d\"[1]\n", i)
		at := func(dx, dy int) int { return (i+dx+width)%width + (i/width+dy+height)%height*width }
		fmt.Fprintf(&text, "[2]\t\"sw%d\"[3]\n[3]\t\"sw%d\"[2]\n[4]\t\"sw%d\"[5]\n[5]\t\"sw%d\"[4]\n\n", at(1, 0), at(-1, 0), at(0, 1), at(0, -1))
	}
	return saveTopo(t, text.String())
}

// ibdmchkOnEngine puts an engine's tables in place of OpenSM's among the dumps in dir, and has ibdmchk judge them.
func ibdmchkOnEngine(t *testing.T, dir, topology string, engine routing.Engine) routeVerdict {
	t.Helper()
	s, err := fabric.Load(topology)
	if err != nil {
		t.Fatal(err)
	}
	tables, err := engine.Route(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for i, table := range tables {
		if table == nil {
			continue
		}
		fmt.Fprintf(&text, "dump_ucast_routes: Switch 0x%016x\nLID    : Port : Hops : Optimal\n", uint64(s.Nodes[i].Info.NodeGUID))
		for lid, port := range table.Ports {
			if port != snapshot.NoRoute {
				fmt.Fprintf(&text, "0x%04X : %03d  : 01   : yes\n", lid, port)
			}
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "opensm.fdbs"), []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	verdict, _ := ibdmchk(t, dir)
	return verdict
}

func TestEnginesSatisfyIbdmchkAndKeepUpWithNue(t *testing.T) {
	lab.Need(t, "ibdmchk")
	for name, test := range map[string]struct {
		netFile     string
		unlink      []string
		minhopLoops bool
	}{
		"ring":          {ringOfSwitches(t, 7), nil, true},
		"torus":         {torusOfSwitches(t, 5, 4), nil, true},
		"damaged torus": {torusOfSwitches(t, 6, 6), []string{`"sw1"[2]`, `"sw14"[4]`, `"sw27"[2]`}, true},
		"damaged tree":  {lab.FatTree(t, 8, 4), []string{`"leaf0-0"[5]`, `"leaf0-0"[6]`, `"leaf0-1"[7]`, `"leaf0-1"[8]`}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dir := lab.StartIbsim(t, test.netFile), t.TempDir()
			for _, port := range test.unlink {
				s.Console("Unlink " + port)
			}
			if log := s.StartOpenSM("-R", "nue", "-Q", "-D", "0x43", "--dump_files_dir", dir).Log(); !strings.Contains(log, "nue tables configured") {
				t.Fatalf("OpenSM did not use nue:\n%s", log)
			}
			nue, topology := summarizeRoutes(t, "--ibsim", s.Name), saveTopo(t, s.Stock("ibnetdiscover").Stdout)
			for _, engine := range []routing.Engine{routing.Auto(), routing.UpDown()} {
				var ours routeSummary
				result := runMadtool(t, s, "routes", "--engine", fmt.Sprint(engine), "-o", "jsonl")
				if err := json.Unmarshal([]byte(result.Stdout), &ours); err != nil || ours.BandwidthShare < 0.9*nue.BandwidthShare {
					t.Errorf("%v gives %+v, and nue %+v", engine, result, nue)
				}
				if got, want := ibdmchkOnEngine(t, dir, topology, engine), (routeVerdict{pairs: nue.Pairs, maxHops: ours.MaxHops}); got != want {
					t.Errorf("of %v ibdmchk says %+v, want %+v", engine, got, want)
				}
			}
			// This shows that ibdmchk reads our tables, and not those of nue.
			if got := ibdmchkOnEngine(t, dir, topology, routing.MinHop()); got.unreachable > 0 || test.minhopLoops && !got.creditLoop {
				t.Errorf("of minhop ibdmchk says %+v", got)
			}
		})
	}
}
