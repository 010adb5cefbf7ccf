package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestSMRunsUntilASignal(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		cmd := exec.CommandContext(t.Context(), "madtool", "--sim", "demo", "sm")
		stderr, err := cmd.StderrPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		var ready string
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.Contains(lines.Text(), "ready") {
				ready, _ = lines.Text(), cmd.Process.Signal(signal)
			}
		}
		if err := cmd.Wait(); err != nil || !strings.Contains(ready, "master") {
			t.Errorf("%v: %v after %q", signal, err, ready)
		}
	}
}

func TestSMRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"sm -C no-such-adapter":       "--real-hardware",
		"sm --sim demo --priority 16": "0 to 15",
		"sm --sim demo --sweep -1s":   "positive time",
		"sm --sim demo --routing nue": "minhop",
		"sm --sim demo --partitions=": "--partitions is empty",
	} {
		var stdout, stderr strings.Builder
		a := cli.New(&stdout, &stderr)
		if status := a.Execute(t.Context(), rootCommand(a), strings.Fields(args)); status != cli.ExitUsage || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d, %s", args, status, &stderr)
		}
	}
}
