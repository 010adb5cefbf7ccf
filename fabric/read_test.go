package fabric_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t *testing.T, text string) *fabric.Topology {
	t.Helper()
	topology, err := fabric.Read(strings.NewReader(text), "test")
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func nodesOf(t *fabric.Topology) (lines []string) {
	for _, n := range t.Nodes {
		line := fmt.Sprintf("%v %x %q ports %d system %x device %x:%x",
			n.Type, uint64(n.GUID), n.Description, n.NumPorts(), uint64(n.SystemImageGUID), n.VendorID, n.DeviceID)
		if n.EnhancedPort0 {
			line += " enhanced"
		}
		lines = append(lines, line)
	}
	return lines
}

// endsOf describes every cabled port by what all forms of file can tell.
func endsOf(t *fabric.Topology) (lines []string) {
	for a, b := range t.Links() {
		for _, p := range []*fabric.Port{a, b} {
			lines = append(lines, fmt.Sprintf("%q[%d] %x lid %d %v to %q[%d]",
				p.Node.Description, p.Number, uint64(p.GUID), p.EndPort().LID, p.Rate, p.Peer.Node.Description, p.Peer.Number))
		}
	}
	slices.Sort(lines)
	return lines
}

func replacing(pattern, with string) func(string) string {
	return func(s string) string { return regexp.MustCompile(pattern).ReplaceAllString(s, with) }
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
	return func(s string) string {
		encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(s)
		return encoded
	}
}

// savings are the ways in which a file changes on its way to us.
var savings = map[string]func(string) string{
	"CRLF":               replacing("\n", "\r\n"),
	"CR":                 replacing("\n", "\r"),
	"CRCRLF":             replacing("\n", "\r\r\n"),
	"double spaced":      replacing("\n", "\n\n"),
	"no blank lines":     replacing("\n+", "\n"),
	"no last newline":    strings.TrimSpace,
	"indented, padded":   replacing("\n", "  \n   "),
	"tabs lost":          replacing("\t", ""),
	"tabs as spaces":     replacing("\t", "    "),
	"tabs as hard space": replacing("\t", "\u00a0"),
	"coloured":           replacing("(?m)^.+$", "\x1b[32m${0}\x1b[0m"),
	"BOM":                replacing("^", "\ufeff"),
	"UTF-16LE":           utf16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE":           utf16(unicode.BigEndian, unicode.UseBOM),
	"terminal": func(s string) string {
		return "Last login: Mon Mar  3 09:00:00 2025\nCaution: do not \"reboot\" this\nSwitch maintenance on Friday\n" +
			"0 updates can be applied\n[09:00:01] switch01:~$ sudo -i\n[root@ca1 ~]# show\n\x1b[?2004l" + s +
			"switch01:~# \n[1]+  Done   sleep 1\n[root@ca1 ~]# exit\n"
	},
}

func TestReadDiscovered(t *testing.T) {
	topology := read(t, fixture(t, "small.topo"))
	equal(t, nodesOf(topology), []string{
		`Switch 2c90300000100 "leaf #1" ports 254 system 2c90300000001 device 2c9:d2f2 enhanced`,
		`Switch 2c90300000200 "spine" ports 8 system 2c90300000200 device 2c9:d2f0`,
		`CA 2c90300000a00 "gpu01 mlx5_0" ports 2 system 2c90300000a00 device 2c9:1021`,
		`Router 2c90300000b00 "gateway" ports 1 system 2c90300000b00 device 2c9:1021`,
	})
	equal(t, endsOf(topology), []string{
		`"gateway"[1] 2c90300000b77 lid 3 12x QDR to "spine"[3]`,
		`"gpu01 mlx5_0"[1] 2c90300000a01 lid 4 4x NDR to "leaf #1"[1]`,
		`"gpu01 mlx5_0"[2] 2c90300000a02 lid 8 4x XDR to "spine"[2]`,
		`"leaf #1"[1] 2c90300000100 lid 1 4x NDR to "gpu01 mlx5_0"[1]`,
		`"leaf #1"[254] 2c90300000100 lid 1 4x FDR10 to "spine"[7]`,
		`"spine"[2] 2c90300000200 lid 2 4x XDR to "gpu01 mlx5_0"[2]`,
		`"spine"[3] 2c90300000200 lid 2 12x QDR to "gateway"[1]`,
		`"spine"[7] 2c90300000200 lid 2 1x FDR10 to "leaf #1"[254]`,
	})
	if want := topology.Nodes[2].Port(2); topology.Origin != want || want.LMC != 2 {
		t.Errorf("origin is %v, want %v; its LMC is %d, want 2", topology.Origin, want, want.LMC)
	}
	for _, space := range []string{" ", "\u00a0"} {
		equal(t, endsOf(read(t, strings.ReplaceAll(fixture(t, "small.ports"), "' - '", "'"+space+"-"+space+"'"))), endsOf(topology))
	}
}

func TestReadAsSaved(t *testing.T) {
	plain := fixture(t, "small.topo")
	grouped := replacing(`\[254\]`, "[254][ext 9]")(replacing(`(?m)^(s.*guid=.*)$`, "$1\t# Chassis 1")(plain))
	forms := []struct{ name, text, like string }{
		{"plain", plain, plain},
		{"full", replacing(`(?m)(x[A-Z]DR\d*)$`, "$1 s=1 w=2 v=4")(plain), plain},
		{"grouped", "Chassis 1 (guid 0x2c90300000001)\nHostname: big\n\n# Spine Nodes\nNon-Chassis Nodes\n" + grouped, plain},
		{"GUID lines removed", replacing(`(?m)^(switch|ca|rt)guid.*\n`, "")(plain), plain},
		{"ports", fixture(t, "small.ports"), fixture(t, "small.ports")},
	}
	for _, form := range forms {
		want := read(t, form.like)
		for name, save := range savings {
			t.Run(form.name+"/"+name, func(t *testing.T) {
				got := read(t, save(form.text))
				equal(t, nodesOf(got), nodesOf(want))
				equal(t, endsOf(got), endsOf(want))
			})
		}
	}
}

func TestReadKeepsDescriptions(t *testing.T) {
	descriptions := []string{
		"", " edges ", strings.Repeat("0123456789abcdef", 4), `say "hi"`, `"`, `it's`, "a # b", "\xff\xfe caf\xe9",
		`x" lid 9 1xSDR "`, "a' - 'b", `"S-0002c90300000100"[3]`, "w=1 lid 7", `back\`,
	}
	for _, file := range []string{"small.topo", "small.ports"} {
		for _, old := range []string{"spine", "gateway"} {
			for _, description := range descriptions {
				want := read(t, fixture(t, file))
				port, err := want.Find(old)
				if err != nil {
					t.Fatal(err)
				}
				port.Node.Description = description
				equal(t, endsOf(read(t, strings.ReplaceAll(fixture(t, file), old, description))), endsOf(want))
			}
		}
	}
}

func TestReadClearsImpossibleLIDs(t *testing.T) {
	for _, lid := range []string{"0", "49152", "65535"} {
		for _, text := range []string{
			replacing(`lid \d+`, "lid "+lid)(fixture(t, "small.topo")),
			replacing(`(SW|CA|RT) +\d+`, "$1 "+lid)(fixture(t, "small.ports")),
		} {
			var lids []mad.LID
			for p := range read(t, text).EndPorts() {
				lids = append(lids, p.LID)
			}
			equal(t, lids, make([]mad.LID, 5))
		}
	}
}

func TestReadKeepsUnknownRatesUnknown(t *testing.T) {
	for text, want := range map[string]wire.LinkRate{"4x???": {Width: wire.Width4x}, "??EDR": {Speed: wire.EDR}, "?????": {}} {
		equal(t, read(t, "Switch 2 \"s\"\n[1] \"s\"[2] # \"s\" lid 1 "+text).Nodes[0].Port(1).Rate, want)
	}
}

func TestReadNetFile(t *testing.T) {
	topology := read(t, `
Switch 8 "s1"
[1] "h1" # to the lid of rack 2
[2] "h2"[2] w=3 s=7 e=6
[3] "s2"[3] # 2xHDR
Hca 2 "h1" # first host
width=31
Hca 2 "h2"
[2] "s1"[2] s=3 e=3
switchguid=0x100001
Switch 4 "s2" # top lid 9
Switch 4 "s3"
`)
	equal(t, nodesOf(topology), []string{
		`Switch 200000 "s1" ports 8 system 200000 device 0:0`,
		`CA 400000 "first host" ports 2 system 400000 device 0:0`, // moved out of the way of s2
		`CA 100003 "h2" ports 2 system 100003 device 0:0`,
		`Switch 100001 "top" ports 4 system 100001 device 0:0`,
		`Switch 100002 "s3" ports 4 system 100002 device 0:0`,
	})
	equal(t, endsOf(topology), []string{
		`"first host"[1] 400001 lid 0 4x SDR to "s1"[1]`,
		`"h2"[2] 100005 lid 0 4x EDR to "s1"[2]`,
		`"s1"[1] 200000 lid 0 4x SDR to "first host"[1]`,
		`"s1"[2] 200000 lid 0 4x EDR to "h2"[2]`,
		`"s1"[3] 200000 lid 0 2x HDR to "top"[3]`,
		`"top"[3] 100001 lid 9 2x HDR to "s1"[3]`,
	})
	equal(t, topology.Nodes[0].Port(2).Supported.String(), "4x HDR")
	equal(t, topology.Nodes[2].Port(2).Supported.String(), "12x EDR")
}

func TestReadRefuses(t *testing.T) {
	const s, listed = "Switch 4 \"s\"\n", "CA 1 1 0xa 4x HDR - SW 2 1 0xb ( 'a' - 'b' )\n"
	const hosts = "Ca 1 \"a\"\nCa 1 \"b\"\n"
	tests := []struct {
		text  string
		cause error
		line  int
		says  string
	}{
		{"", fabric.ErrEmpty, 0, "ibnetdiscover"},
		{"# nothing\nhello\n", fabric.ErrEmpty, 0, "ibsim"},
		{"\x1f\x8b\x08\x00\x00", fabric.ErrNotText, 1, "compressed"},
		{utf16(unicode.LittleEndian, unicode.IgnoreBOM)(s), fabric.ErrNotText, 1, "UTF-16, save it as UTF-8"},
		{utf16(unicode.BigEndian, unicode.IgnoreBOM)(s), fabric.ErrNotText, 1, "UTF-16, save it as UTF-8"},
		{listed + "CA 3 2 0xa 4x HDR 'a'", fabric.ErrDuplicateNode, 2, "line 1"},
		{s + `[1] "gone"[1]`, fabric.ErrUndefinedNode, 2, `"gone"`},
		{s + s, fabric.ErrDuplicateNode, 2, "line 1"},
		{"caguid=7\nCa 1 \"a\"\ncaguid=7\nCa 1 \"b\"", fabric.ErrDuplicateNode, 4, "line 2"},
		{listed + "SW 1 1 0xa 4x HDR 'a'", fabric.ErrDuplicateNode, 2, "line 1"},
		{s + "[1] \"a\"\n[1] \"b\"\n" + hosts, fabric.ErrPortInUse, 3, "line 2 and on line 3"},
		{s + "[1] \"a\"\n[2] \"a\"\n" + hosts, fabric.ErrPortInUse, 3, "line 2 and on line 3"},
		{s + "[1] \"a\"\n" + hosts + `[1] "s"[1]`, fabric.ErrPortInUse, 5, "line 2 and on line 5"},
		{listed + "SW 3 9 0xc 4x HDR - CA 1 1 0xa ( 'c' - 'a' )", fabric.ErrPortInUse, 2, "line 1 and on line 2"},
		{s + `[5] "s"[1]`, fabric.ErrMalformed, 2, "no port 5"},
		{s + `[1] "s"[5]`, fabric.ErrMalformed, 2, "no port 5"},
		{s + `[1] "s"[1]`, fabric.ErrMalformed, 2, "itself"},
		{s + `[0] "s"[1]`, fabric.ErrMalformed, 2, "1 to 254"},
		{s + `[1] "s"[2] [3] "s"[4]`, fabric.ErrMalformed, 2, "option"},
		{s + `[1] "s"[2] # "s" lid 1 4xZDR`, fabric.ErrMalformed, 2, "4xZDR"},
		{s + `[1] "s"[2] # "s" lid 65536`, fabric.ErrMalformed, 2, "LID"},
		{s + `[1] s`, fabric.ErrMalformed, 2, "looks like"},
		{s + `Swtich 4 "t"`, fabric.ErrMalformed, 2, "looks like"},
		{s + `Switch 4 t`, fabric.ErrMalformed, 2, "double quotes"},
		{s + `Switch 4 “t”`, fabric.ErrMalformed, 2, "double quotes"},
		{s + "vendid=0x2c9\n", fabric.ErrMalformed, 2, "cut short"},
		{s + `include "more"`, fabric.ErrMalformed, 2, "not supported"},
		{s + listed, fabric.ErrMalformed, 2, "mixed"},
		{listed + s, fabric.ErrMalformed, 2, "mixed"},
		{`Switch 255 "s"`, fabric.ErrMalformed, 1, "1 to 254"},
		{`[1] "s"[1]`, fabric.ErrMalformed, 1, "no Switch"},
		{s + strings.Repeat("#", 64<<10+1), fabric.ErrTooLarge, 2, "65536"},
	}
	for _, test := range tests {
		_, err := fabric.Read(strings.NewReader(test.text), "f")
		at, ok := errors.AsType[*fabric.ParseError](err)
		if !ok || at.File != "f" || at.Line != test.line || !errors.Is(err, test.cause) || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%.80q: got %v, want %q on line %d, mentioning %q", test.text, err, test.cause, test.line, test.says)
		}
	}
	if _, err := fabric.ReadFile("testdata/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent file: got %v", err)
	}
	for _, limit := range []fabric.ReadOption{fabric.WithMaxFileSize(100), fabric.WithMaxLineLength(20)} {
		if _, err := fabric.ReadFile("testdata/small.topo", limit); !errors.Is(err, fabric.ErrTooLarge) {
			t.Errorf("past a limit: got %v", err)
		}
	}
}

