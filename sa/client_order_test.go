package sa_test

import (
	"bytes"
	"context"
	"errors"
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

const (
	renewalPeriod = 10 * time.Second
	setDelay      = 100 * time.Millisecond
)

// A slowSets link holds each Set back, so that a later request can overtake it, as it can among an SA's threads.
type slowSets struct {
	mad.Transport
	on atomic.Bool
}

func (l *slowSets) Send(packets []mad.Packet) (int, error) {
	p := packets[0]
	if h, _ := mad.ParseHeader(p.Data); h.Method != mad.Set || !l.on.Load() {
		return l.Transport.Send(packets[:1])
	}
	p.Data = bytes.Clone(p.Data)
	time.AfterFunc(setDelay, func() { _, _ = l.Transport.Send([]mad.Packet{p}) })
	return 1, nil
}

func clientWithSlowSets(t *testing.T, b *bench, key mad.Key) (*sa.Client, *slowSets) {
	link := &slowSets{Transport: b.network.Attach(clientLID)}
	return newClient(t, madtest.NewService(t, link, mad.Config{}), key), link
}

type closer interface{ Close(context.Context) error }

func TestARenewalInFlightDoesNotUndoClose(t *testing.T) {
	for name, hold := range map[string]func(context.Context, *sa.Client) (closer, error){
		"group": func(ctx context.Context, c *sa.Client) (closer, error) {
			return c.CreateGroup(ctx, heldMGID, wire.JoinFull)
		},
		"service": func(ctx context.Context, c *sa.Client) (closer, error) {
			return c.Register(ctx, wire.ServiceRecord{ID: 7})
		},
		"subscription": func(ctx context.Context, c *sa.Client) (closer, error) { return c.Subscribe(ctx) },
		"whole client": func(ctx context.Context, c *sa.Client) (closer, error) {
			_, err := c.Register(ctx, wire.ServiceRecord{ID: 7})
			return c, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			served(t, newStar(3), func(t *testing.T, b *bench, _ *sa.Client) {
				// Another member keeps the group in being, for a late join to succeed.
				other, err := newClient(t, b.service(3), 0).CreateGroup(t.Context(), heldMGID, wire.JoinFull)
				succeed(t, err)
				client, link := clientWithSlowSets(t, b, smKey)
				held, err := hold(t.Context(), client)
				succeed(t, err)
				link.on.Store(true)
				time.Sleep(renewalPeriod + setDelay/2)
				link.on.Store(false)
				succeed(t, held.Close(t.Context()))
				time.Sleep(setDelay)
				succeed(t, other.Close(t.Context()))
				wantPortState(t, b, heldMGID, 0)
				if len(table[wire.ServiceRecord](t, client))+len(table[wire.InformInfoRecord](t, client)) != 0 {
					t.Error("a record is left")
				}
			})
		})
	}
}

func TestAJoinDoesNotTakeTheClientsOwnLeftoverForAnotherPrograms(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, _ *sa.Client) {
		ctx := t.Context()
		client, link := clientWithSlowSets(t, b, 0)
		first, err := client.CreateGroup(ctx, heldMGID, wire.JoinFull)
		succeed(t, err)
		link.on.Store(true)
		// While a slow change keeps them waiting, a join lines up, and behind it the first membership's leave.
		var second *sa.Membership
		var errs [3]error
		var calls sync.WaitGroup
		for i, call := range []func() error{
			func() error { _, err := client.Register(ctx, wire.ServiceRecord{ID: 7}); return err },
			func() (err error) { second, err = client.Join(ctx, heldMGID, wire.JoinNonMember); return err },
			func() error { return first.Close(ctx) },
		} {
			calls.Go(func() { errs[i] = call() })
			synctest.Wait()
		}
		calls.Wait()
		if succeed(t, errors.Join(errs[:]...)); second.Kept() != 0 {
			t.Errorf("the second membership keeps %v", second.Kept())
		}
		succeed(t, client.Close(ctx))
		wantPortState(t, b, heldMGID, 0)
	})
}
