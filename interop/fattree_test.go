//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/internal/lab"
)

// A damagedTree is a fat tree that lacks a percentage of its cables between switches.
type damagedTree struct {
	levels, radix, percent int
}

func (d damagedTree) String() string {
	return fmt.Sprintf("levels=%d,radix=%d,out=%d", d.levels, d.radix, d.percent)
}

// net returns a file for ibsim, and how the names of the top switches start.
func (d damagedTree) net(t testing.TB) (path, top string) {
	half := d.radix / 2
	if d.levels == 3 {
		return lab.FatTree(t, d.radix, half), "core"
	}
	var hosts, switches strings.Builder
	for leaf := range d.radix {
		fmt.Fprintf(&switches, "\nSwitch\t%d \"leaf%d\"\n", d.radix, leaf)
		for i := range half {
			fmt.Fprintf(&hosts, "\nHca\t1 \"node%d\"\n[1]\t\"leaf%d\"[%d]\n", leaf*half+i, leaf, i+1)
			fmt.Fprintf(&switches, "[%d]\t\"node%d\"[1]\n[%d]\t\"spine%d\"[%d]\n", i+1, leaf*half+i, half+i+1, i, leaf+1)
		}
	}
	for spine := range half {
		fmt.Fprintf(&switches, "\nSwitch\t%d \"spine%d\"\n", d.radix, spine)
		for leaf := range d.radix {
			fmt.Fprintf(&switches, "[%d]\t\"leaf%d\"[%d]\n", leaf+1, leaf, half+spine+1)
		}
	}
	return saveText(t, hosts.String()+switches.String()), "spine"
}

func saveText(t testing.TB, text string) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// start runs ibsim on the tree, and returns it with a root file for OpenSM.
func (d damagedTree) start(t testing.TB) (subnet *lab.Subnet, rootFile string) {
	net, top := d.net(t)
	s, err := fabric.Load(net)
	if err != nil {
		t.Fatal(err)
	}
	var cables, roots []string
	for p, q := range s.Links() {
		if p.Node.IsSwitch() && q.Node.IsSwitch() {
			cables = append(cables, fmt.Sprintf("%q[%d]", p.Node.Description, p.Number))
		}
	}
	for _, n := range s.Nodes {
		if strings.HasPrefix(n.Description, top) {
			roots = append(roots, fmt.Sprintf("%#x\n", uint64(n.Info.NodeGUID)))
		}
	}
	subnet = lab.StartIbsim(t, net)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(cables))[:len(cables)*d.percent/100] {
		subnet.Console("Unlink " + cables[i])
	}
	return subnet, saveText(t, strings.Join(roots, ""))
}

// shares returns the bandwidth share of one of OpenSM's engines and of ours, and whether OpenSM fell back to minhop.
func (d damagedTree) shares(t testing.TB, engine string) (theirs, ours float64, fellBack bool) {
	subnet, rootFile := d.start(t)
	engine, rooted := strings.CutSuffix(engine, "+roots")
	args := []string{"-R", engine, "-Q"} // dfsssp and nue need QoS for their lanes
	if rooted {
		args = append(args, "-a", rootFile)
	}
	fellBack = !strings.Contains(subnet.StartOpenSM(args...).Log(), engine+" tables configured")
	var summary routeSummary
	result := lab.Run(t, lab.Command(t, lab.Madtool(t), "--ibsim", subnet.Name, "--node-name-map=", "routes", "-o", "jsonl"))
	if err := json.Unmarshal([]byte(result.Stdout), &summary); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	// A topology file has no tables, so the engine cannot keep OpenSM's routes.
	s, err := fabric.Load(saveText(t, subnet.Stock("ibnetdiscover").Stdout))
	if err != nil {
		t.Fatal(err)
	}
	tables, err := routing.FatTree().Route(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	audit := analysis.AuditRoutes(s, analysis.AuditConfig{Tables: tables, Switches: true, AssumeActive: true, Bandwidth: true})
	if audit.Unreachable > 0 || len(audit.CreditLoops) > 0 {
		t.Errorf("%d pairs are unreachable, and the credit loops are %v", audit.Unreachable, audit.CreditLoops)
	}
	return summary.BandwidthShare, audit.BandwidthShare, fellBack
}

func TestFatTreeRoutesMatchOpenSMsBest(t *testing.T) {
	for _, tree := range []damagedTree{{2, 12, 5}, {3, 8, 3}, {3, 8, 15}} {
		for _, engine := range []string{"ftree+roots", "dfsssp"} {
			t.Run(fmt.Sprint(tree, ",", engine), func(t *testing.T) {
				theirs, ours, fellBack := tree.shares(t, engine)
				if fellBack || theirs == 0 || ours < 0.98*theirs {
					t.Errorf("our share is %.3f, and OpenSM's %.3f (fell back to minhop: %v)", ours, theirs, fellBack)
				}
			})
		}
	}
}

// BenchmarkFatTreeShare compares with all of OpenSM's engines. Run it with -benchtime 1x.
func BenchmarkFatTreeShare(b *testing.B) {
	for _, tree := range []damagedTree{{2, 18, 0}, {2, 18, 3}, {2, 18, 15}, {3, 12, 0}, {3, 12, 3}, {3, 12, 15}} {
		for _, engine := range []string{"ftree+roots", "ftree", "updn+roots", "dfsssp", "nue", "minhop"} {
			b.Run(fmt.Sprint(tree, ",", engine), func(b *testing.B) {
				theirs, ours, _ := tree.shares(b, engine)
				b.ReportMetric(theirs, "opensm-share")
				b.ReportMetric(ours, "fattree-share")
			})
		}
	}
}
