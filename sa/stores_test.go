package sa_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

var someMGID = mad.GID{0xff, 0x15, 15: 1}

// rawChange sends a Set or Delete with none of the client's own cleverness.
func rawChange[T any, P wire.Pointer[T]](t *testing.T, from *mad.Service, method mad.Method, q wire.Query[T]) (T, error) {
	message, record := make([]byte, mad.Size), P(&q.Record)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: method, Attr: record.AttrID()}.Put(message)
	(&wire.SAHeader{ComponentMask: q.Mask}).Put(message[wire.SAHeaderOffset:])
	record.Put(message[56:])
	response, err := from.Do(t.Context(), mad.Addr{LID: madtest.SMLID, QP: 1}, message, &mad.Policy{Tries: 30})
	if err == nil {
		defer response.Release()
		err = record.Decode(response.Bytes()[56:])
	}
	return q.Record, err
}

func mustChange[T any, P wire.Pointer[T]](t *testing.T, from *mad.Service, method mad.Method, q wire.Query[T]) T {
	t.Helper()
	record, err := rawChange[T, P](t, from, method, q)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

type memberCond = wire.Cond[wire.MCMemberRecord]

func joining(port mad.LID, state wire.JoinState, more ...memberCond) wire.Query[wire.MCMemberRecord] {
	m := &wire.Member
	return wire.Where(append([]memberCond{m.MGID.Is(someMGID), m.PortGID.Is(gidOf(port)), m.JoinState.Is(state)}, more...)...)
}

func creating(port mad.LID, more ...memberCond) wire.Query[wire.MCMemberRecord] {
	m := &wire.Member
	needed := []memberCond{m.QKey.Is(7), m.TrafficClass.Is(0), m.PKey.Is(mad.DefaultPKey), m.SL.Is(0), m.FlowLabel.Is(0)}
	return joining(port, wire.JoinFull, append(needed, more...)...)
}

func TestAGroupLivesFromItsFirstFullMemberToItsLast(t *testing.T) {
	served(t, newStar(3), func(t *testing.T, b *bench, untrusted *sa.Client) {
		two, three := b.service(2), b.service(3)
		created := mustChange(t, two, mad.Set, creating(2, wire.Member.MTU.Below(wire.MTU4096)))
		mustChange(t, three, mad.Set, joining(3, wire.JoinNonMember))
		if created.MLID != 0xc000 || created.MTU != wire.MTU2048 || created.Rate != wire.Rate100G || created.Scope != 5 {
			t.Errorf("created %+v", created)
		}
		want := []sa.Member{{GID: gidOf(2), LID: 2, JoinState: wire.JoinFull}, {GID: gidOf(3), LID: 3, JoinState: wire.JoinNonMember}}
		if groups := b.server.Groups(); len(groups) != 1 || !slices.Equal(groups[0].Members, want) {
			t.Errorf("groups are %+v", groups)
		}
		groups, members := table[wire.MCMemberRecord](t, untrusted), table[wire.MCMemberRecord](t, b.client(smKey))
		if len(groups) != 1 || !groups[0].PortGID.IsZero() || len(members) != 2 || members[1].PortGID != gidOf(3) {
			t.Errorf("untrusted: %+v\ntrusted: %+v", groups, members)
		}
		if path, err := sa.Get(t.Context(), untrusted, wire.Path.DGID.Is(someMGID)); err != nil || path.DLID != 0xc000 {
			t.Errorf("the path to the group is %+v: %v", path, err)
		}
		if left := mustChange(t, two, mad.Delete, joining(2, wire.JoinFull)); left.JoinState != 0 || len(b.server.Groups()) != 0 {
			t.Errorf("left with state %v, and groups are %+v", left.JoinState, b.server.Groups())
		}
	})
}

func TestJoinsAndLeavesThatAreRefused(t *testing.T) {
	subnet := newStar(4)
	subnet[3].Rate = wire.Rate10G
	served(t, subnet, func(t *testing.T, b *bench, _ *sa.Client) {
		m, other := &wire.Member, wire.Member.MGID.Is(mad.GID{0xff, 0x15, 15: 2})
		mustChange(t, b.service(2), mad.Set, creating(2))
		for name, c := range map[string]struct {
			method mad.Method
			query  wire.Query[wire.MCMemberRecord]
			want   mad.Status
		}{
			"no join state":       {mad.Set, wire.Where(m.MGID.Is(someMGID), m.PortGID.Is(gidOf(3))), sa.StatusInsufficientComponents},
			"create without keys": {mad.Set, joining(3, wire.JoinFull, other), sa.StatusInsufficientComponents},
			"create as listener":  {mad.Set, creating(3, other, m.JoinState.Is(wire.JoinNonMember)), sa.StatusInvalidRequest},
			"foreign partition":   {mad.Set, creating(3, other, m.PKey.Is(0x8001)), sa.StatusInvalidRequest},
			"unicast name":        {mad.Set, creating(3, m.MGID.Is(gidOf(1))), sa.StatusInvalidRequest},
			"another Q_Key":       {mad.Set, joining(3, wire.JoinFull, m.QKey.Is(8)), sa.StatusInvalidRequest},
			"slow port":           {mad.Set, joining(4, wire.JoinFull), sa.StatusInvalidRequest},
			"foreign prefix":      {mad.Set, joining(3, wire.JoinFull, m.PortGID.Is(mad.GIDPrefix(1).GID(3))), sa.StatusInvalidGID},
			"not a member":        {mad.Delete, joining(3, wire.JoinFull), sa.StatusInvalidRequest},
			"another's member":    {mad.Delete, joining(2, wire.JoinFull), sa.StatusInvalidRequest},
		} {
			if _, err := rawChange(t, b.service(3), c.method, c.query); !errors.Is(err, c.want) {
				t.Errorf("%s: error is %v, want %v", name, err, c.want)
			}
		}
		if groups := b.server.Groups(); len(groups) != 1 || len(groups[0].Members) != 1 {
			t.Errorf("groups are %+v", groups)
		}
	})
}

func serviceNumber(id uint64, more ...wire.Cond[wire.ServiceRecord]) wire.Query[wire.ServiceRecord] {
	return wire.Where(append(more, wire.Service.ID.Is(id), wire.Service.GID.Is(gidOf(2)))...)
}

func TestARetriedChangeIsAppliedOnce(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		faults := fault.Config{Drop: 0.2, Duplicate: 0.5, Reorder: 0.5, Seed: 1}
		lossy := madtest.NewService(t, fault.Wrap(b.network.Attach(2), faults), mad.Config{})
		for id := range uint64(100) {
			mustChange(t, lossy, mad.Set, serviceNumber(id))
			mustChange(t, lossy, mad.Delete, serviceNumber(id))
			mustChange(t, lossy, mad.Set, creating(2, wire.Member.MGID.Is(mad.GID{})))
		}
		if services, groups := table[wire.ServiceRecord](t, client), b.server.Groups(); len(services) != 0 || len(groups) != 100 {
			t.Errorf("%d services and %d groups, want 0 and 100", len(services), len(groups))
		}
		if _, err := rawChange(t, lossy, mad.Delete, serviceNumber(1)); !errors.Is(err, sa.StatusNoRecords) {
			t.Errorf("a new Delete of a record that is gone gave %v", err)
		}
	})
}

