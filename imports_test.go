package madstack_test

import (
	"bytes"
	_ "embed"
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

//go:embed docs/architecture.md
var architecture string

// documentedOrder returns the packages in the first column of the architecture's table.
func documentedOrder() (order []string) {
	_, section, _ := strings.Cut(architecture, "\n## Packages\n")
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
	packages, order := listPackages(t), documentedOrder()
	checkDiagram(t, packages)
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

// checkDiagram wants each public package in a box of the diagram, and a dependency behind each arrow.
func checkDiagram(t *testing.T, packages map[string]listedPackage) {
	t.Helper()
	box, boxes, drawn := regexp.MustCompile(`(\w+)\["(.+?)"\]`), map[string][]string{}, []string{}
	for _, match := range box.FindAllStringSubmatch(architecture, -1) {
		boxes[match[1]] = strings.Split(match[2], ", ")
		drawn = append(drawn, boxes[match[1]]...)
	}
	undrawn := regexp.MustCompile(`internal/|test$|^(interop|fuzz|docs|cmd/madgen)`)
	for dir := range packages {
		if !undrawn.MatchString(dir) && !slices.Contains(drawn, dir) {
			t.Errorf("the diagram lacks %s", dir)
		}
	}
	for _, arrow := range regexp.MustCompile(`(?m)^ +(.+) --> (.+)$`).FindAllStringSubmatch(box.ReplaceAllString(architecture, "$1"), -1) {
		for from := range strings.SplitSeq(arrow[1], " & ") {
			for to := range strings.SplitSeq(arrow[2], " & ") {
				uses := func(user string) bool {
					return slices.ContainsFunc(boxes[to], func(used string) bool { return slices.Contains(packages[user].Deps, modulePrefix+used) })
				}
				if !slices.ContainsFunc(boxes[from], uses) {
					t.Errorf("in the diagram %s uses %s, but not in the code", from, to)
				}
			}
		}
	}
}
