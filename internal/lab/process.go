package lab

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const patience = 5 * time.Minute // OpenSM needs over a minute for 12,000 nodes

// A process is a peer that runs in the background.
type process struct {
	cmd    *exec.Cmd
	output string // the file that takes its stderr, and its stdout unless that was set
	exited chan struct{}
}

func start(t testing.TB, cmd *exec.Cmd, output string) *process {
	t.Helper()
	file, err := os.Create(output)
	check(t, err)
	defer file.Close()
	if cmd.Stderr = file; cmd.Stdout == nil {
		cmd.Stdout = file
	}
	dieWithParent(cmd)
	check(t, cmd.Start())
	p := &process{cmd: cmd, output: output, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // await reports an early exit, and the usual end is a signal
		close(p.exited)
	}()
	return p
}

// end sends the signal, kills the process if that is not enough, and waits for it.
func (p *process) end(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if it has exited
	select {
	case <-p.exited:
	case <-time.After(15 * time.Second):
		p.end(os.Kill)
	}
}

// await returns the text of a file that the process writes, once ready accepts it.
func (p *process) await(t testing.TB, what, path string, ready func(text string) bool) string {
	t.Helper()
	giveUp := time.After(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		text := contents(path)
		if ready(text) {
			return text
		}
		select {
		case <-time.After(pause):
		case <-p.exited:
			t.Fatalf("%v ended (%v) before %s:\n%s\n%s", p.cmd, p.cmd.ProcessState, what, tail(contents(path)), tail(contents(p.output)))
		case <-giveUp:
			t.Fatalf("%v took over %v before %s:\n%s\n%s", p.cmd, patience, what, tail(text), tail(contents(p.output)))
		}
	}
}

// contents is empty for a file that its writer has yet to make.
func contents(path string) string {
	b, _ := os.ReadFile(path)
	return string(b)
}

func tail(text string) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}
