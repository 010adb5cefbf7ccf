package opensm_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/mad"
)

var sampleLIDs = map[mad.GUID]sm.LIDRange{
	0x100001: {Base: 1}, 0x200004: {Base: 7}, 0x0002c90300a1b2c3: {Base: 0x100, LMC: 2}, 0xfc6a1c0300ffee01: {Base: 0xbfff},
}

func openStateDir(t *testing.T, dir string) (*opensm.StateDir, []error) {
	t.Helper()
	d, warnings, err := opensm.OpenStateDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() }) // some tests have closed it
	return d, warnings
}

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// testdata/guid2lid is the stored format: never change it.
func TestStoredFormat(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "state")
	d, _ := openStateDir(t, dir)
	if err := errors.Join(d.Assigned(sampleLIDs), d.Close()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sample(t, "guid2lid"), contents(filepath.Join(dir, "guid2lid"))); diff != "" {
		t.Error(diff)
	}
	d, warnings := openStateDir(t, dir)
	checkWarnings(t, warnings)
	if diff := cmp.Diff(sampleLIDs, d.Remembered()); diff != "" {
		t.Error(diff)
	}
}

func TestDamagedLIDsAreNamedAndKept(t *testing.T) {
	good := sample(t, "guid2lid")
	for damage, want := range map[string]string{
		"0x9 0x0009":              "not a port GUID",
		"0x9 0x0009 0x00":         "no range",
		"0x9 0 0":                 "no range",
		"0x9 0xc000 0xc000":       "no range",
		"0x9 9 10":                "no LMC",
		"0x9 12 14":               "no LMC",
		"0x9 0x102 0x102":         "belongs to an earlier port",
		"0x200004 9 9":            "already has LID 7",
		"\x00\x00\x00\x00":        "the rest is left out",
		strings.Repeat("9", 5000): "the rest is left out",
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "guid2lid")
		if err := os.WriteFile(path, []byte(good+damage), 0o600); err != nil {
			t.Fatal(err)
		}
		d, warnings := openStateDir(t, dir)
		checkWarnings(t, warnings, path+":9: ", path+": the LIDs of 4 ports were read")
		kept, _ := filepath.Glob(path + ".damaged-*")
		if said := errors.Join(warnings...); len(kept) != 1 || contents(kept[0]) != good+damage || !strings.Contains(said.Error(), want) {
			t.Errorf("%.20q: kept %v, and said %v; want %q", damage, kept, said, want)
		}
		if !cmp.Equal(sampleLIDs, d.Remembered()) || contents(path) != good {
			t.Errorf("%.20q: got %v and the file\n%s", damage, d.Remembered(), contents(path))
		}
	}
}

func TestOneManagerToADirectory(t *testing.T) {
	dir := t.TempDir()
	first, _ := openStateDir(t, dir)
	if _, _, err := opensm.OpenStateDir(dir); !errors.Is(err, opensm.ErrInUse) {
		t.Errorf("the second manager got %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	openStateDir(t, dir)
}

func TestSavingNeverTouchesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	d, _ := openStateDir(t, dir)
	reader := filepath.Join(dir, "as a reader holds it")
	err := errors.Join(d.Assigned(sampleLIDs), os.Link(filepath.Join(dir, "guid2lid"), reader), d.Assigned(map[mad.GUID]sm.LIDRange{9: {Base: 9}}))
	if err != nil || contents(reader) != sample(t, "guid2lid") {
		t.Errorf("%v, and the old file is now\n%s", err, contents(reader))
	}
}

func TestFailedSaveIsTriedAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	d, _ := openStateDir(t, dir)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if d.Assigned(sampleLIDs) == nil {
		t.Error("saving in a missing directory succeeded")
	}
	if err := errors.Join(os.Mkdir(dir, 0o700), d.Assigned(sampleLIDs)); err != nil || contents(filepath.Join(dir, "guid2lid")) == "" {
		t.Errorf("the second try wrote nothing: %v", err)
	}
}

// A crash or a failed copy leaves an empty file.
func TestEmptyFilesAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "guid2lid")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, warnings := openStateDir(t, filepath.Dir(path))
	checkWarnings(t, warnings, path+": it is empty")
	_, warnings, _ = opensm.ReadOptions(strings.NewReader(""), "f")
	checkWarnings(t, warnings, "f: it has no settings")
}
