//go:build interop && linux

package bench

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

const floodCount, floodWindow, floodLIDs = 100_000, "64", "112"

func pathflood(s *lab.Subnet, program string) *exec.Cmd {
	return s.On("node00005").StockCommand(program, strconv.Itoa(floodCount), floodWindow, floodLIDs)
}

func BenchmarkQueryPaths(b *testing.B) {
	s, program := lab.StartIbsim(b, lab.FatTree(b, 8, 4)), buildPathflood(b)
	s.StartOpenSM()
	compare("PathRecord Gets from OpenSM, 64 in flight (pathflood.c)",
		func() sample { return flood(b, pathflood(s, program)) },
		func() sample {
			return flood(b, madtool(b, s, "--host", "node00005",
				"bench", "paths", "--count", strconv.Itoa(floodCount), "--max-lid", floodLIDs))
		}, perSecond, cpuEach)
}

func BenchmarkServePaths(b *testing.B) {
	net, program := lab.FatTree(b, 8, 4), buildPathflood(b)
	serve := func(start manager) func() sample {
		return func() sample {
			s := lab.StartIbsim(b, net)
			defer s.Kill()
			pid, stop := start(b, s)
			defer stop()
			before := cpuOf(b, pid)
			result := flood(b, pathflood(s, program))
			result[cpuEach] = float64((cpuOf(b, pid) - before).Microseconds()) / floodCount
			return result
		}
	}
	compare("Serving pathflood.c (OpenSM)", serve(openSM), serve(ourSM), perSecond, cpuEach)
}

// compareSaquery also wants the same bytes from both.
func compareSaquery(b *testing.B, s *lab.Subnet, work string, query ...string) {
	var want uint32
	query = append([]string{"-t", "20000"}, query...)
	compare(work, func() (result sample) {
		result, want = timed(b, s.StockCommand("saquery", query...))
		return result
	}, func() sample {
		result, got := timed(b, madtool(b, s, append([]string{"saquery"}, query...)...))
		if got != want {
			b.Errorf("%s: the outputs differ", work)
		}
		return result
	}, seconds, megabytes)
}

func BenchmarkLargeFabric(b *testing.B) {
	net, name := largeFabric(b)
	s := lab.StartIbsim(b, net)
	s.StartOpenSM()
	compareSaquery(b, s, "`saquery PIR` on "+name, "PIR")
	compareSweeps(b, s, name)
}

func BenchmarkAllPaths(b *testing.B) {
	s := lab.StartIbsim(b, lab.FatTree(b, 18, 4))
	s.StartOpenSM()
	compareSaquery(b, s, "`saquery -p` on fattree 18 4", "-p")
}

func BenchmarkBringUp(b *testing.B) {
	net, name := largeFabric(b)
	lab.Madtool(b)
	bringUp := func(start manager) func() sample {
		return func() sample {
			s := lab.StartIbsim(b, net)
			defer s.Kill()
			began := time.Now()
			_, stop := start(b, s)
			defer stop()
			return sample{seconds: time.Since(began).Seconds()}
		}
	}
	compare("Bringing up "+name+" (OpenSM)", bringUp(openSM), bringUp(ourSM), seconds)
}

// BenchmarkInMemory runs two benchmarks of the library, and takes their figures by unit.
func BenchmarkInMemory(b *testing.B) {
	run := func(pkg, name string, flags ...string) func() sample {
		return func() sample {
			result := lab.Run(b, lab.Command(b, "go", append([]string{"test", "../../" + pkg, "-run", "^$", "-bench", "^" + name + "$"}, flags...)...))
			figures, words := sample{}, strings.Fields(result.Stdout)
			for i := range len(words) - 1 {
				if value, err := strconv.ParseFloat(words[i], 64); err == nil {
					figures[unit(words[i+1])] = value
				}
			}
			if result.ExitCode != 0 || figures["ns/op"] == 0 {
				b.Fatal(result.Stdout, result.Stderr)
			}
			return figures
		}
	}
	alone("In memory: PathRecord Gets, 64 in flight", run("sa", "BenchmarkResolvePaths"), perSecond, "allocs/op")
	alone("The same, on one core", run("sa", "BenchmarkResolvePaths", "-cpu", "1"), perSecond)
	alone("In memory: one RMPP transfer of 83,887 segments", run("mad", "BenchmarkTransfer"), "MB/s", "allocs/op")
}
