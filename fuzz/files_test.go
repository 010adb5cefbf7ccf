package fuzz

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// FuzzFiles reads the input as a topology and as a name map, and brings a small topology up.
func FuzzFiles(f *testing.F) {
	for _, name := range []string{"small.topo", "small.ports", "xdr-four-planes.topo", "ibdiagnet-director.topo", "progress-line-guid.txt", "name-twice.map"} {
		seed, err := os.ReadFile(filepath.Join("..", "fabric", "testdata", name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	for _, seed := range []string{
		"Switch 4 \"s\"\n[1] \"a\"[1]\n[2] \"b\"[1] w=4\n[3] \"s\"[4]\n\nHca 1 \"a\"\n[1] \"s\"[1]\n\nHca 2 \"b\"\n[1] \"s\"[2]\n",
		"\ufeff$ cat net\r\nHca 1 \"a\"\r\n[1] \"b\"[1]\r\n\r\nHca 1 \"b\"\r\n[1] \"a\"[1]\r\n",
		"# names\n0x0002c90300000100 \"leaf 1\"\n0x0002c90300000a00 gpu01 # rack 3\n",
		"\xff\xfe0\x00x\x001\x00 \x00a\x00\n\x00",
	} {
		f.Add([]byte(seed))
	}
	oddities, err := txtar.ParseFile(filepath.Join("..", "fabric", "testdata", "ibsim.txtar"))
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range oddities.Files {
		if filepath.Ext(file.Name) == ".net" {
			f.Add(file.Data)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		warnings := fabric.WithWarnings(func(warning error) { checkInert(t, warning) })
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		names, namesErr := fabric.ReadNameMap(bytes.NewReader(input), "input", warnings)
		topology, err := fabric.Read(bytes.NewReader(input), "input", warnings)
		runtime.ReadMemStats(&after)
		// The dearest text is a line of some 12 bytes that declares a node with 254 ports.
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20+2048*uint64(len(input)) {
			t.Fatalf("reading %d bytes allocated %d", len(input), used)
		}
		checkReadError(t, input, namesErr)
		checkReadError(t, input, err)
		if len(names) > lineCount(input) || namesErr != nil && names != nil || (err == nil) != (topology != nil) {
			t.Fatalf("got %d names and %v; %v and %v", len(names), namesErr, topology, err)
		}
		if err != nil {
			return
		}
		if checkTopology(t, topology); len(topology.Nodes) <= 8 {
			synctest.Test(t, func(t *testing.T) { bringUp(t, topology) })
		}
	})
}

// lineCount is an upper bound, whichever line ending the input has.
func lineCount(input []byte) int {
	return 1 + bytes.Count(input, []byte{'\n'}) + bytes.Count(input, []byte{'\r'})
}

func checkReadError(t *testing.T, input []byte, err error) {
	if err == nil {
		return
	}
	checkInert(t, err)
	refusal, ok := errors.AsType[*fabric.ParseError](err)
	wholeFile := errors.Is(err, fabric.ErrEmpty) || errors.Is(err, fabric.ErrNotText)
	if !ok || refusal.File != "input" || refusal.Line > lineCount(input) || refusal.Line < 1 && !wholeFile {
		t.Fatalf("the error does not give its place: %v", err)
	}
}

func checkTopology(t *testing.T, topology *fabric.Topology) {
	for _, node := range topology.Nodes {
		if node.GUID == 0 || topology.Node(node.GUID) != node || node.NumPorts() < 1 || node.NumPorts() > fabric.MaxPorts {
			t.Fatalf("%v, with %d ports, is not a node of its topology", node, node.NumPorts())
		}
		for i := range node.Ports {
			p := &node.Ports[i]
			if p.Node != node || int(p.Number) != i || p.LMC > 7 || p.LID > mad.MaxUnicastLID {
				t.Fatalf("port %d of %v is %+v", i, node, *p)
			}
			if far := p.Peer; far != nil && (i == 0 || far == p || far.Peer != p || topology.Node(far.Node.GUID) != far.Node) {
				t.Fatalf("%v is wrongly cabled to %v", p, far)
			}
		}
	}
	if origin := topology.Origin; origin != nil && topology.Node(origin.Node.GUID) != origin.Node {
		t.Fatalf("the origin, %v, is outside the topology", origin)
	}
}

// bringUp wants an SA that lists nodes of the topology only, each port under its own LID.
func bringUp(t *testing.T, topology *fabric.Topology) {
	var host *fabric.Port
	for port := range topology.EndPorts() {
		host = port
	}
	if host == nil {
		return // no port can be active
	}
	topology.Origin = host
	hardware, err := sim.Start(t.Context(), topology, sim.Config{})
	must(t, err)
	defer func() { must(t, hardware.Close()) }()
	transport, err := hardware.Attach("")
	must(t, err)
	service := mad.NewService(transport, mad.Config{})
	defer func() { must(t, service.Close()) }()
	client, err := sa.NewClient(t.Context(), service, sa.Config{})
	must(t, err)
	listed := map[mad.LID]bool{}
	for node, err := range sa.Table[wire.NodeRecord](t.Context(), client) {
		if must(t, err); topology.Node(node.NodeGUID) == nil || !node.LID.IsUnicast() || listed[node.LID] {
			t.Fatalf("the SA lists %+v", node)
		}
		listed[node.LID] = true
	}
	if !listed[client.Port().LID] {
		t.Fatalf("the SA lists %v, and not its own LID %d", listed, client.Port().LID)
	}
}
