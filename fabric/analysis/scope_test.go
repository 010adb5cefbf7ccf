package analysis_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad/wire"
)

func TestAPulledCableFailsOnlyTheCheckOfItsOwnHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRailSite(t, 3)
		whole := s.plant(plantedFault{run: func(s *railSite, n *simtest.Subnet) { s.powerOff(n, s.adapter) }})
		var all []string
		for i := range s.groups * s.hosts {
			all = append(all, fmt.Sprintf("gpu%02d", i))
		}
		check := func(names ...string) analysis.Report {
			part, err := collect.Cut(whole, collect.Config{Around: names})
			s.must(err)
			return analysis.Check(part, analysis.Config{})
		}
		for _, names := range [][]string{{s.host}, {s.host, "gpu00"}, all} {
			if r := check(names...); len(r.Findings) != 1 || r.Worst() < analysis.Warning || !slices.Equal(r.Findings[0].Hosts, []string{s.host}) {
				t.Errorf("%v: want one finding for %s, got %q", names, s.host, findingLines(r))
			}
		}
		others := slices.DeleteFunc(all, func(name string) bool { return name == s.host })
		for _, names := range [][]string{others, others[len(others)-1:], {"gpu00:mlx5_0"}, {"leaf0"}} {
			if r := check(names...); r.Worst() > analysis.Note {
				t.Errorf("%v: want notes at most, got %q", names, findingLines(r))
			}
		}
	})
}

func TestAFactoryNameExcusesOnlyItsOwnHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		if err := subnet.LinkDown("gpu05 mlx5_3", 1); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		service := subnet.Client("")
		for host, want := range map[string]analysis.Severity{"gpu03": analysis.Note, "gpu05": analysis.Warning} {
			s, err := collect.Fabric(t.Context(), service, collect.Config{Around: []string{host}})
			if err != nil {
				t.Fatal(err)
			}
			if r := analysis.Check(s, analysis.Config{}); r.Worst() != want {
				t.Errorf("%s: want a %v at worst, got %q", host, want, findingLines(r))
			}
		}
	})
}

func TestALinkIsSlowUnlessBothEndsChoseItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRailSite(t, 0)
		p := readPort(s.plant(plantedFault{}), s.leaf, s.uplink)
		for pinned, end := range []*wire.PortInfo{p.Info, p.Peer.Info} {
			p.Rate.Width, p.Peer.Rate.Width, end.LinkWidthEnabled = wire.Width1x, wire.Width1x, wire.Width1x
			if rate, slow := analysis.ExpectedRate(p); slow != (pinned == 0) {
				t.Errorf("with %d ends pinned to 1x, the link should run at %v, and slow is %v", pinned+1, rate, slow)
			}
		}
	})
}
