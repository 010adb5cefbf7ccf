package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestACommandGoesOnWithoutItsCaptureAndThenFails(t *testing.T) {
	for _, line := range []string{"sa sms", "discover", "check", "counters 13", "saquery SMIR"} {
		var plain, recorded trial
		plain.run(t.Context(), "--sim demo "+line)
		status := recorded.run(t.Context(), "--sim demo --pcap /dev/full "+line)
		if status == cli.ExitOK || status != cli.ExitFailed && !strings.HasPrefix(line, "saquery") {
			t.Errorf("%s: status %d", line, status)
		}
		if got, want := strings.Count(recorded.stdout.String(), "\n"), strings.Count(plain.stdout.String(), "\n"); got != want || got == 0 {
			t.Errorf("%s printed %d lines, want %d", line, got, want)
		}
		if stderr := recorded.stderr.String(); !strings.Contains(stderr, "going on without --pcap") || !strings.Contains(stderr, "the capture is incomplete") {
			t.Errorf("%s said %q", line, stderr)
		}
	}
}

func TestSystemdDoesNotTakeACrashForAUsageError(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile("../../deploy/madtool-exporter.service")
	if err != nil {
		t.Fatal(err)
	}
	cmd := madtoolProcess(t, "--sim demo exporter --listen 127.0.0.1:0")
	cmd.Env = append(cmd.Env, "GOTRACEBACK=")
	for _, setting := range regexp.MustCompile(`(?m)^Environment=(.*)`).FindAllSubmatch(unit, -1) {
		cmd.Env = append(cmd.Env, string(setting[1]))
	}
	startMadtool(t, cmd, "ready")
	if err := unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Signal(syscall.SIGSEGV) // the runtime takes it for a crash of its own
	if err := cmd.Wait(); endingSignal(cmd) != syscall.SIGABRT {
		t.Errorf("it ended with %v, want SIGABRT", err)
	}
}

func endingSignal(cmd *exec.Cmd) syscall.Signal {
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status.Signal()
}
