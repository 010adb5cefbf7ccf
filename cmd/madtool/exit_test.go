package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
)

// printers has a command line for each way in which madtool prints.
var printers = []string{
	"--version", "--help", "sa --help", "help sa", "completion bash", "ports", "sa sms", "sa sms -o json", "sa sms -o csv",
	"discover", "discover -o topo", "discover -o dot", "check", "check -o json", "counters 13", "trace 1 20", "smp ni 0",
	"bench paths --count 1", "sa join --create ff15::1", "sa register 1 a", "decode --transactions " + releasedDir + "/aaae4d4/smp.pcap",
}

func TestAFailedWriteIsAFailureAndAClosedPipeIsNot(t *testing.T) {
	for _, line := range printers {
		full := trial{out: writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })}
		full.want(t.Context(), t, "--sim demo "+line, cli.ExitFailed, "cannot write the output: no space")
		if text := full.stderr.String(); strings.Count(text, "no space") != 1 {
			t.Errorf("%s said %q", line, text)
		}
		status := cli.ExitOK
		if strings.HasPrefix(line, "check") {
			status = cli.ExitPartial // the verdict stands
		}
		closed := trial{out: writerFunc(func([]byte) (int, error) { return 0, syscall.EPIPE })}
		closed.want(t.Context(), t, "--sim demo "+line, status, "")
	}
}

func TestAFailureOutweighsWhatItIsJoinedWith(t *testing.T) {
	failure := io.ErrUnexpectedEOF
	for _, other := range []error{cli.ErrClosedPipe, cli.WithStatus(cli.ExitPartial, io.EOF), cli.Usagef("no")} {
		for _, err := range []error{errors.Join(other, failure), errors.Join(failure, other), errors.Join(errors.Join(other), failure)} {
			if got := cli.StatusOf(err); got != cli.ExitFailed {
				t.Errorf("%q has status %d", err, got)
			}
		}
		if got, want := cli.StatusOf(errors.Join(cli.ErrClosedPipe, other)), cli.StatusOf(other); got != want {
			t.Errorf("%q has status %d beside a closed pipe, want %d", other, got, want)
		}
	}
}

func TestNoResultIsAFailureAndNotAPartialOne(t *testing.T) {
	noCounters := func(h mad.Header, _ []byte) bool { return h.Class == mad.ClassPerf }
	const hopCount = 7
	nothingFar := func(h mad.Header, p []byte) bool { return h.Class.QP() == 0 && p[hopCount] > 1 }
	for line, lose := range map[string]func(mad.Header, []byte) bool{
		"counters": noCounters, "counters 13": noCounters, "counters 13 35": noCounters, "counters --errors -o json": noCounters,
		"counters --interval 1s": noCounters, "counters --reset": noCounters, "counters 'gpu07 mlx5_3'": nothingFar,
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := trial{received: func(p []byte) bool {
				h, _ := mad.ParseHeader(p)
				return !lose(h, p)
			}}
			if tr.want(t.Context(), t, "--sim demo "+line, cli.ExitFailed, ""); tr.stdout.Len() > 0 {
				t.Errorf("%s printed %q", line, tr.stdout.String())
			}
		})
	}
}

func TestAServerThatIsInterruptedAsItStartsHasNotFailed(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, line := range []string{"exporter --listen 127.0.0.1:0", "sm", "sim --listen unused"} {
		new(trial).want(ctx, t, "--sim demo "+line, cli.ExitOK, "")
	}
}

func TestAnInterruptedIntervalNamesItsCause(t *testing.T) {
	// By then check has findings to print, and counters has nothing.
	for command, status := range map[string]cli.ExitStatus{"counters": cli.ExitFailed, "check": cli.ExitPartial} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.New("terminated signal received"))
			defer cancel()
			new(trial).want(ctx, t, "--sim demo "+command+" --interval 1h", status, "terminated signal received")
		})
	}
}
