package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const demoLeaf04 = "MF0;leaf04:MQM9700/U1"

func countersTrial(t *testing.T, tr *trial, line string, status cli.ExitStatus, stderr string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { tr.want(t.Context(), t, "--sim demo counters "+line, status, stderr) })
}

func TestCountersShowTheDemosGrowingErrors(t *testing.T) {
	var tr trial
	countersTrial(t, &tr, "--errors --interval 2s -o json", cli.ExitOK, "")
	rows := tr.jsonRows(t)
	if len(rows) != 1 {
		t.Fatalf("got %v, want one port", rows)
	}
	want := map[string]any{
		"name": demoLeaf04, "port": 7.0, "peer_name": "gpu07 mlx5_3", "peer_port": 1.0,
		"symbol_errors": 6.0, "seconds": 2.0, "xmit_bytes": 2 * rows[0]["xmit_bytes_per_second"].(float64),
	}
	for key, value := range want {
		if rows[0][key] != value || value == 0.0 {
			t.Errorf("%s is %v, want %v", key, rows[0][key], value)
		}
	}
}

func TestCountersOfALIDNeedNoSweep(t *testing.T) {
	var byName, byLID trial
	byLID.sent = func(request []byte) {
		if h, _ := mad.ParseHeader(request); h.Class.QP() == 0 {
			t.Errorf("sent %+v", h)
		}
	}
	countersTrial(t, &byName, demoLeaf04+" -o csv", cli.ExitOK, "")
	lid, _, _ := strings.Cut(strings.Split(byName.stdout.String(), "\n")[1], ",")
	countersTrial(t, &byLID, lid+" -o csv", cli.ExitOK, "")
	if got, want := byLID.stdout.String(), byName.stdout.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCountersAreResetOnlyWhenAsked(t *testing.T) {
	for line, want := range map[string]int{"": 0, "--interval 1s": 0, "--errors --reset": 2, "3 1 --no-names --reset": 2} {
		sets := 0
		countersTrial(t, &trial{sent: func(request []byte) {
			if h, _ := mad.ParseHeader(request); h.Method == mad.Set {
				sets++
			}
		}}, line, cli.ExitOK, "")
		if sets != want {
			t.Errorf("counters %s sent %d Sets, want %d", line, sets, want)
		}
	}
}

func TestCountersMarkWhatIsSaturatedOrMissing(t *testing.T) {
	for format, wants := range map[string][]string{
		"table": {"17.2 GB+"},
		"jsonl": {`"xmit_bytes":17179869180,`, `"xmit_wait":null`, `"saturated":["xmit_bytes",`},
	} {
		tr := trial{received: func(answer []byte) bool {
			if h, err := mad.ParseHeader(answer); err == nil && h.Class == mad.ClassPerf && h.Attr == wire.AttrClassPortInfo {
				new(wire.ClassPortInfo).Put(answer[h.Class.DataOffset():])
			}
			return true
		}}
		countersTrial(t, &tr, "3 -o "+format, cli.ExitOK, "")
		for _, want := range wants {
			if !strings.Contains(tr.stdout.String(), want) {
				t.Errorf("no %s in %s", want, tr.stdout.String())
			}
		}
	}
}

func TestUnreadCountersArePartial(t *testing.T) {
	losePort7 := func(request []byte) {
		if h, _ := mad.ParseHeader(request); h.Class == mad.ClassPerf && request[h.Class.DataOffset()+1] == 7 {
			request[h.Class.DataOffset()+1] = 200
		}
	}
	tr := &trial{sent: losePort7}
	countersTrial(t, tr, demoLeaf04+" -o json", cli.ExitPartial, "1 of 17 ports could not be read")
	if rows := tr.jsonRows(t); len(rows) != 16 {
		t.Errorf("got %d rows, want 16", len(rows))
	}
	tr = new(trial)
	countersTrial(t, tr, "999 1 --no-names -o json", cli.ExitFailed, "timed out")
	if tr.stdout.Len() > 0 {
		t.Errorf("a silent node gave %q", tr.stdout.String())
	}
}

func TestCountersRefuseBadArguments(t *testing.T) {
	for line, want := range map[string]struct {
		status cli.ExitStatus
		stderr string
	}{
		"3 255":               {cli.ExitUsage, "0 to 254"},
		"--interval 0":        {cli.ExitUsage, "positive"},
		"3 --no-names":        {cli.ExitUsage, "needs a LID and a PORT"},
		"3 9":                 {cli.ExitFailed, "has no port 9"},
		"3 9 --no-names":      {cli.ExitFailed, "port 9 of LID 3"},
		"--top 0":             {cli.ExitUsage, "positive"},
		"--sort size":         {cli.ExitUsage, "xmit_wait"},
		"--sort hoq_discards": {cli.ExitUsage, "needs --details"},
		"--details --reset":   {cli.ExitUsage, "details"},
		"nobody":              {cli.ExitFailed, "no such node"},
	} {
		countersTrial(t, new(trial), line, want.status, want.stderr)
	}
}

func TestCountersAreSorted(t *testing.T) {
	for line, key := range map[string]string{"--top 9": "xmit_bytes", "--top 9 --sort xmit_wait --interval 1s": "xmit_wait", "--top 9 --sort errors": "symbol_errors"} {
		var all, top trial
		countersTrial(t, &all, "-o json"+strings.Repeat(" --interval 1s", strings.Count(line, "interval")), cli.ExitOK, "")
		countersTrial(t, &top, line+" -o json", cli.ExitOK, "")
		rows := top.jsonRows(t)
		for i, row := range rows {
			above := 0
			for _, other := range all.jsonRows(t) {
				if other[key].(float64) > row[key].(float64) {
					above++
				}
			}
			if above > i || len(rows) != 9 {
				t.Errorf("%s: %d ports have more than row %d of %d", line, above, i, len(rows))
			}
		}
	}
}

func TestDetailsAreReadOnlyWhenAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plain := trial{sent: func(request []byte) {
			h, _ := mad.ParseHeader(request)
			if h.Class == mad.ClassPerf && h.Attr != wire.AttrClassPortInfo && h.Attr != wire.AttrPortCountersExtended ||
				h.Class.QP() == 0 && h.Attr == wire.AttrPortInfoExtended {
				t.Errorf("sent %+v", h)
			}
		}}
		path := filepath.Join(t.TempDir(), "demo.snap")
		plain.want(t.Context(), t, "--sim demo counters", cli.ExitOK, "")
		plain.want(t.Context(), t, fmt.Sprintf("--sim demo snapshot %q", path), cli.ExitOK, "")
		new(trial).want(t.Context(), t, fmt.Sprintf("--from %q counters --details", path), cli.ExitFailed, "holds no details")

		new(trial).want(t.Context(), t, fmt.Sprintf("--sim demo snapshot --details %q", path), cli.ExitOK, "")
		for _, target := range []string{"--sim demo", fmt.Sprintf("--from %q", path)} {
			var tr trial
			tr.want(t.Context(), t, target+" counters leaf04/7 --details -o json", cli.ExitOK, map[bool]string{false: "saved"}[target == "--sim demo"])
			if row := tr.jsonRows(t)[0]; row["fec_uncorrectable_blocks"] != 624.0 || row["hoq_discards"] != 0.0 {
				t.Errorf("%s: %v", target, row)
			}
		}
	})
}

func TestDetailsThatAPortLacksAreNotZero(t *testing.T) {
	refusals := 0
	tr := trial{sent: func(request []byte) {
		const unknownAttr = 0x7f
		h, _ := mad.ParseHeader(request)
		if h.Class == mad.ClassPerf && h.Attr == wire.AttrPortXmitDiscardDetails || h.Class.QP() == 0 && h.Attr == wire.AttrPortInfoExtended {
			h.Attr = unknownAttr
			h.Put(request)
			refusals++
		}
	}}
	countersTrial(t, &tr, "leaf04/7 --details --interval 1s -o json", cli.ExitOK, "")
	if row := tr.jsonRows(t)[0]; row["hoq_discards"] != nil || row["fec_corrected_blocks"] != nil || row["looping_errors"] != 0.0 || refusals != 2 {
		t.Errorf("after %d refusals: %v", refusals, row)
	}
}
