//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var topoRecordLine = regexp.MustCompile(`(?m)^(Switch|Ca|Rt|\[|\w+=).*$`)

// topoRecords returns each node's lines, in an order that is the same for every tool.
func topoRecords(t *testing.T, result lab.Result) (records []string) {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatalf("exit %d: %s", result.ExitCode, result.Stderr)
	}
	for block := range strings.SplitSeq(result.Stdout, "\n\n") {
		if lines := topoRecordLine.FindAllString(block, -1); lines != nil {
			records = append(records, strings.Join(lines, "\n"))
		}
	}
	slices.Sort(records)
	return records
}

func discoverTopo(t *testing.T, target ...string) lab.Result {
	t.Helper()
	return lab.Run(t, lab.Command(t, lab.Madtool(t), append(target, "discover", "-o", "topo", "--node-name-map=")...))
}

func saveTopo(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.topo")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// mixedFatTree returns a file of 464 nodes that have LIDs, and every speed that ibsim knows.
func mixedFatTree(t *testing.T, change func(*fabric.Topology)) string {
	t.Helper()
	model, err := fabric.FatTree(16, 5)
	if err != nil {
		t.Fatal(err)
	}
	var lid mad.LID
	for end := range model.EndPorts() {
		lid++
		end.LID, end.Node.VendorID, end.Node.DeviceID = lid, 0x2c9, 0x1013 // one that ibnetdiscover asks about FDR10
	}
	speed := wire.SpeedUnknown
	for a, b := range model.Links() {
		speed = speed%wire.HDR + 1
		a.Rate.Speed, b.Rate.Speed = speed, speed
	}
	change(model)
	var text strings.Builder
	if err := fabric.Write(&text, model); err != nil {
		t.Fatal(err)
	}
	return saveTopo(t, text.String())
}

func TestDiscoverAgreesWithIbnetdiscover(t *testing.T) {
	s := lab.StartIbsim(t, mixedFatTree(t, func(*fabric.Topology) {}))
	want := topoRecords(t, s.Stock("ibnetdiscover"))
	ours := discoverTopo(t, "--ibsim", s.Name)
	if len(want) != 464 || !strings.Contains(ours.Stdout, "4xFDR10") {
		t.Fatalf("ibnetdiscover finds %d nodes, or madtool no FDR10", len(want))
	}
	saved := saveTopo(t, ours.Stdout)
	reloaded := lab.StartIbsim(t, saved)
	for name, result := range map[string]lab.Result{
		"madtool":                      ours,
		"ibnetdiscover on saved ibsim": reloaded.Stock("ibnetdiscover"),
		"madtool on saved ibsim":       discoverTopo(t, "--ibsim", reloaded.Name),
		"madtool on saved --sim":       discoverTopo(t, "--sim", saved),
	} {
		if diff := cmp.Diff(want, topoRecords(t, result)); diff != "" {
			t.Errorf("%s (-ibnetdiscover +got)\n%.2000s", name, diff)
		}
	}
}

func TestDescriptionsCannotSteerIbsim(t *testing.T) {
	awkward := []string{`a" lid 9 lmc 1 "b`, "x\"\nSwitch 8 \"y\"", "w=99 s=0", "lid 7 1xSDR", strings.Repeat("\x01", 64)}
	withoutDescriptions := func(change func(*fabric.Topology)) []string {
		s := lab.StartIbsim(t, mixedFatTree(t, change))
		result := s.Stock("ibnetdiscover")
		result.Stdout = regexp.MustCompile(`(#.*?)".*"`).ReplaceAllString(result.Stdout, "$1")
		return topoRecords(t, result)
	}
	got := withoutDescriptions(func(model *fabric.Topology) {
		for i, n := range model.Nodes {
			n.Description = awkward[i%len(awkward)]
		}
	})
	if diff := cmp.Diff(withoutDescriptions(func(*fabric.Topology) {}), got); diff != "" {
		t.Errorf("(-plain +awkward)\n%.2000s", diff)
	}
}
