//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/internal/lab"
)

func TestHostlistsMeanTheSameToSlurm(t *testing.T) {
	lab.Need(t, "scontrol")
	// scontrol wants a configuration, but asks no controller for this.
	conf := filepath.Join(t.TempDir(), "slurm.conf")
	if err := os.WriteFile(conf, []byte("ClusterName=t\nSlurmctldHost=localhost(127.0.0.1)\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	agree := func(list string, want []string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "scontrol", "show", "hostnames", list)
		cmd.Env = append(os.Environ(), "SLURM_CONF="+conf)
		out, err := cmd.CombinedOutput()
		// With three pairs of brackets or more, Slurm has an order of its own.
		got := slices.Sorted(strings.FieldsSeq(string(out)))
		if err != nil || !slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(want)))) {
			t.Errorf("Slurm reads %.300s as %.300q, %v", list, out, err)
		}
	}
	for _, list := range []string{"gpu[01-08,12]", "r[1-2]n[01-18]", "n[9-010],n[01-3] login", "a[1-2]-x[08-11,9]-c[1-2]", "n[0-32767],n[32768-65536]"} {
		names, err := hosts.Expand(list)
		if err != nil {
			t.Fatal(err)
		}
		agree(list, names)
		agree(hosts.Fold(names), names)
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		names := make([]string, 1+random.IntN(100))
		for i := range names {
			for range 1 + random.IntN(3) {
				names[i] += fmt.Sprintf("%s%0*d", []string{"n", "r-"}[random.IntN(2)], random.IntN(4), 8+random.IntN(4))
			}
			names[i] += []string{"", "", "-ib"}[random.IntN(3)]
		}
		agree(hosts.Fold(names), names)
	}
}