func TestALeaseRunsOutAndAKeyStaysSecret(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		key := [16]byte{1, 2}
		mustChange(t, b.service(2), mad.Set, serviceNumber(1, wire.Service.Lease.Is(10), wire.Service.Key.Is(key)))
		mustChange(t, b.service(2), mad.Set, serviceNumber(2))
		time.Sleep(9 * time.Second)
		open, trusted := table[wire.ServiceRecord](t, client), table[wire.ServiceRecord](t, b.client(smKey))
		if len(open) != 2 || open[0].Lease != 1 || open[0].Key == key || trusted[0].Key != key {
			t.Errorf("services are %+v", open)
		}
		time.Sleep(time.Second)
		if left := table[wire.ServiceRecord](t, client); len(left) != 1 || left[0].Lease != wire.LeaseForever {
			t.Errorf("services are %+v", left)
		}
	})
}

func TestStoredRecordsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := newBench(t, newStar(2), sa.ServerConfig{MaxGroups: 1, MaxRecords: 1}).service(2)
		for n, want := range []error{nil, sa.StatusNoResources} {
			_, group := rawChange(t, from, mad.Set, creating(2, wire.Member.MGID.Is(mad.GID{})))
			_, service := rawChange(t, from, mad.Set, serviceNumber(uint64(n)))
			_, subscription := rawChange(t, from, mad.Set, informing(wire.TrapNumber(n), true))
			if !errors.Is(group, want) || !errors.Is(service, want) || !errors.Is(subscription, want) {
				t.Errorf("record %d: %v, %v and %v", n+1, group, service, subscription)
			}
		}
	})
}

