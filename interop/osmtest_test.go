//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// OpenSM's own suite judges our SA. The quick flows run twice, as a second run reuses the TIDs of the first.
func TestOsmtestPassesAgainstOurSM(t *testing.T) {
	lab.Need(t, "osmtest")
	subnet := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	startOurSM(t, subnet, "node00000")
	inventory := filepath.Join(t.TempDir(), "inventory")
	for flow := range strings.SplitSeq("cvvsmm", "") {
		log := filepath.Join(t.TempDir(), "log")
		result := subnet.On("node00005").Stock("osmtest", "-f", flow, "-i", inventory, "-l", log)
		if result.ExitCode != 0 || !strings.Contains(result.Stdout, "PASS") {
			text, _ := os.ReadFile(log)
			t.Fatalf("flow %s: exit %d: %s%s\n%s", flow, result.ExitCode, result.Stdout, result.Stderr, text[max(0, len(text)-3000):])
		}
	}
}
