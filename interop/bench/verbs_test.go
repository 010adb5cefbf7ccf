//go:build interop && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

// bandwidthScript takes the number of runs, and prints a line for each: a name, MiB/s and, for ours, allocations.
// The counts are perftest's defaults.
const bandwidthScript = `
set -e
perftest() {
	name=$1
	shift
	set -- "$@" -d rxe0 -x 1 -m 1024 -u 18 -s 65536 -n $n -F -N
	"$@" >server 2>&1 &
	until netstat -ltn | grep -q :18515; do kill -0 $!; sleep 0.1; done
	"$@" 127.0.0.1 >client 2>&1 && wait $! || { cat server client; exit 1; }
	awk -v name=$name '$1 == 65536 {print name, $4}' client
}
ours() {
	name=$1
	shift
	result=$(bandwidth -n $n "$@")
	echo $name $result
}
for run in $(seq %d); do
	n=1000
	perftest polling ib_send_bw
	ours send
	perftest sleeping ib_send_bw -e
	n=4992 # perftest's 5,000, in whole lists
	perftest writing ib_write_bw
	ours write -write
	perftest listing ib_write_bw -l 16
	ours list -write -l 16
done
`

// BenchmarkVerbs has perftest and package verbs take turns in one guest, on Soft-RoCE.
func BenchmarkVerbs(b *testing.B) {
	lab.Need(b, "gcc", "/usr/include/infiniband/verbs.h", "ib_send_bw", "ib_write_bw")
	guest := lab.Guest{
		Files:   []string{buildBandwidth(b)},
		Command: fmt.Sprintf(bandwidthScript, *runs),
		Timeout: time.Duration(*runs) * 5 * time.Minute,
	}
	for _, program := range []string{"ib_send_bw", "ib_write_bw"} {
		path, err := exec.LookPath(program)
		if err != nil {
			b.Fatal(err)
		}
		guest.Files = append(guest.Files, path)
	}
	result := guest.Run(b)
	fmt.Print(result.Stdout)
	if result.ExitCode != 0 {
		b.Fatalf("the guest ended with status %d: %s", result.ExitCode, result.Stderr)
	}
	replay := func(name string) func() sample { return replayRuns(b, result.Stdout, name) }
	compare("Sends of 64 KiB (`ib_send_bw`)", replay("polling"), replay("send"), mebibytesPerSecond)
	compare("The same (`ib_send_bw -e`)", replay("sleeping"), replay("send"), mebibytesPerSecond)
	alone("", replay("send"), allocations)
	compare("RDMA writes of 64 KiB (`ib_write_bw`)", replay("writing"), replay("write"), mebibytesPerSecond)
	alone("", replay("write"), allocations)
	compare("The same, 16 to a call (`ib_write_bw`)", replay("writing"), replay("list"), mebibytesPerSecond)
	compare("The same (`ib_write_bw -l 16`)", replay("listing"), replay("list"), mebibytesPerSecond)
	alone("", replay("list"), allocations)
}

func buildBandwidth(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "bandwidth")
	build := lab.Command(b, "go", "build", "-tags", "interop,ibverbs", "-o", program, "./bandwidth")
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v: %v\n%s", build, err, out)
	}
	return program
}

// replayRuns gives the samples of one name, in the order in which the guest took them.
func replayRuns(b *testing.B, output, name string) func() sample {
	var samples []sample
	for line := range strings.Lines(output) {
		figures, ok := strings.CutPrefix(line, name+" ")
		if !ok {
			continue
		}
		s := sample{}
		for i, field := range strings.Fields(figures) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				b.Fatal(err)
			}
			s[[]unit{mebibytesPerSecond, allocations}[i]] = value
		}
		if s[mebibytesPerSecond] <= 0 {
			b.Fatalf("%q has no rate", line)
		}
		samples = append(samples, s)
	}
	if len(samples) != *runs {
		b.Fatalf("the guest reported %d runs of %s, want %d", len(samples), name, *runs)
	}
	return func() (next sample) {
		next, samples = samples[0], samples[1:]
		return next
	}
}
