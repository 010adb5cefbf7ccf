package analysis_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
)

func TestABaselineJudgesOnlyTheHostsThatWereAskedAbout(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	sound := randomWiring(r)
	for sound.guids["gpu00 mlx5_1"] == 0 {
		sound = randomWiring(r)
	}
	configs := map[string]analysis.Config{
		"a snapshot": {Against: sound.read(t)},
		"names":      {Against: sound.topology(t, false).Snapshot()},
		"a plan":     {Plan: sound.plan(t, func(name string) string { return strings.Replace(name, " ", ":", 1) })},
	}
	for _, c := range []struct {
		unplugged, asked string
		want             analysis.Problem
	}{
		{"nothing", "gpu00", ""},
		{"gpu01", "gpu00", ""},
		{"gpu01", "gpu[00-01]", analysis.MissingHost},
		{"gpu00 mlx5_1", "gpu00", analysis.MissingCable},
		{"gpu00 mlx5_1", "gpu[00-01]", analysis.MissingCable},
		{"nothing", "gpu00:mlx5_0", ""},
	} {
		w := wiring{slices.Clone(sound.cables), sound.guids}
		w.unplug(c.unplugged)
		part, err := collect.Cut(w.read(t), collect.Config{Around: []string{c.asked}})
		if err != nil {
			t.Fatal(err)
		}
		for name, config := range configs {
			host, _, _ := strings.Cut(c.unplugged, " ")
			expectOne(t, c.asked+" without "+c.unplugged+", against "+name, findingLines(analysis.Check(part, config)), string(c.want), host)
		}
	}
}

func TestAPlanAndABaselineTellOneCauseOnce(t *testing.T) {
	w := randomWiring(rand.New(rand.NewPCG(4, 4)))
	config := analysis.Config{Against: w.read(t), Plan: w.plan(t, strings.TrimSpace)}
	w.unplug("leaf1")
	expectOne(t, "a dead leaf", findingLines(analysis.Check(w.read(t), config)), string(analysis.MissingSwitch), "leaf1")
}
