//go:build interop

package interop

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

// serveChipID answers the read of the configuration space by which mstflint opens a device.
func serveChipID(w mad.Responder, r mad.Request) error {
	const attrConfigSpace, chipIDWord, quantum3, keySize = 0x0050, 0x0f010014, 0x25b, 8
	if r.Header.Attr != attrConfigSpace || r.Header.Modifier != chipIDWord {
		return mad.StatusUnsupportedAttr
	}
	return w.Reply(binary.BigEndian.AppendUint32(make([]byte, keySize), quantum3))
}

// mstflintReader returns a function that reads a register of a switch through mstflint's library, which builds the MADs.
// Debian's mstreg itself reads none over InfiniBand: its check of the firmware needs a PCI device.
func mstflintReader(t *testing.T, f *sim.Fabric, node string, lid mad.LID) func(id uint16, request []byte) []byte {
	t.Helper()
	lab.Need(t, "gcc", lab.RegisterLibrary)
	program := filepath.Join(t.TempDir(), "getreg")
	if build := lab.Run(t, lab.Command(t, "gcc", "-o", program, "testdata/getreg.c")); build.ExitCode != 0 {
		t.Fatalf("%+v", build)
	}
	transport, err := f.Attach(node)
	if err != nil {
		t.Fatal(err)
	}
	route := mad.Route{Class: registers.Class, Version: registers.Version, Methods: mad.Methods(mad.Get)}
	if _, err := madtest.NewService(t, transport, mad.Config{}).Handle(route, serveChipID); err != nil {
		t.Fatal(err)
	}
	name := lab.UniqueName()
	if _, err := f.Serve(name); err != nil {
		t.Fatal(err)
	}
	return func(id uint16, request []byte) []byte {
		result := lab.Attach(t, name).Stock(program, lab.RegisterLibrary, fmt.Sprintf("lid-%d", lid), fmt.Sprint(id), hex.EncodeToString(request))
		answer, err := hex.DecodeString(result.Stdout)
		if result.ExitCode != 0 || err != nil {
			t.Fatalf("register %#x: %v: %+v", id, err, result)
		}
		return answer
	}
}
