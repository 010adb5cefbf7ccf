package lab

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
)

func ExampleDebianPackage() {
	fmt.Println(DebianPackage("saquery"), DebianPackage("tshark"))
	// Output: infiniband-diags tshark
}

// A verdict records how a test would have ended.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Fatal(args ...any) { v.text = "fail: " + fmt.Sprint(args...) }
func (v *verdict) Skip(args ...any)  { v.text = "skip: " + fmt.Sprint(args...) }

func TestMissingPeerFailsOnlyInCI(t *testing.T) {
	reason := "no-such-peer is missing: apt-get install no-such-peer"
	if runtime.GOOS != "linux" {
		reason = "the real peers run on Linux only"
	}
	for ci, want := range map[string]string{"true": "fail: " + reason, "": "skip: " + reason} {
		t.Setenv("CI", ci)
		v := &verdict{TB: t}
		if Need(v, "no-such-peer"); v.text != want {
			t.Errorf("CI=%s: got %q, want %q", ci, v.text, want)
		}
	}
}

func TestCapacityFlags(t *testing.T) {
	got := capacityFlags("Hca\t1 \"a\"\n[1]\t\"s\"[1]\n\nSwitch 36 \"s\"\n\nCa\t2 \"b\"\n")
	if want := []string{"-N", "19", "-S", "17", "-P", "554"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
