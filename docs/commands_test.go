package docs_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// A command is a line of a code block, or a code span. A span that ends at --sim's value only names the option.
	commandLine = regexp.MustCompile(`(?m)^ *(?:\$ )?(?:madtool|go run \./cmd/madtool) (--sim .+)$`)
	commandSpan = regexp.MustCompile("`madtool (--sim [^ `]+ [^`]+)`")
	// What follows a pipe needs more than Go.
	pipeline      = regexp.MustCompile(` \| .*`)
	servesForever = regexp.MustCompile(`^--sim \S+ (sim|sm|exporter|web|sa (join|register|watch))\b`)
)

func TestCommands(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bin, "../cmd/madtool").CombinedOutput(); err != nil {
		t.Fatalf("build madtool: %v\n%s", err, out)
	}
	for path, text := range pages(t) {
		if path == "jobs.md" {
			continue // TestTheManualShowsRealOutput runs these with their input files
		}
		for _, args := range append(captures(commandLine, text), captures(commandSpan, text)...) {
			if !servesForever.MatchString(args) {
				t.Run(filepath.Base(path)+" "+args, func(t *testing.T) { madtool(t, bin, args) })
			}
		}
	}
}

// madtool gives a command line to the shell, as a reader would.
func madtool(t *testing.T, bin, args string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "madtool "+pipeline.ReplaceAllString(args, ""))
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	exit, exited := errors.AsType[*exec.ExitError](err)
	findings := exited && exit.ExitCode() == 3 && slices.Contains(strings.Fields(args), "check")
	if err != nil && !findings {
		t.Fatalf("madtool %s: %v\n%s", args, err, out)
	}
}
