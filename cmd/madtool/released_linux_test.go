package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// rowCommands has a command for each shape of row that madtool prints. Each must find some in the demo subnet.
var rowCommands = []string{
	"ports", "discover", "check", "trace 'gpu01 mlx5_0' 'gpu06 mlx5_2'",
	"counters 13", "counters 13 35 --no-names", "counters 13 35 --interval 1ms",
	"sa join --create --keep ff15::1234", "sa register --keep 0x1234 scratch",
	"sa nodes", "sa ports -w lid=13", "sa links", "sa paths 1", "sa switches", "sa sms", "sa groups", "sa services",
	"sa subscriptions", "sa info", "sa sl2vl -w lid=1", "sa vlarb -w lid=1",
	"sa pkeys -w lid=1", "sa guids -w lid=1", "sa lft", "sa mft",
	"sa pkeys -w lid=1 --entries", "sa guids -w lid=1 --entries", "sa lft --entries", "sa mft --entries",
	"smp NodeDescription 0,1", "smp NodeInfo 0,1", "smp SwitchInfo 0,1", "smp PortInfo 0,1 1", "smp guids 0",
	"smp pkeys 0", "smp sl2vl 0", "smp vlarb 0 0x10000", "smp lft 0,1", "smp mft 0,1", "smp mepi 0,1 1", "smp SMInfo 1", "smp 0x11 0",
	"decode " + releasedDir + "/aaae4d4/table.pcap", "decode --transactions " + releasedDir + "/aaae4d4/table.pcap",
}

// startMadtool runs madtool until a line of its stderr has the word ready, and returns its stderr so far.
func startMadtool(t *testing.T, cmd *exec.Cmd, ready string) (log string) {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context kills it
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if log += lines.Text() + "\n"; strings.Contains(lines.Text(), ready) {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // it ends with the process
			return log
		}
	}
	t.Fatalf("%v ended before it said %q:\n%s", cmd.Args, ready, log)
	return ""
}

// serveDemo serves the demo subnet, and returns its process and the option that attaches to it.
func serveDemo(t *testing.T) (*os.Process, string) {
	t.Helper()
	name := fmt.Sprintf("madtool-%d-%p", os.Getpid(), t)
	cmd := madtoolProcess(t, "--sim demo sim --listen "+name)
	startMadtool(t, cmd, "ready")
	return cmd.Process, "--ibsim " + name + " "
}

// jsonKeys lists the keys below a value, alone and with their types.
func jsonKeys(path string, value any) (keys []string) {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			keys = append(append(keys, path+"."+key), jsonKeys(path+"."+key, field)...)
		}
	case []any:
		for _, element := range v {
			keys = append(keys, jsonKeys(path+"[]", element)...)
		}
	case string:
		return []string{path + ":string"}
	case float64, json.Number:
		return []string{path + ":number"}
	case bool:
		return []string{path + ":bool"}
	}
	return keys
}

// addOutput adds the header of CSV, or the keys of JSON.
func (l nameList) addOutput(t *testing.T, line string, stdout []byte) {
	t.Helper()
	if header, _, _ := bytes.Cut(stdout, []byte("\n")); strings.HasSuffix(line, "csv") {
		l[line] = strings.Split(strings.TrimSpace(string(header)), ",")
		return
	}
	var rows []any
	if err := json.Unmarshal(stdout, &rows); err != nil || len(rows) == 0 {
		t.Errorf("%s printed no rows: %v", line, err)
	}
	for _, row := range rows {
		l[line] = append(l[line], jsonKeys("", row)...)
	}
}

func TestReleasedNamesOfColumnsRemain(t *testing.T) {
	t.Parallel()
	keys := nameList{}
	for _, format := range []string{" -o json", " -o csv"} {
		_, target := serveDemo(t)
		// It subscribes, and hears of the group that a later command creates.
		var notices bytes.Buffer
		watch := madtoolProcess(t, target+"--host 'gpu02 mlx5_0' sa watch group-created"+format)
		watch.Stdout = &notices
		startMadtool(t, watch, "watching")
		for _, line := range rowCommands {
			cmd := madtoolProcess(t, target+"--sm-key 1 --show-keys "+line+format)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			stdout, err := cmd.Output()
			if err != nil && line != "check" { // the demo has faults to find
				t.Errorf("%s: %v: %s", line, err, stderr.String())
			}
			keys.addOutput(t, line+format, stdout)
		}
		_ = watch.Process.Signal(syscall.SIGTERM)
		if err := watch.Wait(); err != nil {
			t.Errorf("sa watch: %v", err)
		}
		keys.addOutput(t, "sa watch"+format, notices.Bytes())
	}
	keys.keeps(t, "keys.txt")
}

// A sink takes every packet.
type sink struct{ mad.Transport }

func (sink) OffloadsRMPP() bool                     { return false }
func (sink) Port(context.Context) (mad.Port, error) { return mad.Port{LID: 1}, nil }
func (sink) Send(packets []mad.Packet) (int, error) { return len(packets), nil }

// The simulator lacks some attributes, so their keys come from a capture that has one of each.
func TestReleasedNamesOfFieldsRemain(t *testing.T) {
	var file bytes.Buffer
	tap := must(capture.Tap(t.Context(), sink{}, &file, capture.TapConfig{}))
	for _, attribute := range wire.All() {
		for n := range 256 {
			class := mad.Class(n)
			if found, ok := wire.Lookup(class, attribute.ID); ok && found.Name == attribute.Name {
				data := make([]byte, mad.Size)
				mad.Header{Class: class, Version: 1, Method: mad.Set, Attr: attribute.ID}.Put(data)
				must(tap.Send([]mad.Packet{{Addr: mad.Addr{LID: 2, QP: class.QP()}, Data: data}}))
				break
			}
		}
	}
	decode := madtoolProcess(t, "decode - -o jsonl")
	decode.Stdin = &file
	keys := nameList{}
	for _, row := range readJSONRows(t, bytes.NewReader(must(decode.Output()))) {
		keys[fmt.Sprint(row["attribute"])] = jsonKeys("", row["fields"])
	}
	keys.keeps(t, "fields.txt")
}

func TestReleasedNamesOfMetricsRemain(t *testing.T) {
	t.Parallel()
	// Rules select by the values of these labels.
	enumerated := map[string]bool{"reason": true, "type": true, "stage": true, "counter": true}
	series := nameList{}
	for _, line := range []string{"exporter --listen", "sm --metrics"} {
		_, url, _ := strings.Cut(startMadtool(t, madtoolProcess(t, "--sim demo "+line+" 127.0.0.1:0"), "ready"), "url=")
		response, err := http.Get(strings.Fields(url)[0])
		if err != nil {
			t.Fatal(err)
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		_ = response.Body.Close()
		if err != nil {
			t.Fatal(err)
		}
		for name, family := range families {
			subject := strings.Fields(line)[0] + " " + name
			series[subject] = []string{family.GetType().String()}
			for _, metric := range family.GetMetric() {
				for _, label := range metric.GetLabel() {
					if series[subject] = append(series[subject], label.GetName()); enumerated[label.GetName()] {
						series[subject] = append(series[subject], label.GetName()+"="+label.GetValue())
					}
				}
			}
		}
	}
	series.keeps(t, "metrics.txt")
}
