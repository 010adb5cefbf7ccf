//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// This needs no peer, but it runs in real time, which the quick tests avoid.
func TestALossyLinkGivesTheSameTable(t *testing.T) {
	paths := func(options ...string) lab.Result {
		args := append([]string{"--sim", "fattree:8,4", "-t", "20ms", "--retries", "10", "sa", "paths", "-o", "jsonl"}, options...)
		return lab.Run(t, lab.Command(t, lab.Madtool(t), args...))
	}
	clean := paths("-t", "1s")
	if records := strings.Count(clean.Stdout, "\n"); records != 12544 {
		t.Fatalf("a clean run gave %d records: %s", records, clean.Stderr)
	}
	for seed := 1; seed <= 20; seed++ {
		if got := paths("--faults", fmt.Sprint("drop=0.05,dup=0.05,reorder=0.05,seed=", seed)); got != clean {
			t.Errorf("seed %d: %d records, exit %d: %s", seed, strings.Count(got.Stdout, "\n"), got.ExitCode, got.Stderr)
		}
	}
	if dead := paths("--faults", "drop=1"); dead.ExitCode != 1 || !strings.Contains(dead.Stderr, "timed out after 11 tries of 20ms") {
		t.Errorf("a dead link gave exit %d: %s", dead.ExitCode, dead.Stderr)
	}
}