func informing(trap wire.TrapNumber, subscribe bool) wire.Query[wire.InformInfo] {
	return wire.Query[wire.InformInfo]{Record: wire.InformInfo{
		LIDRangeBegin: mad.PermissiveLID, IsGeneric: true, Subscribe: subscribe,
		Type: wire.AnyNoticeType, Trap: trap, Producer: wire.AnyProducer,
	}}
}

func TestReportsAreRetriedAndKeepTheirOrder(t *testing.T) {
	served(t, newStar(3), func(t *testing.T, b *bench, _ *sa.Client) {
		listener, heard, seen := b.service(2), make(chan string, 100), map[mad.TID]bool{}
		route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Report)}
		if _, err := listener.Handle(route, func(w mad.Responder, r mad.Request) error {
			if !seen[r.Header.TID] {
				seen[r.Header.TID] = true
				return nil // the first try of each is lost
			}
			var notice wire.Notice
			err := notice.Decode(r.Data())
			heard <- fmt.Sprint(uint16(notice.Trap), " from ", notice.IssuerGID, " ", notice.Details())
			return errors.Join(err, w.Reply(nil))
		}); err != nil {
			t.Fatal(err)
		}
		mustChange(t, listener, mad.Set, informing(wire.AnyTrap, true))
		mustChange(t, listener, mad.Set, informing(wire.TrapGIDDown, true))
		mustChange(t, b.service(3), mad.Set, informing(wire.AnyTrap, true)) // and never answers
		mustChange(t, b.service(3), mad.Set, creating(3))
		b.server.Publish(newStar(2))
		b.server.Publish(newStar(3))
		b.server.Notify(wire.Notice{IsGeneric: true, Trap: wire.TrapBadMKey, IssuerLID: 3})
		b.server.Notify(wire.Notice{IsGeneric: true, Trap: wire.TrapLinkState, IssuerLID: 3})
		time.Sleep(5500 * time.Millisecond)
		mustChange(t, listener, mad.Set, informing(wire.AnyTrap, false))
		b.server.Publish(newStar(4))
		time.Sleep(time.Minute)

		close(heard)
		got := ""
		for line := range heard {
			got += line + "; "
		}
		want := "66 from fe80::1 &{ff15::1}; 67 from fe80::1 &{ff15::1}; 65 from fe80::1 &{fe80::3}; " +
			"64 from fe80::1 &{fe80::3}; 128 from fe80::3 &{0}; "
		if left := table[wire.InformInfoRecord](t, b.client(0)); got != want || len(left) != 1 {
			t.Errorf("heard %s\nwant  %s\nand %d subscriptions are left", got, want, len(left))
		}
	})
}
