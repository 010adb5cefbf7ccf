package opensm_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/sa"
)

func TestDefaultOptionsAreQuiet(t *testing.T) {
	got, warnings, err := opensm.ReadOptions(strings.NewReader(sample(t, "opensm.conf")), "f")
	if err != nil {
		t.Fatal(err)
	}
	checkWarnings(t, warnings, "f: not honoured: force_link_speed, force_link_speed_ext, force_link_width, fdr10;")
	want := opensm.Options{PartitionFile: opensm.DefaultPartitionFile, Config: sm.Config{
		Prefix: mad.DefaultGIDPrefix, SMKey: 1, SA: sa.ServerConfig{SMKey: 1}, SweepInterval: 10 * time.Second, TakeoverAfter: 40 * time.Second,
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEditedOptions(t *testing.T) {
	const text = `sm_priority 3
guid 0x0002c90300000001
m_key 0x11 # a comment
sm_key 0x22
sa_key	51
subnet_prefix 0xfec0000000000001
sweep_interval 0
sminfo_polling_timeout 500
polling_retry_number 3
partition_config_file "/site/my partitions"
max_wire_smps 8
transaction_timeout 300
transaction_retries 0
qos TRUE
lmc 2
packet_life_time 18
head_of_queue_lifetime 0x14
virt_enabled 2
force_link_speed 0
sm_priority 14
`
	got, warnings, err := opensm.ReadOptions(strings.NewReader(text), "f")
	if err != nil {
		t.Fatal(err)
	}
	checkWarnings(t, warnings, "f:1: sm_priority is replaced by line 20", "f:14: qos is not honoured: every path has SL 0", "f:15: lmc is not",
		"f:17: head_of_queue_lifetime is not honoured", "f:18: virt_enabled is not honoured")
	want := opensm.Options{Port: 0x0002c90300000001, PartitionFile: "/site/my partitions", Timeout: 300 * time.Millisecond, Tries: 1, Config: sm.Config{
		Priority: 14, MKey: 0x11, SMKey: 0x22, SA: sa.ServerConfig{SMKey: 51}, Prefix: 0xfec0000000000001,
		SweepInterval: -1, TakeoverAfter: 1500 * time.Millisecond, Window: 8,
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// Whatever stands beside a name may be a key. A changed value is also never passed over in silence.
func TestEveryChangeIsHonouredOrNamedButNeverShown(t *testing.T) {
	for line := range strings.Lines(sample(t, "opensm.conf")) {
		name, _, _ := strings.Cut(line, " ")
		if name == "#" {
			continue
		}
		for _, form := range []string{"%s 0x5ec2e7", "%s 0x5ec2e7zz", "%s=0x5ec2e7", "%s0x5ec2e7 1", "%s 1 sm_key 0x5ec2e7", "%s\n0x5ec2e7"} {
			text := fmt.Sprintf(form, name)
			o, warnings, err := opensm.ReadOptions(strings.NewReader(text), "f")
			said := fmt.Sprint(err, warnings)
			if strings.Contains(said, "5ec2e7") || strings.Contains(said, fmt.Sprint(0x5ec2e7)) {
				t.Errorf("%q: %s", text, said)
			}
			if err == nil && !strings.Contains(said, name) && cmp.Equal(o, opensm.Options{}) {
				t.Errorf("%q is ignored in silence", text)
			}
		}
	}
}

func TestRefusedOptions(t *testing.T) {
	for _, c := range []struct {
		text, place string
		want        error
	}{
		{"\nsm_priority 16", "f:2: ", opensm.ErrMalformed},
		{"sm_priority", "f:1: ", opensm.ErrMalformed},
		{"sm_priority=3", "f:1: ", opensm.ErrMalformed},
		{"sweep_interval -1", "f:1: ", opensm.ErrMalformed},
		{"routing_engine ftre", "f:1: ", opensm.ErrMalformed},
		{"sm_inactive TRUE", "f:1: ", opensm.ErrUnsafe},
		{"m_key_per_port TRUE", "f:1: ", opensm.ErrUnsafe},
		{"m_key_protection_level 2\nm_key 5", "f:1: ", opensm.ErrUnsafe},
		{"routing_engine torus-2QoS,no_fallback", "f:1: ", opensm.ErrUnsafe},
	} {
		if _, _, err := opensm.ReadOptions(strings.NewReader(c.text), "f"); !errors.Is(err, c.want) || !strings.HasPrefix(err.Error(), c.place) {
			t.Errorf("%q: %v, want %s%v", c.text, err, c.place, c.want)
		}
	}
}

func TestEnginesAreTriedInTurn(t *testing.T) {
	var ring strings.Builder
	for i := range 5 {
		fmt.Fprintf(&ring, "Hca 1 \"h%d\"\n[1] \"s%[1]d\"[1]\n\nSwitch 4 \"s%[1]d\"\n[1] \"h%[1]d\"[1]\n[2] \"s%d\"[3]\n[3] \"s%d\"[2]\n\n", i, (i+1)%5, (i+4)%5)
	}
	topology, err := fabric.Read(strings.NewReader(ring.String()), "ring")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		list, want string
		routes     bool
		warnings   []string
	}{
		{"ftree", "fattree,auto", true, nil},
		{"ftree,no_fallback", "fattree", false, nil},
		{"ar_updn, ftree,updn,no_fallback", "fattree,updown", true, []string{"f:1: routing_engine ar_updn is not honoured"}},
	} {
		o, warnings, err := opensm.ReadOptions(strings.NewReader("routing_engine "+c.list), "f")
		if err != nil {
			t.Fatal(err)
		}
		checkWarnings(t, warnings, c.warnings...)
		if _, err = o.Config.Routing.(routing.Mender).Mend(t.Context(), topology.Snapshot()); c.routes != (err == nil) {
			t.Errorf("%s: mending a ring: %v", c.list, err)
		}
		_, err = o.Config.Routing.Route(t.Context(), topology.Snapshot())
		if got := fmt.Sprint(o.Config.Routing); got != c.want || c.routes != (err == nil) {
			t.Errorf("%s: engines %s, want %s; on a ring: %v", c.list, got, c.want, err)
		}
	}
}
