//go:build interop

package interop

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/qp1/pm"
)

const allParts = snapshot.Managers | snapshot.Counters | snapshot.Forwarding | snapshot.PKeys

func TestSnapshotAgreesWithStockTools(t *testing.T) {
	// With an LMC of 2 the tables have several blocks, and 40 partitions fill more than one block of P_Keys.
	partitions := "Default=0x7fff : ALL=full;\n"
	for key := 1; key <= 40; key++ {
		partitions += fmt.Sprintf("p%d=%#x : ALL_CAS=%s;\n", key, key, [...]string{"full", "limited"}[key%2])
	}
	file := filepath.Join(t.TempDir(), "partitions.conf")
	if err := os.WriteFile(file, []byte(partitions), 0o600); err != nil {
		t.Fatal(err)
	}
	subnet := lab.StartIbsim(t, lab.FatTree(t, 6, 2))
	subnet.Console(`Unlink "leaf1-1"[2]`)
	subnet.StartOpenSM("--lmc", "2", "--Pconfig", file)
	for i, names := range perfqueryNames[:errorCounters] {
		subnet.Console(fmt.Sprintf(`PerformanceSet "leaf1-1"[%d] PortCounters.%s=%d`, 1+i%2, names[0], i+1))
	}
	service := madtest.NewService(t, dialRaw(t, subnet, "").Transport, mad.Config{})
	s, err := collect.Fabric(t.Context(), service, collect.Config{Parts: allParts})
	if err != nil || len(s.Gaps) > 0 || len(s.Managers) != 1 {
		t.Fatalf("%v: %+v", err, s)
	}
	leaf, err := hosts.NewResolver(s).One("leaf1-1")
	if err != nil {
		t.Fatal(err)
	}
	c := collected{subnet, service, s, leaf}
	t.Run("ibnetdiscover", c.testCables)
	t.Run("dump_fts", c.testRoutes)
	t.Run("smpquery pkeys", c.testPKeys)
	t.Run("perfquery", c.testCounters)
	t.Run("around hosts", c.testAround)
	t.Run("the SA", c.testFromSA)
}

// A collected is OpenSM's subnet with its snapshot.
type collected struct {
	subnet  *lab.Subnet
	service *mad.Service
	whole   *snapshot.Snapshot
	leaf    *snapshot.Port
}

func wantSameLines(t *testing.T, least int, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || len(want) < least {
		t.Errorf("%d lines (-want +got)\n%.2000s", len(want), diff)
	}
}

func (c collected) testCables(t *testing.T) {
	var theirs []string
	line := regexp.MustCompile(`(?m)^\w+ +(\d+) +(\d+) (0x\w+) \S+ \S+ +- \w+ +(\d+) +(\d+) (0x\w+)`)
	for _, m := range line.FindAllStringSubmatch(c.subnet.For(t).Stock("ibnetdiscover", "-p").Stdout, -1) {
		theirs = append(theirs, strings.Join(m[1:], " "))
	}
	wantSameLines(t, 100, theirs, snapshotCables(c.whole))
}

func (c collected) testRoutes(t *testing.T) {
	var theirs []string
	var guid string
	line := regexp.MustCompile(`(?m)^Unicast lids.* guid (0x\w+)|^0x(\w{4}) (\d{3})`)
	for _, m := range line.FindAllStringSubmatch(c.subnet.For(t).Stock("dump_fts").Stdout, -1) {
		if m[1] != "" {
			guid = m[1]
		} else {
			theirs = append(theirs, fmt.Sprint(guid, " ", m[2], " ", m[3]))
		}
	}
	wantSameLines(t, 1000, theirs, snapshotRoutes(c.whole))
}

func (c collected) testPKeys(t *testing.T) {
	for _, p := range []*snapshot.Port{c.leaf, c.leaf.Node.Port(1), c.leaf.Node.Port(1).Peer} {
		var theirs []mad.PKey
		text := c.subnet.For(t).Stock("smpquery", "pkeys", fmt.Sprint(p.EndPort().LID), fmt.Sprint(p.Number)).Stdout
		for _, word := range regexp.MustCompile(`0x\w{4}\b`).FindAllString(text, -1) {
			key, _ := strconv.ParseUint(word, 0, 16)
			theirs = append(theirs, mad.PKey(key))
		}
		for len(theirs) > 0 && theirs[len(theirs)-1] == 0 {
			theirs = theirs[:len(theirs)-1]
		}
		if !slices.Equal(theirs, p.PKeys) || p != c.leaf && len(theirs) != 41 {
			t.Errorf("%v has %v; by smpquery %v", p, p.PKeys, theirs)
		}
	}
}

