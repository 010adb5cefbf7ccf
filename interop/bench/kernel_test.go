//go:build interop && linux

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

// kernelScript takes the number of runs. For each command it prints a name, seconds, and the output's checksum and size.
const kernelScript = `
set -e
sim fattree.net
osm node00005
plug node00000
timed() {
	name=$1 filter=$2
	shift 2
	time -f %%e -o seconds "$@" -C node00000 >output 2>errors || { cat errors; exit 1; }
	echo $name $(cat seconds) $($filter <output | digest)
}
digest() { tee digested | md5sum | cut -c-32; wc -c <digested; }
links() { grep -o '^\[[0-9]*\][^"]*"[^"]*"\[[0-9]*\]' | tr -d ' \t' | sort; }
for run in $(seq %d); do
	timed ibnetdiscover links ibnetdiscover
	timed discover links madtool discover -o topo
	timed saquery cat saquery PIR
	timed ours cat madtool saquery PIR
	timed kernel-rmpp cat tables -n 3 -kernel
	timed our-rmpp cat tables -n 3
done
`

// BenchmarkKernelPort has the C tools and madtool take turns on one guest's /dev/infiniband.
func BenchmarkKernelPort(b *testing.B) {
	tables := filepath.Join(b.TempDir(), "tables")
	if out, err := lab.Command(b, "go", "build", "-tags", "interop", "-o", tables, "./tables").CombinedOutput(); err != nil {
		b.Fatalf("build tables: %v\n%s", err, out)
	}
	result := lab.Guest{
		InfiniBand: true,
		Files:      append(lab.Paths(b, "ibnetdiscover", "saquery"), lab.Madtool(b), lab.FatTree(b, 12, 4), tables),
		Command:    fmt.Sprintf(kernelScript, *runs),
		Timeout:    time.Duration(*runs+2) * time.Minute,
	}.Run(b)
	if result.ExitCode != 0 {
		b.Fatalf("the guest ended with status %d: %s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
	compareInGuest(b, result.Stdout, "Kernel port: `discover` on fattree 12 4 (ibnetdiscover)", "ibnetdiscover", "discover")
	compareInGuest(b, result.Stdout, "Kernel port: `saquery PIR` on the same", "saquery", "ours")
	compareInGuest(b, result.Stdout, "Kernel port: that table three times, by our RMPP (the kernel's)", "kernel-rmpp", "our-rmpp")
}

// compareInGuest replays the runs of two names, whose outputs must all have one digest, and not be empty.
func compareInGuest(b *testing.B, output, work, peer, ours string) {
	type digest struct {
		sum  string
		size int
	}
	var want digest
	replay := func(name string) func() sample {
		rest := "\n" + output
		return func() sample {
			var elapsed float64
			var got digest
			_, rest, _ = strings.Cut(rest, "\n"+name+" ")
			_, err := fmt.Sscan(rest, &elapsed, &got.sum, &got.size)
			if want.size == 0 {
				want = got
			}
			if err != nil || got.size == 0 || got != want {
				b.Fatalf("%s did not do the job of %s (%v):\n%s", name, peer, err, output)
			}
			return sample{seconds: elapsed}
		}
	}
	compare(work, replay(peer), replay(ours), seconds)
}
