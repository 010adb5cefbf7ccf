//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/vendorclass"
)

// sysstatHost is the text that "ibsysstat LID host" asks for. It fills one
// MAD, since the lab gives stock tools RMPP only in the SA's class.
type sysstatHost [216]byte

func (*sysstatHost) AttrID() mad.AttrID      { return 0x11 }
func (h *sysstatHost) Size() int             { return len(h) }
func (h *sysstatHost) Put(b []byte)          { copy(b, h[:]) }
func (h *sysstatHost) Decode(b []byte) error { copy(h[:], b); return nil }
func (*sysstatHost) Fields() []wire.Field    { return nil }

func TestIbsysstatReadsAnAttributeOfOurVendorClass(t *testing.T) {
	subnet, name := simtest.Start(t, sim.Demo()), lab.UniqueName()
	if _, err := subnet.Serve(name); err != nil {
		t.Fatal(err)
	}
	want := strings.Repeat("0123456789.", 19)
	agent := subnet.Client("gpu02 mlx5_0")
	sysstat := vendorclass.Class{ID: 0x33, Version: 1, OUI: 0x001405}
	_, err := vendorclass.Serve(agent, sysstat, vendorclass.OnGet(func(_ mad.Request, host *sysstatHost) error {
		copy(host[:], want)
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	port, err := agent.Port(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	result := lab.Attach(t, name).On("gpu01 mlx5_0").Stock("ibsysstat", fmt.Sprint(port.LID), "host")
	if result.ExitCode != 0 || strings.TrimSpace(result.Stdout) != want {
		t.Errorf("ibsysstat: %+v", result)
	}
}
