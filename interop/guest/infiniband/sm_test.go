//go:build interop

package infiniband

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// The C tools are the witnesses, on a second adapter of the kernel.
func TestOurSMFollowsTraps(t *testing.T) {
	s := lab.StartIbsim(t, netFile)
	recording := filepath.Join(t.TempDir(), "sm.pcap")
	// With --sweep 0, only a trap starts a sweep.
	_, stop := host{s.Plug(smNode)}.serve(t, `ready (state=master)`, "sm", "--real-hardware", "--sweep", "0", "--pcap", recording)
	h := plugActive(t, s, "node00000")

	// What the SA says must be what the nodes say.
	listed := func() []string {
		return matches(`(?s)\blid\.+(\d+).*?NodeDescription\.+(\S+)`, h.output(t, "saquery", "NR"))
	}
	before := listed()
	wantSame(t, nodes, h.lids(t), before)

	var leaf, far string
	for _, line := range before {
		switch lid, name, _ := strings.Cut(line, " "); name {
		case "leaf1-1":
			leaf = lid
		case "node00007":
			far = lid
		}
	}
	s.Console(`Unlink "leaf1-1"[2]`)
	without := slices.DeleteFunc(slices.Clone(before), func(line string) bool { return line == far+" node00007" })
	eventually(t, "the SA has dropped node00007 and no other", func() bool { return slices.Equal(listed(), without) })
	s.Console(`ReLink "leaf1-1"[2]`)
	eventually(t, "node00007 is back with its LID", func() bool { return slices.Equal(listed(), before) })
	eventually(t, "node00007 says that it is active", func() bool {
		return slices.Contains(matches(`LinkState:\.+(\w+)`, h.run(t, "smpquery", "portinfo", far).Stdout), "Active")
	})
	stop()

	var traps, repressed []string
	for _, packet := range h.rows(t, "decode", recording) {
		switch {
		case packet.get("method", "source") == "Trap "+leaf:
			traps = append(traps, packet.get("tid"))
		case packet.get("method", "destination") == "TrapRepress "+leaf:
			repressed = append(repressed, packet.get("tid"))
		}
	}
	wantSame(t, 2, traps, repressed)
}

// lids returns "LID name" for each node, as ibnetdiscover finds it by directed route.
func (h host) lids(t *testing.T) (lids []string) {
	t.Helper()
	for _, end := range matches(`(?m)^\[.*# "(\S+)" lid (\d+)`, h.output(t, "ibnetdiscover")) {
		name, lid, _ := strings.Cut(end, " ")
		lids = append(lids, lid+" "+name)
	}
	slices.Sort(lids)
	return slices.Compact(lids)
}
