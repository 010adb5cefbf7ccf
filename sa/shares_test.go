package sa_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A slowStar counts the routes that it is asked for, and takes its time over those from one port.
type slowStar struct {
	star
	slowFrom mad.LID
	delay    time.Duration
	routes   atomic.Int64
}

func (s *slowStar) Route(from, to mad.LID) (sa.Route, bool) {
	s.routes.Add(1)
	if from == s.slowFrom && to == 1 {
		time.Sleep(s.delay / routesPerPath)
	}
	return s.star.Route(from, to)
}

// routesPerPath counts the way there and the way back.
const routesPerPath = 2

func (s *slowStar) paths() int64 { return s.routes.Load() / routesPerPath }

var saAddr = mad.Addr{LID: 1, QP: 1}

func rawRequest(method mad.Method, attr mad.AttrID, tid mad.TID) []byte {
	message := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: method, Attr: attr, TID: tid}.Put(message)
	return message
}

// openTables asks for tables from a port that will acknowledge none.
func (b *bench) openTables(from mad.LID, attr mad.AttrID, tids ...mad.TID) {
	port := b.network.Attach(from)
	b.Cleanup(func() { _ = port.Close() })
	for _, tid := range tids {
		if _, err := port.Send([]mad.Packet{{Addr: saAddr, Data: rawRequest(mad.GetTable, attr, tid)}}); err != nil {
			b.Fatal(err)
		}
		synctest.Wait()
	}
}

func tidsUpTo(last mad.TID) (tids []mad.TID) {
	for tid := range last {
		tids = append(tids, tid+1)
	}
	return tids
}

func TestAnSAThatCannotAnswerIsSilent(t *testing.T) {
	served(t, nil, func(t *testing.T, b *bench, _ *sa.Client) {
		ask := func(when string, from mad.LID, want error) {
			for _, method := range []mad.Method{mad.Get, mad.GetTable} {
				response, err := b.service(from).Do(t.Context(), saAddr, rawRequest(method, wire.AttrLinkRecord, 0), nil)
				if err == nil {
					response.Release()
				}
				if errors.Is(err, mad.ErrTimeout) != (want != nil) || errors.Is(err, mad.StatusBusy) {
					t.Errorf("%s: %v gave %v, want %v", when, method, err, want)
				}
			}
		}
		ask("before the first sweep", 2, mad.ErrTimeout)
		b.server.Publish(newStar(2))
		ask("as master", 2, nil)
		ask("from an unknown port", 3, mad.ErrTimeout)
		b.server.Publish(nil)
		ask("on standby", 2, mad.ErrTimeout)
	})
}

