//go:build interop

package interop

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// layoutUnconfirmed has patterns for what Debian's headers do not describe.
var layoutUnconfirmed = []string{
	"bits PortInfo* link_speed_ext_*2", // XDR came after libibmad 44
	"bits PortInfoExtended ndr_*",      // libibmad reads them from the wrong half of a word
	"bits RandomFT *",
	"bits VendorDiag *",
	"bits LEDInfo *",
	"mask PathRecord preference",
	"mask SwitchInfoRecord *", // all but the LID's
}

// A layoutFact is one line of the output of testdata/layout.c.
type layoutFact struct {
	kind, attribute, field string
	value                  uint64
	width                  int
}

func readLayoutFacts(t *testing.T) []layoutFact {
	t.Helper()
	lab.Need(t, "gcc", "/usr/include/infiniband/iba/ib_types.h", "/usr/include/infiniband/mad.h")
	program := filepath.Join(t.TempDir(), "layout")
	build := lab.Run(t, lab.Command(t, "gcc", "-I/usr/include/infiniband", "-o", program, "testdata/layout.c", "-libmad"))
	if build.ExitCode != 0 {
		t.Fatal(build.Stderr)
	}
	run := lab.Run(t, lab.Command(t, program))
	if run.ExitCode != 0 {
		t.Fatalf("exit status %d: %s", run.ExitCode, run.Stderr)
	}
	var facts []layoutFact
	for line := range strings.Lines(run.Stdout) {
		var f layoutFact
		if _, err := fmt.Sscan(line, &f.kind, &f.attribute, &f.field, &f.value, &f.width); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		if f.attribute == "SAHeader" {
			f.value -= 8 * wire.SAHeaderOffset
		}
		if f.kind != "nest" {
			facts = append(facts, f)
			continue
		}
		for _, inner := range facts {
			if inner.kind == "bits" && inner.attribute == f.field {
				facts = append(facts, layoutFact{"bits", f.attribute, inner.field, f.value + inner.value, inner.width})
			}
		}
	}
	return facts
}

// wireLayoutFacts returns the same facts as package wire has them, for the
// attributes of subnet management, the SA and performance management.
func wireLayoutFacts() []layoutFact {
	tables := map[string][]wire.Field{
		"SAHeader":           new(wire.SAHeader).Fields(),
		"GIDDetails":         new(wire.GIDDetails).Fields(),
		"LinkStateDetails":   new(wire.LinkStateDetails).Fields(),
		"PortErrorDetails":   new(wire.PortErrorDetails).Fields(),
		"LocalChangeDetails": new(wire.LocalChangeDetails).Fields(),
		"SystemImageDetails": new(wire.SystemImageDetails).Fields(),
	}
	var facts []layoutFact
	for _, d := range wire.All() {
		if d.Class == 0 || d.Class == mad.ClassSubnLID || d.Class == mad.ClassSA || d.Class == mad.ClassPerf {
			tables[d.Name] = d.New().Fields()
			facts = append(facts, layoutFact{"id", d.Name, "-", uint64(d.ID), 0})
		}
	}
	add := func(attribute, name string, f wire.Field) {
		facts = append(facts, layoutFact{"bits", attribute, name, uint64(f.Offset), f.Width * max(f.Len, 1)})
		if f.Mask != 0 && f.Len == 0 {
			facts = append(facts, layoutFact{"mask", attribute, name, uint64(f.Mask), 0})
		}
	}
	for attribute, fields := range tables {
		for _, f := range fields {
			add(attribute, f.Name, f)
			for i := range f.Len {
				add(attribute, fmt.Sprintf("%s[%d]", f.Name, i), f.Index(i))
			}
		}
	}
	return facts
}

// subject names what a fact is about. A list's elements count as the list.
func (f layoutFact) subject() string {
	field, _, _ := strings.Cut(f.field, "[")
	return f.kind + " " + f.attribute + " " + field
}

func TestLayoutsAgreeWithC(t *testing.T) {
	theirs, ours := readLayoutFacts(t), wireLayoutFacts()
	checked := make(map[string]bool)
	for _, f := range theirs {
		checked[f.subject()] = true
		if !slices.Contains(ours, f) {
			t.Errorf("package wire disagrees with %+v", f)
		}
	}
	for _, f := range ours {
		excused := slices.ContainsFunc(layoutUnconfirmed, func(pattern string) bool {
			matched, err := path.Match(pattern, f.subject())
			return matched && err == nil
		})
		if !checked[f.subject()] && !excused {
			t.Errorf("testdata/layout.c does not check %+v", f)
		}
	}
	t.Logf("compared %d facts", len(theirs))
}