func (c collected) testCounters(t *testing.T) {
	for _, p := range []*snapshot.Port{c.leaf.Node.Port(1), c.leaf.Node.Port(2)} { // one is down
		var want, got []string
		theirs := perfqueryCounters(t, c.subnet.For(t), fmt.Sprint(c.leaf.LID), fmt.Sprint(p.Number))
		for _, names := range perfqueryNames[:errorCounters] {
			if value := theirs[names[0]]; value > 0 {
				want = append(want, fmt.Sprint(names[1], " ", value))
			}
		}
		for _, counter := range pm.AllCounters() {
			if value, _ := p.Counters.Value(counter); value > 0 && counter.IsError() {
				got = append(got, fmt.Sprint(counter, " ", value))
			}
		}
		wantSameLines(t, errorCounters/2, want, got)
	}
}

func (c collected) testAround(t *testing.T) {
	for _, names := range [][]string{{"node[00001-00002,00016]"}, {fmt.Sprint(c.leaf.Node.Port(1).Peer.LID + 1), "0"}} {
		config := collect.Config{Parts: allParts, Around: names, OnSweep: func(cause error) { t.Errorf("swept: %v", cause) }}
		want, err := collect.Cut(c.whole, config)
		if err != nil {
			t.Fatal(err)
		}
		got, err := collect.Fabric(t.Context(), c.service, config)
		if err != nil || len(got.Gaps) > 0 || len(got.Absent) > 0 || len(got.Managers) != 1 {
			t.Fatalf("%v: %+v", err, got)
		}
		wantSameLines(t, 100, slices.Concat(snapshotCables(want), snapshotRoutes(want)), slices.Concat(snapshotCables(got), snapshotRoutes(got)))
	}
}

func (c collected) testFromSA(t *testing.T) {
	virtual := madtest.NewService(t, withoutQP0{dialRaw(t, c.subnet.For(t), "").Transport}, mad.Config{})
	got, err := collect.Fabric(t.Context(), virtual, collect.Config{Parts: allParts, SMKey: 1})
	if err != nil || len(got.Gaps) > 0 || got.Source != snapshot.FromSA || got.Parts != allParts || len(got.Managers) != 1 {
		t.Fatalf("%v: %+v", err, got)
	}
	wantSameLines(t, 1000, slices.Concat(snapshotCables(c.whole), snapshotRoutes(c.whole), snapshotPKeys(c.whole)), slices.Concat(snapshotCables(got), snapshotRoutes(got), snapshotPKeys(got)))
}

// A withoutQP0 refuses SMPs, as a virtual function does.
type withoutQP0 struct{ mad.Transport }

func (w withoutQP0) Send(packets []mad.Packet) (int, error) {
	if h, _ := mad.ParseHeader(packets[0].Data); h.Class == mad.ClassSubnDirected {
		return 0, errors.ErrUnsupported
	}
	return w.Transport.Send(packets)
}

func (w withoutQP0) Capabilities() mad.Capabilities { return mad.CapabilitiesOf(w.Transport) }

func snapshotCables(s *snapshot.Snapshot) (lines []string) {
	for p := range s.Ports() {
		if far := p.Peer; far != nil {
			lines = append(lines, fmt.Sprintf("%d %d %v %d %d %v", p.EndPort().LID, p.Number, p.GUID, far.EndPort().LID, far.Number, far.GUID))
		}
	}
	return lines
}

func snapshotRoutes(s *snapshot.Snapshot) (lines []string) {
	for _, n := range s.Nodes {
		for lid := mad.LID(1); n.Forwarding != nil && int(lid) < len(n.Forwarding.Ports); lid++ {
			if exit, _ := n.Forwarding.Lookup(lid); exit != snapshot.NoRoute {
				lines = append(lines, fmt.Sprintf("%v %04x %03d", n.Info.NodeGUID, uint16(lid), exit))
			}
		}
	}
	return lines
}

func snapshotPKeys(s *snapshot.Snapshot) (lines []string) {
	for p := range s.Ports() {
		lines = append(lines, fmt.Sprint(p, p.PKeys))
	}
	return lines
}
