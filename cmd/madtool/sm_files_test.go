package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func writeSiteFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSMReloadsOnHangup(t *testing.T) {
	dir := t.TempDir()
	partitions := writeSiteFile(t, dir, "partitions.conf", "Default=0x7fff : ALL=full ;")
	base := "partition_config_file " + partitions + "\n"
	config := writeSiteFile(t, dir, "opensm.conf", base+"qos TRUE\n")
	cmd := exec.CommandContext(t.Context(), "madtool", "--sim", "fattree:4,2", "sm", "--config", config, "--priority", "3", "--state-dir", dir)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop() // ends a wait for a line that never comes
	lines := bufio.NewScanner(stderr)
	await := func(want string) {
		t.Helper()
		for lines.Scan() {
			if t.Log(lines.Text()); strings.Contains(lines.Text(), want) {
				return
			}
		}
		t.Fatalf("it never logged %q", want)
	}
	reload := func(name, text string) {
		writeSiteFile(t, dir, name, text)
		if err := cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
	}
	await("opensm.conf:2: qos is not honoured")
	await("ready")
	reload("partitions.conf", "Default=0x7fff : ALL=full ;\nb=2 : nobody ;")
	await(`the running configuration stays" error="` + partitions + ":2: malformed")
	reload("partitions.conf", "b=2 : ALL ;")
	await("reloaded")
	reload("opensm.conf", base+"sm_priority 9\nsm_key 7\n") // the flag keeps the priority
	await(`wait for a restart" settings=sm_key`)
	await("reloaded")
	if lids, err := os.ReadFile(filepath.Join(dir, "guid2lid")); strings.Count(string(lids), "\n\n") != 20 {
		t.Errorf("want the LIDs of 20 ports, got %v:\n%s", err, lids)
	}
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

// The simulator does not exist, so each of these is refused before the port is opened.
func TestSMRefusesBadFiles(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ flag, path, want string }{
		{"--partitions", writeSiteFile(t, dir, "a", "\nb=x : ALL ;"), "a:2: malformed"},
		{"--partitions", filepath.Join(dir, "absent"), "absent: no such file"},
		{"--config", writeSiteFile(t, dir, "b", "partition_config_file "+filepath.Join(dir, "gone")), "gone: no such file"},
		{"--config", writeSiteFile(t, dir, "c", "sm_inactive TRUE"), "c:1: unsafe to ignore: sm_inactive"},
		{"--state-dir", filepath.Join(dir, "a"), "not a directory"},
	} {
		var stdout, stderr strings.Builder
		a := cli.New(&stdout, &stderr)
		status := a.Execute(t.Context(), rootCommand(a), []string{"--sim", filepath.Join(dir, "no-topology"), "sm", c.flag, c.path})
		if status != cli.ExitFailed || !strings.Contains(stderr.String(), c.want) {
			t.Errorf("%s %s: status %d, %s", c.flag, c.path, status, &stderr)
		}
	}
}
