package fabric_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A clinic is a small fat tree in virtual time, to be harmed and then checked from its first host.
type clinic struct {
	*testing.T
	*simtest.Subnet
	manager *sm.Manager
}

func (c clinic) must(errs ...error) {
	c.Helper()
	if err := errors.Join(errs...); err != nil {
		c.Fatal(err)
	}
}

func smallTree(t *testing.T) *fabric.Topology {
	t.Helper()
	topology, err := fabric.FatTree(4, 2)
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func inClinic(t *testing.T, test func(clinic)) {
	synctest.Test(t, func(t *testing.T) {
		c := clinic{T: t, Subnet: simtest.New(t, smallTree(t))}
		var err error
		c.manager, err = sm.Start(t.Context(), c.Client(""), sm.Config{SweepInterval: -1})
		c.must(err)
		defer c.manager.Close()
		test(c)
	})
}

func describeFindings(findings []fabric.Finding) string {
	var lines []string
	for _, f := range findings {
		line := fmt.Sprintf("%s %s/%d", f.Problem, f.Port.Node.Description, f.Port.Number)
		if peer := f.Port.Peer; peer != nil {
			line += fmt.Sprintf(" %s/%d", peer.Node.Description, peer.Number)
		}
		lines = append(lines, line+": "+f.Detail)
	}
	return strings.Join(lines, "\n")
}

// expect checks the start of each finding's line.
func (c clinic) expect(config fabric.CheckConfig, want ...string) {
	c.Helper()
	service := c.Client("")
	smp := qp0.NewClient(service, qp0.Config{})
	survey, err := fabric.Discover(c.Context(), smp, fabric.DiscoverConfig{})
	c.must(err)
	counters, err := pm.NewClient(c.Context(), service)
	c.must(err)
	findings, err := survey.Check(c.Context(), smp, counters, config)
	c.must(err)
	ok := len(findings) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.HasPrefix(describeFindings(findings[i:i+1]), want[i])
	}
	if !ok {
		c.Errorf("found:\n%s\nwant:\n%s", describeFindings(findings), strings.Join(want, "\n"))
	}
}

func TestAHealthyFabricHasNoFindings(t *testing.T) {
	inClinic(t, func(c clinic) {
		c.must(c.SetCounter("leaf0-0", 1, pm.XmitWait, 99))
		c.expect(fabric.CheckConfig{Against: smallTree(c.T), Interval: time.Minute})
		c.expect(fabric.CheckConfig{})
	})
}

func TestCheckFindsSlowLinks(t *testing.T) {
	inClinic(t, func(c clinic) {
		c.must(c.Degrade("leaf0-0", 3, wire.LinkRate{Width: wire.Width1x, Speed: wire.NDR}),
			c.Degrade("node00007", 1, wire.LinkRate{Width: wire.Width4x, Speed: wire.EDR}))
		time.Sleep(time.Minute)
		c.expect(fabric.CheckConfig{},
			"slow_link leaf0-0/3 spine0-0/1: runs at 1x NDR, but both ends support 4x NDR",
			"slow_link leaf1-1/2 node00007/1: runs at 4x EDR, but both ends support 4x NDR")
	})
}

func TestALinkAsFastAsItsSlowerEndIsHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		topology := smallTree(t)
		old := topology.Nodes[3].Port(1)
		old.Rate = wire.LinkRate{Width: wire.Width2x, Speed: wire.HDR}
		old.Supported, old.Peer.Rate, old.Peer.Supported = old.Rate, old.Rate, wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}
		clinic{T: t, Subnet: simtest.Start(t, topology)}.expect(fabric.CheckConfig{})
	})
}

func TestCheckFindsErrorsAndWithAnIntervalOnlyTheirGrowth(t *testing.T) {
	inClinic(t, func(c clinic) {
		c.must(c.SetCounter("leaf0-0", 3, pm.LinkDowned, 2), c.SetCounterRate("node00007", 1, pm.SymbolErrors, 3))
		time.Sleep(time.Second)
		c.expect(fabric.CheckConfig{},
			"link_errors leaf0-0/3 spine0-0/1: counts link_downed 2", "link_errors node00007/1 leaf1-1/2: counts symbol_errors 3")
		c.must(c.SetCounterModel("leaf0-0", sim.Counters32), c.SetCounter("leaf0-0", 4, pm.LinkDowned, 255))
		c.expect(fabric.CheckConfig{Interval: 10 * time.Second},
			"link_errors leaf0-0/4 spine0-1/1: counts link_downed at its limit",
			"link_errors node00007/1 leaf1-1/2: counts symbol_errors 30 in 10s")
	})
}

func TestASilentNodeIsNotAMissingCable(t *testing.T) {
	inClinic(t, func(c clinic) {
		c.must(c.Silence("node00005", true), c.LinkDown("node00007", 1))
		time.Sleep(time.Minute)
		c.expect(fabric.CheckConfig{Against: smallTree(c.T)}, "silent_node leaf1-0/2:", "missing_cable node00007/1 leaf1-1/2:")
	})
}

