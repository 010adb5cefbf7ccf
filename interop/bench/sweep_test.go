//go:build interop && linux

package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
)

// inTurn runs commands one after another, and returns their time and all that they printed.
func inTurn(b *testing.B, commands ...*exec.Cmd) (sample, string) {
	var printed []string
	began := time.Now()
	for _, cmd := range commands {
		result := lab.Run(b, cmd)
		if result.ExitCode != 0 {
			b.Fatalf("%v: status %d: %s", cmd.Args, result.ExitCode, result.Stderr)
		}
		printed = append(printed, result.Stdout, result.Stderr)
	}
	return sample{seconds: time.Since(began).Seconds()}, strings.Join(printed, "")
}

// compareDiscovery wants both sides to list every cable from both its ends.
func compareDiscovery(b *testing.B, s *lab.Subnet, work string, cables int) {
	run := func(cmd *exec.Cmd) sample {
		result, text := inTurn(b, cmd)
		if ends := strings.Count(text, "\n["); ends != 2*cables {
			b.Fatalf("%v lists %d ends of cables, want %d", cmd.Args, ends, 2*cables)
		}
		return result
	}
	compare(work, func() sample { return run(s.StockCommand("ibnetdiscover")) },
		func() sample { return run(madtool(b, s, "discover", "-o", "topo")) }, seconds)
}

func BenchmarkDiscover(b *testing.B) {
	const hosts = 32 * 18 * 18
	compareDiscovery(b, lab.StartIbsim(b, lab.FatTree(b, 36, 32)), "`discover` of 10,368 hosts, no SM (ibnetdiscover)", 3*hosts)
}

func BenchmarkDiscoverSlowNodes(b *testing.B) {
	const hosts = 4 * 12 * 12
	tree, err := fabric.FatTree(24, 4)
	check(b, err)
	hardware, err := sim.New(tree, sim.Config{AgentTime: time.Millisecond})
	check(b, err)
	defer hardware.Close()
	s := lab.Attach(b, lab.UniqueName())
	_, err = hardware.Serve(s.Name)
	check(b, err)
	compareDiscovery(b, s, "`discover` of `fattree:24,4`, 1 ms for each SMP (ibnetdiscover)", 3*hosts)
	if agents := hardware.AgentStats(); agents.Dropped > 0 {
		b.Errorf("%d SMPs were dropped", agents.Dropped)
	}
}

// compareSweeps times check and snapshot. Each side must have read every node.
func compareSweeps(b *testing.B, s *lab.Subnet, name string) {
	_, topology := inTurn(b, s.StockCommand("ibnetdiscover"))
	switches := strings.Count(topology, "\nSwitch")
	nodes := switches + strings.Count(topology, "\nCa")
	mentionsAll := func(commands ...*exec.Cmd) sample {
		result, text := inTurn(b, commands...)
		if !strings.Contains(text, fmt.Sprintf(" %d nodes", nodes)) {
			b.Fatalf("%v does not sum up %d nodes", commands[len(commands)-1].Args, nodes)
		}
		return result
	}
	queryErrors := func() *exec.Cmd { return s.StockCommand("ibqueryerrors", "--skip-sl") }
	compare("`check` on "+name+" (`ibqueryerrors --skip-sl`)", func() sample { return mentionsAll(queryErrors()) },
		func() sample { return mentionsAll(madtool(b, s, "check", "--fail-on", "error")) }, seconds)

	file := filepath.Join(b.TempDir(), "snapshot")
	compare("`snapshot` of "+name+" (ibnetdiscover, dump_fts, ibqueryerrors)", func() sample {
		return mentionsAll(s.StockCommand("ibnetdiscover"), s.StockCommand("dump_fts", "-n"), queryErrors())
	}, func() sample {
		result, _ := inTurn(b, madtool(b, s, "snapshot", file)) // which fails if there is a gap
		saved, err := snapshot.ReadFile(file)
		check(b, err)
		if len(saved.Nodes) != nodes || !saved.Parts.Has(snapshot.Forwarding|snapshot.Counters) {
			b.Fatalf("the snapshot has %d of %d nodes, and the parts %v", len(saved.Nodes), nodes, saved.Parts)
		}
		return result
	}, seconds)
}
