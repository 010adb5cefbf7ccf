package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestTopPutsTheDemosSlowLinkFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tr trial
		tr.want(t.Context(), t, "--sim demo top -o json", cli.ExitOK, "")
		rows := tr.jsonRows(t)
		if first := rows[0]; len(rows) != 20 || first["share"] != 0.94 || first["xmit_wait_per_second"].(float64) < 2e6 || first["seconds"] != 2.0 {
			t.Errorf("%d rows, from %v", len(rows), first)
		}
	})
}

func TestTopKeepsToTheRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const a, b = "gpu01:mlx5_0", "gpu06:mlx5_2"
		want, got := map[string]bool{}, map[string]bool{}
		for _, ends := range []string{a + " " + b, b + " " + a} {
			var tr trial
			tr.want(t.Context(), t, "--sim demo trace -o json "+ends, cli.ExitOK, "")
			for _, hop := range tr.jsonRows(t) {
				want[fmt.Sprint(hop["from_name"], "/", hop["from_port"])] = true
			}
		}
		reads := 0
		tr := trial{sent: func(request []byte) {
			switch h, _ := mad.ParseHeader(request); {
			case h.Method == mad.Set, reads > 0 && h.Class != mad.ClassPerf:
				t.Errorf("sent %+v", h)
			case h.Class == mad.ClassPerf && h.Attr != wire.AttrClassPortInfo:
				reads++
			}
		}}
		tr.want(t.Context(), t, "--sim demo top --top 0 -o json "+a+" "+b, cli.ExitOK, "")
		for _, row := range tr.jsonRows(t) {
			got[fmt.Sprint(row["name"], "/", row["port"])] = true
		}
		if !maps.Equal(got, want) || len(want) != 8 || reads != 2*len(want) {
			t.Errorf("%d reads of %v, want two each of %v", reads, got, want)
		}
	})
}

func TestTopFromASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "busy.snap")
		new(trial).want(t.Context(), t, fmt.Sprintf("--sim demo snapshot --interval 2s %q", path), cli.ExitOK, "")
		for _, line := range needTwoReadings {
			var live, saved trial
			live.want(t.Context(), t, "--sim demo "+line, cli.ExitOK, "")
			saved.want(t.Context(), t, fmt.Sprintf("--from %q %s", path, line), cli.ExitOK, "from a simulator")
			if got, want := saved.stdout.String(), live.stdout.String(); got != want || want == "" {
				t.Errorf("%s prints\n%s\nbut live\n%s", line, got, want)
			}
		}
		new(trial).want(t.Context(), t, fmt.Sprintf("--from %q top", saveDemo(t)), cli.ExitFailed, "lacks two readings")
	})
}

func TestTopDoesNotCallASaturatedPortIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := trial{received: func(answer []byte) bool {
			if h, err := mad.ParseHeader(answer); err == nil && h.Class == mad.ClassPerf && h.Attr == wire.AttrClassPortInfo {
				new(wire.ClassPortInfo).Put(answer[h.Class.DataOffset():])
			}
			return true
		}}
		tr.want(t.Context(), t, "--sim demo top leaf04/7", cli.ExitPartial, "2 of 2 ports have a saturated xmit_bytes")
		if out := tr.stdout.String(); strings.Contains(out, "Gb/s") || !strings.Contains(out, "saturated") {
			t.Error(out)
		}
	})
}

func TestTopRefusesBadArguments(t *testing.T) {
	for line, want := range map[string]string{"--interval 0": "positive", "--top -1": "0 for all", "--sort x": "xmit_wait", `""`: "empty"} {
		new(trial).want(t.Context(), t, "--sim demo top "+line, cli.ExitUsage, want)
	}
	new(trial).want(t.Context(), t, "--sim demo top gpu01 storag02", cli.ExitFailed, "storage02")
}
