//go:build interop

package interop

import (
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// TestKernelConnections has a subtest for each test of package connect. The
// first guest has the kernel's connection manager, and the second runs ours.
func TestKernelConnections(t *testing.T) {
	t.Parallel()
	const withCM, withoutCM = "^Test(KernelCM|Verbs)", "^TestOurCM"
	lab.Need(t, "gcc", "/usr/include/infiniband/verbs.h")
	tests := lab.BuildGuestTests(t, "./interop/guest/connect", "ibverbs")
	ours := tests.Guest(withoutCM)
	ours.NoCM = true
	first, second := lab.RunPair(t, tests.Guest(withCM), ours)
	tests.Report(t, withCM, first)
	tests.Report(t, withoutCM, second)
}
