package main

import (
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// hardwareTable returns the cells of the rows that start with a command, in one section of docs/first-hardware.md.
func hardwareTable(t *testing.T, heading string) (rows [][]string) {
	t.Helper()
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../docs/first-hardware.md"))), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?m)^\\| (`.*) \\|$").FindAllStringSubmatch(section, -1) {
		rows = append(rows, strings.Split(strings.ReplaceAll(match[1], "`", ""), " | "))
	}
	if len(rows) == 0 {
		t.Fatalf("no table of commands under %q", heading)
	}
	return rows
}

// A load is what one run of madtool sent.
type load struct {
	smps, others int
	write        *mad.Header // the first MAD that was no Get or GetTable
	status       cli.ExitStatus
	stderr       string
}

// measure runs a line until it ends, writes, or has sent limit MADs. A limit of 0 is none.
func measure(t *testing.T, line string, limit int) (l load) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	tr := trial{out: io.Discard, sent: func(packet []byte) {
		h := must(mad.ParseHeader(packet))
		if h.Class.QP() == 0 {
			l.smps++
		} else {
			l.others++
		}
		// The ACKs of a table carry its request's method.
		if h.Method != mad.Get && h.Method != mad.GetTable && l.write == nil {
			l.write = &h
		}
		if l.write != nil || l.smps+l.others == limit {
			stop()
		}
	}}
	l.status = tr.run(ctx, line)
	l.stderr = tr.stderr.String()
	return l
}

// withADisabledPort saves the demo with leaf01/20 disabled, which gives "link enable" something to do.
func withADisabledPort(t *testing.T) string {
	t.Helper()
	path := saveDemo(t)
	s := must(snapshot.ReadFile(path))
	s.Origin.Peer.Node.Port(20).Info.PhysState = wire.PhysDisabled
	must(0, snapshot.WriteFile(path, s))
	return strconv.Quote(path)
}

func TestOnlyTheListedCommandsWrite(t *testing.T) {
	t.Parallel()
	root := rootCommand(cli.New(io.Discard, io.Discard))
	covered := map[string]bool{"madtool decode": true, "madtool sim": true} // they open no port
	cover := func(line string) {
		cmd, _, _ := root.Find(shellWords(line))
		covered[cmd.CommandPath()] = true
	}
	onlyReads := func(t *testing.T, line string, limit int) load {
		cover(line)
		l := measure(t, "--sim demo "+line, limit)
		if l.write != nil || l.status == cli.ExitUsage {
			t.Errorf("%s: exit %d after the write %+v: %s", line, l.status, l.write, l.stderr)
		}
		return l
	}

	const severalSweeps = 6000 // MADs
	saved := withADisabledPort(t)
	synctest.Test(t, func(t *testing.T) {
		for _, line := range slices.Concat(sameFromAFile, beyondSnapshots, needTwoReadings, []string{
			"ports", "bench paths --count 10", "counters --details --interval 1s", "snapshot --details --interval 1s -", "diff " + saved,
			"link enable leaf01/20 --dry-run --sim " + saved, "check --interval 1s --against " + saved, "routes --without spine02",
		}) {
			onlyReads(t, line, 0)
		}
	})

	// Those that are listed show that a write would be seen.
	arguments := map[string]string{
		"link disable": "leaf04/7", "link enable": "leaf01/20 --sim " + saved, "link reset": "leaf04/7", "link set": "leaf04/7 --width 2x",
		"counters --reset": "leaf04/7", "sa join": ":: --create", "sa leave": "ff15::1", "sa register": "1 a", "sa unregister": "1",
	}
	for _, row := range hardwareTable(t, "Which commands only read") {
		for command := range strings.SplitSeq(row[0], ", ") {
			cover(command)
			if l := measure(t, "--sim demo "+command+" "+arguments[command], severalSweeps); l.write == nil {
				t.Errorf("%s wrote nothing: %s", command, l.stderr)
			}
		}
	}

	for _, server := range []string{"web", "exporter"} {
		if l := onlyReads(t, server+" --listen 127.0.0.1:0 --interval 1ms", severalSweeps); l.smps+l.others < severalSweeps {
			t.Errorf("%s ended early: %+v", server, l)
		}
	}

	for commands := root.Commands(); len(commands) > 0; commands = commands[1:] {
		if cmd := commands[0]; cmd.HasSubCommands() {
			commands = slices.Concat(commands, cmd.Commands())
		} else if !covered[cmd.CommandPath()] && !cmd.Hidden {
			t.Errorf("%s is neither tried here nor listed as writing", cmd.CommandPath())
		}
	}
}

// With MADSTACK_TOPOLOGY set to Selene's file, this checks the page's last two columns in place of the demo's.
func TestTheLoadIsAsListed(t *testing.T) {
	t.Parallel()
	subnet, column := "demo", 1
	if path := os.Getenv("MADSTACK_TOPOLOGY"); path != "" {
		subnet, column = strconv.Quote(path), 3
	}
	synctest.Test(t, func(t *testing.T) {
		for _, row := range hardwareTable(t, "How much load they cause") {
			l := measure(t, "--sim "+subnet+" "+strings.Replace(row[0], "FILE", "-", 1), 0)
			if l.status != cli.ExitOK && l.status != cli.ExitPartial {
				t.Fatalf("%s: exit %d: %s", row[0], l.status, l.stderr)
			}
			t.Logf("%s: %d SMPs and %d other MADs", row[0], l.smps, l.others)
			for i, sent := range []int{l.smps, l.others} {
				// The page rounds, and a cable costs one more SMP if both its ends are probed at once.
				listed := must(strconv.Atoi(strings.ReplaceAll(row[column+i], ",", "")))
				if 10*max(sent-listed, listed-sent) > listed {
					t.Errorf("%s sent %d, but the page has %d", row[0], sent, listed)
				}
			}
		}
	})
}
