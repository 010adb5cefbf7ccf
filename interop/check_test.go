//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

func TestCheckFindsWhatTheCToolsFind(t *testing.T) {
	for _, fault := range []struct {
		name    string
		console []string
		// The tool's output must match shows only once the fault is planted.
		tool, shows string
		want        string
	}{
		{
			"errors", []string{`PerformanceSet "leaf1-1"[2] PortCounters.SymbolErrorCounter=7`},
			"ibqueryerrors", `port 2: \[SymbolErrorCounter == 7\]`, "link_errors leaf1-1/2",
		},
		{
			"a host's cable", []string{`Unlink "leaf1-1"[2]`, `PerformanceSet "leaf1-1"[2] PortCounters.LinkDownedCounter=200`},
			"ibqueryerrors", `port 2: \[LinkDownedCounter == 200\]`, "down_link leaf1-1/2",
		},
		{
			"an uplink that counted", []string{`Unlink "leaf1-1"[3]`, `PerformanceSet "leaf1-1"[3] PortCounters.LinkDownedCounter=1`},
			"ibqueryerrors", `port 3: \[LinkDownedCounter == 1\]`, "down_link leaf1-1/3",
		},
		// ibsim counts no link_downed, and counts a discard only if a packet was still routed to the port.
		{"an uplink", []string{`Unlink "leaf1-1"[3]`}, "iblinkinfo", ` 3\[ *\] ==\( *Down`, "(uneven_uplinks|down_link) leaf1-1/3"},
		{"a host", []string{`Unlink "leaf1-1"[2]`}, "iblinkinfo", ` 2\[ *\] ==\( *Down`, "down_link leaf1-1/2"},
		{"a leaf", []string{`Unlink "leaf1-1"`}, "iblinkinfo", ` 2\[ *\] ==\( *Down`, "down_link spine1-0/2"},
		{"a spine", []string{`Unlink "spine1-1"`}, "iblinkinfo", ` 4\[ *\] ==\( *Down`, "down_link leaf1-0/4"},
	} {
		t.Run(fault.name, func(t *testing.T) {
			s := lab.StartIbsim(t, lab.FatTree(t, 4, 4))
			s.StartOpenSM()
			shows, want := regexp.MustCompile(fault.shows), regexp.MustCompile("^"+fault.want+"$")
			if theirs, ours := s.Stock(fault.tool), runMadtool(t, s, "check"); shows.MatchString(theirs.Stdout) || ours.ExitCode != 0 {
				t.Fatalf("before the fault:\n%+v\n%+v", theirs, ours)
			}
			for _, command := range fault.console {
				s.Console(command)
			}
			// OpenSM routes round the fault meanwhile, and until then counters are out of reach.
			var theirs, ours lab.Result
			for range 5 {
				theirs, ours = s.Stock(fault.tool), runMadtool(t, s, "check", "-o", "jsonl")
				if shows.MatchString(theirs.Stdout) && ours.ExitCode == 3 && want.MatchString(problemsAndPlaces(t, ours.Stdout)) {
					return
				}
			}
			t.Errorf("want %s from us, and %s from %s:\n%+v\n%+v", fault.want, fault.shows, fault.tool, ours, theirs)
		})
	}
}

func problemsAndPlaces(t *testing.T, jsonl string) string {
	t.Helper()
	var rows []string
	for line := range strings.Lines(jsonl) {
		var row struct {
			Problem string `json:"problem"`
			Name    string `json:"name"`
			Port    int    `json:"port"`
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, fmt.Sprintf("%s %s/%d", row.Problem, row.Name, row.Port))
	}
	return strings.Join(rows, "; ")
}
