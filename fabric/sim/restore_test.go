package sim_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

// undated returns the file of s, less what depends on when it was read.
func undated(s *snapshot.Snapshot) ([]byte, error) {
	s.Start, s.End = time.Time{}, time.Time{}
	for _, n := range s.Nodes {
		for i := range n.Ports {
			if c := n.Ports[i].Counters; c != nil {
				c.Time = time.Time{}
			}
		}
	}
	for _, m := range s.Managers {
		if m.Info != nil {
			m.Info.ActivityCount = 0
		}
	}
	var file bytes.Buffer
	err := snapshot.Write(&file, s)
	return file.Bytes(), err
}

func countNodeRecords(ctx context.Context, service *mad.Service) (count int, err error) {
	client, err := sa.NewClient(ctx, service, sa.Config{})
	if err != nil {
		return 0, err
	}
	for _, err := range sa.Table[wire.NodeRecord](ctx, client) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

func TestASnapshotOfARestoredFabricIsTheOriginal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		read := func(f *sim.Fabric) (*snapshot.Snapshot, int) {
			transport, err := f.Attach("")
			check(err)
			service := mad.NewService(transport, mad.Config{})
			s, err := collect.Fabric(t.Context(), service, collect.Config{Parts: snapshot.Managers | snapshot.Counters | snapshot.Forwarding | snapshot.PKeys})
			check(err)
			records, err := countNodeRecords(t.Context(), service)
			check(errors.Join(err, service.Close(), f.Close()))
			return s, records
		}
		f, err := sim.Start(t.Context(), sim.Demo(), sim.Config{})
		check(err)
		check(errors.Join(
			f.LinkDown("gpu02 mlx5_1", 1), f.SetCounter("gpu03 mlx5_0", 1, pm.XmitBytes, 1<<50),
			f.SetCounterModel("gpu04 mlx5_0", sim.Counters32), f.SetCounter("gpu04 mlx5_0", 1, pm.SymbolErrors, 1<<20),
			f.SetCounterModel("gpu05 mlx5_0", sim.Counters64Traffic), f.SetCounter("gpu05 mlx5_0", 1, pm.LinkDowned, 300),
		))
		time.Sleep(time.Second)
		saved, wantRecords := read(f)

		// Add what the simulator and its manager would never choose.
		last := saved.Nodes[len(saved.Nodes)-1]
		host := &last.Ports[1]
		last.Info.Revision, host.PKeys, host.Info.LinkWidthEnabled = 0x77, []mad.PKey{0xffff, 0, 0x8012}, wire.Width4x
		for _, n := range saved.Nodes {
			if n.IsSwitch() && n != host.Peer.Node && n != saved.Origin.Peer.Node && n.Ports[1].Peer != nil && !n.Ports[1].Peer.Node.IsSwitch() {
				n.Forwarding.Ports[host.LID] = snapshot.NoRoute
			}
		}
		for p := range saved.Ports() {
			if p.State == mad.PortDown && p.Info != nil {
				p.Info.PhysState = wire.PhysDisabled
			}
		}
		host.Info.CapabilityMask |= wire.CapIsSM
		saved.Managers = append(saved.Managers, snapshot.Manager{Port: host, Info: &wire.SMInfo{GUID: host.GUID, Priority: 3, State: wire.SMStandby}})

		f, err = sim.StartFromSnapshot(t.Context(), saved, sim.Config{})
		check(err)
		time.Sleep(time.Hour) // in which a manager would have repaired the routes
		again, records := read(f)
		want, err := undated(saved)
		check(err)
		got, err := undated(again)
		check(err)
		if !bytes.Equal(got, want) || records != wantRecords {
			t.Errorf("the snapshots are equal: %v, with gaps %v; the SA lists %d nodes, want %d", bytes.Equal(got, want), again.Gaps, records, wantRecords)
		}
	})
}
