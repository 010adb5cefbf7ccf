package fabric_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad/wire"
)

func TestConstructorsRefuseNonsense(t *testing.T) {
	topology := read(t, "Switch 4 \"s\"\n[1] \"s\"[2]\nCa 1 \"h\"")
	sw, host := topology.Nodes[0], topology.Nodes[1]
	failure := func(_ *fabric.Node, err error) error { return err }
	var rate wire.LinkRate
	for name, err := range map[string]error{
		"unknown type": failure(topology.AddNode(9, 1, "", 1)),
		"GUID 0":       failure(topology.AddNode(wire.NodeCA, 0, "", 1)),
		"GUID taken":   failure(topology.AddNode(wire.NodeCA, sw.GUID, "", 1)),
		"no ports":     failure(topology.AddNode(wire.NodeCA, 1, "", 0)),
		"255 ports":    failure(topology.AddNode(wire.NodeSwitch, 1, "", 255)),
		"absent port":  fabric.Connect(sw.Port(3), host.Port(2), rate),
		"port 0":       fabric.Connect(sw.Port(0), host.Port(1), rate),
		"port in use":  fabric.Connect(host.Port(1), sw.Port(1), rate),
		"one port":     fabric.Connect(sw.Port(3), sw.Port(3), rate),
	} {
		if err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	equal(t, len(topology.Nodes), 2)
	equal(t, len(endsOf(topology)), 2)
}

func TestFatTree(t *testing.T) {
	tree, err := fabric.FatTree(8, 4)
	if err != nil {
		t.Fatal(err)
	}
	ends := endsOf(tree)
	equal(t, len(slices.Collect(tree.EndPorts())), 112)
	equal(t, len(ends), 384)
	for _, want := range []string{
		`"node00027"[1] 100037 lid 0 4x NDR to "leaf1-2"[4]`,
		`"leaf1-2"[6] 20000c lid 0 4x NDR to "spine1-1"[3]`,
		`"core2-3"[2] 20002b lid 0 4x NDR to "spine1-2"[8]`,
	} {
		if !slices.Contains(ends, want) {
			t.Errorf("missing %s", want)
		}
	}
	for _, bad := range [][2]int{{0, 1}, {-4, 1}, {7, 1}, {256, 1}, {8, 0}, {8, 9}} {
		if _, err := fabric.FatTree(bad[0], bad[1]); err == nil {
			t.Errorf("FatTree(%d, %d): accepted", bad[0], bad[1])
		}
	}
	if _, err := fabric.FatTree(64, 64); !errors.Is(err, fabric.ErrTooManyNodes) {
		t.Errorf("FatTree(64, 64): got %v", err)
	}
}