func TestCheckFindsALinkThatNoManagerActivates(t *testing.T) {
	inClinic(t, func(c clinic) {
		c.must(c.manager.Close(), c.LinkDown("node00007", 1), c.LinkUp("node00007", 1))
		c.expect(fabric.CheckConfig{}, "no_master node00000/1 leaf0-0/1: no port advertises",
			"inactive_link leaf1-1/2 node00007/1: the ends are Init and Init")
	})
}

func TestCheckFindsASecondMasterButNotAStandby(t *testing.T) {
	for state, want := range map[wire.SMState][]string{
		wire.SMStandby: nil,
		wire.SMMaster:  {`several_masters node00006/1 leaf1-1/1: is a master subnet manager, and so is "node00000" port 1`},
	} {
		inClinic(t, func(c clinic) {
			rival := c.Client("node00006")
			route := mad.Route{Class: mad.ClassSubnDirected, Version: 1, Methods: mad.Methods(mad.Get)}
			_, err := rival.Handle(route, func(w mad.Responder, _ mad.Request) error {
				return wire.Reply(w, wire.SMInfo{GUID: 1 << 60, State: state})
			})
			_, advertiseErr := rival.AdvertiseSM()
			c.must(err, advertiseErr)
			c.expect(fabric.CheckConfig{}, want...)
		})
	}
}

func TestCheckFindsDuplicateAddresses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		topology := smallTree(t)
		host := func(n int) *fabric.Port { return topology.Nodes[n].Port(1) }
		host(1).LID, host(1).LMC, host(2).LID = 8, 2, 11
		host(5).GUID = host(4).GUID
		host(7).Node.GUID = host(6).Node.GUID
		clinic{T: t, Subnet: simtest.New(t, topology)}.expect(fabric.CheckConfig{},
			"no_master", "duplicate_guid leaf1-0/2:", "duplicate_guid leaf1-1/2:",
			`duplicate_lid node00002/1 leaf0-1/1: LID 11 is also on "node00001" port 1`,
			"inactive_link node00000/1 leaf0-0/1: the ends are Init and Init, not Active; none of the 22 links is Active")
	})
}

func TestCompareTellsMovedFromMissingAndNew(t *testing.T) {
	// Each string cables hosts a, b, c and d to the ports of one switch; a dot is an empty port.
	cabled := func(hosts string) *fabric.Topology {
		topology := new(fabric.Topology)
		sw, err := topology.AddNode(wire.NodeSwitch, 1, "sw", len(hosts))
		for i, name := range hosts {
			if name != '.' && err == nil {
				host, _ := topology.AddNode(wire.NodeCA, mad.GUID(name)<<8, string(name), 1)
				err = fabric.Connect(sw.Port(i+1), host.Port(1), wire.LinkRate{})
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		return topology
	}
	const missing, moved = ": is in the saved topology, but not in the fabric", ": used to lead to "
	for now, want := range map[string]string{
		"abc.": "",
		"ab..": "missing_cable c/1 sw/3" + missing,
		"abcd": "new_cable d/1 sw/4: is not in the saved topology",
		"ab.c": "moved_cable c/1 sw/4" + moved + `"sw" port 3`,
		"abd.": "moved_cable sw/3 d/1" + moved + `"c" port 1`,
		"bac.": "moved_cable b/1 sw/1" + moved + `"sw" port 2` + "\nmoved_cable a/1 sw/2" + moved + `"sw" port 1`,
		"ac..": "missing_cable b/1 sw/2" + missing + "\nmoved_cable c/1 sw/2" + moved + `"sw" port 3`,
	} {
		if got := describeFindings(fabric.Compare(cabled("abc."), cabled(now))); got != want {
			t.Errorf("%s: found\n%s\nwant\n%s", now, got, want)
		}
	}
}

func TestAHandMadeSurveyCanBeChecked(t *testing.T) {
	inClinic(t, func(c clinic) {
		c.must(c.SetCounter("leaf0-0", 3, pm.SymbolErrors, 2))
		service := c.Client("")
		smp := qp0.NewClient(service, qp0.Config{})
		found, err := fabric.Discover(c.Context(), smp, fabric.DiscoverConfig{})
		c.must(err)
		counters, err := pm.NewClient(c.Context(), service)
		c.must(err)
		findings, err := (&fabric.Survey{Topology: found.Topology}).Check(c.Context(), smp, counters, fabric.CheckConfig{})
		if got := describeFindings(findings); err != nil || got != "link_errors leaf0-0/3 spine0-0/1: counts symbol_errors 2" {
			t.Errorf("found %q, %v", got, err)
		}
		if _, err := new(fabric.Survey).Check(c.Context(), smp, counters, fabric.CheckConfig{}); err == nil {
			t.Error("an empty survey passed")
		}
	})
}
