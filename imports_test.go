package madstack_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "github.com/madstack/madstack/"

type listedPackage struct {
	ImportPath    string
	Imports, Deps []string
}

// listPackages describes the module's packages on Linux, with every build tag, by their directories.
func listPackages(t *testing.T) map[string]listedPackage {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-tags=interop,ibverbs,manpages", "-json=ImportPath,Imports,Deps", "./...")
	cmd.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=1")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		if dir, ok := strings.CutPrefix(p.ImportPath, modulePrefix); ok {
			packages[dir] = p
		}
	}
	return packages
}

// documentedOrder returns the packages in the first column of the architecture's table.
func documentedOrder(t *testing.T) (order []string) {
	t.Helper()
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(section, -1) {
		order = append(order, strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune("|`, ", r) })...)
	}
	return order
}

// rank is the place of dir or its nearest listed parent, and -1 if there is none.
func rank(order []string, dir string) int {
	for ; dir != "."; dir = path.Dir(dir) {
		if i := slices.Index(order, dir); i >= 0 {
			return i
		}
	}
	return -1
}

func TestImportsFollowTheArchitecture(t *testing.T) {
	packages, order := listPackages(t), documentedOrder(t)
	for _, dir := range order {
		if _, ok := packages[dir]; !ok {
			t.Errorf("docs/architecture.md lists %s, which does not exist", dir)
		}
	}
	soleImporters := map[string]string{
		"github.com/google/gopacket": "capture", "C": "verbs/ibverbs",
		"github.com/prometheus/client_golang": "metrics", "github.com/prometheus/client_model": "metrics", "github.com/prometheus/common": "metrics",
		"github.com/prometheus/exporter-toolkit": "cmd/madtool/internal/cli",
	}
	for dir, p := range packages {
		for _, imported := range p.Imports {
			for prefix, importer := range soleImporters {
				if strings.HasPrefix(imported+"/", prefix+"/") && dir != importer {
					t.Errorf("%s imports %s, which only %s may", dir, imported, importer)
				}
			}
		}
		if strings.HasPrefix(dir, "internal/") {
			continue // its imports count against the packages that use it
		}
		place := rank(order, dir)
		if place < 0 {
			t.Errorf("docs/architecture.md does not list %s", dir)
			continue
		}
		for _, dependency := range p.Deps {
			if other, ours := strings.CutPrefix(dependency, modulePrefix); ours && rank(order, other) > place {
				t.Errorf("%s depends on %s, which comes after it in docs/architecture.md", dir, other)
			}
		}
	}
	if slices.Contains(packages["cmd/madtool"].Deps, "testing") {
		t.Error("madtool links the package testing")
	}
}
