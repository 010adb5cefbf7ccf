//go:build interop

package infiniband

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/internal/lab"
)

func TestMain(m *testing.M) { lab.GuestMain(m) }

// The subnet is "fattree 4 2".
const (
	netFile = "/usr/local/bin/fattree.net"
	nodes   = 8 + 12
	cables  = 8 + 8 + 8
	smNode  = "node00005"
)

// startSubnet returns a subnet that OpenSM has brought up through the kernel.
func startSubnet(t *testing.T) (s *lab.Subnet, stopOpenSM func()) {
	t.Helper()
	s = lab.StartIbsim(t, netFile)
	return s, s.Plug(smNode).StartOpenSM()
}

// A host runs programs on one adapter, with no setting but the adapter's name.
type host struct{ *lab.Adapter }

func plugActive(t *testing.T, s *lab.Subnet, node string, restrictions ...lab.Restriction) host {
	t.Helper()
	adapter := s.For(t).Plug(node, restrictions...)
	adapter.AwaitActive()
	return host{adapter}
}

func (h host) run(t *testing.T, program string, args ...string) lab.Result {
	t.Helper()
	return lab.Run(t, lab.Command(t, program, append([]string{"-C", h.Name}, args...)...))
}

// output returns what a program prints, which must succeed.
func (h host) output(t *testing.T, program string, args ...string) string {
	t.Helper()
	result := h.run(t, program, args...)
	if result.ExitCode != 0 {
		t.Fatalf("%s %q on %s: %+v", program, args, h.Name, result)
	}
	return result.Stdout
}

// rows returns what madtool prints, which must succeed.
func (h host) rows(t *testing.T, args ...string) []row {
	t.Helper()
	return parseRows(t, h.output(t, "madtool", append(args, "-o", "jsonl")...))
}

// serve runs madtool until stop is called. It returns once the log matches ready, with that pattern's group.
func (h host) serve(t *testing.T, ready string, args ...string) (group string, stop func()) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer file.Close()
	log := func() string {
		text, err := os.ReadFile(file.Name())
		must(t, err)
		return string(text)
	}
	cmd := lab.Command(t, "madtool", append([]string{"-C", h.Name}, args...)...)
	cmd.Stderr = file
	must(t, cmd.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%v:\n%s", cmd, log())
		}
	})
	eventually(t, "madtool is ready", func() bool { return matches(ready, log()) != nil })
	return matches(ready, log())[0], func() {
		t.Helper()
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		must(t, cmd.Wait())
	}
}

// A row is a line of JSON. Its numbers keep all their digits.
type row map[string]any

func parseRows(t *testing.T, text string) (rows []row) {
	t.Helper()
	for line := range bytes.Lines([]byte(text)) {
		var r row
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber()
		must(t, decoder.Decode(&r))
		rows = append(rows, r)
	}
	return rows
}

// get returns the values of the keys, with a space between them.
func (r row) get(keys ...string) string {
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = fmt.Sprint(r[key])
	}
	return strings.Join(values, " ")
}

func columns(rows []row, keys ...string) (lines []string) {
	for _, r := range rows {
		lines = append(lines, r.get(keys...))
	}
	return lines
}

// matches returns the groups of each match, with a space between them.
func matches(pattern, text string) (lines []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		lines = append(lines, strings.Join(match[1:], " "))
	}
	return lines
}

// wantSame compares lines in any order. The count keeps two empty results from agreeing.
func wantSame(t *testing.T, count int, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || len(got) != count {
		t.Errorf("got %d, want %d (-want +got)\n%.3000s", len(got), count, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is ample for anything that should happen at once, on an emulated CPU of a busy host.
const patience = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("after %v it is still not true that %s", patience, what)
		}
	}
}
