package sa_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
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

var heldMGID = mad.GID{0xff, 0x15, 15: 9}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantPortState(t *testing.T, b *bench, mgid mad.GID, want wire.JoinState) {
	t.Helper()
	var got wire.JoinState
	for _, m := range table(t, b.client(smKey), wire.Member.MGID.Is(mgid), wire.Member.PortGID.Is(gidOf(clientLID))) {
		got |= m.JoinState
	}
	if got != want {
		t.Errorf("the port's join state is %#x, want %#x", uint8(got), uint8(want))
	}
}

func TestCleanUpLeavesOnlyWhatThePortDidNotHold(t *testing.T) {
	const asked = wire.JoinFull | wire.JoinNonMember
	for name, c := range map[string]struct {
		key     mad.Key
		creator mad.LID
		left    wire.JoinState
	}{
		"trusted, held":       {smKey, clientLID, wire.JoinFull},
		"untrusted, held":     {0, clientLID, asked},
		"trusted, not held":   {smKey, 3, 0},
		"untrusted, not held": {0, 3, 0},
	} {
		t.Run(name, func(t *testing.T) {
			served(t, newStar(3), func(t *testing.T, b *bench, _ *sa.Client) {
				_, err := newClient(t, b.service(c.creator), 0).CreateGroup(t.Context(), heldMGID, wire.JoinFull)
				succeed(t, err)
				m, err := b.client(c.key).Join(t.Context(), heldMGID, asked)
				succeed(t, err)
				succeed(t, m.Close(t.Context()))
				if wantPortState(t, b, heldMGID, c.left); m.Kept() != c.left {
					t.Errorf("Kept is %v", m.Kept())
				}
			})
		})
	}
}

func TestCleanUpStaysInAGroupWhoseMembersTheSAHides(t *testing.T) {
	for _, tableStatus := range []mad.Status{0, sa.StatusDenied} {
		synctest.Test(t, func(t *testing.T) {
			client := fakeSA(t, func(w mad.Responder, r mad.Request) error {
				switch {
				case r.Header.Method == mad.Delete:
					t.Error("the client left")
				case r.Header.Method == mad.GetTable && tableStatus != 0:
					return tableStatus
				case r.Header.Method == mad.GetTable:
					return w.Reply(nil)
				}
				return w.Reply(r.Data())
			})
			_, err := client.Join(t.Context(), heldMGID, wire.JoinFull)
			succeed(t, err)
			succeed(t, client.Close(t.Context()))
		})
	}
}

func TestMembershipsOfOneClientAreCounted(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		first, err := client.CreateGroup(t.Context(), mad.GID{}, wire.JoinFull)
		succeed(t, err)
		mgid := first.Record().MGID
		second, err := client.Join(t.Context(), mgid, wire.JoinFull|wire.JoinNonMember)
		succeed(t, err)
		for range 2 {
			succeed(t, second.Close(t.Context()))
			wantPortState(t, b, mgid, wire.JoinFull)
		}
		succeed(t, first.Close(t.Context()))
		wantPortState(t, b, mgid, 0)
	})
}

func TestLeavingIPoIBTakesForce(t *testing.T) {
	for _, signature := range []byte{0x40, 0x60} {
		served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
			mgid := mad.GID{0xff, 0x12, signature, 0x1b, 0xff, 0xff, 15: 1}
			succeed(t, b.server.AddGroup(wire.MCMemberRecord{MGID: mgid, PKey: mad.DefaultPKey, MTU: wire.MTU2048, Rate: wire.Rate100G}))
			m, err := client.Join(t.Context(), mgid, wire.JoinFull)
			succeed(t, err)
			succeed(t, m.Close(t.Context()))
			if err := client.Leave(t.Context(), mgid, wire.JoinFull, false); !errors.Is(err, sa.ErrIPoIBGroup) {
				t.Errorf("error is %v", err)
			}
			wantPortState(t, b, mgid, wire.JoinFull)
			_, err = client.Join(t.Context(), mgid, wire.JoinFull)
			succeed(t, err)
			succeed(t, client.Leave(t.Context(), mgid, wire.JoinFull, true))
			time.Sleep(time.Minute)
			wantPortState(t, b, mgid, 0)
		})
	}
}

func TestOnlyARetriedDeleteMayFindItsRecordGone(t *testing.T) {
	const silence mad.Status = 0
	for name, c := range map[string]struct {
		answers []mad.Status
		want    error
	}{
		"first try":       {[]mad.Status{sa.StatusNoRecords}, sa.StatusNoRecords},
		"after busy":      {[]mad.Status{mad.StatusBusy, sa.StatusNoRecords}, sa.StatusNoRecords},
		"lost answer":     {[]mad.Status{silence, sa.StatusNoRecords}, nil},
		"lost, then busy": {[]mad.Status{silence, mad.StatusBusy, sa.StatusNoRecords}, nil},
		"lost and denied": {[]mad.Status{silence, sa.StatusDenied}, sa.StatusDenied},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int32
			client := fakeSA(t, func(mad.Responder, mad.Request) error {
				if status := c.answers[tries.Add(1)-1]; status != silence {
					return status
				}
				return nil
			})
			if record, err := sa.Delete(t.Context(), client, wire.Service.ID.Is(7)); !errors.Is(err, c.want) || err == nil && record.ID != 7 {
				t.Errorf("%s: got ID %d and %v", name, record.ID, err)
			}
		})
	}
}

