package sm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestRoutesThatCanDeadlockAreNeverWritten(t *testing.T) {
	const ring = "a:1-s:1 b:1-s2:1 c:1-s3:1 d:1-s4:1 e:1-s5:1 s:2-s2:3 s2:2-s3:3 s3:2-s4:3 s4:2-s5:3 s5:2-s:3"
	inLab(t, build(ring), func(t *testing.T, l lab) {
		m, minHop := l.prepare("a"), sm.Config{Routing: routing.MinHop()}
		_, err := sm.Start(t.Context(), m.service, minHop)
		if _, sets := m.after(0); !errors.Is(err, sm.ErrRoutesRefused) || !strings.Contains(err.Error(), "credit loop") || len(sets) > 0 {
			t.Fatalf("a first bring-up gave %v after Sets %v", err, sets)
		}
		var last sm.Event
		m.start(t, sm.Config{OnEvent: func(e sm.Event) { last = e }}).after(time.Second)
		err = m.Reconfigure(t.Context(), minHop)
		if _, sets := m.after(0); !errors.Is(err, sm.ErrRoutesRefused) || last.Kind != sm.SweepFailed || len(sets) > 0 {
			t.Errorf("a change of engine gave %v and %v after Sets %v", err, last.Kind, sets)
		}
		checkUp(t, m.service, l.client("a"), 10, 10)
	})
}

// tenant makes b a limited member of the default partition, and a full one of 0x20.
type tenant struct{}

func (tenant) PKeys(port *snapshot.Port, _ bool) []mad.PKey {
	if port.Node.Description == "b" {
		return []mad.PKey{0x8020, 0x7fff}
	}
	return []mad.PKey{mad.DefaultPKey}
}

func (tenant) Groups() []wire.MCMemberRecord { return nil }

func TestATakeoverKeepsWhatItFinds(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		const prefix = 0xfec0000000000042
		must(0, l.manager("a", sm.Config{Prefix: prefix, Partitions: tenant{}}).Close())
		m := l.manager("c", sm.Config{})
		if _, sets := m.after(time.Second); sets[wire.AttrLinearFT]+sets[wire.AttrPKeyTable] > 0 {
			t.Errorf("the takeover took Sets %v", sets)
		}
		smps := l.smps("b")
		for port, path := range []string{"0", "", "", "0,1"} {
			if path == "" {
				continue
			}
			var keys wire.PKeyTable
			var info wire.PortInfo
			target := qp0.Target{Path: must(qp0.ParsePath(path))}
			must(0, errors.Join(smps.Get(t.Context(), target, &keys, uint32(port)<<16), smps.Get(t.Context(), target, &info, uint32(port))))
			enforces := info.PartitionEnforcementInbound && info.PartitionEnforcementOutbound
			if !slices.Equal(keys.PKeys[:3], []mad.PKey{0x8020, 0x7fff, 0}) || port == 0 && info.GIDPrefix != prefix || port != 0 && !enforces {
				t.Errorf("route %s has P_Keys %v, prefix %v and enforcement %v", path, keys.PKeys[:3], info.GIDPrefix, enforces)
			}
		}
		must(l.client("b").Join(t.Context(), sm.BroadcastGroup(0x20).MGID, wire.JoinFull))
	})
}

func TestAPulledCableIsReadLightlyAndReportedOnceTheSAKnows(t *testing.T) {
	inLab(t, must(fabric.FatTree(8, 2)), func(t *testing.T, l lab) {
		m, client := l.manager("", sm.Config{SweepInterval: -1}), l.client("node00001")
		m.after(time.Second)
		traps, links := must(client.Subscribe(t.Context(), wire.TrapLinkState)), len(table[wire.LinkRecord](t, client))
		must(0, l.LinkDown("leaf0-0", 5))
		must(traps.Next(t.Context()))
		if now := len(table[wire.LinkRecord](t, client)); now != links-2 {
			t.Errorf("after the Report the SA lists %d links, want %d", now, links-2)
		}
		// The trap whose route crossed the cable arrives after the rerouting, and has its switch read again.
		if gets, _ := m.after(time.Second); gets[wire.AttrNodeInfo] > 0 || gets[wire.AttrPortInfo] != (1+2*8)+(1+8) {
			t.Errorf("want the ports of two switches and the local one; got Gets %v", gets)
		}
		must(0, m.Sweep(t.Context()))
		if _, sets := m.after(0); len(sets) > 0 {
			t.Errorf("a full sweep still had to write %v", sets)
		}
	})
}

