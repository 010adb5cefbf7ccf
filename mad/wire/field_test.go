package wire_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad/wire"
)

func field(a wire.Attribute, name string) wire.Field {
	return a.Fields()[slices.IndexFunc(a.Fields(), func(f wire.Field) bool { return f.Name == name })]
}

func TestParseInvertsAppendText(t *testing.T) {
	eachRandom(t, func(t *testing.T, d wire.Descriptor, raw []byte) {
		fields, rebuilt := d.New().Fields(), bytes.Repeat([]byte{0xff}, d.Size)
		for _, f := range fields {
			if err := f.Parse(rebuilt, string(f.AppendText(nil, raw))); err != nil {
				t.Fatal(err)
			}
		}
		for _, f := range elements(fields) {
			text := f.AppendText(nil, rebuilt)
			if f.Compare(raw, rebuilt) != 0 {
				t.Fatalf("%s: %q came back as %q", f.Name, f.AppendText(nil, raw), text)
			}
			if f.Kind() != wire.KindString && !json.Valid(text) {
				t.Fatalf("%s: %q is not JSON", f.Name, text)
			}
		}
	})
}

func TestParse(t *testing.T) {
	path, node, port := new(wire.PathRecord), new(wire.NodeRecord), new(wire.PortInfo)
	for _, c := range []struct {
		of         wire.Attribute
		name, want string
		inputs     []string
	}{
		{path, "slid", "16", []string{"16", "0x10", "0X10", "020", " 16 "}},
		{path, "mtu", "2048", []string{"2048", "4"}},
		{path, "rate", "100 Gb/s", []string{"100", "100G", "100gbps", "100 Gb/s", "4x EDR", "0x10"}},
		{path, "rate", "10 Gb/s", []string{"10"}},
		{path, "pkey", "0x0001", []string{"1"}},
		{path, "reversible", "true", []string{"1", "TRUE"}},
		{path, "sgid", "fe80::1", []string{"FE80:0::0001"}},
		{node, "node_type", "Switch", []string{"sWITCH", "2"}},
		{node, "node_guid", "0x0002090300001234", []string{"0x2090300001234", "0002090300001234", "0002:0903:0000:1234"}},
		{node, "description", " \"a\xff ", []string{" \"a\xff "}},
		{port, "state", "Active", []string{"active", "4"}},
		{port, "link_width_active", "4x", []string{"4", "4X", "0x2"}},
		{port, "link_width_enabled", "1x|4x", []string{"4x|1x", "0x3"}},
		{new(wire.ServiceRecord), "data32", "1,2,0,0", []string{"1, 2"}},
		{new(wire.MCMemberRecord), "join_state", "Full|SendOnlyFull", []string{"9", "full|sendonlyfull"}},
	} {
		for _, input := range c.inputs {
			f, b := field(c.of, c.name), bytes.Repeat([]byte{0xff}, c.of.Size())
			if err := f.Parse(b, input); err != nil || string(f.AppendText(nil, b)) != c.want {
				t.Errorf("%s=%q: got %q, %v; want %q", c.name, input, f.AppendText(nil, b), err, c.want)
			}
		}
	}
}

func TestParseErrorSaysWhatIsValid(t *testing.T) {
	path, service := new(wire.PathRecord), new(wire.ServiceRecord)
	for _, c := range []struct {
		of                wire.Attribute
		name, input, want string
	}{
		{path, "sl", "16", `sl: got "16", want a number from 0 to 15`},
		{path, "slid", "-1", "0 to 65535"},
		{path, "slid", "", "0 to 65535"},
		{path, "mtu", "1500", "256, 512, 1024, 2048, 4096"},
		{path, "rate", "16", "100 Gb/s"},
		{path, "rate", "100 gallons", "100 Gb/s"},
		{path, "dgid", "10.0.0.1", "IPv6"},
		{path, "reversible", "2", "true or false"},
		{new(wire.NodeRecord), "node_type", "hub", "CA, Switch, Router"},
		{service, "name", strings.Repeat("a", 65), "at most 64 bytes"},
		{service, "data64", "1,2,3", "at most 2"},
		{service, "data32", "1,x", `got "x"`},
		{service, "key", "0x12", "key: want 32 hexadecimal digits"},
		{new(wire.PortInfo), "m_key", "0x12z", "m_key: want a number"},
	} {
		b := encode(c.of)
		err := field(c.of, c.name).Parse(b, c.input)
		if !strings.Contains(fmt.Sprint(err), c.want) || !bytes.Equal(b, encode(c.of)) {
			t.Errorf("%s=%q: got %v and %x, want %q and no change", c.name, c.input, err, b, c.want)
		}
	}
}

func TestEveryKeyIsSecret(t *testing.T) {
	for _, d := range wire.All() {
		for _, f := range d.New().Fields() {
			if want := f.Name == "key" || strings.HasSuffix(f.Name, "_key"); f.Secret != want {
				t.Errorf("%s.%s: Secret is %v", d.Name, f.Name, f.Secret)
			}
		}
	}
}

func TestCompareOrdersByMeaning(t *testing.T) {
	for name, pair := range map[string][2]wire.Attribute{
		"rate":              {&wire.PathRecord{Rate: wire.Rate50G}, &wire.PathRecord{Rate: wire.Rate100G}},
		"slid":              {&wire.PathRecord{SLID: 9}, &wire.PathRecord{SLID: 256}},
		"sgid":              {&wire.PathRecord{SGID: gidA}, &wire.PathRecord{SGID: gidB}},
		"link_width_active": {&wire.PortInfo{LinkWidthActive: wire.Width2x}, &wire.PortInfo{LinkWidthActive: wire.Width4x}},
		"ports":             {&wire.LinearFT{Ports: [64]uint8{63: 1}}, &wire.LinearFT{Ports: [64]uint8{63: 254}}},
	} {
		f, low, high := field(pair[0], name), encode(pair[0]), encode(pair[1])
		if f.Compare(low, high) != -1 || f.Compare(high, low) != 1 {
			t.Errorf("%s: %s is not below %s", name, f.AppendText(nil, low), f.AppendText(nil, high))
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	text := make([]byte, 0, 1024)
	for _, d := range wire.All() {
		a, b := d.New(), bytes.Repeat([]byte{3}, d.Size)
		if n := testing.AllocsPerRun(5, func() {
			if err := a.Decode(b); err != nil {
				t.Fatal(err)
			}
			a.Put(b)
			for _, f := range a.Fields() {
				text = f.AppendText(text[:0], b)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", d.Name, n)
		}
	}
	if n := testing.AllocsPerRun(5, func() { wire.Where(wire.Path.SLID.Is(1), wire.Path.MTU.Above(wire.MTU512)) }); n != 0 {
		t.Errorf("Where: %v allocations", n)
	}
}
