package fabric_test

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func saved(t *testing.T, topology *fabric.Topology) string {
	t.Helper()
	var text strings.Builder
	orPanic(0, fabric.Write(&text, topology))
	return text.String()
}

func drawn(topology *fabric.Topology) string {
	var text strings.Builder
	orPanic(0, fabric.WriteDOT(&text, topology))
	return text.String()
}

var awkwardDescriptions = []string{
	"", " edges ", `a" lid 9 lmc 1 "b`, "x\"\nSwitch 8 \"y\"", "w=99 s=0", `back\`, `\N &amp; <b>`, "\x1b[2J\r", "\xff\xfe", "\u202eright",
	"größe", "what?", strings.Repeat("\x01", 64),
}

func TestWriteKeepsDescriptionsWholeAndInert(t *testing.T) {
	for _, description := range awkwardDescriptions {
		model := read(t, fixture(t, "small.topo"))
		for _, n := range model.Nodes {
			n.Description = description
		}
		text := saved(t, model)
		sameFabric(t, read(t, text), model)
		for line := range strings.Lines(text) {
			steers := strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) && r != '\t' && r != '\n' })
			quotes := strings.Count(line, `"`)
			if steers || !utf8.ValidString(line) || quotes != 0 && quotes != 4 || len(line) > 254 || line[0] == '[' && strings.Contains(line, "=") {
				t.Errorf("%q is not inert in %q", description, line)
			}
		}
	}
}

// The file is as an early Write left it, and must never be regenerated.
func TestSavedTopologiesKeepLoading(t *testing.T) {
	want := read(t, fixture(t, "small.topo"))
	want.Nodes[1].Description = "spine \"A\"\n\xff"
	text := fixture(t, "saved-v1.topo")
	got := read(t, text)
	sameFabric(t, got, want)
	equal(t, got.Origin.GUID, want.Origin.GUID)

	edited := read(t, strings.ReplaceAll(text, "spine ?A???", "renamed"))
	equal(t, edited.Node(want.Nodes[1].GUID).Description, "renamed")
}

func TestWritersReportAWriteError(t *testing.T) {
	r, w := io.Pipe()
	orPanic(0, r.Close())
	for _, write := range []func(io.Writer, *fabric.Topology) error{fabric.Write, fabric.WriteDOT} {
		if err := write(w, sim.Demo()); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

// ranksOf returns the number of nodes in each rank of a drawing.
func ranksOf(dot string) (sizes []int) {
	for _, rank := range regexp.MustCompile(`(?s)rank=same.*?\n\t}`).FindAllString(dot, -1) {
		sizes = append(sizes, strings.Count(rank, "[label="))
	}
	return sizes
}

func TestDOTMarksBadCables(t *testing.T) {
	dot := drawn(surveyUnmanaged(sim.Demo()).Topology)
	equal(t, ranksOf(dot), []int{2, 4, 36})
	equal(t, strings.Count(dot, "dashed"), 2)
	for _, label := range []string{`leaf02:MQM9700/U1\nport 35: 2x NDR, not 4x NDR"`, `gpu06 mlx5_2\nport 1: 4x HDR, not 4x NDR"`} {
		equal(t, strings.Count(dot, label), 1)
	}
}

func TestDOTFoldsOnlyHealthyHosts(t *testing.T) {
	model := orPanic(fabric.FatTree(8, 5))
	orPanic(model.Find("node00007")).State = mad.PortInit
	missing := orPanic(model.Find("node00009"))
	missing.Peer.Peer, missing.Peer, missing.State = nil, nil, mad.PortDown
	onCore := orPanic(model.AddNode(wire.NodeCA, 0xabc0, "manager", 1))
	orPanic(0, fabric.Connect(onCore.Port(1), orPanic(model.Find("core0-0")).Node.Port(8), missing.Rate))
	dot := drawn(model)
	equal(t, ranksOf(dot), []int{16, 20, 20, 2})
	equal(t, strings.Count(dot, `\nhosts: 4"`), 18)
	equal(t, strings.Count(dot, `node00007\nport 1: Init"`), 1)
	equal(t, strings.Count(dot, "missing node on port 2"), 1)
}

func TestDOTKeepsDescriptionsInert(t *testing.T) {
	model := read(t, fixture(t, "small.topo"))
	model.Nodes[0].Description = "a\"] \\N &lt; \n\xff\\"
	equal(t, strings.Count(drawn(model), `[label="a\"] \\N &amp;lt; \\n\\xff\\",`), 1)
}

func TestDOTKeepsANearlyEmptyLeafAmongTheLeaves(t *testing.T) {
	model := orPanic(fabric.FatTree(8, 5))
	for _, host := range model.Nodes[1:4] {
		p := host.Port(1)
		p.Peer.State, p.State, p.Peer.Peer, p.Peer = mad.PortDown, mad.PortDown, nil, nil
	}
	equal(t, ranksOf(drawn(model)), []int{16, 20, 20, 3})
}
