package collect_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

const everything = snapshot.Managers | snapshot.Counters | snapshot.Forwarding | snapshot.PKeys

// A meter counts the requests that leave a port, and can refuse or drop some.
type meter struct {
	mad.Transport

	mu      sync.Mutex
	sent    map[mad.Class]int
	virtual bool
	// ignores is asked about each directed SMP, whose route is in the form 0,1,17.
	ignores func(route string, h mad.Header) bool
}

func (m *meter) Send(packets []mad.Packet) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, packet := range packets {
		if err := m.send(packet); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

func (m *meter) send(packet mad.Packet) error {
	const pathAt, noSuchPort = 128, 250
	h := must(mad.ParseHeader(packet.Data))
	if h.Class == mad.ClassSubnDirected && m.virtual {
		return fmt.Errorf("a virtual function: %w", errors.ErrUnsupported)
	}
	if h.Class == mad.ClassSubnDirected && m.ignores != nil {
		var path qp0.Path
		for _, exit := range packet.Data[pathAt+1:][:uint8(h.ClassSpecific)] {
			path = path.Then(exit)
		}
		if m.ignores(path.String(), h) {
			packet.Data = append([]byte(nil), packet.Data...)
			packet.Data[pathAt+path.Hops()] = noSuchPort
		}
	}
	m.sent[h.Class]++
	_, err := m.Transport.Send([]mad.Packet{packet})
	return err
}

// A rig is a managed subnet in virtual time.
type rig struct {
	*testing.T
	*sim.Fabric
	meter   *meter
	service *mad.Service
	smps    *qp0.Client
}

func withRig(t *testing.T, topology *fabric.Topology, test func(rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		subnet := must(sim.Start(t.Context(), topology, sim.Config{}))
		t.Cleanup(func() { must(0, subnet.Close()) })
		m := &meter{Transport: must(subnet.Attach("")), sent: map[mad.Class]int{}}
		service := madtest.NewService(t, m, mad.Config{})
		test(rig{t, subnet, m, service, qp0.NewClient(service, qp0.Config{})})
	})
}

func (r rig) collect(config collect.Config) *snapshot.Snapshot {
	r.Helper()
	clear(r.meter.sent)
	s, err := collect.Fabric(context.Background(), r.service, config)
	if err != nil {
		r.Fatal(err)
	}
	synctest.Wait() // a try that was given up may still be on its way through the meter
	return s
}

// route changes one entry of a switch's table, of which the manager learns nothing.
func (r rig) route(at *snapshot.Port, lid mad.LID, exit uint8) {
	var block wire.LinearFT
	must(0, r.smps.Get(context.Background(), at.Target(), &block, uint32(lid/snapshot.BlockSize)))
	block.Ports[lid%snapshot.BlockSize] = exit
	must(0, r.smps.Set(context.Background(), at.Target(), &block, uint32(lid/snapshot.BlockSize)))
}

func find(s *snapshot.Snapshot, name string) *snapshot.Port {
	return must(hosts.NewResolver(s).One(name))
}

// describe lists all of s that does not depend on when, or by which routes, it was read.
func describe(s *snapshot.Snapshot) []string {
	lines := []string{fmt.Sprint(s.Source, s.Origin, s.Around, s.Absent, s.Elsewhere)}
	for _, n := range s.Nodes {
		lines = append(lines, fmt.Sprint(n, n.Switch, n.Forwarding))
		for number := range n.Ports {
			p := &n.Ports[number]
			if p.Info == nil && p.Peer == nil {
				continue
			}
			line := fmt.Sprint(p, p.Peer, p.GUID, p.State, p.LID, p.Rate, p.PKeys, p.Info != nil)
			if p.HasLink() { // an SA gives only the state of a port that is down
				line += fmt.Sprint(" of ", p.Supported)
			}
			if p.Counters != nil {
				downed, _ := p.Counters.Value(pm.LinkDowned)
				line += fmt.Sprint(" downed ", downed)
			}
			lines = append(lines, line)
		}
	}
	for _, m := range s.Managers {
		lines = append(lines, fmt.Sprint("manager ", m.Port, m.Info != nil))
	}
	return append(lines, gapsOf(s)...)
}

func gapsOf(s *snapshot.Snapshot) (lines []string) {
	for _, gap := range s.Gaps {
		lines = append(lines, fmt.Sprintf("%s/%d %s", strings.TrimSpace(hosts.ShortName(gap.Port.Node)), gap.Port.Number, gap.Missing))
	}
	return lines
}
