package sim_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestABusyAgentDropsWhatIsPastItsQueue(t *testing.T) {
	const burst, agentTime = 10, 20 * time.Millisecond
	leaf := qp0.Target{Path: qp0.Path{}.Then(1)}
	for name, c := range map[string]struct {
		target        qp0.Target
		queue, served int
	}{
		"default":  {leaf, 0, 5},
		"one":      {leaf, 1, 2},
		"none":     {leaf, -1, 1},
		"by LID":   {qp0.Target{LID: 2}, 0, 5},
		"loopback": {qp0.Target{}, 0, burst},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				subnet := simtest.Start(t, sim.Demo())
				time.Sleep(time.Minute) // for the manager's own trap
				if err := subnet.SetAgents(agentTime, c.queue); err != nil {
					t.Fatal(err)
				}
				client := qp0.NewClient(subnet.Client(""), qp0.Config{Policy: mad.Policy{Tries: 1}})
				began := time.Now()
				answers := make(chan time.Duration, burst)
				var senders sync.WaitGroup
				for range burst {
					senders.Go(func() {
						if err := client.Get(t.Context(), c.target, new(wire.NodeInfo), 0); err == nil {
							answers <- time.Since(began)
						} else if !errors.Is(err, mad.ErrTimeout) {
							t.Error(err)
						}
					})
				}
				senders.Wait()
				want := sim.AgentStats{Served: uint64(c.served), Dropped: uint64(burst - c.served), MaxOutstanding: c.served}
				if got := subnet.AgentStats(); got != want || len(answers) != c.served {
					t.Fatalf("got %+v and %d answers, want %+v", got, len(answers), want)
				}
				for i := range c.served {
					if took := <-answers; took != time.Duration(i+1)*agentTime {
						t.Errorf("answer %d came after %v", i, took)
					}
				}
			})
		})
	}
}

func TestANegativeAgentTimeIsRefused(t *testing.T) {
	if _, err := sim.New(sim.Demo(), sim.Config{AgentTime: -1}); err == nil {
		t.Error("it was accepted")
	}
}
