//go:build interop && linux

package bench

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// largeFabric returns a topology file, and what to call it.
func largeFabric(b *testing.B) (path, name string) {
	if *topology == "" {
		return lab.FatTree(b, 36, 12), "fattree 36 12"
	}
	return *topology, filepath.Base(*topology)
}

func madtool(b *testing.B, s *lab.Subnet, args ...string) *exec.Cmd {
	return lab.Command(b, lab.Madtool(b), append([]string{"--ibsim", s.Name}, args...)...)
}

// timed runs a command with its output going into a pipe, and also returns the output's checksum.
func timed(b *testing.B, cmd *exec.Cmd) (sample, uint32) {
	var stderr strings.Builder
	sum := crc32.NewIEEE()
	peak := filepath.Join(b.TempDir(), "peak")
	// The rusage of our own child would start from this process's memory.
	lab.Need(b, "/usr/bin/time")
	cmd.Path, cmd.Args = "/usr/bin/time", append([]string{"time", "-f", "%M", "-o", peak, cmd.Path}, cmd.Args[1:]...)
	cmd.Stdout, cmd.Stderr = sum, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v: %s", cmd.Args, err, stderr.String())
	}
	elapsed := time.Since(began)
	text, err := os.ReadFile(peak)
	check(b, err)
	kilobytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	check(b, err)
	return sample{seconds: elapsed.Seconds(), megabytes: kilobytes / 1000}, sum.Sum32()
}

// flood runs pathflood or madtool's twin of it, and fails if any query did.
func flood(b *testing.B, cmd *exec.Cmd) sample {
	result := lab.Run(b, cmd)
	var rate, cpu float64
	if _, err := fmt.Sscanf(result.Stdout, "%f queries/s, %f us of CPU each, 0 failed", &rate, &cpu); err != nil {
		b.Fatalf("%v: %s%s", cmd.Args, result.Stdout, result.Stderr)
	}
	return sample{perSecond: rate, cpuEach: cpu}
}

func buildPathflood(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "pathflood")
	lab.Need(b, "gcc")
	if result := lab.Run(b, lab.Command(b, "gcc", "-O2", "-o", path, lab.File(b, "pathflood.c"), "-libumad")); result.ExitCode != 0 {
		b.Fatal(result.Stderr)
	}
	return path
}

// cpuOf returns the time that all the threads of a process have run.
func cpuOf(b *testing.B, pid int) time.Duration {
	const tick, userTimeField = 10 * time.Millisecond, 11
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	check(b, err)
	_, afterName, _ := strings.Cut(string(text), ") ")
	var user, system int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(afterName)[userTimeField:], " "), &user, &system)
	check(b, err)
	return time.Duration(user+system) * tick
}

// A manager starts a subnet manager, and returns once its subnet is up.
type manager func(*testing.B, *lab.Subnet) (pid int, stop func())

func openSM(_ *testing.B, s *lab.Subnet) (int, func()) {
	sm := s.StartOpenSM()
	return sm.PID(), sm.Stop
}

func ourSM(b *testing.B, s *lab.Subnet) (int, func()) {
	cmd := madtool(b, s, "sm", "--sweep", "0")
	_, stop := startServer(b, cmd)
	return cmd.Process.Pid, stop
}

// startServer returns the line in which a server of madtool's says that it is ready.
func startServer(b *testing.B, cmd *exec.Cmd) (ready string, stop func()) {
	log, err := cmd.StderrPipe()
	check(b, err)
	check(b, cmd.Start())
	lines := bufio.NewScanner(log)
	for !strings.Contains(lines.Text(), "ready") {
		if !lines.Scan() {
			b.Fatalf("%v ended before it was ready", cmd.Args)
		}
	}
	return lines.Text(), func() {
		check(b, cmd.Process.Signal(syscall.SIGTERM))
		_, _ = io.Copy(io.Discard, log) // Wait reports what matters
		check(b, cmd.Wait())
	}
}

// peakOf returns the largest resident set of a running process, in MB.
func peakOf(b *testing.B, pid int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(b, err)
	_, peak, _ := strings.Cut(string(text), "VmHWM:")
	var kilobytes float64
	_, err = fmt.Sscan(peak, &kilobytes)
	check(b, err)
	return kilobytes / 1000
}
