//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

// startOurSM runs madtool sm on a host until the test ends, and returns a reader of its log once it is ready.
func startOurSM(t *testing.T, s *lab.Subnet, host string, args ...string) (log func() string) {
	t.Helper()
	log, _ = startOurSMProcess(t, s, host, args...)
	return log
}

func startOurSMProcess(t *testing.T, s *lab.Subnet, host string, args ...string) (log func() string, _ *os.Process) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd := lab.Command(t, lab.Madtool(t), append([]string{"--ibsim", s.Name, "--host", host, "sm"}, args...)...)
	cmd.Stderr, cmd.WaitDelay = file, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	log = func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); !cmd.ProcessState.Success() || t.Failed() {
			t.Errorf("madtool sm: %v:\n%s", cmd.ProcessState, log())
		}
	})
	awaitSM(t, "madtool sm to be ready", func() bool { return strings.Contains(log(), "ready") })
	return log, cmd.Process
}

func awaitSM(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// stockTable returns what saquery prints, and how many records that is.
func stockTable(t *testing.T, s *lab.Subnet, query string) (string, int) {
	t.Helper()
	args := []string{query}
	if query == "PKTR" {
		args = append(args, "--smkey", "1")
	}
	result := s.Stock("saquery", args...)
	if result.ExitCode != 0 {
		t.Fatalf("saquery %s: exit %d: %s", query, result.ExitCode, result.Stderr)
	}
	return result.Stdout, strings.Count(result.Stdout, " dump:")
}

func TestStockSaqueryReadsOurSM(t *testing.T) {
	const switches, hosts = 12, 8
	net := lab.FatTree(t, 4, 2)
	ours, theirs := lab.StartIbsim(t, net), lab.StartIbsim(t, net)
	startOurSM(t, ours, "node00000")
	theirs.On("node00000").StartOpenSM()
	queries := []string{"NR", "PIR", "LR", "SWIR", "SMIR", "LFTR", "MFTR", "SL2VL", "VLAR", "PKTR", "GIR", "MCMR"}
	first := map[string]string{}
	for _, query := range queries {
		text, got := stockTable(t, ours, query)
		_, want := stockTable(t, theirs, query)
		switch query {
		case "MFTR": // OpenSM lists no block until a group has members
			want = switches
		case "VLAR": // OpenSM lists four blocks for every port, even those that the hardware lacks
			want = 2 * (4*switches + hosts)
		}
		if first[query] = text; got == 0 || got != want {
			t.Errorf("%s: %d records, want %d", query, got, want)
		}
	}
	// Each run takes over its predecessor's slot in ibsim, and any packet still on its way there.
	for run := range 100 {
		query := queries[run%len(queries)]
		if text, _ := stockTable(t, ours, query); text != first[query] && query != "SMIR" { // whose count moves
			t.Fatalf("run %d of %s differs from the first:\n%s", run, query, text)
		}
	}
}

func TestOurSMSweepsAfterUnlink(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	startOurSM(t, s, "node00000", "--sweep", "0")
	before, nodes := stockTable(t, s, "NR")
	s.Console(`Unlink "node00007"[1]`)
	awaitSM(t, "the node to go", func() bool { _, n := stockTable(t, s, "NR"); return n == nodes-1 })
	s.Console(`ReLink "node00007"[1]`)
	awaitSM(t, "the node to return with its LID", func() bool { after, _ := stockTable(t, s, "NR"); return after == before })
}
