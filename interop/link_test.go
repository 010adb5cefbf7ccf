//go:build interop

package interop

import (
	"regexp"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// firstSpine leads to spine0-0 without crossing its port 1, by which a sweep first reaches it.
const firstSpine = "0,1,4,2,3"

func wantLink(t *testing.T, s *lab.Subnet, status int, says, line string) {
	t.Helper()
	got := runMadtool(t, s, strings.Fields("link -o csv "+line)...)
	if got.ExitCode != status || !regexp.MustCompile(says).MatchString(got.Stdout+got.Stderr) {
		t.Fatalf("link %s: want status %d and %q, got %+v", line, status, says, got)
	}
}

func wantFromTool(t *testing.T, s *lab.Subnet, want, line string) string {
	t.Helper()
	words := strings.Fields(line)
	got := s.Stock(words[0], words[1:]...)
	if !regexp.MustCompile(want).MatchString(got.Stdout) {
		t.Fatalf("%s: want %q, got %+v", line, want, got)
	}
	return got.Stdout
}

// ibsim keeps the physical state that it is given, and never trains a link. So each
// change is made twice, in twin subnets, and all of the port must end up the same.
func TestLinkWritesWhatIbportstateWrites(t *testing.T) {
	ours, theirs := lab.StartIbsim(t, lab.FatTree(t, 4, 4)), lab.StartIbsim(t, lab.FatTree(t, 4, 4))
	ours.StartOpenSM()
	theirs.StartOpenSM()
	for _, c := range []struct {
		ours, theirs, phys string
		status             int
		says               string
	}{
		{"disable leaf0-0/1", "query", "LinkUp", 1, "subnet manager"},
		{"reset node00001", "query", "LinkUp", 1, "node00001 with no link"},
		{"disable spine0-0/1 leaf0-0/4", "query", "LinkUp", 1, "last uplink of leaf0-0"},
		{"disable spine0-0/1 --dry-run", "query", "LinkUp", 0, "1 of 2 uplinks of leaf0-0"},
		{"enable spine0-0/1", "on", "LinkUp", 0, ",LinkUp,4x SDR,false,"},
		{"disable spine0-0/1", "disable", "Disabled", 0, ",Disabled,"},
		{"disable leaf0-0/4", "query", "Disabled", 1, "last uplink of leaf0-0"},
		{"enable spine0-0/1 --wait 100ms", "enable", "Polling", 3, "has no link"},
		{"reset spine0-0/1", "query", "Polling", 1, "behind it is not known"},
		{"reset spine0-0/1 --force --wait 100ms", "reset", "Polling", 3, "has no link"},
		{"set spine0-0/1 --width 1x --force --wait 100ms", "width 1", "Polling", 3, "has no link"},
	} {
		wantLink(t, ours, c.status, c.says, c.ours+" --timeout 50ms")
		wantFromTool(t, theirs, "PortInfo", "ibportstate -D "+firstSpine+" 1 "+c.theirs)
		wantFromTool(t, ours, ` 1\[ *\] ==\(.*/ *`+c.phys, "iblinkinfo -t 50 -n 0 -D "+firstSpine)
		// ibportstate makes up the LIDs of a port that has none.
		query, lids := "smpquery -D portinfo "+firstSpine+" 1", regexp.MustCompile(`(?m)^(SM)?Lid:.*`)
		got, want := wantFromTool(t, ours, `(?m)^Lid:\.+0$`, query), wantFromTool(t, theirs, c.phys, query)
		if lids.ReplaceAllString(got, "") != lids.ReplaceAllString(want, "") {
			t.Fatalf("link %s left\n%s\nand ibportstate %s left\n%s", c.ours, got, c.theirs, want)
		}
	}
}

// Our simulator takes links down and trains them, and OpenSM must then bring them back.
func TestLinksComeBackUnderOpenSM(t *testing.T) {
	s, _ := startMadtoolSim(t, lab.FatTree(t, 4, 4), "--no-sm")
	s.StartOpenSM()
	before := wantFromTool(t, s, "Active", "iblinkinfo")
	wantLink(t, s, 0, ",Down,Disabled,", "disable spine0-0/1")
	wantFromTool(t, s, `PhysLinkState:\.+Disabled`, "ibportstate -D "+firstSpine+" 1 query")
	wantFromTool(t, s, ` 3\[ *\] ==\( *Down/ *Polling`, "iblinkinfo -D 0,1")
	wantLink(t, s, 0, ",Active,LinkUp,", "enable spine0-0/1")
	wantLink(t, s, 0, ",Active,LinkUp,", "reset spine0-0/1")
	wantFromTool(t, s, "Disabled", "ibportstate -D 0,1 2 disable")
	wantLink(t, s, 1, "These are disabled: leaf0-0/2", "enable node00001")
	wantLink(t, s, 0, "Disabled,Active,LinkUp,", "enable leaf0-0/2")
	if after := wantFromTool(t, s, "Active", "iblinkinfo"); after != before {
		t.Errorf("the links were\n%s\nand are\n%s", before, after)
	}
	wantLink(t, s, 0, ",Active,LinkUp,1x", "set spine0-0/1 --width 1x")
	wantFromTool(t, s, `LinkWidthActive:\.+1X`, "ibportstate -D "+firstSpine+" 1 query")
}

func TestLinkSetSaysThatOpenSMLiftsALimit(t *testing.T) {
	_, s, _ := serveDemoUnderOpenSM(t)
	wantLink(t, s, 3, "the subnet manager may force its own", "set leaf01/7 --speed HDR")
	wantFromTool(t, s, `LinkSpeedExtActive:\.+53.125`, "ibportstate -D 0,1 7 query")
}
