//go:build interop

package infiniband

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// startOurSM runs madtool sm until stop is called, and returns once it is master.
func (h host) startOurSM(t *testing.T, args ...string) (stop func()) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer file.Close()
	log := func() string {
		text, err := os.ReadFile(file.Name())
		must(t, err)
		return string(text)
	}
	cmd := lab.Command(t, "madtool", append([]string{"-C", h.Name, "sm", "--real-hardware"}, args...)...)
	cmd.Stderr = file
	must(t, cmd.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("madtool sm:\n%s", log())
		}
	})
	eventually(t, "madtool sm is master", func() bool { return strings.Contains(log(), "ready state=master") })
	return func() {
		t.Helper()
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		must(t, cmd.Wait())
	}
}

// The C tools are the witnesses, on a second adapter of the kernel.
func TestOurSMFollowsTraps(t *testing.T) {
	s := lab.StartIbsim(t, netFile)
	recording := filepath.Join(t.TempDir(), "sm.pcap")
	stop := host{s.Plug(smNode)}.startOurSM(t, "--sweep", "0", "--pcap", recording) // only a trap starts a sweep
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
	wantSame(t, 1, []string{"Active"}, matches(`(?m)^LinkState:\.+(\w+)`, h.output(t, "smpquery", "portinfo", far)))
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
