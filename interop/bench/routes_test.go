//go:build interop && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

// BenchmarkRoutes audits the tables of one run of OpenSM, from the files that each side reads.
func BenchmarkRoutes(b *testing.B) {
	const pairs = 1944 * 1943
	const fromDump, fromSnapshot unit = "s, from OpenSM's dump", "s, from a snapshot"
	lab.Need(b, "ibdmchk")
	s, dir := lab.StartIbsim(b, lab.FatTree(b, 36, 6)), b.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	sm := s.StartOpenSM("-R", "ftree", "-D", "0x43", "--dump_files_dir", dir)
	check(b, os.WriteFile(in("topo"), []byte(s.Stock("ibnetdiscover").Stdout), 0o600))
	timed(b, madtool(b, s, "snapshot", in("snap")))
	sm.Stop()
	s.Kill()

	// ibdmchk crashes after its last line, so only the output shows that the job was done.
	run := func(want []string, program string, args ...string) float64 {
		began := time.Now()
		result := lab.Run(b, lab.Command(b, program, args...))
		elapsed := time.Since(began)
		for _, text := range want {
			if !strings.Contains(result.Stdout, text) {
				b.Fatalf("%s %v does not say %q: %+v", program, args, text, result)
			}
		}
		return elapsed.Seconds()
	}
	ours := func(target ...string) float64 {
		want := fmt.Sprintf(`"pairs":%d,"unreachable":0,"forwarding_loops":0,"credit_loops":0,`, pairs)
		return run([]string{want, `"not_examined":0`}, lab.Madtool(b), append(target, "routes", "-o", "jsonl")...)
	}
	compare("`routes` on 1,944 hosts (ibdmchk)", func() sample {
		took := run([]string{fmt.Sprintf("Scanned:%d CA to CA paths", pairs), "no credit loops found"},
			"ibdmchk", "-s", in("opensm-subnet.lst"), "-f", in("opensm.fdbs"), "-m", in("opensm.mcfdbs"))
		return sample{fromDump: took, fromSnapshot: took}
	}, func() sample {
		return sample{fromDump: ours("--from", in("topo"), "--tables", in("opensm-lfts.dump")), fromSnapshot: ours("--from", in("snap"))}
	}, fromDump, fromSnapshot)
}
