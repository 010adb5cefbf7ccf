package fabric_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestFind(t *testing.T) {
	topology := read(t, fixture(t, "small.topo"))
	leaf, spine, host, router := topology.Nodes[0], topology.Nodes[1], topology.Nodes[2], topology.Nodes[3]
	spine.Description, router.Description = " Spine ", "1" // which must not capture LID 1
	topology.Names = fabric.NameMap{router.GUID: "Border"}
	for name, want := range map[string]*fabric.Port{
		"1": leaf.Port(0), "0xb": host.Port(2), "7": host.Port(1),
		"0X2C90300000A02": host.Port(2), "2c90300000a00": host.Port(1), "0002:c903:0000:0b77": router.Port(1),
		"s-0002C90300000200": spine.Port(0), "FEC0::2:c903:0:a02": host.Port(2),
		"spine": spine.Port(0), "GPU01 MLX5_0": host.Port(1), "border": router.Port(1),
		"": nil, "0": nil, "12": nil, "65535": nil, "gpu01": nil, "ff12::2:c903:0:a02": nil, "0x0000000000000001": nil,
	} {
		got, err := topology.Find(" " + name + "\t")
		if got != want || errors.Is(err, fabric.ErrNotFound) != (want == nil) {
			t.Errorf("Find(%q) = %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestFindListsEveryMatch(t *testing.T) {
	tree, err := fabric.FatTree(8, 4)
	if err != nil {
		t.Fatal(err)
	}
	hosts := tree.Nodes[:64]
	for _, n := range hosts {
		n.Description = "Factory Name"
	}
	_, err = tree.Find("factory name")
	ambiguous, ok := errors.AsType[*fabric.AmbiguousError](err)
	if !ok || len(ambiguous.Matches) != len(hosts) {
		t.Fatalf("got %v, want %d matches", err, len(hosts))
	}
	for _, n := range hosts {
		guid := n.Port(1).GUID.String()
		if p, _ := tree.Find(guid); p != n.Port(1) || !strings.Contains(err.Error(), guid) {
			t.Errorf("%s is not listed, or does not find %v", guid, n)
		}
	}
}

func TestReadNameMap(t *testing.T) {
	const text = "# comment\n0x0002c90300000001\t\"leaf #1\" # \"old\"\n0X2 bare name # remark\n3 \"say \"hi\"\"\n" +
		"0002:c903:0000:0004 \" edges \"\n0000000000000010 \"hex\"\n0x6\n0x2 \"bare name\"\n"
	want := fabric.NameMap{0x2c90300000001: "leaf #1", 2: "bare name", 3: `say "hi"`, 0x2c90300000004: " edges ", 0x10: "hex"}
	for name, save := range savings {
		got, err := fabric.ReadNameMap(strings.NewReader(save(text)), name)
		if err != nil {
			t.Error(err)
		}
		equal(t, got, want)
	}
	if got, err := fabric.ReadNameMap(strings.NewReader("# none yet\n"), "f"); err != nil || len(got) != 0 {
		t.Errorf("only a comment: got %v, %v", got, err)
	}
}

func TestReadNameMapRefuses(t *testing.T) {
	for second, cause := range map[string]error{
		`0x2 "open`: fabric.ErrMalformed, `0xZ "a"`: fabric.ErrMalformed, `0x2,a`: fabric.ErrMalformed, `"a"`: fabric.ErrMalformed,
		`0x10000000000000000 "a"`: fabric.ErrMalformed, `0x2 “a”`: fabric.ErrMalformed,
		"\x00": fabric.ErrNotText, strings.Repeat("#", 64<<10+1): fabric.ErrTooLarge,
	} {
		_, err := fabric.ReadNameMap(strings.NewReader("0x1 \"one\"\n"+second), "f")
		if at, ok := errors.AsType[*fabric.ParseError](err); !ok || at.Line != 2 || !errors.Is(err, cause) {
			t.Errorf("%.40q: got %v, want %q on line 2", second, err, cause)
		}
	}
	if _, err := fabric.ReadNameMapFile("testdata/small.topo"); !errors.Is(err, fabric.ErrMalformed) {
		t.Errorf("a topology as a name map: got %v", err)
	}
}

func TestASwitchIsFoundByItsHostNameUnlessThatIsADescription(t *testing.T) {
	var topology fabric.Topology
	for i, description := range []string{"MF0;leaf01:MQM9700/U1", "MF0;leaf02:MQM9700/U1", "leaf02"} {
		if _, err := topology.AddNode(wire.NodeSwitch, mad.GUID(i+1), description, 1); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]mad.GUID{"LEAF01": 1, "leaf02": 3} {
		if port, err := topology.Find(name); err != nil || port.Node.GUID != want {
			t.Errorf("%s is %v: %v", name, port, err)
		}
	}
}
