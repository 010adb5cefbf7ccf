//go:build interop

package interop

import (
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// TestKernel has a subtest for each test of package guest. One boot serves them all.
func TestKernel(t *testing.T) {
	t.Parallel()
	const all = "^Test"
	tests := lab.BuildGuestTests(t, "./interop/guest")
	tests.Report(t, all, tests.Guest(all).Run(t))
}

// TestKernelInfiniBand has a subtest for each test of package guest/infiniband, all in one boot.
func TestKernelInfiniBand(t *testing.T) {
	t.Parallel()
	const all = "^Test"
	tests := lab.BuildGuestTests(t, "./interop/guest/infiniband")
	guest := tests.Guest(all)
	guest.InfiniBand = true
	guest.Files = append(guest.Files, lab.Madtool(t), lab.FatTree(t, 4, 2))
	guest.Files = append(guest.Files, lab.Paths(t, "ibnetdiscover", "ibstat", "ibtracert", "saquery", "smpquery")...)
	tests.Report(t, all, guest.Run(t))
}

// Two guests share a wire, and only the one that asks for it has the kernel's connection manager.
func TestKernelGuestsReachEachOther(t *testing.T) {
	t.Parallel()
	const hasCM = "; [ -d /sys/module/ib_cm ] && echo CM || echo none"
	first, second := lab.RunPair(t,
		lab.Guest{Command: "nc -l -p 7 -e echo hello" + hasCM},
		lab.Guest{Command: "until nc 192.0.2.1 7 2>/dev/null; do sleep 0.2; done" + hasCM, NoCM: true})
	if first.Stdout != "CM\n" || second.Stdout != "hello\nnone\n" {
		t.Errorf("the first guest gave %+v, and the second %+v", first, second)
	}
}
