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

	"github.com/madstack/madstack/internal/lab"
)

// unsteady matches what may differ. The manager's activity goes on. A saved path's
// lifetime is its source's SubnetTimeout, which on ibsim reads 31 where OpenSM's paths have 18.
var unsteady = regexp.MustCompile(`"(activity_count|lifetime)":\d+`)

// arrivalPort matches a PortInfoRecord in CSV up to its local_port: the port by which the SMP came
// in. OpenSM and we may take different routes of the same length to a switch.
var arrivalPort = regexp.MustCompile(`(?m)^(\d+,\d+,0x00,,0x\w{16},(?:\w+,){5})\d+`)

func TestASnapshotAnswersAsOpenSMDoes(t *testing.T) {
	dir := t.TempDir()
	partitions, saved := filepath.Join(dir, "partitions.conf"), filepath.Join(dir, "fabric.snap")
	if err := os.WriteFile(partitions, []byte("Default=0x7fff : ALL=full;\njob=0x12 : ALL_CAS=full;\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	subnet := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	subnet.Console(`Unlink "leaf1-1"[2]`)
	subnet.StartOpenSM("--Pconfig", partitions)
	if result := runMadtool(t, subnet, "snapshot", saved); result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	rows := func(t *testing.T, result lab.Result) []string {
		t.Helper()
		if result.ExitCode != 0 || result.Stdout == "" {
			t.Fatalf("exit %d: %s", result.ExitCode, result.Stderr)
		}
		text := arrivalPort.ReplaceAllString(unsteady.ReplaceAllString(result.Stdout, ""), "$1")
		return slices.Sorted(strings.Lines(text)) // an SA chooses its own order
	}
	for _, line := range []string{
		"sa nodes -o csv", "sa ports", "sa ports -o csv", "sa links -o csv", "sa switches -o csv", "sa lft --entries -o csv",
		"sa paths -o jsonl", "sa paths -w pkey=0xffff -o jsonl", "--sm-key 1 sa pkeys -w name=node* -o csv", "sa sms -o jsonl",
		"smp NodeInfo 5", "smp NodeInfo leaf1-1", // by LID, ibsim gives a switch's local_port as 0
		"smp PortInfo leaf1-1/1", "smp PortInfo leaf1-1/2", "smp SwitchInfo leaf1-1", "smp PKeyTable node00001", "smp LinearFT leaf1-1",
	} {
		t.Run(line, func(t *testing.T) {
			args := strings.Fields(line)
			live := rows(t, runMadtool(t, subnet, args...))
			replayed := rows(t, lab.Run(t, lab.Command(t, lab.Madtool(t), append([]string{"--from", saved, "--node-name-map="}, args...)...)))
			if diff := cmp.Diff(live, replayed); diff != "" {
				t.Errorf("(-OpenSM +snapshot)\n%.1500s", diff)
			}
		})
	}
}
