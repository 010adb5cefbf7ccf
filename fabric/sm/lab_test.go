package sm_test

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// A lab is simulated hardware with any number of managers and clients, in virtual time.
type lab struct {
	*sim.Fabric
	t *testing.T
}

func inLab(t *testing.T, topology *fabric.Topology, test func(*testing.T, lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		hardware := must(sim.New(topology, sim.Config{}))
		t.Cleanup(func() { must(0, hardware.Close()) })
		test(t, lab{hardware, t})
	})
}

func (l lab) service(host string) *mad.Service {
	return madtest.NewService(l.t, must(l.Attach(host)), mad.Config{})
}

func (l lab) smps(host string) *qp0.Client { return qp0.NewClient(l.service(host), qp0.Config{}) }

func (l lab) client(host string) *sa.Client {
	client := must(sa.NewClient(l.t.Context(), l.service(host), sa.Config{SMKey: 1}))
	l.t.Cleanup(func() { must(0, client.Close(context.Background())) })
	return client
}

// A watched manager counts the directed SMPs that it sends.
type watched struct {
	*sm.Manager
	service *mad.Service

	mu         sync.Mutex
	gets, sets map[mad.AttrID]int
	// A write is any Set but that of SMInfo.
	firstWrite, lastWrite time.Time
}

func (l lab) prepare(host string) *watched {
	w := &watched{gets: map[mad.AttrID]int{}, sets: map[mad.AttrID]int{}}
	w.service = madtest.NewService(l.t, lossy{Transport: must(l.Attach(host)), request: func(h mad.Header, _ string) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if counts := map[mad.Method]map[mad.AttrID]int{mad.Get: w.gets, mad.Set: w.sets}[h.Method]; counts != nil {
			counts[h.Attr]++
		}
		if h.Method == mad.Set && h.Attr != wire.AttrSMInfo {
			w.lastWrite = time.Now()
			w.firstWrite = cmp.Or(w.firstWrite, w.lastWrite)
		}
		return false
	}}, mad.Config{})
	return w
}

func (w *watched) start(t *testing.T, config sm.Config) *watched {
	w.Manager = must(sm.Start(t.Context(), w.service, config))
	t.Cleanup(func() { must(0, w.Close()) })
	return w
}

func (l lab) manager(host string, config sm.Config) *watched {
	return l.prepare(host).start(l.t, config)
}

// after lets time pass, and returns what was sent since the last call.
func (w *watched) after(d time.Duration) (gets, sets map[mad.AttrID]int) {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	gets, sets = w.gets, w.sets
	w.gets, w.sets = map[mad.AttrID]int{}, map[mad.AttrID]int{}
	return gets, sets
}

func lidsByName(t *testing.T, client *sa.Client) map[string]mad.LID {
	lids := map[string]mad.LID{}
	for _, node := range table[wire.NodeRecord](t, client) {
		lids[node.Description.String()] = node.LID
	}
	return lids
}
