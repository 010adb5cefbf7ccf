package fabric_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// An endless reader makes up one piece of text after another.
type endless struct {
	piece func(i int) string
	count int
	rest  string
}

func (e *endless) Read(p []byte) (int, error) {
	if e.rest == "" {
		e.count++
		e.rest = e.piece(e.count)
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

func numbered(format string) io.Reader {
	return &endless{piece: func(i int) string { return fmt.Sprintf(format, i) }}
}

func repeated(line string) io.Reader {
	piece := strings.Repeat(line, 4096)
	return &endless{piece: func(int) string { return piece }}
}

func TestEndlessInputIsRefusedAtALimit(t *testing.T) {
	topology := func(r io.Reader) error { _, err := fabric.Read(r, "f"); return err }
	names := func(r io.Reader) error { _, err := fabric.ReadNameMap(r, "f", fabric.WithMaxNames(1000)); return err }
	for _, test := range []struct {
		read  func(io.Reader) error
		input io.Reader
		says  string
	}{
		{topology, numbered("Switch 254 \"s%d\"\n"), "f:7875: too large: the limit for a topology is 2000000 ports"},
		{topology, numbered("SW 1 254 0x%x 4x SDR 's'\n"), "f:7875: too large: the limit for a topology is 2000000 ports"},
		{topology, repeated("\n"), "10000000 lines"},
		{topology, repeated("do Verbose " + strings.Repeat("0", 100) + "\n"), "4194304 bytes"},
		{names, numbered("0x%x \"name\"\n"), "f:1001: too large: the limit for a name map is 1000 entries"},
		{names, repeated("0x1\n"), "1000 entries"},
	} {
		if err := test.read(test.input); !errors.Is(err, fabric.ErrTooLarge) || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %v, want %q", err, test.says)
		}
	}
	for limit, want := range map[int]error{265: nil, 264: fabric.ErrTooLarge} {
		if _, err := fabric.ReadFile("testdata/small.topo", fabric.WithMaxPorts(limit)); !errors.Is(err, want) {
			t.Errorf("265 ports with a limit of %d: got %v", limit, err)
		}
	}
}

func TestQuotedTextIsNotSyntax(t *testing.T) {
	const description = "Acme 12300 GUID=0x0002c90300000100"
	text := fixture(t, "progress-line-guid.txt")
	for _, other := range []string{description, `Switch 8 "s"`, `a"[1]`, "S-0002c90300000100", "0x0002c90300000100 4x QDR", "w=1 lid 7"} {
		got := read(t, strings.ReplaceAll(text, description, other))
		equal(t, []any{len(got.Nodes), len(endsOf(got)), got.Nodes[1].Description}, []any{2, 2, other})
	}
	for _, prompt := range []string{`$ grep "switchguid=0x2c9" saved`, `$ grep 'Switch 36 "S-0002c90300000100"' saved`} {
		equal(t, len(read(t, prompt+"\n"+text).Nodes), 2)
		equal(t, orPanic(fabric.ReadNameMap(strings.NewReader(prompt+"\n0x1 a"), "f")), fabric.NameMap{1: "a"})
	}
	equal(t, read(t, "Switch 2 \"s\"\n[1] \"s\"[2] # to \"w=1 lid 2 1xQDR\"").Nodes[0].Port(1).Rate.String(), "4x SDR")
}

func TestReadIbdiagnetDirector(t *testing.T) {
	text := fixture(t, "ibdiagnet-director.topo")
	for _, text := range []string{text, replacing("sysimgguid=0x0002c90300000900\n", "")(text)} {
		equal(t, nodesOf(read(t, text)), []string{
			`Switch 2c90300000101 "MF0;core:MCS8500/L01/U1" ports 41 system 2c90300000900 device 2c9:d2f0`,
			`CA 2c90300000010 "host1 HCA-1" ports 1 system 2c90300000010 device 2c9:101b`,
			`Switch 2c90300000102 "MF0;core:MCS8500/S01/U1" ports 41 system 2c90300000900 device 2c9:d2f0`,
		})
	}
}

func TestNameMapKeepsTheFirstNameAndWarns(t *testing.T) {
	var warnings []string
	collect := fabric.WithWarnings(func(err error) { warnings = append(warnings, err.Error()) })
	text := fixture(t, "name-twice.map") + "0x1\n0x2 \"\"\n0xfc6a1c0300a44680 \"rack1 leaf\"\n"
	equal(t, orPanic(fabric.ReadNameMap(strings.NewReader(text), "f", collect)), fabric.NameMap{0xa088c203005ba564: "mgmt old", 0xfc6a1c0300a44680: "rack1 leaf"})
	equal(t, warnings, []string{
		`f:3: duplicate node: 0xa088c203005ba564 keeps the name "mgmt old" from line 1, and not "mgmt new"`,
		"f:4: malformed line: 0x0000000000000001 has no name",
		"f:5: malformed line: 0x0000000000000002 has no name",
	})
	warnings = nil
	orPanic(fabric.ReadNameMap(strings.NewReader(strings.Repeat("0x1\n", 25)), "f", collect))
	equal(t, warnings[20:], []string{"f: 5 more warnings are left out"})
}

func TestPlanesShareOneAddress(t *testing.T) {
	model := read(t, fixture(t, "xdr-four-planes.topo"))
	equal(t, model.Origin.Number, 1)
	equal(t, len(slices.Collect(model.EndPorts())), 6)

	hardware := orPanic(sim.Start(t.Context(), model, sim.Config{}))
	defer hardware.Close()
	equal(t, endsOf(surveyThrough(orPanic(hardware.Attach("gpu02 mlx5_0"))).Topology), endsOf(model))
	service := mad.NewService(orPanic(hardware.Attach("gpu02 mlx5_0")), mad.Config{})
	defer service.Close()
	equal(t, endsOf(orPanic(fabric.FromSA(t.Context(), orPanic(sa.NewClient(t.Context(), service, sa.Config{}))))), endsOf(model))

	// Planes that disagree on their LID are not one port.
	model.Origin.Node.Port(2).LID = 2
	equal(t, len(slices.Collect(model.EndPorts())), 7)
}

func TestPlanesShareOneAddressInEveryForm(t *testing.T) {
	model := read(t, fixture(t, "xdr-four-planes.topo"))
	var saved, portList strings.Builder
	orPanic(0, fabric.Write(&saved, model))
	end := func(p *fabric.Port) string {
		kind := "CA"
		if p.Node.Type == wire.NodeSwitch {
			kind = "SW"
		}
		return fmt.Sprintf("%s %d %d 0x%016x", kind, p.EndPort().LID, p.Number, uint64(p.GUID))
	}
	for _, n := range model.Nodes {
		for i := range n.Ports {
			if p := &n.Ports[i]; p.Peer != nil {
				fmt.Fprintf(&portList, "%s 1x XDR - %s ( '%s' - '%s' )\n", end(p), end(p.Peer), n.Description, p.Peer.Node.Description)
			}
		}
	}
	for form, text := range map[string]string{"saved": saved.String(), "port list": portList.String()} {
		var lids []mad.LID
		for p := range read(t, text).EndPorts() {
			lids = append(lids, p.LID)
		}
		if slices.Sort(lids); !slices.Equal(lids, []mad.LID{1, 2, 11, 12, 13, 14}) {
			t.Errorf("%s: the LIDs are %v", form, lids)
		}
	}
}
