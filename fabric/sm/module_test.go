package sm_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/sim"
)

func TestThePagesExampleRunsInAnotherModule(t *testing.T) {
	t.Parallel()
	source := string(must(os.ReadFile("testdata/ownengine/main.go")))
	quoted := source[strings.Index(source, "// spanningTree"):strings.Index(source, "\nfunc must")]
	if !strings.Contains(string(must(os.ReadFile("../../docs/subnet-manager.md"))), quoted) {
		t.Errorf("docs/subnet-manager.md does not quote:\n%s", quoted)
	}
	dir := t.TempDir()
	const goMod = "module example.com/ownengine\ngo 1.26.0\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n"
	must(0, os.CopyFS(dir, os.DirFS("testdata/ownengine")))
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), fmt.Appendf(nil, goMod, "github.com/madstack/madstack", must(filepath.Abs("../.."))), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "go.sum"), must(os.ReadFile("../../go.sum")), 0o600))
	cmd := exec.CommandContext(t.Context(), "go", "run", "-mod=mod", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOTOOLCHAIN=local")
	want := fmt.Sprintf("Master of %d end ports\n", len(slices.Collect(sim.Demo().EndPorts())))
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
		t.Errorf("got %s (%v), want %s", out, err, want)
	}
}
