package analysis_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/qp1/pm"
)

func TestAPolicyIsReadAsPeopleWriteIt(t *testing.T) {
	text := "\ufeff# limits\r\nSymbolErrorCounter=0x10\r\n#VL15Dropped=1\r\n link_downed = 2 # it's few\r\nPortXmitWait=1000\r\n" +
		"accept unnamed_adapter\r\nAccept slow_link leaf1/7 “gpu01 mlx5_0” # Jo's"
	got, err := analysis.ReadPolicy(strings.NewReader(text), "p")
	want := analysis.Policy{
		Thresholds: map[pm.Counter]uint64{pm.SymbolErrors: 16, pm.LinkDowned: 2, pm.XmitWait: 1000},
		Accept: []analysis.Acceptance{
			{Problem: analysis.UnnamedAdapter, Line: 6},
			{Problem: analysis.SlowLink, Name: "leaf1/7", Line: 7},
			{Problem: analysis.SlowLink, Name: "gpu01 mlx5_0", Line: 7},
		},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestABadLineOfAPolicyIsNamed(t *testing.T) {
	for _, line := range []string{"xmit_bytes=1", "link_downed=-1", "link_downed=", "link_downed 2", "accept", "accept all", `accept down_link "a`, `accept down_link ""`} {
		_, err := analysis.ReadPolicy(strings.NewReader("\n"+line), "p")
		if !errors.Is(err, analysis.ErrMalformedPolicy) || !strings.HasPrefix(err.Error(), "p:2: ") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAnAcceptanceCoversOnlyWhatItNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRailSite(t, 1)
		read := s.plant(plantedFault{run: func(s *railSite, n *simtest.Subnet) { s.powerOff(n, s.leaf) }})
		for text, want := range map[string]struct{ accepted, stale int }{
			"accept down_link":                        {1, 0},
			"accept down_link spine*":                 {1, 0},
			"accept down_link gpu[00-99]":             {1, 0},
			"accept down_link spine0":                 {0, 0},
			"accept down_link " + s.host:              {0, 0},
			"accept slow_link":                        {0, 1},
			"accept down_link gone\nlink_downed = 99": {0, 1},
		} {
			policy, err := analysis.ReadPolicy(strings.NewReader(text), "p")
			s.must(err)
			r := analysis.Check(read, analysis.Config{Policy: policy})
			if len(r.Accepted) != want.accepted || len(r.Findings) != 1-want.accepted || len(r.Stale) != want.stale {
				t.Errorf("%q: %d findings, %d accepted, %d stale", text, len(r.Findings), len(r.Accepted), len(r.Stale))
			}
		}
	})
}
