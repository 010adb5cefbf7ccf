package sa_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func TestGetWantsExactlyOneRecord(t *testing.T) {
	served(t, newStar(3), func(t *testing.T, _ *bench, client *sa.Client) {
		if node, err := sa.Get(t.Context(), client, wire.Node.Description.Is(wire.TextOf("host3"))); err != nil || node.LID != 3 {
			t.Errorf("got LID %d and %v", node.LID, err)
		}
		_, noNode := sa.Get(t.Context(), client, wire.Node.LID.Is(9))
		_, noPath := sa.Get(t.Context(), client, wire.Path.DLID.Is(9))
		_, manyNodes := sa.Get[wire.NodeRecord](t.Context(), client)
		_, manyPaths := sa.Get(t.Context(), client, wire.Path.DLID.Is(1))
		if !errors.Is(noNode, sa.StatusNoRecords) || !errors.Is(noPath, sa.StatusNoRecords) ||
			!errors.Is(manyNodes, sa.StatusTooManyRecords) || !errors.Is(manyPaths, sa.StatusTooManyRecords) {
			t.Errorf("errors are:\n%v", errors.Join(noNode, noPath, manyNodes, manyPaths))
		}
		if none := table(t, client, wire.Node.LID.Is(9)); len(none) != 0 {
			t.Errorf("got %v", none)
		}
	})
}

func TestPathsCoverEveryLIDOfAnLMCRange(t *testing.T) {
	subnet := newStar(4)
	subnet[2].Node.LID, subnet[2].LMC, subnet[3].Node.LID, subnet[3].LMC = 4, 1, 6, 1
	served(t, subnet, func(t *testing.T, _ *bench, client *sa.Client) {
		from, to := wire.Path.SGID.Is(gidOf(3)), wire.Path.DGID.Is(gidOf(4))
		for want, conds := range map[string][]wire.Cond[wire.PathRecord]{
			"4>6/0 5>7/0 4>7/1 5>6/1 ": {from, to},
			"4>6/0 5>7/0 4>7/1 ":       {from, to, wire.Path.NumbPath.Is(3)},
			"5>6/0 5>7/1 ":             {from, to, wire.Path.SLID.Is(5)},
			"":                         {from, to, wire.Path.NumbPath.Is(0)},
		} {
			got := ""
			for _, p := range table(t, client, conds...) {
				got += fmt.Sprintf("%d>%d/%d ", p.SLID, p.DLID, p.Preference)
			}
			if got != want {
				t.Errorf("paths are %q, want %q", got, want)
			}
		}
		if node, err := sa.Get(t.Context(), client, wire.Node.LID.Is(7)); err != nil || node.LID != 6 {
			t.Errorf("LID 7 belongs to %d: %v", node.LID, err)
		}
	})
}

func TestPathSelectors(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, _ *bench, client *sa.Client) {
		for i, c := range []struct {
			cond wire.Cond[wire.PathRecord]
			mtu  wire.MTU
			rate wire.Rate
			err  error
		}{
			{wire.Path.MTU.Best(), wire.MTU2048, wire.Rate100G, nil},
			{wire.Path.MTU.Is(wire.MTU512), wire.MTU512, wire.Rate100G, nil},
			{wire.Path.MTU.Below(wire.MTU2048), wire.MTU1024, wire.Rate100G, nil},
			{wire.Path.MTU.Below(wire.MTU256), 0, 0, sa.StatusNoRecords},
			{wire.Path.MTU.Above(wire.MTU2048), 0, 0, sa.StatusNoRecords},
			{wire.Path.MTU.Is(9), 0, 0, sa.StatusInvalidRequest},
			{wire.Path.Rate.Above(wire.Rate25G), wire.MTU2048, wire.Rate100G, nil},
			{wire.Path.Rate.Above(wire.Rate120G), 0, 0, sa.StatusNoRecords},
			{wire.Path.Rate.Below(wire.Rate56G), wire.MTU2048, wire.Rate50G, nil},
			{wire.Path.Rate.Is(wire.Rate56G), 0, 0, sa.StatusNoRecords},
			{wire.Path.Lifetime.Above(18), 0, 0, sa.StatusNoRecords},
			{wire.Path.PKey.Is(0x8001), 0, 0, sa.StatusNoRecords},
			{wire.Path.DGID.Is(gidOf(1)), 0, 0, sa.StatusInvalidRequest},
		} {
			p, err := sa.Get(t.Context(), client, wire.Path.SLID.Is(1), wire.Path.DLID.Is(2), c.cond)
			if !errors.Is(err, c.err) || p.MTU != c.mtu || p.Rate != c.rate {
				t.Errorf("case %d: got %v, %v and %v", i, p.MTU, p.Rate, err)
			}
		}
	})
}

