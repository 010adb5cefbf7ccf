package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestTenantCommandsSayWhatWasNotExamined(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		line           string
		lost           mad.AttrID
		status         cli.ExitStatus
		stdout, stderr string
	}{
		{"reach node00001 node00006", 0, cli.ExitOK, ",yes,0x7fff,,", ""},
		{"reach node00001 node00006", wire.AttrPathRecord, cli.ExitFailed, ",unknown,,path_record,", "cannot tell"},
		{"reach node00001 node00006", wire.AttrPKeyTable, cli.ExitFailed, ",unknown,,pkey,", "cannot tell"},
		{"reach node00001 node00006", wire.AttrLinearFT, cli.ExitFailed, ",unknown,,", "cannot tell"},
		{"reach node00001 node00006 --pkey 0x8012", 0, cli.ExitPartial, ",no,,pkey,", "cannot talk"},
		{"reach node00001 node00006 --pkey 0x8000", 0, cli.ExitUsage, "", "want a P_Key"},
		{"reach node00001 nobody", 0, cli.ExitFailed, "", "may be down"},
		{"partitions", 0, cli.ExitOK, "0x7fff,node[00000-00007],8,12,", ""},
		{"partitions", wire.AttrPKeyTable, cli.ExitPartial, "", "20 of the P_Key tables"},
		{"sms", 0, cli.ExitOK, ",Master,0,20,", ""},
		{"sms", wire.AttrSMInfo, cli.ExitPartial, ",Silent,,20,", "no subnet manager answers as master"},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := trial{received: func(p []byte) bool { return !isAbout(p, c.lost) }}
			tr.want(t.Context(), t, "--sim fattree:4,2 -o csv "+c.line, c.status, c.stderr)
			if !strings.Contains(tr.stdout.String(), c.stdout) {
				t.Errorf("%s without %v: no %q in\n%s", c.line, c.lost, c.stdout, &tr.stdout)
			}
		})
	}
}

func TestReachFromAFileIsNeverYes(t *testing.T) {
	t.Parallel()
	whole, damaged := saveDemo(t), filepath.Join(t.TempDir(), "damaged.snap")
	s := must(snapshot.ReadFile(whole))
	for _, n := range s.Nodes {
		if n.Name() == "gpu06 mlx5_1" {
			n.Port(1).State, n.Port(1).Info.State = mad.PortInit, mad.PortInit
		}
	}
	must(0, snapshot.WriteFile(damaged, s))
	for _, c := range []struct {
		path, answer string
		status       cli.ExitStatus
	}{{whole, "likely", cli.ExitOK}, {damaged, "partly", cli.ExitPartial}, {releasedDir + "/aaae4d4/demo.topo", "unknown", cli.ExitFailed}} {
		var tr trial
		tr.want(t.Context(), t, fmt.Sprintf("--from %q reach gpu01 gpu06 -o json", c.path), c.status, "")
		if rows := tr.jsonRows(t); len(rows) != 1 || rows[0]["reach"] != c.answer {
			t.Errorf("%s: got %v, want %s", c.path, rows, c.answer)
		}
	}
}

func TestReachOfAHostWhoseLinkIsDown(t *testing.T) {
	onSharedSubnet(t, func(s sharedSubnet) {
		must(0, s.fabric.LinkDown("node00007", 1))
		time.Sleep(time.Minute)
		for _, c := range []struct {
			from, names    string
			status         cli.ExitStatus
			stdout, stderr string
		}{
			{"node00001", "0 node00007", cli.ExitFailed, "", "may be down"},
			{"node00001", "0 leaf1-1/2", cli.ExitPartial, `,leaf1-1/2,no,,port_state,"""leaf1-1"" port 2 is Down`, "cannot talk"},
			{"node00001", "0 leaf1-1/1", cli.ExitOK, ",node00006,yes,", ""},
			{"node00001", "0 leaf1-1/3", cli.ExitUsage, "", "leads to a switch"},
			{"node00007", "node00001 node00007", cli.ExitPartial, "node00001,node00007,no,,port_state,", "cannot talk"},
			{"node00007", "node00001 node00002", cli.ExitFailed, "", "the local port has no link"},
		} {
			run := s.startCommand(c.from, "-o csv reach "+c.names)
			time.Sleep(time.Minute)
			s.end(run, c.status, c.stderr)
			if !strings.Contains(run.printed(), c.stdout) {
				t.Errorf("reach %s on %s: no %q in\n%s", c.names, c.from, c.stdout, run.printed())
			}
		}
	})
}

func TestWatchNamesThePortThatChanged(t *testing.T) {
	for _, answersSMPs := range []bool{true, false} {
		onSharedSubnet(t, func(s sharedSubnet) {
			watch := s.start("node00001", "watch link-state port-down -o json")
			if !answersSMPs {
				must(0, s.fabric.IgnoreLIDRoutedSMPs("leaf1-1"))
			}
			for _, change := range []func(string, uint8) error{s.fabric.LinkDown, s.fabric.LinkUp} {
				must(0, change("node00007", 1))
				time.Sleep(time.Minute)
			}
			s.end(watch, cli.ExitOK, "")
			var got []string
			for _, row := range watch.trial.jsonRows(t) {
				got = append(got, fmt.Sprintln(row["event"], row["name"], row["port"], row["state"] == "Down", row["peer_name"], row["peer_port"]))
			}
			slices.Sort(got)
			want := "link-state leaf1-1 2 false node00007 1\nlink-state leaf1-1 2 true node00007 1\nport-down node00007 1 false leaf1-1 2\n"
			if strings.Join(got, "") != want {
				t.Errorf("with SMPs %v, got\n%swant\n%s", answersSMPs, got, want)
			}
		})
	}
}

func TestTenantCommandsOnAVirtualFunction(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		line   string
		status cli.ExitStatus
		stderr string
	}{
		{"reach node00001 node00006", cli.ExitFailed, "P_Key table"},
		{"--sm-key 1 reach node00001 node00006", cli.ExitOK, ""},
		{"partitions", cli.ExitFailed, "--sm-key"},
		{"--sm-key 1 partitions", cli.ExitPartial, "the SA hides"},
		{"sms", cli.ExitPartial, "no manager was asked directly"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if tr, status := runVirtual(t, true, "--sim fattree:4,2 "+c.line); status != c.status || !strings.Contains(tr.stderr.String(), c.stderr) {
				t.Errorf("%s: exit %d, stdout %q, stderr %q", c.line, status, &tr.stdout, &tr.stderr)
			}
		})
	}
}
