//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

func outputLines(t *testing.T, program string, args ...string) []string {
	t.Helper()
	result := lab.Run(t, lab.Command(t, program, args...))
	if result.ExitCode != 0 {
		t.Fatalf("%s %q: exit %d: %s", program, args, result.ExitCode, result.Stderr)
	}
	return strings.FieldsFunc(result.Stdout, func(r rune) bool { return r == '\n' })
}

// agreeWithTshark compares every MAD of a file, and returns tshark's remarks and summary for each frame.
func agreeWithTshark(t *testing.T, path string) string {
	t.Helper()
	args := []string{"-n", "-r", path, "-T", "fields"}
	for _, field := range []string{"frame.number", "infiniband.mad.mgmtclass", "infiniband.mad.method",
		"infiniband.mad.transactionid", "infiniband.mad.attributeid", "_ws.malformed", "_ws.expert", "_ws.col.Info",
		"infiniband.rmpp.segmentnumber", "infiniband.rmpp.rmpptype"} {
		args = append(args, "-e", field)
	}
	var ours, theirs []string
	frames := outputLines(t, "tshark", args...)
	for _, line := range frames {
		if fields := strings.Split(line, "\t"); fields[1] != "" {
			theirs = append(theirs, strings.Join(fields[:5], " "))
		}
	}
	for _, line := range outputLines(t, lab.Madtool(t), "decode", path, "-o", "jsonl") {
		var row struct {
			Frame     int    `json:"frame"`
			Class     int    `json:"class_id"`
			Method    int    `json:"method_id"`
			TID       string `json:"tid"`
			Attribute int    `json:"attribute_id"`
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		ours = append(ours, fmt.Sprintf("%d 0x%02x 0x%02x %s 0x%04x", row.Frame, row.Class, row.Method, row.TID, row.Attribute))
	}
	if diff := cmp.Diff(theirs, ours); diff != "" || len(ours) == 0 {
		t.Errorf("tshark has %d MADs (-) and decode %d (+):\n%.2000s", len(theirs), len(ours), diff)
	}
	t.Logf("%d MADs in %d frames", len(ours), len(frames))
	return strings.Join(frames, "\n") + "\n"
}

func wantDissected(t *testing.T, path string, phrases ...string) {
	t.Helper()
	report := agreeWithTshark(t, path)
	for line := range strings.Lines(report) {
		fields := strings.Split(line, "\t")
		class, malformed, remark, segment := fields[1], fields[5], fields[6], fields[8]
		// tshark takes each segment to start with a record, and so misreads the text in all but the first.
		if segment > "0x00000001" {
			remark = strings.TrimSuffix(remark, "Expert Info (Warning/Undecoded): Trailing stray characters")
		}
		if class == "" || malformed != "" || remark != "" {
			t.Fatalf("tshark finds fault with frame %s", line)
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(report, phrase) {
			t.Errorf("tshark does not show %q in\n%.1000s", phrase, report)
		}
	}
}

func TestTsharkAgreesOnStoredCaptures(t *testing.T) {
	lab.Need(t, "tshark")
	for _, name := range []string{"cm-userspace-active.pcap", "cm-userspace-passive.pcap", "rping-connect-disconnect.pcap",
		"rmpp-100k.pcap.gz", "rmpp-100k-loss.pcap.gz", "recorded.pcap", "roce-v1-cm.pcap", "framings.pcapng"} {
		t.Run(name, func(t *testing.T) { agreeWithTshark(t, filepath.Join("..", "capture", "testdata", name)) })
	}
}

func TestTsharkDissectsWhatMadtoolRecords(t *testing.T) {
	lab.Need(t, "tshark")
	const rmppData, rmppAck = "\t0x01\n", "\t0x02\n"
	for command, phrases := range map[string][]string{
		"discover":       {"SubnGetResp(NodeInfo)"},
		"smp PortInfo 1": {"SubnGetResp(PortInfo)"},
		"sa ports":       {"SubnAdmGetTableResp(PortInfoRecord)", rmppData, rmppAck},
		"saquery NR":     {"SubnAdmGetTableResp(NodeRecord)", rmppData, rmppAck},
		"counters":       {"PERF (PortCounters"},
	} {
		t.Run(command, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "run.pcap")
			outputLines(t, lab.Madtool(t), append([]string{"--sim", "demo", "--pcap", path}, strings.Fields(command)...)...)
			wantDissected(t, path, phrases...)
		})
	}
}

func TestTsharkDissectsARecordedConnection(t *testing.T) {
	lab.Need(t, "tshark")
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "cm.pcap"))
	check(err)
	defer file.Close()
	var network madtest.Network
	tapped, err := capture.Tap(ctx, network.Attach(2), file, capture.TapConfig{})
	check(err)
	client, err := cm.NewManager(ctx, madtest.NewService(t, tapped, mad.Config{}), cm.Config{})
	check(err)
	defer client.Close()
	server, err := cm.NewManager(ctx, madtest.NewService(t, network.Attach(1), mad.Config{}), cm.Config{})
	check(err)
	defer server.Close()
	service := cm.SpaceTCP.Service(7471)
	listener, err := server.Listen(service)
	check(err)
	accepted := make(chan error, 1)
	go func() {
		request, err := listener.Next(ctx)
		if err == nil {
			_, err = request.Accept(ctx, cm.Params{QP: 17})
		}
		accepted <- err
	}()
	path := wire.PathRecord{SLID: 2, DLID: 1, DGID: mad.DefaultGIDPrefix.GID(1), MTU: wire.MTU4096, HopLimit: 2}
	conn, err := client.Dial(ctx, cm.Destination{Service: service, Path: path}, cm.Params{QP: 42})
	check(err)
	check(<-accepted)
	check(conn.Disconnect(ctx, nil))
	wantDissected(t, file.Name(), "ConnectRequest", "ConnectReply", "ReadyToUse", "DisconnectRequest", "DisconnectReply")
}