func TestKeyedRequestsDoNotWaitForLongSearches(t *testing.T) {
	const many = 300
	subnet := &slowStar{star: newStar(many), slowFrom: many, delay: time.Minute}
	served(t, subnet, func(t *testing.T, b *bench, _ *sa.Client) {
		ctx, from, client, m := t.Context(), b.service(2), b.client(smKey), &wire.Member
		mustChange(t, from, mad.Set, creating(2))
		mustChange(t, b.service(3), mad.Set, informing(1, true))
		for n := range many {
			mustChange(t, from, mad.Set, serviceNumber(uint64(n), wire.Service.Name.Is(wire.TextOf(fmt.Sprint("s", n)))))
			mustChange(t, from, mad.Set, informing(wire.TrapNumber(1000+n), true))
			mustChange(t, from, mad.Set, joining(mad.LID(n+1), wire.JoinFull))
		}
		mustChange(t, from, mad.Set, wire.Where(wire.Service.ID.Is(many), wire.Service.GID.Is(gidOf(3))))
		for port := range mad.LID(8) {
			b.openTables(10+port, wire.AttrPathRecord, 1)
		}
		failure := func(_ any, err error) error { return err }
		for name, err := range map[string]error{
			"path":            failure(sa.Get(ctx, client, wire.Path.SLID.Is(2), wire.Path.DLID.Is(3))),
			"path to a group": failure(sa.Get(ctx, client, wire.Path.DGID.Is(someMGID))),
			"node by LID":     failure(sa.Get(ctx, client, wire.Node.LID.Is(7))),
			"node by GUID":    failure(sa.Get(ctx, client, wire.Node.PortGUID.Is(7))),
			"port":            failure(sa.Get(ctx, client, wire.Port.LID.Is(7))),
			"service by ID":   failure(sa.Get(ctx, client, wire.Service.ID.Is(7), wire.Service.GID.Is(gidOf(2)))),
			"service by GID":  failure(sa.Get(ctx, client, wire.Service.GID.Is(gidOf(3)))),
			"service by name": failure(sa.Get(ctx, client, wire.Service.Name.Is(wire.TextOf("s7")))),
			"member":          failure(sa.Get(ctx, client, m.MGID.Is(someMGID), m.PortGID.Is(gidOf(7)))),
			"subscription":    failure(sa.Get(ctx, client, wire.Subscription.SubscriberGID.Is(gidOf(3)))),
			"unsubscribe":     failure(rawChange(t, from, mad.Set, informing(1007, false))),
			"unregister":      failure(rawChange(t, from, mad.Delete, serviceNumber(8))),
		} {
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		// These look at every record, so they must not run on a worker.
		for name, err := range map[string]error{
			"nodes":         failure(sa.Get(ctx, client, wire.Node.Description.Is(wire.TextOf("none")))),
			"services":      failure(sa.Get(ctx, client, wire.Service.Lease.Is(5))),
			"members":       failure(collect(sa.Table[wire.MCMemberRecord](ctx, client))),
			"subscriptions": failure(collect(sa.Table[wire.InformInfoRecord](ctx, client))),
		} {
			if !errors.Is(err, mad.ErrTimeout) {
				t.Errorf("%s did not wait for its turn: %v", name, err)
			}
		}
		time.Sleep(time.Minute)
		if routes := subnet.paths(); routes != many*many+1 {
			t.Errorf("%d routes were walked, want one table's and one more: the other clients had given up", routes)
		}
		services, members := table[wire.ServiceRecord](t, client), table[wire.MCMemberRecord](t, client)
		subscriptions := table[wire.InformInfoRecord](t, client)
		if len(services) != many || len(members) != many || len(subscriptions) != many {
			t.Fatalf("%d services, %d members and %d subscriptions", len(services), len(members), len(subscriptions))
		}
		if eighth, last := subscriptions[7], subscriptions[many-1]; eighth.Enum != 7 || eighth.Trap != 1008 || last.Enum != 0 {
			t.Errorf("subscriptions are out of order: %+v, %+v", eighth, last)
		}
	})
}

func TestPortsTakeTurnsAtLongSearches(t *testing.T) {
	const ports, delay = 20, 100 * time.Millisecond
	subnet := &slowStar{star: newStar(ports), slowFrom: 1, delay: delay}
	served(t, subnet, func(t *testing.T, b *bench, client *sa.Client) {
		b.openTables(3, wire.AttrPathRecord, tidsUpTo(20)...)
		b.openTables(3, wire.AttrPathRecord, tidsUpTo(2000)...)
		start := time.Now()
		if links := table[wire.LinkRecord](t, client); len(links) != ports || time.Since(start) > delay {
			t.Errorf("%d links took %v, want no more than one table's time", len(links), time.Since(start))
		}
	})
}

func TestARepeatOfAQueuedSearchIsNotRunAgain(t *testing.T) {
	const ports = 20
	subnet := &slowStar{star: newStar(ports), slowFrom: 1, delay: time.Second}
	served(t, subnet, func(t *testing.T, b *bench, _ *sa.Client) {
		b.openTables(3, wire.AttrPathRecord, 5, 6, 5, 6, 6)
		time.Sleep(8 * time.Second)
		if tables := subnet.paths() / (ports * ports); tables != 2 {
			t.Errorf("%d tables were built, want 2", tables)
		}
	})
}

func TestNoTableIsBuiltForAPortThatHasItsShare(t *testing.T) {
	const ports, tableSize = 20, 56 + 20*20*64
	for name, limits := range map[string]mad.Limits{"bytes": {TotalReplyBytes: 16 * tableSize}, "transfers": {Transfers: 16}} {
		synctest.Test(t, func(t *testing.T) {
			b, subnet := &bench{TB: t}, &slowStar{star: newStar(ports)}
			server, err := sa.NewServer(madtest.NewService(t, b.network.Attach(madtest.SMLID), mad.Config{Limits: limits}), sa.ServerConfig{})
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			server.Publish(subnet)
			b.openTables(3, wire.AttrPathRecord, tidsUpTo(100)...)
			if built := subnet.paths() / (ports * ports); built != 4 {
				t.Errorf("%s: %d tables were built, want the port's quarter of 16", name, built)
			}
			start := time.Now()
			if paths := table[wire.PathRecord](t, b.client(0)); len(paths) != ports*ports || time.Since(start) != 0 {
				t.Errorf("%s: another port got %d paths in %v", name, len(paths), time.Since(start))
			}
		})
	}
}

func TestOnePortCannotFillAStore(t *testing.T) {
	type change func(from *mad.Service, port mad.LID, n int, add bool) error
	method := map[bool]mad.Method{true: mad.Set, false: mad.Delete}
	mgid := func(n int) memberCond { return wire.Member.MGID.Is(mad.GID{0xff, 0x15, 14: 1, 15: byte(n)}) }
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, newStar(100), sa.ServerConfig{MaxGroups: 8, MaxRecords: 8})
		err := b.server.AddGroup(wire.MCMemberRecord{MGID: someMGID, MLID: 0xc100, PKey: mad.DefaultPKey, MTU: wire.MTU2048, Rate: wire.Rate10G})
		if err != nil {
			t.Fatal(err)
		}
		for name, do := range map[string]change{
			"services": func(from *mad.Service, _ mad.LID, n int, add bool) error {
				_, err := rawChange(t, from, method[add], serviceNumber(uint64(n)))
				return err
			},
			"subscriptions": func(from *mad.Service, _ mad.LID, n int, add bool) error {
				_, err := rawChange(t, from, mad.Set, informing(wire.TrapNumber(1000+n), add))
				return err
			},
			"groups": func(from *mad.Service, port mad.LID, n int, add bool) error {
				_, err := rawChange(t, from, method[add], creating(port, mgid(n)))
				return err
			},
			"joins by proxy": func(from *mad.Service, _ mad.LID, n int, add bool) error {
				_, err := rawChange(t, from, method[add], joining(mad.LID(n), wire.JoinFull))
				return err
			},
		} {
			for i, step := range []struct {
				port mad.LID
				n    int
				add  bool
				want error
			}{
				{2, 20, true, nil}, {2, 21, true, nil}, {2, 22, true, sa.StatusNoResources},
				{2, 21, true, nil}, // a repeat takes no more
				{3, 30, true, nil}, {2, 20, false, nil}, {2, 22, true, nil}, {2, 23, true, sa.StatusNoResources},
				{3, 31, true, nil}, {4, 40, true, nil}, {4, 41, true, nil}, {5, 50, true, nil}, {5, 51, true, nil},
				{6, 60, true, sa.StatusNoResources},
			} {
				if err := do(b.service(step.port), step.port, step.n, step.add); !errors.Is(err, step.want) {
					t.Errorf("%s, step %d: got %v, want %v", name, i, err, step.want)
				}
			}
		}
	})
}

