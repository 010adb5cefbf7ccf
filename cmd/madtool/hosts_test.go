package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestAResetNeverWidens(t *testing.T) {
	for line, want := range map[string]int{
		"leaf04 7": 1, "leaf04/7": 1, "leaf04/1-2,13": 3, "gpu07": 4, "gpu07:mlx5_3": 1, "gpu[01-02] gpu01": 8, "m*": 1,
		// Slips, of which none may reset anything.
		"leaf04 7 8": 0, "leaf04 7,8": 0, "leaf04 1-8": 0, "leaf04 0x7": 0, "leaf04 *": 0, "leaf04/": 0, "leaf04/7 8": 0,
		"leaf04 seven": 0, "gpu[07-09]": 0, ",": 0, "leaf04/60-70": 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			sets := 0
			tr := trial{sent: func(request []byte) {
				if h, _ := mad.ParseHeader(request); h.Method == mad.Set && h.Attr == wire.AttrPortCounters {
					sets++
				}
			}}
			status := tr.run(t.Context(), "--sim demo counters --reset "+line)
			if sets != want || (status == cli.ExitOK) != (want > 0) {
				t.Errorf("%s: exit %d after resetting %d ports, want %d: %s", line, status, sets, want, &tr.stderr)
			}
		})
	}
}

func TestErrorsOfADownPortHaveARow(t *testing.T) {
	const downPort = 20
	for _, node := range []string{"", "leaf04", "15"} {
		tr := &trial{received: func(answer []byte) bool {
			var counters wire.PortCountersExtended
			h, _ := mad.ParseHeader(answer)
			if data := answer[h.Class.DataOffset():]; h.Class == mad.ClassPerf && h.Attr == wire.AttrPortCountersExtended && counters.Decode(data) == nil && counters.PortSelect == downPort {
				counters.LinkDowned = 200
				counters.Put(data)
			}
			return true
		}}
		countersTrial(t, tr, node+" --errors -o json", cli.ExitOK, "")
		if !slices.ContainsFunc(tr.jsonRows(t), func(row map[string]any) bool {
			return row["name"] == demoLeaf04 && row["port"] == float64(downPort) && row["link_downed"] == 200.0 && row["peer_port"] == nil
		}) {
			t.Errorf("counters %s --errors gave %s", node, &tr.stdout)
		}
	}
}

func TestATraceBetweenLIDsNeedsNoSweepAndNoSA(t *testing.T) {
	sent := 0
	tr := trial{sent: func(request []byte) {
		if h, _ := mad.ParseHeader(request); h.Class == mad.ClassSA {
			t.Errorf("sent %+v", h)
		}
		sent++
	}}
	tr.want(t.Context(), t, "--sim fattree:8,4 trace 5 110 -o json", cli.ExitOK, "")
	if hops := len(tr.jsonRows(t)); hops < 3 || sent > 100 {
		t.Errorf("%d hops took %d MADs", hops, sent)
	}
}

func TestTheCountersOfAHostNeedNoSweep(t *testing.T) {
	sent := 0
	tr := trial{sent: func([]byte) { sent++ }}
	tr.want(t.Context(), t, "--sim fattree:8,4 counters node00063 -o json", cli.ExitOK, "")
	if rows := len(tr.jsonRows(t)); rows != 1 || sent > 100 {
		t.Errorf("%d rows took %d MADs", rows, sent)
	}
}

func TestHostsCommandsAnswerFromAFileAsTheyDidLive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demo.snap")
	synctest.Test(t, func(t *testing.T) { new(trial).want(t.Context(), t, "--sim demo snapshot "+path, cli.ExitOK, "") })
	for _, line := range []string{
		"discover", "discover gpu* -o dot", "discover leaf01/1-3 -o topo",
		"counters -o csv", "counters --errors -o csv", "counters 13 -o csv", "counters 3 1 -o csv", "counters gpu[01-02] leaf04/20 -o csv",
		"trace gpu01 gpu06 -o csv", "trace gpu0[1-3] storage* -o csv", "trace 0,1,33 20 -o csv", "trace 3 leaf04 -o csv", "trace 0 999 -o csv",
	} {
		synctest.Test(t, func(t *testing.T) {
			var live, saved trial
			liveStatus, savedStatus := live.run(t.Context(), "--sim demo "+line), saved.run(t.Context(), "--from "+path+" "+line)
			if got, want := saved.stdout.String(), live.stdout.String(); got != want || savedStatus != liveStatus || strings.Count(want, "\n") < 2 {
				t.Errorf("%s: exit %d with\n%.600s%s\nbut live %d with\n%.600s", line, savedStatus, got, &saved.stderr, liveStatus, want)
			}
		})
	}
}
