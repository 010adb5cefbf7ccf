package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
)

func TestWebExitsWhenItsPortIsLost(t *testing.T) {
	t.Parallel()
	name := rand.Text()
	server := must(simtest.Start(t, sim.Demo()).Serve(name))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "madtool", "--ibsim", name, "web", "--interval=10ms", "--listen=127.0.0.1:0")
	lines := bufio.NewScanner(must(cmd.StderrPipe()))
	must(0, cmd.Start())
	var last string
	for lines.Scan() {
		if last = lines.Text(); strings.Contains(last, "msg=ready") {
			must(0, server.Close())
		}
	}
	if err := cmd.Wait(); err == nil || ctx.Err() != nil || !strings.Contains(last, "device is gone") {
		t.Errorf("it ended with %v after %q", err, last)
	}
}
