package main

import (
	"bufio"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestSimServesUntilASignal(t *testing.T) {
	expect := func(args string, wantStatus exitStatus, want string) {
		var out strings.Builder
		a := newApp(&out, &out)
		if status := a.execute(t.Context(), a.rootCommand(), strings.Fields(args)); status != wantStatus || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d, %s", args, status, &out)
		}
	}
	name := "test" + rand.Text()
	expect("sim --sim demo", exitUsage, "listen")
	expect("sim --sim demo --listen=", exitUsage, "empty")
	expect("sim --listen "+name, exitUsage, "--sim demo")
	expect("sim --sim demo --faults drop=0.1 --listen "+name, exitUsage, "--faults")
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		cmd := exec.CommandContext(t.Context(), "madtool", "--sim", "demo", "sim", "--listen", name)
		stderr, err := cmd.StderrPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		ready := false
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.Contains(lines.Text(), "ready") {
				expect("sa nodes --ibsim "+name, exitOK, "gpu08 mlx5_3")
				expect("sim --sim demo --no-sm --listen "+name, exitFailed, "another simulator has that name")
				ready, _ = true, cmd.Process.Signal(signal)
			}
		}
		if err := cmd.Wait(); err != nil || !ready {
			t.Errorf("%v: %v, ready %t", signal, err, ready)
		}
	}
}