// With each cable on one line only and a node with none, no other line can make up for a skipped one.
func TestDamageNeverLosesANodeOrLink(t *testing.T) {
	for _, text := range []string{
		"Switch 8 \"s\"\n[1]\t\"h\"[1]\n[2](ab) \"t\"[3] # \"t\" lid 1 4xSDR\nHca 1 \"h\"\nSwitch 8 \"t\"\nHca 2 \"alone\"\n",
		"CA 1 1 0x000000000000000a 4x HDR - SW 2 1 0x000000000000000b ( 'a' - 'b' )\nSW 3 4 0x000000000000000c 4x SDR 'c'\n",
	} {
		want := read(t, text)
		for i := range text {
			if text[i] == '\n' {
				continue
			}
			for _, damaged := range []string{text[:i] + text[i+1:], text[:i] + "~" + text[i+1:], text[:i] + "\n" + text[i:]} {
				got, err := fabric.Read(strings.NewReader(damaged), "f")
				if err == nil && (len(got.Nodes) < len(want.Nodes) || len(endsOf(got)) < len(endsOf(want))) {
					t.Errorf("silent loss from %q", damaged)
				}
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	topology, err := fabric.FatTree(36, 12)
	if err != nil {
		b.Fatal(err)
	}
	var file strings.Builder
	for _, n := range topology.Nodes {
		fmt.Fprintf(&file, "%v\t%d \"%v\"\t\t# %q\n", n.Type, n.NumPorts(), n.GUID, n.Description)
		for _, p := range n.Ports {
			if p.Peer != nil {
				fmt.Fprintf(&file, "[%d]\t\"%v\"[%d]\t\t# %q lid 1 4xNDR\n", p.Number, p.Peer.Node.GUID, p.Peer.Number, p.Peer.Node.Description)
			}
		}
	}
	b.SetBytes(int64(file.Len()))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := fabric.Read(strings.NewReader(file.String()), "tree"); err != nil {
			b.Fatal(err)
		}
	}
}