func TestALeaseIsRenewedUntilClose(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, _ *bench, client *sa.Client) {
		ad, err := client.Register(t.Context(), wire.ServiceRecord{ID: 7, Lease: 2})
		succeed(t, err)
		for range 30 {
			time.Sleep(time.Second)
			if got := table[wire.ServiceRecord](t, client); len(got) != 1 || got[0].GID != gidOf(clientLID) || got[0].PKey != mad.DefaultPKey {
				t.Fatalf("the SA has %+v", got)
			}
		}
		succeed(t, ad.Close(t.Context()))
		if err := client.Unregister(t.Context(), 7, mad.GID{}, 0); !errors.Is(err, sa.StatusNoRecords) {
			t.Errorf("error is %v", err)
		}
	})
}

func TestCloseUndoesAnInterruptedRegistration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		var deletes atomic.Int32
		client := fakeSA(t, func(w mad.Responder, r mad.Request) error {
			if r.Header.Method == mad.Set {
				interrupt()
				return nil
			}
			deletes.Add(1)
			return w.Reply(r.Data())
		})
		_, err := client.Register(ctx, wire.ServiceRecord{ID: 7})
		if closeErr := client.Close(ctx); !errors.Is(err, context.Canceled) || !errors.Is(closeErr, context.Canceled) {
			t.Errorf("errors are %v and %v", err, closeErr)
		}
		for range 2 {
			if succeed(t, client.Close(t.Context())); deletes.Load() != 1 {
				t.Errorf("%d deletes", deletes.Load())
			}
		}
	})
}

func TestANewSMGetsAllThatAClientHolds(t *testing.T) {
	for _, next := range []mad.LID{madtest.SMLID, 3} {
		served(t, newStar(3), func(t *testing.T, b *bench, _ *sa.Client) {
			ctx := t.Context()
			var smLID atomic.Uint32
			smLID.Store(uint32(madtest.SMLID))
			port := editedPort{b.network.Attach(clientLID), func(p *mad.Port) { p.SMLID = mad.LID(smLID.Load()) }}
			var log bytes.Buffer
			client, err := sa.NewClient(ctx, madtest.NewService(t, port, mad.Config{}), sa.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			succeed(t, err)
			m, err := client.CreateGroup(ctx, heldMGID, wire.JoinFull, wire.Member.QKey.Is(0x1122))
			succeed(t, err)
			ad, err := client.Register(ctx, wire.ServiceRecord{ID: 7})
			succeed(t, err)
			s, err := client.Subscribe(ctx, wire.TrapGroupDeleted)
			succeed(t, err)

			b.server.Publish(nil)
			time.Sleep(2 * time.Minute)
			if m.Err() == nil || ad.Err() == nil || s.Err() == nil {
				t.Errorf("with no SM the errors are %v, %v and %v", m.Err(), ad.Err(), s.Err())
			}
			succeed(t, b.server.Close())
			b.server, err = sa.NewServer(b.service(next), sa.ServerConfig{})
			succeed(t, err)
			b.server.Publish(newStar(3))
			smLID.Store(uint32(next))
			time.Sleep(time.Minute)

			succeed(t, errors.Join(m.Err(), ad.Err(), s.Err()))
			if len(table(t, client, wire.Member.QKey.Is(0x1122))) != 1 || len(table[wire.ServiceRecord](t, client)) != 1 {
				t.Error("the group or the service is missing")
			}
			succeed(t, m.Close(ctx))
			wantLoss(t, s.Next, "answers again|moved|dropped|could not be checked")
			wantNextTraps(t, s, wire.TrapGroupDeleted)
			succeed(t, client.Close(ctx))
			if len(table[wire.InformInfoRecord](t, client))+len(table[wire.ServiceRecord](t, client)) != 0 {
				t.Error("Close left records")
			}
			if text := log.String(); strings.Count(text, "cannot renew") != 3 || strings.Count(text, "restored") != 3 {
				t.Errorf("the log is:\n%s", text)
			}
		})
	}
}

func TestConcurrentHoldersLeaveNothingBehind(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, client *sa.Client) {
		var users sync.WaitGroup
		for i := range 12 {
			users.Go(func() {
				ctx := t.Context()
				for round := range 5 {
					m, joinErr := client.CreateGroup(ctx, heldMGID, wire.JoinFull|wire.JoinState(i))
					s, subscribeErr := client.Subscribe(ctx, []wire.TrapNumber{64, 65, wire.AnyTrap}[(i+round)%3])
					err := errors.Join(joinErr, subscribeErr)
					if time.Sleep(time.Duration(i%3) * 10 * time.Second); err == nil {
						err = errors.Join(m.Close(ctx), s.Close(ctx))
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		users.Wait()
		if wantPortState(t, b, heldMGID, 0); len(table[wire.InformInfoRecord](t, client)) != 0 {
			t.Error("a subscription is left")
		}
	})
}
