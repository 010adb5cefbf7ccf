package main

import (
	"bufio"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestSimServesUntilASignal(t *testing.T) {
	expect := func(args string, wantStatus cli.ExitStatus, want string) {
		var out strings.Builder
		a := cli.New(&out, &out)
		if status := a.Execute(t.Context(), rootCommand(a), strings.Fields(args)); status != wantStatus || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d, %s", args, status, &out)
		}
	}
	name := "test" + rand.Text()
	expect("sim --sim demo", cli.ExitUsage, "listen")
	expect("sim --sim demo --listen=", cli.ExitUsage, "empty")
	expect("sim --listen "+name, cli.ExitUsage, "--sim demo")
	expect("sim --sim demo --faults drop=0.1 --listen "+name, cli.ExitUsage, "--faults")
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
				expect("sa nodes --ibsim "+name, cli.ExitOK, "gpu08 mlx5_3")
				expect("sim --sim demo --no-sm --listen "+name, cli.ExitFailed, "another simulator has that name")
				ready, _ = true, cmd.Process.Signal(signal)
			}
		}
		if err := cmd.Wait(); err != nil || !ready {
			t.Errorf("%v: %v, ready %t", signal, err, ready)
		}
	}
}
