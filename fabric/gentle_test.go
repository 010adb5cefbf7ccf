package fabric_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// timeoutCycle is how long a request takes to use up its tries, by default.
const timeoutCycle = 4 * time.Second

func discoverAndCheck(t *testing.T, service *mad.Service, config fabric.CheckConfig) (*fabric.Survey, error) {
	smp := qp0.NewClient(service, qp0.Config{})
	survey, err := fabric.Discover(t.Context(), smp, fabric.DiscoverConfig{})
	if err != nil {
		return nil, err
	}
	_, err = survey.Check(t.Context(), smp, orPanic(pm.NewClient(t.Context(), service)), config)
	return survey, err
}

func TestSweepsLoseNoSMPAtSlowAgents(t *testing.T) {
	for name, model := range map[string]*fabric.Topology{"demo": sim.Demo(), "fat tree": orPanic(fabric.FatTree(8, 3))} {
		for _, agentTime := range []time.Duration{time.Millisecond, 20 * time.Millisecond, 100 * time.Millisecond} {
			t.Run(fmt.Sprint(name, " ", agentTime), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					subnet := simtest.New(t, model)
					orPanic(0, subnet.SetAgents(agentTime, 1))
					managers, service := subnet.Client(""), subnet.Client("")
					manager := orPanic(sm.Start(t.Context(), managers, sm.Config{SweepInterval: -1}))
					defer manager.Close()
					time.Sleep(time.Hour) // for the sweep that the manager's own trap causes
					began, before := time.Now(), subnet.AgentStats().Served
					survey, err := discoverAndCheck(t, service, fabric.CheckConfig{})
					if err != nil || len(survey.Nodes) != len(model.Nodes) {
						t.Fatalf("the survey is not whole: %v", err)
					}
					stats := subnet.AgentStats()
					if stats.Dropped != 0 || stats.MaxOutstanding != 2 || managers.Stats().Retries+service.Stats().Retries != 0 {
						t.Errorf("got %+v", stats)
					}
					if took, inTurn := time.Since(began), time.Duration(stats.Served-before)*agentTime; took > inTurn/2 {
						t.Errorf("took %v, and one SMP at a time takes %v", took, inTurn)
					}
				})
			})
		}
	}
}

func TestASlowNodeIsSentLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.New(t, sim.Demo())
		orPanic(0, subnet.SetAgents(20*time.Millisecond, 2000))
		pipeline := qp0.NewPipeline[int](qp0.NewClient(subnet.Client(""), qp0.Config{}), qp0.PipelineConfig{Window: 8})
		for range 500 {
			pipeline.Get(qp0.Target{Path: qp0.Path{}.Then(1)}, wire.AttrNodeInfo, 0, 0)
		}
		for result, ok := pipeline.Next(t.Context()); ok; result, ok = pipeline.Next(t.Context()) {
			orPanic(0, result.Err)
		}
		equal(t, subnet.AgentStats(), sim.AgentStats{Served: 500, MaxOutstanding: 2})
	})
}

func TestASwitchThatFallsSilentCostsOneCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := sim.Demo()
		subnet, began := simtest.New(t, model), time.Now()
		survey := orPanic(fabric.Discover(t.Context(), qp0.NewClient(subnet.Client(""), qp0.Config{}), fabric.DiscoverConfig{
			Progress: func(done, _ int) {
				if done == 10 {
					orPanic(0, subnet.Silence(orPanic(model.Find("gpu01 mlx5_0")).Peer.Node.Description, true))
				}
			},
		}))
		if took := time.Since(began); took > timeoutCycle*5/4 || len(survey.Gaps) < 32 {
			t.Errorf("%d gaps after %v", len(survey.Gaps), took)
		}
	})
}

func TestPacketLossCondemnsNoNode(t *testing.T) {
	for seed := range 5 {
		synctest.Test(t, func(t *testing.T) {
			model := sim.Demo()
			faults := orPanic(fault.Parse(fmt.Sprint("drop=0.03,seed=", seed)))
			survey := surveyThrough(fault.Wrap(orPanic(simtest.New(t, model).Attach("")), faults))
			equal(t, [...]int{len(survey.Nodes), len(survey.Gaps)}, [...]int{len(model.Nodes), 0})
		})
	}
}

// A stoppable loses every request after a number of them, as if its simulator were stopped.
type stoppable struct {
	mad.Transport
	left      atomic.Int64
	stoppedAt atomic.Pointer[time.Time]
}

func (s *stoppable) Send(packets []mad.Packet) (int, error) {
	packets = slices.Clone(packets)
	for i := range packets {
		if s.left.Add(-1) < 0 {
			s.stoppedAt.CompareAndSwap(nil, new(time.Now()))
			packets[i].Addr.QP ^= 1 // on which its class has no agent
		}
	}
	return s.Transport.Send(packets)
}

func TestAFabricThatStopsFailsWithinAboutOneCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, orPanic(fabric.FatTree(12, 5)))
		config := fabric.CheckConfig{Interval: 2 * time.Second}
		whole := subnet.Client("")
		survey := orPanic(fabric.Discover(t.Context(), qp0.NewClient(whole, qp0.Config{}), fabric.DiscoverConfig{}))
		smps := int64(whole.Stats().Calls)
		orPanic(survey.Check(t.Context(), qp0.NewClient(whole, qp0.Config{}), orPanic(pm.NewClient(t.Context(), whole)), fabric.CheckConfig{}))
		firstRead := int64(whole.Stats().Calls)
		for _, answers := range []int64{5, smps / 4, smps / 2, smps - 1, smps + 50, firstRead} {
			link := &stoppable{Transport: orPanic(subnet.Attach(""))}
			link.left.Store(answers)
			service := madtest.NewService(t, link, mad.Config{})
			_, err := discoverAndCheck(t, service, config)
			if took := time.Since(*link.stoppedAt.Load()); !errors.Is(err, mad.ErrTimeout) || took > timeoutCycle*3/2 {
				t.Errorf("stopped after %d answers: after %v, the error is %v", answers, took, err)
			}
		}
	})
}

func TestHundredsOfSilentHostsAreNoDeadFabric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := orPanic(fabric.FatTree(16, 5))
		subnet := simtest.Start(t, model)
		service := subnet.Client("")
		smp := qp0.NewClient(service, qp0.Config{})
		before := orPanic(fabric.Discover(t.Context(), smp, fabric.DiscoverConfig{}))
		silent := 0
		for _, node := range model.Nodes {
			if node.Type == wire.NodeCA && node.GUID != before.Origin.Node.GUID {
				silent++
				orPanic(0, subnet.Silence(node.Description, true))
			}
		}
		findings := orPanic(before.Check(t.Context(), smp, orPanic(pm.NewClient(t.Context(), service)), fabric.CheckConfig{}))
		began := time.Now()
		after := orPanic(fabric.Discover(t.Context(), smp, fabric.DiscoverConfig{}))
		if took := time.Since(began); len(findings) != silent || len(after.Gaps) != silent || took > 4*timeoutCycle {
			t.Errorf("%d silent hosts give %d findings, and %d gaps after %v", silent, len(findings), len(after.Gaps), took)
		}
	})
}
