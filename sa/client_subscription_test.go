package sa_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// wantNextTraps reads all that s has.
func wantNextTraps(t *testing.T, s *sa.Subscription, want ...wire.TrapNumber) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	var got []wire.TrapNumber
	n, err := s.Next(ctx)
	for ; err == nil; n, err = s.Next(ctx) {
		got = append(got, n.Trap)
	}
	if !slices.Equal(got, want) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got traps %v and %v, want %v", got, err, want)
	}
}

func sendReport(t *testing.T, from *mad.Service, tid mad.TID, trap wire.TrapNumber) {
	t.Helper()
	report := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Report, Attr: wire.AttrNotice, TID: tid}.Put(report)
	(&wire.Notice{IsGeneric: true, Trap: trap}).Put(report[56:])
	succeed(t, from.Send(t.Context(), mad.Addr{LID: clientLID, QP: 1}, report))
	synctest.Wait()
}

func TestARepeatedReportIsOneNoticeAndARecurringEventIsNot(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		up, err := client.Subscribe(t.Context(), 64)
		succeed(t, err)
		all, err := client.Subscribe(t.Context())
		succeed(t, err)
		sm := b.service(madtest.SMLID)
		for _, r := range [][2]int{{1, 64}, {1, 64}, {2, 65}, {1, 64}, {3, 64}, {1, 66}} {
			sendReport(t, sm, mad.TID(r[0]), wire.TrapNumber(r[1]))
		}
		wantNextTraps(t, up, 64, 64)
		wantNextTraps(t, all, 64, 65, 64, 66)
	})
}

func TestOverlappingSubscriptionsAreOneAtTheSA(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		ctx := t.Context()
		wantFilters := func(n int) {
			t.Helper()
			if got := table[wire.InformInfoRecord](t, client); len(got) != n {
				t.Errorf("the SA has %+v, want %d", got, n)
			}
		}
		links, err := client.Subscribe(ctx, 128, 129)
		succeed(t, err)
		wantFilters(2)
		urgent, err := client.SubscribeMatching(ctx, wire.InformInfo{
			LIDRangeBegin: 2, IsGeneric: true, Type: wire.NoticeUrgent, Trap: wire.AnyTrap, Producer: wire.AnyProducer,
		})
		succeed(t, err)
		wantFilters(1)
		b.server.Notify(wire.Notice{IsGeneric: true, IssuerLID: 1, Type: wire.NoticeUrgent, Trap: 128})
		b.server.Notify(wire.Notice{IsGeneric: true, IssuerLID: 2, Type: wire.NoticeInfo, Trap: 129})
		b.server.Notify(wire.Notice{IsGeneric: true, IssuerLID: 2, Type: wire.NoticeUrgent, Trap: 130})
		wantNextTraps(t, urgent, 130)
		succeed(t, urgent.Close(ctx))
		wantFilters(1)
		wantNextTraps(t, links, 128, 129)
		succeed(t, links.Close(ctx))
		wantFilters(0)
	})
}

func TestASlowReaderLearnsWhereNoticesWereLost(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		s, err := client.Subscribe(t.Context())
		succeed(t, err)
		sm := b.service(madtest.SMLID)
		for tid := range mad.TID(4096 + 5) {
			sendReport(t, sm, tid, 64)
		}
		for range 4096 {
			_, err = s.Next(t.Context())
			succeed(t, err)
		}
		sendReport(t, sm, 1, 65)
		if _, err = s.Next(t.Context()); !errors.Is(err, sa.ErrNoticesLost) || !strings.Contains(err.Error(), ": 5 came") {
			t.Errorf("error is %v", err)
		}
		wantNextTraps(t, s, 65)
	})
}

func TestReportsHaveOneOwnerUntilItCloses(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, owner *sa.Client) {
		s, err := owner.Subscribe(t.Context())
		succeed(t, err)
		other := b.client(0)
		if _, err = other.Subscribe(t.Context()); !errors.Is(err, mad.ErrRouteTaken) || !strings.Contains(err.Error(), "another program") {
			t.Errorf("error is %v", err)
		}
		succeed(t, owner.Close(t.Context()))
		if _, err = s.Next(t.Context()); !errors.Is(err, sa.ErrSubscriptionClosed) {
			t.Errorf("error is %v", err)
		}
		_, err = other.Subscribe(t.Context())
		succeed(t, err)
	})
}
