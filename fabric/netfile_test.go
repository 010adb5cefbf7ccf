package fabric_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/madstack/madstack/fabric"
)

// cableLines describes each cable as the files of ibsim.txtar do.
func cableLines(t *fabric.Topology) string {
	var lines []string
	for a, b := range t.Links() {
		var ends []string
		for _, p := range []*fabric.Port{a, b} {
			end := p.EndPort()
			ends = append(ends, fmt.Sprintf("%q[%d/%d] %x %x lid %d/%d", p.Node.Description, p.Number, p.Node.NumPorts(),
				uint64(p.Node.GUID), uint64(p.GUID), end.LID, end.LMC))
		}
		lines = append(lines, fmt.Sprintf("%s - %s %v\n", slices.Min(ends), slices.Max(ends), a.Rate))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func unpack(t *testing.T, archive *txtar.Archive) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for _, file := range archive.Files {
		orPanic(0, os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o600))
	}
	return dir
}

func TestReadLaysTheCablesThatIbsimDoes(t *testing.T) {
	archive := orPanic(txtar.ParseFile("testdata/ibsim.txtar"))
	dir := unpack(t, archive)
	for _, file := range archive.Files {
		if name, ok := strings.CutSuffix(file.Name, ".want"); ok {
			t.Run(name, func(t *testing.T) {
				topology, err := fabric.ReadFile(filepath.Join(dir, name+".net"))
				if err != nil {
					t.Fatal(err)
				}
				if got := cableLines(topology); got != string(file.Data) {
					t.Errorf("got\n%swant\n%s", got, file.Data)
				}
			})
		}
	}
}

// ibsim has a port 255, but no forwarding table can name it.
func TestReadLeavesOutPort255(t *testing.T) {
	equal(t, read(t, "Switch 255 \"s\"\n[1] \"h\"\nHca 1 \"h\"\n[1] \"s\"").Nodes[0].NumPorts(), fabric.MaxPorts)
}

// Both ends state each cable here, so ibsim's lax rules apply.
func TestDamageToAConfirmedFileIsRefusedOrWarnedOf(t *testing.T) {
	const text = "Switch 8 \"s\"\n[1] \"h\"[1]\n[2] \"t\"[3]\n\nHca 1 \"h\"\n[1] \"s\"[1]\n\nSwitch 8 \"t\"\n[3] \"s\"[2]\n\nHca 2 \"alone\"\n"
	want := read(t, text)
	for i := range text {
		for _, damaged := range []string{text[:i] + text[i+1:], text[:i] + "~" + text[i+1:], text[:i] + "\n" + text[i:]} {
			warned := false
			got, err := fabric.Read(strings.NewReader(damaged), "f", fabric.WithWarnings(func(error) { warned = true }))
			if err == nil && (len(endsOf(got)) < len(endsOf(want)) || len(got.Nodes) < len(want.Nodes) && !warned) {
				t.Errorf("silent loss from %q", damaged)
			}
		}
	}
}

func TestIncludeNamesThePlaceOfAFault(t *testing.T) {
	dir := unpack(t, txtar.Parse([]byte(`
-- twice.net --
Switch 4 "s"
include "s.inc"
-- s.inc --

Switch 4 "s"
-- loop.net --
include "loop.net"
-- directory.net --
include "."
-- absent.net --
include "absent.inc"
-- large.net --
include "comment.inc"
include "comment.inc"
-- comment.inc --
`+strings.Repeat("#", 600))))
	for name, want := range map[string]struct {
		at    string
		cause error
	}{
		"twice.net":     {"s.inc:2: ", fabric.ErrDuplicateNode},
		"loop.net":      {"loop.net:1: ", fabric.ErrTooLarge},
		"directory.net": {"directory.net:1: ", fabric.ErrNotText},
		"absent.net":    {"absent.net:1: ", os.ErrNotExist},
		"large.net":     {"large.net:2: ", fabric.ErrTooLarge},
	} {
		_, err := fabric.ReadFile(filepath.Join(dir, name), fabric.WithMaxFileSize(1000))
		if !errors.Is(err, want.cause) || !strings.Contains(err.Error(), want.at) {
			t.Errorf("%s: got %v, want %q at %s", name, err, want.cause, want.at)
		}
	}
}