func TestProtectedPortsAreConfigured(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		const key = 0x5ec2e7
		must(0, l.SetMKey("b", key, sim.Protection(2)))
		m := l.manager("a", sm.Config{MKey: key})
		records := table[wire.PortInfoRecord](t, l.client("b"))
		if keyed := slices.DeleteFunc(records, func(r wire.PortInfoRecord) bool { return r.MKey != key }); len(keyed) != 6 {
			t.Errorf("%d end ports have the key, want 6", len(keyed))
		}
		if m.Snapshot().Origin.Info.MKey != 0 {
			t.Error("the snapshot holds the key")
		}
	})
}

func TestALinksVLsAreSetBeforeItIsArmed(t *testing.T) {
	inLab(t, build("a:1-s:1 b:1-s:2"), func(t *testing.T, l lab) {
		smps, infos := l.smps("a"), map[string]*wire.PortInfo{"0,1": {}, "0,1,2": {}}
		each := func(do func(target qp0.Target, info *wire.PortInfo, port uint32)) {
			for path, port := range map[string]uint32{"0,1": 2, "0,1,2": 1} {
				target := qp0.Target{Path: must(qp0.ParsePath(path))}
				must(0, smps.Get(t.Context(), target, infos[path], port))
				do(target, infos[path], port)
			}
		}
		each(func(target qp0.Target, info *wire.PortInfo, port uint32) {
			set := info.ForSet()
			set.OperationalVLs, set.NeighborMTU = 1, wire.MTU256
			must(0, smps.Set(t.Context(), target, &set, port))
		})
		// Two to arm and activate each of 4 ports, one for the switch's LID, and one for each end of the cable.
		if _, sets := l.manager("a", sm.Config{}).after(0); sets[wire.AttrPortInfo] != 2*4+1+2 {
			t.Errorf("Sets %v", sets)
		}
		each(func(_ qp0.Target, info *wire.PortInfo, _ uint32) {
			if got := fmt.Sprint(info.State, info.OperationalVLs, info.NeighborMTU); got != fmt.Sprint(mad.PortActive, info.VLCap, info.MTUCap) {
				t.Error(got)
			}
		})
	})
}

func TestAnEngineMayEditTheTablesThatItGaveBefore(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		var kept []*snapshot.Table
		config := sm.Config{Routing: routing.EngineFunc(func(ctx context.Context, s *snapshot.Snapshot) (_ []*snapshot.Table, err error) {
			if kept == nil {
				kept, err = routing.Auto().Route(ctx, s)
			}
			return kept, err
		})}
		m := l.manager("a", config)
		m.after(time.Second)
		before, first := m.Snapshot(), m.Snapshot().Origin.Peer.Node
		lid := first.Ports[2].Peer.Node.Ports[0].LID
		kept[first.Index].Ports[lid] = 3 // the other way round the triangle
		if port, _ := before.Nodes[first.Index].Forwarding.Lookup(lid); port != 2 {
			t.Errorf("the published route leaves by port %d, but the switch's by port 2", port)
		}
		must(0, m.Reconfigure(t.Context(), config))
		if _, sets := m.after(time.Second); sets[wire.AttrLinearFT] != 1 {
			t.Errorf("want one block written, got the Sets %v", sets)
		}
	})
}
