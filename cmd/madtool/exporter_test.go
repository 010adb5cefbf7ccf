package main

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestMetricsAreServedUntilASignal(t *testing.T) {
	fromFile, withState := "--from "+saveDemo(t), "--sim demo exporter --series lean --state-dir "+t.TempDir()
	for args, want := range map[string]string{
		"--sim demo exporter --fabric lab --listen":  `madstack_sa_up{fabric="lab"} 1`,
		withState + " --fabric lab --listen":         `madstack_state_saved{fabric="lab"} 1`,
		fromFile + " exporter --fabric lab --listen": `madstack_findings_by_problem{fabric="lab",problem="slow_link",severity="warning"} 2`,
		"--sim demo sm --metrics":                    "madstack_mad_timeouts_total 0",
	} {
		cmd := exec.CommandContext(t.Context(), "madtool", strings.Fields(args+" 127.0.0.1:0")...)
		stderr, err := cmd.StderrPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		var url string
		var page []byte
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if _, after, ok := strings.Cut(lines.Text(), "url="); ok {
				url = after
			}
			if strings.Contains(lines.Text(), "ready") {
				if response, err := http.Get(url); err == nil {
					page, _ = io.ReadAll(response.Body)
					_ = response.Body.Close()
				}
				_ = cmd.Process.Signal(syscall.SIGTERM)
			}
		}
		if err := cmd.Wait(); err != nil || !strings.Contains(string(page), want) {
			t.Errorf("%s: %v after serving %.200q at %q", args, err, page, url)
		}
	}
}

func TestExporterRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"exporter --listen 9683": "a host and a port",
		"exporter --interval 0s": "positive time",
		"exporter --forget -1s":  "positive time",
		"exporter --series thin": "want full or lean",
		"exporter --state-dir=":  "is empty",
		"sm --metrics 9683":      "a host and a port",
	} {
		new(trial).want(t.Context(), t, "--sim demo "+args, cli.ExitUsage, want)
	}
}
