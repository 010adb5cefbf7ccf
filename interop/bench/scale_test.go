//go:build interop && linux

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
)

const (
	cpuSeconds  unit = "s of CPU"
	cpuPerPort  unit = "µs of CPU for each port"
	cpuPerEntry unit = "ns of CPU for each table entry"
)

// BenchmarkScale reads about 4,000 nodes, and 40,000. The simulator is in a process
// of its own, which is not measured. Each command runs once, as the large tree takes minutes.
func BenchmarkScale(b *testing.B) {
	measureTree(b, 36, 11)
	measureTree(b, 56, 47)
}

func measureTree(b *testing.B, radix, pods int) {
	half := radix / 2
	hosts, switches := pods*half*half, 2*pods*half+half*half
	nodes, ports := hosts+switches, hosts+switches*radix
	entries := switches * nodes
	s := lab.Attach(b, lab.UniqueName())
	_, stop := startServer(b, lab.Command(b, lab.Madtool(b), "--sim", fmt.Sprintf("fattree:%d,%d", radix, pods), "sim", "--listen", s.Name))
	defer stop()

	// Both fail if anything goes unread.
	run := func(args ...string) func() sample {
		return sync.OnceValue(func() sample {
			cmd := madtool(b, s, args...)
			result, _ := timed(b, cmd)
			cpu := float64(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
			result[cpuPerPort], result[cpuPerEntry] = cpu/1000/float64(ports), cpu/float64(entries)
			return result
		})
	}
	alone(fmt.Sprintf("`check` of %d nodes with %d ports", nodes, ports), run("check"), seconds, cpuPerPort, megabytes)

	file := filepath.Join(b.TempDir(), "snap")
	alone(fmt.Sprintf("`snapshot` of the same, with %d table entries", entries), run("snapshot", file), seconds, cpuPerEntry, megabytes)
	saved, err := snapshot.ReadFile(file)
	check(b, err)
	if len(saved.Nodes) != nodes {
		b.Errorf("the snapshot has %d nodes, want %d", len(saved.Nodes), nodes)
	}

	alone("`web` on the same, for three sweeps with the first screen of each", sync.OnceValue(func() sample { return watch(b, s, hosts) }), cpuSeconds, megabytes)
}

// watch follows web as an open page does. The second sweep reads the tables, and the third is like all later ones.
func watch(b *testing.B, s *lab.Subnet, hosts int) sample {
	cmd := madtool(b, s, "web", "--listen", "127.0.0.1:0", "--interval", "1ms")
	ready, stop := startServer(b, cmd)
	defer stop()
	_, url, _ := strings.Cut(ready, "url=")
	get := func(name string, into any) {
		response, err := http.Get(url + "api/" + name)
		check(b, err)
		defer response.Body.Close()
		check(b, json.NewDecoder(response.Body).Decode(into))
	}
	var overview struct {
		Adapters   int
		Findings   []json.RawMessage
		Unexamined []string
	}
	var shown string
	for sweeps := 0; sweeps < 3; time.Sleep(100 * time.Millisecond) {
		var status struct{ Generation string }
		if get("status", &status); status.Generation != shown {
			shown, sweeps = status.Generation, sweeps+1
			get("overview", &overview)
			get("map", new(json.RawMessage))
		}
	}
	if overview.Adapters != hosts || len(overview.Findings) > 0 || strings.Contains(strings.Join(overview.Unexamined, ""), "not read") {
		b.Errorf("the page shows %+v, want %d adapters, no finding and nothing unread", overview, hosts)
	}
	return sample{cpuSeconds: cpuOf(b, cmd.Process.Pid).Seconds(), megabytes: peakOf(b, cmd.Process.Pid)}
}
