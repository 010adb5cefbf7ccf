package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestLinkBelievesThePortAndNotItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for line, want := range map[string]string{
			"disable leaf04/7":         "is Active at 4x NDR",
			"reset leaf04/7":           "was not seen to go down",
			"set leaf04/7 --speed HDR": "was not seen to go down",
		} {
			// The switch answers each Set as if it were a Get.
			tr := trial{sent: func(request []byte) {
				if h := must(mad.ParseHeader(request)); h.Method == mad.Set {
					h.Method = mad.Get
					h.Put(request)
				}
			}}
			tr.want(t.Context(), t, "--sim demo link --wait 1s "+line, cli.ExitPartial, want)
		}
	})
}

func TestLinkWritesOnlyWhatItMay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			line   string
			status cli.ExitStatus
			sets   int
		}{
			{"disable leaf04/7 --dry-run --force", cli.ExitOK, 0},
			{"disable leaf04/7 storage01", cli.ExitFailed, 0},
			{"enable leaf04/7", cli.ExitOK, 0},
			{"reset leaf04/7 gpu07:mlx5_3", cli.ExitOK, 1},
			// The hosts' links must go before the uplinks that lead to them.
			{"disable leaf04/33-40 leaf04/1-8 --force", cli.ExitOK, 16},
		} {
			sets := 0
			tr := trial{sent: func(request []byte) {
				if h := must(mad.ParseHeader(request)); h.Method == mad.Set && h.Attr == wire.AttrPortInfo {
					sets++
				}
			}}
			if tr.want(t.Context(), t, "--sim demo link "+c.line, c.status, ""); sets != c.sets {
				t.Errorf("%s sent %d Sets, want %d: %s", c.line, sets, c.sets, strings.TrimSpace(tr.stderr.String()))
			}
		}
	})
}
