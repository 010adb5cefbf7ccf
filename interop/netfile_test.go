//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/lab"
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

// The tests of package fabric hold our reader to the same expectations.
func TestIbsimLaysTheExpectedCables(t *testing.T) {
	archive, err := txtar.ParseFile(filepath.Join("..", "fabric", "testdata", "ibsim.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, file := range archive.Files {
		// ibsim looks for an included file in its working directory.
		text := includedFile.ReplaceAllString(string(file.Data), dir+"/$0")
		if err := os.WriteFile(filepath.Join(dir, file.Name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, file := range archive.Files {
		name, ok := strings.CutSuffix(file.Name, ".want")
		if !ok {
			continue
		}
		t.Run(name, func(t *testing.T) {
			result := lab.StartIbsim(t, filepath.Join(dir, name+".net")).Stock("ibnetdiscover")
			found, err := fabric.Read(strings.NewReader(result.Stdout), "ibnetdiscover")
			if err != nil {
				t.Fatal(err, result.Stderr)
			}
			if diff := cmp.Diff(string(file.Data), cableLines(found)); diff != "" {
				t.Errorf("(-expected +ibsim)\n%s", diff)
			}
		})
	}
}

var includedFile = regexp.MustCompile(`\w+\.inc\b`)
