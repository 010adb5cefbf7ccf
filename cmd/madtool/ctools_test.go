package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/ctools"
)

func TestACToolsNameAnswersWhateverFollows(t *testing.T) {
	for line, want := range map[string]string{
		"iblinkinfo": "madtool: for the job of iblinkinfo, run\n  madtool discover\n  madtool discover --down\n" +
			"The first lists cables, and the second the ports with no link.\n",
		"ibccconfig": "madtool: no command does the job of ibccconfig:\n  Reads or sets congestion control.\n",
	} {
		for _, shape := range []string{"%s", "%s -l --switches-only -o 3", "%s -h", "%s --help", "%s -P -t", "%s.pl -R", "%s -- saquery", "--sim demo -t 5 %s check"} {
			var tr trial
			if tr.want(t.Context(), t, fmt.Sprintf(shape, line), cli.ExitUsage, ""); tr.stderr.String() != want || tr.stdout.Len() > 0 {
				t.Errorf(shape+" printed %q and %q, want only %q", line, &tr.stdout, &tr.stderr, want)
			}
		}
	}
	var help, toolHelp trial
	help.want(t.Context(), t, "--help", cli.ExitOK, "")
	toolHelp.want(t.Context(), t, "help ibtracert", cli.ExitOK, "")
	if strings.Contains(help.stdout.String(), "ibtracert") || !strings.Contains(toolHelp.stdout.String(), "madtool trace SRC DST") {
		t.Errorf("help is\n%s\nand help ibtracert\n%s", &help.stdout, &toolHelp.stdout)
	}
}

func TestNoTwoCommandsShareAName(t *testing.T) {
	seen := map[string]bool{}
	for _, cmd := range rootCommand(cli.New(io.Discard, io.Discard)).Commands() {
		if seen[cmd.Name()] {
			t.Errorf("there are two of %s", cmd.Name())
		}
		seen[cmd.Name()] = true
	}
}

// parsedCommand returns the name of a line's command, which must exist with all its flags.
func parsedCommand(t *testing.T, line string) string {
	t.Helper()
	cmd, args, err := rootCommand(cli.New(io.Discard, io.Discard)).Find(shellWords(line))
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err != nil {
		t.Errorf("%s: %v", line, err)
	}
	return cmd.Name()
}

func TestEachCommandForACToolRuns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		saved, scratch := fmt.Sprintf("%q", saveDemo(t)), fmt.Sprintf("%q", filepath.Join(t.TempDir(), "file"))
		blanks := strings.NewReplacer("snapshot FILE", "snapshot "+scratch, "--pcap FILE", "--pcap "+scratch,
			"decode FILE", "decode ../../capture/testdata/recorded.pcap", "FILE", saved, "NAME", "unused", "ATTRIBUTE", "NodeInfo",
			"NODE", "gpu01:mlx5_0", "SWITCH", "leaf01", "PORT", "33", "ROUTE", "0,1", "SRC", "gpu01", "DST", "gpu06", "bench paths", "bench paths --count 10")
		var lines []string
		for _, tool := range ctools.Tools {
			lines = append(lines, tool.Commands...)
		}
		slices.Sort(lines)
		for _, line := range slices.Compact(lines) {
			if line = blanks.Replace(line); !strings.HasPrefix(line, "--from") && !strings.HasPrefix(line, "--sim") {
				line = "--sim demo " + line
			}
			if name := parsedCommand(t, line); name == "sm" || name == "sim" { // these serve forever
				continue
			}
			var tr trial
			if status := tr.run(t.Context(), line); status != cli.ExitOK && status != cli.ExitPartial {
				t.Errorf("%s: exit %d: %s", line, status, &tr.stderr)
			}
		}
	})
}

func TestThePageOfCToolsAgreesWithTheAnswers(t *testing.T) {
	page, err := os.ReadFile("../../docs/from-infiniband-diags.md")
	if err != nil {
		t.Fatal(err)
	}
	spans := func(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }
	var want []string
	for _, tool := range ctools.Tools {
		cells := []string{spans(strings.Fields(tool.Names)), spans(tool.Commands), tool.Note}
		if len(tool.Commands) == 0 {
			cells[1] = "none"
		}
		want = append(want, "| "+strings.Join(cells, " | ")+" |")
	}
	tables, ibdiagnet, _ := strings.Cut(string(page), "## From ibdiagnet")
	cells := regexp.MustCompile("(?m)\\| `.* \\|$").FindAllString(ibdiagnet, -1)
	if len(cells) == 0 {
		t.Error("the page has no commands for ibdiagnet's checks")
	}
	for _, span := range regexp.MustCompile("`.*?`").FindAllString(strings.Join(cells, " "), -1) {
		parsedCommand(t, strings.Trim(span, "`"))
	}
	unlinked := regexp.MustCompile(`\[(.*?)\]\(.*?\)`).ReplaceAllString(tables, "$1")
	if diff := cmp.Diff(want, regexp.MustCompile("(?m)^\\| `.*").FindAllString(unlinked, -1)); diff != "" {
		t.Errorf("the answers (-) and the page (+) differ:\n%s", diff)
	}
}
