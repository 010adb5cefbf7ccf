package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

var updateManual = flag.Bool("update", false, "put what madtool prints into the pages that show its output")

// prompt matches a command in a page's console block, and the output below it.
var prompt = regexp.MustCompile("(?m)^\\$ (.+)\n((?:[^$`].*\n)*)")

func TestTheManualShowsRealOutput(t *testing.T) {
	for _, path := range []string{"../../README.md", "../../docs/jobs.md", "../../docs/routes.md", "../../docs/links.md"} {
		page, dir := string(must(os.ReadFile(path))), t.TempDir()
		must(0, os.CopyFS(dir, os.DirFS("../../docs/examples")))
		var printed string
		t.Run(strings.TrimLeft(path, "./"), func(t *testing.T) {
			t.Chdir(dir)
			// The demo's counters grow with the clock, so only virtual time gives the same output twice.
			synctest.Test(t, func(t *testing.T) { printed = replayPage(t, page) })
		})
		if *updateManual && printed != "" {
			must(0, os.WriteFile(path, []byte(printed), 0o600))
		} else if diff := cmp.Diff(page, printed); diff != "" && printed != "" {
			t.Errorf("%s is out of date; -update rewrites it (-shown +printed):\n%s", path, diff)
		}
	}
}

// replayPage runs a page's commands in order, and returns the page with what a terminal would show below each.
func replayPage(t *testing.T, page string) string {
	if !prompt.MatchString(page) {
		t.Fatal("the page shows no command")
	}
	var status cli.ExitStatus
	return prompt.ReplaceAllStringFunc(page, func(block string) string {
		match := prompt.FindStringSubmatch(block)
		command, shown := match[1], match[2]
		if command == "echo $?" {
			return fmt.Sprintf("$ %s\n%d\n", command, status)
		}
		if !strings.HasPrefix(command, "madtool --sim ") && !strings.HasPrefix(command, "madtool --from ") {
			t.Fatalf("%s: want madtool with --sim or --from", command)
		}
		var tr trial
		tr.out = &tr.stderr
		status = tr.run(t.Context(), strings.TrimPrefix(command, "madtool "))
		printed := tr.stderr.String()
		if status != cli.ExitOK && status != cli.ExitPartial {
			t.Fatalf("%s: exit %d: %s", command, status, printed)
		}
		if start, cut := strings.CutSuffix(shown, "...\n"); cut {
			lines := strings.SplitAfter(printed, "\n")
			printed = strings.Join(lines[:min(len(lines), strings.Count(start, "\n"))], "") + "...\n"
		}
		return "$ " + command + "\n" + printed
	})
}
