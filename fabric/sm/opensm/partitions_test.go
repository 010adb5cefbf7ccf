package opensm_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// checkWarnings wants one warning for each of want, which begins with it.
func checkWarnings(t *testing.T, got []error, want ...string) {
	t.Helper()
	ok := len(got) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.HasPrefix(got[i].Error(), want[i])
	}
	if !ok {
		t.Errorf("warnings:\n%v\nwant %q", errors.Join(got...), want)
	}
}

func keysOf(p *opensm.Partitions, nodeType wire.NodeType, guid mad.GUID, isManager bool) string {
	port := &snapshot.Port{GUID: guid, Node: &snapshot.Node{Info: wire.NodeInfo{NodeType: nodeType}}}
	return fmt.Sprintf("%#04x", p.PKeys(port, isManager))
}

// The interop test shows that OpenSM makes the same of this file.
func TestPartitionSample(t *testing.T) {
	clean := sample(t, "partitions.conf")
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n")} {
		p, warnings, err := opensm.ReadPartitions(strings.NewReader(text), "f")
		if err != nil {
			t.Fatal(err)
		}
		checkWarnings(t, warnings, "f:3: sl=3 needs QoS", "f:9: the IP group ff18:601b:8101::16 is left out", "f:10: the IP group ff12:401b::2 is left out", `f:15: the membership "Full"`, `f:16: the flag "colour"`)
		for guid, want := range map[mad.GUID]string{
			0x100001: "[0xffff 0x0200 0x8001 0x0020]",
			0x100003: "[0x8101 0x0200 0x8020 0xffff]",
			0x100005: "[0x8101 0x0200 0x0020 0x7fff]",
			0x100007: "[0xffff 0x0200 0x8101 0x0020]",
			0x100009: "[0x8101 0x0200 0x0020 0xffff]",
			0x10000d: "[0xffff 0x0200 0x0001 0x0020 0x0040]",
			0x10000f: "[0xffff 0x0200 0x8008 0x0020]",
		} {
			if got := keysOf(p, wire.NodeCA, guid, guid == 0x100001); got != want {
				t.Errorf("%v has %s, want %s", guid, got, want)
			}
		}
		if got, want := keysOf(p, wire.NodeSwitch, 0x200000, false), "[0xffff 0x8200 0x8002]"; got != want {
			t.Errorf("a switch has %s, want %s", got, want)
		}
		p.AllowBoth = true
		if got, want := keysOf(p, wire.NodeCA, 0x10000b, false), "[0xffff 0x0200 0x0001 0x0020 0x0040 0x8040 0x7fff]"; got != want {
			t.Errorf("with both keys allowed, a host has %s, want %s", got, want)
		}
		var groups []string
		for _, g := range p.Groups() {
			groups = append(groups, fmt.Sprintf("%v %#04x q%#x mtu%d rate%d sl%d class%d flow%d hops%d", g.MGID, g.PKey, g.QKey, g.MTU, g.Rate, g.SL, g.TrafficClass, g.FlowLabel, g.HopLimit))
		}
		if diff := cmp.Diff([]string{
			"ff12:401b:ffff::ffff:ffff 0xffff q0xb1b mtu4 rate6 sl0 class0 flow0 hops0",
			"ff12:401b:8020::ffff:ffff 0x8020 q0x1234 mtu5 rate3 sl0 class4 flow9 hops0",
			"ff12:401b:8101::ffff:ffff 0x8101 q0xb1b mtu4 rate3 sl0 class0 flow0 hops0",
			"ff15:401b:8101::ffff:ffff 0x8101 q0xb1b mtu4 rate3 sl0 class0 flow0 hops255",
			"ff12:601b:8101::16 0x8101 q0xb1b mtu4 rate3 sl1 class0 flow0 hops0",
			"ff15:601b:8101::16 0x8101 q0xb1b mtu4 rate3 sl1 class0 flow0 hops255",
			"ff12::7 0x8101 q0x7 mtu2 rate2 sl0 class2 flow0 hops0",
			"ff12:401b:8002::ffff:ffff 0x8002 q0xb1b mtu4 rate3 sl0 class0 flow0 hops0",
		}, groups); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPartitionRules(t *testing.T) {
	for _, c := range []struct {
		text, want string
		warnings   []string
	}{
		{"a=1 : 9=full ;", "[0x7fff 0x8001]", nil},
		{"a=1,\n ipoib\n : 9\n;;", "[0x7fff 0x0001]", nil},
		{"Default : ALL=full ;", "[0xffff]", nil},
		{"a=1 : 9=full, ALL ;", "[0x7fff 0x0001]", nil},
		{"a=1,indx0 : 9 ; b=2,indx0 : ALL ;", "[0x0002 0x0001 0x7fff]", nil},
		{"a=1,indx0 : 9 ; b=2,indx0 : ALL ; b : 9 ;", "[0x7fff 0x0001 0x0002]", nil},
		{"a=1 : ALL=full", "[0x7fff 0x8001]", []string{"f:1: the last rule has no semicolon"}},
		{"a=1 : ALL= ;", "[0x7fff 0x8001]", []string{"f:1: the empty membership"}},
		{"a=0x10001 : ALL ;", "[0x7fff 0x0001]", []string{"f:1: the P_Key 0x10001 has more"}},
		{"a : ALL ;\nb=1 : 9=full ;", "[0x7fff 0x8001]", []string{"f:2: the P_Key 0x0001 was also given to the rule of line 1"}},
		{"a=1 : mgid=fe80::1\n9 ;", "[0x7fff 0x0001]", []string{`f:1: the group "fe80::1" is left out`}},
		{"a=1 : mgid=ff12::1, ALL=full ;", "[0x7fff]", []string{`f:1: "ALL" is no flag of a group`}},
	} {
		p, warnings, err := opensm.ReadPartitions(strings.NewReader(c.text), "f")
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
			continue
		}
		checkWarnings(t, warnings, c.warnings...)
		if got := keysOf(p, wire.NodeCA, 9, false); got != c.want {
			t.Errorf("%q gives %s, want %s", c.text, got, c.want)
		}
	}
}

