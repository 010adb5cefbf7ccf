//go:build interop

package interop

import (
	"regexp"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

func TestLinkAgreesWithIbportstateAndIblinkinfo(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 4))
	s.StartOpenSM()
	// Port 3 of the first leaf is the uplink by which a sweep first reaches port 1 of its spine.
	const spine = "0,1,4,2,3"
	link := func(status int, says string, args ...string) {
		t.Helper()
		got := runMadtool(t, s, append([]string{"link", "--wait=10s", "-o", "csv"}, args...)...)
		if got.ExitCode != status || !regexp.MustCompile(says).MatchString(got.Stdout+got.Stderr) {
			t.Fatalf("link %v: want status %d and %q, got %+v", args, status, says, got)
		}
	}
	shows := func(want, tool string, args ...string) {
		t.Helper()
		if got := s.Stock(tool, args...); !regexp.MustCompile(want).MatchString(got.Stdout) {
			t.Fatalf("%s %v: want %q, got %+v", tool, args, want, got)
		}
	}
	portInfo := func() string { return s.Stock("smpquery", "-D", "portinfo", spine, "1").Stdout }
	shows(`spine0-0`, "smpquery", "-D", "nodedesc", spine)
	before, cabling := portInfo(), s.Stock("iblinkinfo").Stdout

	link(1, "subnet manager", "disable", "leaf0-0/1")
	link(1, "node00001 with no link", "reset", "node00001")
	link(1, "last uplink of leaf1-1", "disable", "leaf1-1/3", "spine1-1/2")
	link(0, "1 of 2 uplinks of leaf0-0", "disable", "spine0-0/1", "--dry-run")
	if got := s.Stock("iblinkinfo").Stdout; got != cabling || !strings.Contains(got, "Active") {
		t.Fatalf("a refusal or a dry run changed the links:\n%s", got)
	}

	link(0, ",Down,Disabled,", "disable", "spine0-0/1")
	shows(`PhysLinkState:\.+Disabled`, "ibportstate", "-D", spine, "1", "query")
	shows(` 1\[ *\] ==\( *Down/ *Disabled`, "iblinkinfo")
	link(1, "last uplink of leaf0-0", "disable", "leaf0-0/4")
	link(0, ",Active,LinkUp,", "enable", "spine0-0/1")
	shows(`LinkState:\.+Active`, "ibportstate", "-D", spine, "1", "query")
	link(0, ",Active,LinkUp,", "reset", "spine0-0/1")
	if after := portInfo(); after != before || !strings.Contains(after, "HoqLife") {
		t.Errorf("PortInfo was\n%s\nand is\n%s", before, after)
	}

	// What ibportstate took out, we put back.
	s.Stock("ibportstate", "-D", "0,1", "2", "disable")
	link(1, "These are disabled: leaf0-0/2", "enable", "node00001")
	link(0, "Disabled,Active,LinkUp,", "enable", "leaf0-0/2")
	if got := s.Stock("iblinkinfo").Stdout; got != cabling {
		t.Errorf("the links were\n%s\nand are\n%s", cabling, got)
	}

	link(0, ",Active,LinkUp,1x", "set", "spine0-0/1", "--width", "1x")
	shows(`LinkWidthEnabled:\.+1X\n`, "ibportstate", "-D", spine, "1", "query")
}