func TestAPortLearnsOnlyOfThoseItCanTalkTo(t *testing.T) {
	subnet := newStar(4)
	subnet[1].PKeys, subnet[2].PKeys, subnet[3].PKeys = []mad.PKey{0x7fff, 0x0005}, []mad.PKey{0x7fff}, []mad.PKey{0x7fff, 0x8005}
	served(t, subnet, func(t *testing.T, _ *bench, client *sa.Client) {
		got := ""
		for _, node := range table[wire.NodeRecord](t, client) {
			got += fmt.Sprint(node.LID, " ")
		}
		for _, p := range table(t, client, wire.Path.SLID.Is(clientLID)) {
			got += fmt.Sprintf("%d:%x ", p.DLID, uint16(p.PKey))
		}
		if want := "1 2 4 1:7fff 2:7fff 4:5 "; got != want || len(table[wire.LinkRecord](t, client)) != 3 {
			t.Errorf("saw %q, want %q and 3 links", got, want)
		}
	})
}

func TestKeysAreForTrustedClientsOnly(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, untrusted *sa.Client) {
		guess := wire.Port.MKey.Is(77)
		if all := table[wire.PortInfoRecord](t, untrusted); all[0].MKey != 0 || len(table(t, untrusted, guess)) != 0 {
			t.Error("an untrusted client can learn the M_Key")
		}
		if all := table(t, b.client(smKey), guess); len(all) != 2 || all[0].MKey != 77 {
			t.Errorf("a trusted client got %+v", all)
		}
	})
}

func TestCapabilityMatching(t *testing.T) {
	served(t, newStar(7), func(t *testing.T, _ *bench, client *sa.Client) {
		record := wire.PortInfoRecord{PortInfo: wire.PortInfo{CapabilityMask: wire.CapIsSM}}
		query := sa.RawQuery{Attr: record.AttrID(), Mask: wire.Port.CapabilityMask.Mask(), Record: make([]byte, record.Size())}
		record.Put(query.Record)
		for modifier, want := range map[uint32]int{0: 1, sa.MatchCapabilities: 4} {
			query.Modifier = modifier
			rows, count := client.Rows(t.Context(), query), 0
			for rows.Next() {
				count++
			}
			if err := errors.Join(rows.Err(), rows.Close()); err != nil || count != want {
				t.Errorf("modifier %#x: %d ports, want %d: %v", modifier, count, want, err)
			}
		}
	})
}

func TestAnAnswerPastTheLimitIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newBench(t, newStar(20), sa.ServerConfig{MaxAnswerBytes: 56 + 20*64}).client(0)
		_, paths := collect(sa.Table[wire.PathRecord](t.Context(), client))
		_, nodes := collect(sa.Table[wire.NodeRecord](t.Context(), client))
		if !errors.Is(paths, sa.StatusNoResources) || !errors.Is(nodes, sa.StatusNoResources) {
			t.Errorf("errors are %v and %v", paths, nodes)
		}
		if fitting := table(t, client, wire.Path.SLID.Is(1)); len(fitting) != 20 {
			t.Errorf("got %d paths", len(fitting))
		}
	})
}

func TestAClientWaitsOutTheFirstSweep(t *testing.T) {
	served(t, nil, func(t *testing.T, b *bench, client *sa.Client) {
		time.AfterFunc(time.Second, func() { b.server.Publish(newStar(5)) })
		if nodes := table[wire.NodeRecord](t, client); len(nodes) != 5 {
			t.Errorf("got %d nodes", len(nodes))
		}
	})
}

func TestATableThatTheSubnetCannotCompleteIsRefused(t *testing.T) {
	served(t, newStar(3), func(t *testing.T, _ *bench, client *sa.Client) {
		if short, err := collect(sa.Table[wire.GUIDInfoRecord](t.Context(), client)); !errors.Is(err, sa.StatusNoResources) {
			t.Errorf("got %d records and %v", len(short), err)
		}
		if others := table(t, client, wire.GUIDs.LID.Is(3)); len(others) != 1 {
			t.Errorf("got %v", others)
		}
	})
}
