package sm_test

import (
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// eachBlock visits every block that the SA lists, with the modifier that reads it from its node.
func eachBlock(t *testing.T, client *sa.Client, visit func(mad.LID, wire.Attribute, uint32)) {
	for _, r := range table[wire.LinearFTRecord](t, client) {
		visit(r.LID, &r.LinearFT, uint32(r.Block))
	}
	for _, r := range table[wire.MulticastFTRecord](t, client) {
		visit(r.LID, &r.MulticastFT, uint32(r.Position)<<28|uint32(r.Block))
	}
	for _, r := range table[wire.SLToVLRecord](t, client) {
		visit(r.LID, &r.SLToVLTable, uint32(r.InPort)<<8|uint32(r.OutPort))
	}
	for _, r := range table[wire.VLArbRecord](t, client) {
		visit(r.LID, &r.VLArbTable, uint32(r.Block)<<16|uint32(r.Port))
	}
	for _, r := range table[wire.PKeyTableRecord](t, client) {
		visit(r.LID, &r.PKeyTable, uint32(r.Port)<<16|uint32(r.Block))
	}
	for _, r := range table[wire.GUIDInfoRecord](t, client) {
		visit(r.LID, &r.GUIDInfo, uint32(r.Block))
	}
}

func TestTablesAreTheHardwares(t *testing.T) {
	inLab(t, must(fabric.FatTree(4, 2)), func(t *testing.T, l lab) {
		m, client, smps := l.manager("", sm.Config{}), l.client(""), l.smps("")
		must(client.Join(t.Context(), must(mad.ParseGID("ff12:401b:ffff::ffff:ffff")), wire.JoinFull))
		if gets, _ := m.after(0); gets[wire.AttrSLToVLTable]+gets[wire.AttrVLArbTable]+gets[wire.AttrGUIDInfo] != 0 {
			t.Errorf("the bring-up read %v", gets)
		}
		// Marks that differ from port to port show up a wrong modifier.
		leaf := table[wire.SwitchInfoRecord](t, client)[0].LID
		must(0, smps.Set(t.Context(), qp0.Target{LID: leaf}, &wire.SLToVLTable{VLs: [16]uint8{5}}, 1<<8|2))
		must(0, smps.Set(t.Context(), qp0.Target{LID: leaf}, &wire.VLArbTable{}, 3<<16|1))
		must(0, smps.Set(t.Context(), qp0.Target{LID: leaf}, &wire.PKeyTable{PKeys: [32]mad.PKey{0xffff, 0x8002}}, 2<<16))

		seen := map[mad.AttrID]int{}
		check := func(lid mad.LID, got wire.Attribute, modifier uint32) {
			t.Helper()
			want := reflect.New(reflect.TypeOf(got).Elem()).Interface().(wire.Attribute)
			if must(0, smps.Get(t.Context(), qp0.Target{LID: lid}, want, modifier)); !reflect.DeepEqual(got, want) {
				t.Errorf("LID %d, modifier %#x: the SA has %+v, the node %+v", lid, modifier, got, want)
			}
			seen[got.AttrID()]++
		}
		eachBlock(t, client, check)
		gets, _ := m.after(0)
		for _, attr := range []mad.AttrID{wire.AttrSLToVLTable, wire.AttrVLArbTable, wire.AttrPKeyTable, wire.AttrGUIDInfo} {
			if seen[attr] == 0 || seen[attr] != gets[attr] {
				t.Errorf("attribute %v: %d records from %d Gets", attr, seen[attr], gets[attr])
			}
		}
		if switches := len(table[wire.SwitchInfoRecord](t, client)); seen[wire.AttrLinearFT] != switches || seen[wire.AttrMulticastFT] != switches {
			t.Errorf("want a block of each forwarding table for %d switches, got %v", switches, seen)
		}
		eachBlock(t, client, check)
		if gets, _ := m.after(0); len(gets) != 0 {
			t.Errorf("asking again cost %v", gets)
		}
	})
}

func TestTablesThatAreReadAtOnceShareEachNodesLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, must(fabric.FatTree(4, 1)))
		time.Sleep(time.Minute) // for the sweep that the manager's own trap causes
		must(0, subnet.SetAgents(time.Millisecond, 1))
		client := func(host string) *sa.Client { return must(sa.NewClient(t.Context(), subnet.Client(host), sa.Config{})) }
		var readers sync.WaitGroup
		readers.Go(func() { table[wire.SLToVLRecord](t, client("node00001")) })
		readers.Go(func() { table[wire.VLArbRecord](t, client("node00002")) })
		readers.Go(func() { table[wire.GUIDInfoRecord](t, client("node00003")) })
		readers.Wait()
		if stats := subnet.AgentStats(); stats.Dropped != 0 || stats.MaxOutstanding != 2 {
			t.Errorf("got %+v", stats)
		}
	})
}