func TestLeasesEndInTheirOwnOrderAndFreeTheShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, newStar(2), sa.ServerConfig{MaxRecords: 16})
		from, client := b.service(2), b.client(0)
		lease := func(id uint64, seconds uint32) {
			mustChange(t, from, mad.Set, serviceNumber(id, wire.Service.Lease.Is(seconds)))
		}
		for id, seconds := range []uint32{wire.LeaseForever, 1, 9, 2} {
			lease(uint64(id), seconds)
		}
		lease(1, 9)
		lease(2, 1)
		time.Sleep(2 * time.Second)
		lease(4, 1)
		lease(5, 1)
		got := ""
		for _, service := range table[wire.ServiceRecord](t, client) {
			got += fmt.Sprint(service.ID)
		}
		if got != "0145" {
			t.Errorf("services are %s, want 0145", got)
		}
	})
}

func TestARepeatedJoinDoesNotTroubleTheManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changes atomic.Int32
		from := newBench(t, newStar(2), sa.ServerConfig{GroupsChanged: func() { changes.Add(1) }}).service(2)
		for range 3 {
			mustChange(t, from, mad.Set, creating(2))
		}
		if changes.Load() != 1 {
			t.Errorf("the groups changed %d times, want 1", changes.Load())
		}
	})
}

// A muteStar has a node that takes long to give its records, and one that makes it panic.
type muteStar struct{ star }

func (s muteStar) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	switch attr {
	case wire.AttrVLArbRecord:
		time.Sleep(3 * time.Second)
	case wire.AttrSwitchInfoRecord:
		panic("a fault in the subnet")
	}
	return s.star.Records(attr, lid, yield)
}

func TestAWaitForANodeHoldsUpNoOtherTable(t *testing.T) {
	served(t, muteStar{newStar(20)}, func(t *testing.T, b *bench, client *sa.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		var askers sync.WaitGroup
		for port := range mad.LID(8) {
			asker := newClient(t, b.service(clientLID+port), 0)
			askers.Go(func() { _, _ = sa.Get(ctx, asker, wire.VLArb.LID.Is(1)) })
		}
		b.openTables(15, wire.AttrSwitchInfoRecord, 1)
		start := time.Now()
		if paths := table[wire.PathRecord](t, client); len(paths) != 400 || time.Since(start) != 0 {
			t.Errorf("%d paths took %v", len(paths), time.Since(start))
		}
		cancel()
		askers.Wait()
	})
}
