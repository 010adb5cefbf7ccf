package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// hangLimit only turns a hang into a failure. All that these tests block on would last for ever.
const hangLimit = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// together runs subtests all at once. They mostly wait, so t.Parallel's limit would only slow them.
func together[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangLimit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
}

// interrupt sends one signal, and expects the process to exit by itself.
func interrupt(t *testing.T, cmd *exec.Cmd, signal os.Signal) cli.ExitStatus {
	t.Helper()
	defer time.AfterFunc(hangLimit, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Process.Signal(signal)
	if err := cmd.Wait(); !cmd.ProcessState.Exited() {
		t.Errorf("after %v it ended with %v", signal, err)
	}
	return cli.ExitStatus(cmd.ProcessState.ExitCode())
}

func wantInterrupted(t *testing.T, cmd *exec.Cmd, signal os.Signal, want cli.ExitStatus) {
	t.Helper()
	if got := interrupt(t, cmd, signal); got != want {
		t.Errorf("after %v the status is %d, want %d", signal, got, want)
	}
}

// newFIFO returns a named pipe that nobody has open.
func newFIFO(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// fullFIFO returns a named pipe that is open for reading and writing, but is never read and has no room.
func fullFIFO(t *testing.T) *os.File {
	path := newFIFO(t)
	fifo := must(os.OpenFile(path, os.O_RDWR, 0))
	t.Cleanup(func() { _ = fifo.Close() })
	cli.WidenPipe(fifo) // or madtool would make room
	fill(path)
	return fifo
}

func fill(fifo string) {
	fd := must(unix.Open(fifo, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
	defer func() { _ = unix.Close(fd) }()
	for _, size := range []int{1 << 16, 1} {
		for block, err := make([]byte, size), error(nil); !errors.Is(err, unix.EAGAIN); {
			_, err = unix.Write(fd, block)
		}
	}
}

// servedTable asks a served subnet for one of the SA's tables.
func servedTable(t *testing.T, target, table string) string {
	return string(must(madtoolProcess(t, target+"--sm-key 1 sa "+table).Output()))
}

func TestASignalEndsAWaitForInput(t *testing.T) {
	type blocked struct {
		line string
		want cli.ExitStatus
	}
	together(t, map[string]blocked{
		"topology":     {"--sim %s sa nodes", cli.ExitFailed},
		"name map":     {"--sim demo --node-name-map %s sa nodes", cli.ExitFailed},
		"baseline":     {"--sim demo check --against %s", cli.ExitFailed},
		"capture":      {"decode %s", cli.ExitFailed},
		"saquery.conf": {"--sim demo saquery --config %s", cli.ExitFailed},
		"sim":          {"--sim %s sim --listen unused", cli.ExitOK},
		"sm":           {"--sim %s sm", cli.ExitOK},
		"exporter":     {"--sim %s exporter --listen 127.0.0.1:0", cli.ExitOK},
	}, func(t *testing.T, c blocked) {
		fifo := newFIFO(t)
		cmd := madtoolProcess(t, fmt.Sprintf(c.line, fifo))
		start(t, cmd)
		eventually(t, "it opens the pipe", func() bool {
			silent, err := os.OpenFile(fifo, os.O_WRONLY|unix.O_NONBLOCK, 0)
			t.Cleanup(func() { _ = silent.Close() })
			return err == nil
		})
		wantInterrupted(t, cmd, syscall.SIGTERM, c.want)
	})
}

func TestASignalEndsAWaitForStdin(t *testing.T) {
	t.Parallel()
	cmd := madtoolProcess(t, "decode - -o json")
	stdin, stdout := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	start(t, cmd)
	must(stdin.Write(must(os.ReadFile(releasedDir + "/aaae4d4/smp.pcap"))))
	must(stdout.ReadString('\n'))
	wantInterrupted(t, cmd, os.Interrupt, cli.ExitPartial)
}

func TestASignalEndsAStalledWriteAndTheGroupIsLeft(t *testing.T) {
	const mgid = "ff15::1234"
	together(t, map[string]string{"stdout": "stdout", "stderr": "stderr", "pcap": "pcap"}, func(t *testing.T, stalled string) {
		_, target := serveDemo(t)
		cmd := madtoolProcess(t, target+"sa join --create "+mgid)
		var capture string
		switch stalled {
		case "stdout":
			cmd.Stdout = fullFIFO(t)
		case "stderr":
			cmd.Stderr = fullFIFO(t)
		case "pcap":
			capture = newFIFO(t)
			defer must(os.OpenFile(capture, os.O_RDWR, 0)).Close()
			cmd.Args = append(cmd.Args, "--pcap", capture)
		}
		if capture == "" {
			start(t, cmd)
		} else {
			startMadtool(t, cmd, "joined")
			fill(capture)
		}
		isMember := func() bool { return strings.Contains(servedTable(t, target, "groups"), mgid) }
		eventually(t, "it joins", isMember)
		// The status depends on whether the signal came before the write.
		if status := interrupt(t, cmd, syscall.SIGTERM); isMember() || status > cli.ExitFailed {
			t.Errorf("status %d, and still in the group: %t", status, isMember())
		}
	})
}

func TestASignalEndsACommandWhoseSimulatorHasStopped(t *testing.T) {
	together(t, map[string][2]string{
		"join":     {"sa join --create ff15::1234", "joined"},
		"register": {"sa register 1 a", "registered"},
	}, func(t *testing.T, c [2]string) {
		simulator, target := serveDemo(t)
		cmd := madtoolProcess(t, target+"-t 1h "+c[0])
		startMadtool(t, cmd, c[1])
		_ = simulator.Signal(syscall.SIGSTOP)
		var stopped unix.Siginfo
		if err := unix.Waitid(unix.P_PID, simulator.Pid, &stopped, unix.WSTOPPED, nil); err != nil {
			t.Fatal(err)
		}
		wantInterrupted(t, cmd, syscall.SIGTERM, cli.ExitFailed)
	})
}
