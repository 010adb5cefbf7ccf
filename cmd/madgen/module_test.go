package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The module has no go.sum, no network and an empty module cache, so it cannot need a third module.
func TestAnotherModuleGeneratesAndServesAClass(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	dir, cache := t.TempDir(), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/fans")); err != nil {
		t.Fatal(err)
	}
	const goMod = "module example.com/fans\ngo 1.26.0\ntool %[1]s/cmd/madgen\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n"
	writeFile(t, filepath.Join(dir, "go.mod"), fmt.Sprintf(goMod, strings.TrimSuffix(madPath, "/mad"), root))
	// What an earlier run left must not stand in the way, even if it no longer compiles.
	writeFile(t, filepath.Join(dir, "zcodec.go"), generatedHeader+"\n\npackage fans\n\nfunc (*gone) Size() int\n")
	for _, args := range [][]string{{"generate"}, {"test", "-vet=off"}} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOTOOLCHAIN=local", "GOMODCACHE="+cache)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
}
