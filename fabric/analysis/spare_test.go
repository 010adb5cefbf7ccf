package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
)

func TestADownPortWithoutCountsIsNotedOrCountedAsSpare(t *testing.T) {
	for _, c := range []struct {
		name         string
		ports        []int // of the last leaf, which has hosts on 1 to 4
		noted, spare int
	}{
		{"a full leaf", nil, 0, 0},
		{"a port that the other leaves use", []int{4}, 1, 0},
		{"a gap in the numbering", []int{2, 3}, 2, 0},
		{"a half-filled leaf", []int{3, 4}, 0, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &railSite{t: t}
			var err error
			s.Topology, err = fabric.FatTree(8, 1)
			s.must(err)
			for _, number := range c.ports {
				host := s.unplug(s.node("leaf0-3").Port(number)).Node
				s.Nodes = slices.DeleteFunc(s.Nodes, func(n *fabric.Node) bool { return n == host })
			}
			r := analysis.Check(s.plant(plantedFault{}), analysis.Config{})
			noted := 0
			for _, f := range r.Findings {
				noted += len(placesOfFinding(f))
			}
			const onCores = 16 * 7
			spare := fmt.Sprint(onCores+c.spare, " down ports with no sign")
			if noted != c.noted || len(r.Findings) > 1 || r.Worst() > analysis.Note || !strings.Contains(fmt.Sprint(r.Unexamined), spare) {
				t.Errorf("%s: want %d ports in a note and %s, got %q and %q", c.name, c.noted, spare, findingLines(r), r.Unexamined)
			}
		})
	}
}
