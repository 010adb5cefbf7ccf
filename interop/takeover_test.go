//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

func TestATakeoverKeepsWhatOpenSMConfigured(t *testing.T) {
	t.Parallel()
	const prefix = "0xfec0000000000042"
	options := filepath.Join(t.TempDir(), "opensm.conf")
	if err := os.WriteFile(options, []byte("subnet_prefix "+prefix+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	openSM := s.On("node00000").StartOpenSMWith(lab.OpenSMConfig{
		Args:       []string{"--config", options},
		Partitions: "Default=0x7fff,ipoib : ALL=limited, SELF=full ;\ntenant=0x20,ipoib : ALL_CAS=full ;\n",
	})
	// The C tools ask the nodes themselves.
	settings := func() (text string) {
		for _, query := range []string{"pkeys 0,1,2", "pkeys 0,1 2", "pkeys 0,1 0", "portinfo 0,1,2 1", "portinfo 0,1 2"} {
			for line := range strings.Lines(s.On("node00000").Stock("smpquery", strings.Fields("-D "+query)...).Stdout) {
				if name, _, _ := strings.Cut(line, ":"); strings.HasPrefix(query, "pkeys") || name == "GidPrefix" || name == "Lid" || strings.HasPrefix(name, "PartEnforce") {
					text += line
				}
			}
		}
		return text
	}
	before := settings()
	if !strings.Contains(before, prefix) || !strings.Contains(before, "0x7fff 0x8020") {
		t.Fatalf("OpenSM configured:\n%s", before)
	}
	openSM.Stop()
	if log := startOurSM(t, s, "node00000"); !strings.Contains(log(), "ready state=master") {
		t.Fatal(log())
	}
	if after := settings(); after != before {
		t.Errorf("before the takeover:\n%s\nafter it:\n%s", before, after)
	}
	if groups, _ := stockTable(t, s, "MCMR"); !strings.Contains(groups, "ff12:401b:8020::ffff:ffff") {
		t.Errorf("the tenant has no IPoIB group:\n%s", groups)
	}
}