func TestManagerStaysAFullMember(t *testing.T) {
	p, _, err := opensm.ReadPartitions(strings.NewReader("Default=0x7fff : ALL=limited ;"), "f")
	if err != nil {
		t.Fatal(err)
	}
	if got := keysOf(p, wire.NodeCA, 9, true); got != "[0xffff]" {
		t.Errorf("the manager has %s, so limited members cannot reach the SA", got)
	}
}

func TestBadPartitionFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                   "f: malformed: it has no rule",
		"a=1 : ALL ;\nstray":          `f:2: malformed: the rule "stray" has no colon`,
		"stray\n\na=1 : ALL ;":        `f:1: malformed: the rule "stray" has no colon`,
		"a=1 ALL ;":                   "f:1: malformed: the rule",
		"a=1 : ALL=full\nb=2 : ALL ;": "f:2: malformed: \"b=2 : ALL\" is no member",
		"a=zz : ALL ;":                `f:1: malformed: the P_Key "zz"`,
		"a=1 :\n0x2c9g ;":             `f:2: malformed: "0x2c9g" is no member`,
		"a=1 : 0 ;":                   `f:1: malformed: "0" is no member`,
		"a=1 : 0002:c903:0000:0001 ;": "without colons",
		"a=1,ipoib,mtu=4096 : ALL ;":  `f:1: malformed: mtu is "4096", want a code`,
		"a=1,ipoib,rate=100 : ALL ;":  `f:1: malformed: rate is "100"`,
		"a:;\n=x:":                    "f:2: malformed: the P_Key",
		strings.Repeat(":;", 0x7fff):  "f:1: malformed: no P_Key is left",
	} {
		if _, _, err := opensm.ReadPartitions(strings.NewReader(text), "f"); !errors.Is(err, opensm.ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %s", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	huge := strings.Repeat("\n", 16<<20+1)
	_, _, partitionErr := opensm.ReadPartitions(strings.NewReader(huge), "f")
	_, _, optionErr := opensm.ReadOptions(strings.NewReader(huge[:1<<20+1]), "f")
	_, _, lidErr := opensm.ReadLIDs(strings.NewReader(huge), "f")
	for _, err := range []error{partitionErr, optionErr, lidErr} {
		if !errors.Is(err, opensm.ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
	_, warnings, _ := opensm.ReadPartitions(strings.NewReader(strings.Repeat("a,odd : ALL ;\n", 80)), "f")
	checkWarnings(t, warnings[min(len(warnings), 49):], "f:50: the flag", "f: 30 more warnings")
}
