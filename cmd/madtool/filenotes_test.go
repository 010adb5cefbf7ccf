package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// twoSubnets has two switches that only adapters join.
const twoSubnets = `Switch 4 "planeA"
[1] "gpu1"[1]
[2] "gpu2"[1]

Switch 4 "planeB"
[1] "gpu1"[2]
[2] "gpu2"[2]

Hca 2 "gpu1"
Hca 2 "gpu2"
`

func switchesInARow(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "Switch 2 \"s%d\"\n", i)
		if i+1 < count {
			fmt.Fprintf(&text, "[1] \"s%d\"[2]\n", i+1)
		}
	}
	return text.String()
}

func TestNodesOutOfReachAreCountedOnStderr(t *testing.T) {
	for name, c := range map[string]struct{ file, options, want string }{
		"two subnets":   {twoSubnets, "", `cannot reach 1 of the file's 4 nodes: no path through switches leads from port 1 of "gpu1"`},
		"another host":  {twoSubnets, "--host gpu2", `cannot reach 1 of the file's 4 nodes: no path through switches leads from port 1 of "gpu2"`},
		"a long chain":  {switchesInARow(70), "", `cannot reach 6 of the file's 70 nodes: "s64"`},
		"both":          {switchesInARow(70) + `Switch 2 "apart"`, "", "cannot reach 7 of the file's 71 nodes: 1 on no path"},
		"just in reach": {switchesInARow(64), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "fabric.net")
			must(0, os.WriteFile(path, []byte(c.file), 0o600))
			var tr trial
			tr.want(t.Context(), t, fmt.Sprintf("--sim %q %s sa nodes", path, c.options), cli.ExitOK, c.want)
			if c.want == "" && tr.stderr.Len() > 0 {
				t.Errorf("stderr has %q", tr.stderr.String())
			}
		})
	}
}

func TestAReadersWarningGoesToStderr(t *testing.T) {
	var tr trial
	tr.want(t.Context(), t, "--sim demo --node-name-map ../../fabric/testdata/name-twice.map sa nodes", cli.ExitOK, "name-twice.map:3: ")
	if out := tr.stdout.String(); !strings.Contains(out, "mgmt old") || strings.Contains(out, "mgmt new") {
		t.Errorf("the first name did not win:\n%s", out)
	}
}
