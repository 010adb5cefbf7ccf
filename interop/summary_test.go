//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

type summaryCounts struct {
	Requests, Retries, Answered, Refused int
	MeanMS                               float64 `json:"mean_ms"`
	MaxMS                                float64 `json:"max_ms"`
}

// summaryByTshark pairs the packets that tshark lists. Unlike decode, it goes by TID for the CM too.
func summaryByTshark(t *testing.T, path string) map[string]summaryCounts {
	t.Helper()
	args := []string{"-n", "-r", path, "-T", "fields", "-Y", "infiniband.mad"}
	for _, field := range []string{"frame.time_relative", "ip.src", "infiniband.lrh.slid", "infiniband.mad.mgmtclass", "infiniband.mad.method",
		"infiniband.mad.transactionid", "infiniband.mad.attributeid", "infiniband.rmpp.rmpptype", "infiniband.rmpp.rmppflags",
		"ipv6.src", "infiniband.mad.status"} {
		args = append(args, "-e", field)
	}
	type request struct {
		row      string
		ms       float64
		answered bool
	}
	requests, rows := map[string]*request{}, map[string]summaryCounts{}
	cmQuestion := map[mad.AttrID]mad.AttrID{
		wire.AttrCMReply: wire.AttrCMRequest, wire.AttrCMReject: wire.AttrCMRequest,
		wire.AttrCMReady: wire.AttrCMReply, wire.AttrCMDisconnectReply: wire.AttrCMDisconnect,
	}
	for _, line := range outputLines(t, "tshark", args...) {
		f := strings.Split(line, "\t")
		number := func(i int) uint64 { n, _ := strconv.ParseUint(f[i], 0, 64); return n }
		seconds, _ := strconv.ParseFloat(f[0], 64)
		ms, class, method, attr := seconds*1000, mad.Class(number(3)), mad.Method(number(4)), mad.AttrID(number(6))
		id := func(attr mad.AttrID) string { return fmt.Sprint(class, uint32(number(5)), attr) }
		const data, last = 1, 4
		if number(7) > data || number(7) == data && number(8)&last == 0 {
			continue
		}
		question, answers, asks := attr, method&0x80 != 0, method&0x80 == 0
		if class == mad.ClassCM {
			question, answers = cmQuestion[attr]
			asks = !answers || attr == wire.AttrCMReply
		}
		if r := requests[id(question)]; answers && r != nil && !r.answered {
			c := rows[r.row]
			c.Answered++
			if number(10) != 0 || class == mad.ClassCM && attr == wire.AttrCMReject {
				c.Refused++
			}
			c.MeanMS, c.MaxMS = c.MeanMS+(ms-r.ms-c.MeanMS)/float64(c.Answered), max(c.MaxMS, ms-r.ms)
			rows[r.row], r.answered = c, true
		}
		if !asks {
			continue
		}
		title := attr.String()
		if known, ok := wire.Lookup(class, attr); ok {
			title = known.Name
		}
		row := fmt.Sprintf("%s %v %v %s", cmp.Or(f[1], f[9], f[2]), class, method, title)
		c := rows[row]
		if requests[id(attr)] == nil {
			c.Requests++
			requests[id(attr)] = &request{row: row, ms: ms}
		} else {
			c.Retries++
		}
		rows[row] = c
	}
	return rows
}

func summaryAgreesWithTshark(t *testing.T, path string) (total summaryCounts) {
	t.Helper()
	ours := map[string]summaryCounts{}
	for _, line := range outputLines(t, lab.Madtool(t), "decode", "--summary", path, "-o", "jsonl") {
		var row struct {
			Source, Class, Method, Attribute string
			summaryCounts
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		ours[strings.Join([]string{row.Source, row.Class, row.Method, row.Attribute}, " ")] = row.summaryCounts
		total.Requests, total.Retries, total.Answered = total.Requests+row.Requests, total.Retries+row.Retries, total.Answered+row.Answered
	}
	if diff := gocmp.Diff(summaryByTshark(t, path), ours, cmpopts.EquateApprox(0, 0.001)); diff != "" || len(ours) == 0 {
		t.Errorf("tshark (-) and decode --summary (+) differ:\n%s", diff)
	}
	t.Logf("%d rows: %d requests, %d retries, %d answered", len(ours), total.Requests, total.Retries, total.Answered)
	return total
}

func TestTsharkAgreesWithTheSummary(t *testing.T) {
	lab.Need(t, "tshark")
	for _, name := range []string{"cm-userspace-active.pcap", "cm-userspace-passive.pcap", "rping-connect-disconnect.pcap", "rmpp-100k.pcap.gz", "recorded.pcap"} {
		t.Run(name, func(t *testing.T) { summaryAgreesWithTshark(t, filepath.Join("..", "capture", "testdata", name)) })
	}
	t.Run("a lossy link", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "run.pcap")
		lab.Run(t, lab.Command(t, lab.Madtool(t), "--sim", "demo", "--pcap", path, "--faults", "drop=0.2,seed=1", "-t", "50", "--retries", "1",
			"bench", "paths", "--count", "500", "--max-lid", "60"))
		if total := summaryAgreesWithTshark(t, path); total.Retries == 0 || total.Answered == total.Requests {
			t.Errorf("the link lost too little: %+v", total)
		}
	})
}
