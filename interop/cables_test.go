//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// ibsim ignores the vendor's class, also on devices that claim to be Mellanox's.
func TestDevicesWithoutRegistersAreNotSupported(t *testing.T) {
	dir := t.TempDir()
	net, err := os.ReadFile(lab.FatTree(t, 4, 4))
	if err == nil {
		net = regexp.MustCompile(`(?m)^(Switch|Hca|Ca)\b`).ReplaceAll(net, []byte("vendid=0x2c9\n$1"))
		err = os.WriteFile(filepath.Join(dir, "net"), net, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := lab.StartIbsim(t, filepath.Join(dir, "net"))
	s.StartOpenSM()
	for _, node := range madtoolSA(t, s, "nodes") {
		if node["vendor_id"] != "0x0002c9" {
			t.Fatalf("%v would not be asked for registers", node)
		}
	}
	if saved := runMadtool(t, s, "snapshot", filepath.Join(dir, "fabric.snap")); saved.ExitCode != 0 {
		t.Fatalf("%+v", saved)
	}
	for _, command := range []string{"cables", "inventory"} {
		got := runMadtool(t, s, command, "-o", "jsonl")
		rows := strings.Count(got.Stdout, "\n")
		if got.ExitCode != 0 || rows == 0 || strings.Count(got.Stdout, `"status":"not supported"`) != rows {
			t.Errorf("%s: %+v", command, got)
		}
	}
	if got := runMadtool(t, s, "check", "--cables"); got.ExitCode != 3 || !strings.Contains(got.Stderr, "linked ports (not supported)") {
		t.Errorf("%+v", got)
	}
}
