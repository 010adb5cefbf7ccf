package sa_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
	"github.com/madstack/madstack/sa"
)

func wantLoss[T any](t *testing.T, next func(context.Context) (T, error), cause string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if got, err := next(ctx); !errors.Is(err, sa.ErrNoticesLost) || !regexp.MustCompile(cause).MatchString(err.Error()) {
		t.Fatalf("got %+v and %v, want a loss because of %q", got, err, cause)
	}
}

// wantEvents reads for a while. A line is "lost", or a trap and the GUID that it is about, with a ? if inferred.
func wantEvents(t *testing.T, w *sa.Watch, within time.Duration, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), within)
	defer cancel()
	var got []string
	for {
		e, err := w.Next(ctx)
		if errors.Is(err, sa.ErrNoticesLost) {
			if !slices.Contains(got, "lost") { // an outage that ends amid a round of checks is told in both rounds
				got = append(got, "lost")
			}
			continue
		} else if errors.Is(err, context.DeadlineExceeded) {
			break
		}
		succeed(t, err)
		line := fmt.Sprintf("%d %d", e.Notice.Trap, uint64(e.Notice.Details().(*wire.GIDDetails).GID.GUID()))
		if e.Inferred {
			line += "?"
		}
		got = append(got, line)
	}
	// A reading that was due anyway may come before the news of a loss.
	if i := slices.Index(got, "lost"); i > 0 && strings.HasSuffix(got[0], "?") {
		got = slices.Insert(slices.Delete(got, i, i+1), 0, "lost")
	}
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// restart replaces the SA at once with one that has no subscriptions.
func (b *bench) restart(t *testing.T, subnet sa.Subnet) {
	t.Helper()
	succeed(t, b.server.Close())
	var err error
	b.server, err = sa.NewServer(b.service(madtest.SMLID), sa.ServerConfig{SMKey: smKey})
	succeed(t, err)
	b.server.Publish(subnet)
}

// takeReports makes another agent the owner of the Reports of the client's port.
func (b *bench) takeReports(t *testing.T) {
	t.Helper()
	route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Report)}
	_, err := b.service(clientLID).Handle(route, func(mad.Responder, mad.Request) error { return nil })
	succeed(t, err)
}

// A managedStar has an SMInfoRecord.
type managedStar struct {
	star
	info wire.SMInfo
}

func (s managedStar) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	if attr == wire.AttrSMInfoRecord && lid == madtest.SMLID {
		yield(&wire.SMInfoRecord{LID: lid, SMInfo: s.info})
	}
	return s.star.Records(attr, lid, yield)
}

// A tap counts the requests of a client, and can drop them or the Reports to it.
type tap struct {
	mad.Transport
	deaf, mute atomic.Bool

	mu   sync.Mutex
	sent map[mad.AttrID][]time.Time
}

func (b *bench) tapped(t *testing.T) (*tap, *sa.Client) {
	p := &tap{Transport: b.network.Attach(clientLID), sent: map[mad.AttrID][]time.Time{}}
	return p, newClient(t, madtest.NewService(t, p, mad.Config{}), 0)
}

func (p *tap) Send(packets []mad.Packet) (int, error) {
	p.mu.Lock()
	for _, packet := range packets {
		if h, _ := mad.ParseHeader(packet.Data); !rmpp.IsActive(packet.Data) {
			p.sent[h.Attr] = append(p.sent[h.Attr], time.Now())
		}
	}
	p.mu.Unlock()
	if p.mute.Load() {
		return len(packets), nil
	}
	return p.Transport.Send(packets)
}

func (p *tap) Recv(packets []mad.Packet) (int, error) {
	for {
		n, err := p.Transport.Recv(packets[:1])
		if h, _ := mad.ParseHeader(packets[0].Data); err != nil || h.Method != mad.Report || !p.deaf.Load() {
			return n, err
		}
	}
}

func (p *tap) requests(attr mad.AttrID) []time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.sent[attr])
}

func watchPorts(t *testing.T, c *sa.Client) *sa.Watch {
	t.Helper()
	w, err := c.Watch(t.Context(), sa.WatchConfig{Traps: []wire.TrapNumber{wire.TrapGIDUp, wire.TrapGIDDown}})
	succeed(t, err)
	return w
}

func TestASubscriberHearsOfARestartAndGetsNoMadeUpNotice(t *testing.T) {
	for _, later := range [][]wire.TrapNumber{nil, {wire.TrapGIDDown}, {wire.AnyTrap}} {
		served(t, newStar(4), func(t *testing.T, b *bench, client *sa.Client) {
			s, err := client.Subscribe(t.Context(), wire.TrapGIDDown)
			succeed(t, err)
			time.Sleep(time.Minute)
			wantNextTraps(t, s)
			b.restart(t, newStar(3))
			if later != nil { // this restores the first, which must still be told
				second, err := client.Subscribe(t.Context(), later...)
				succeed(t, err)
				wantNextTraps(t, second)
			}
			wantLoss(t, s.Next, "dropped the subscription")
			time.Sleep(time.Minute)
			wantNextTraps(t, s)
			b.server.Publish(newStar(2))
			wantNextTraps(t, s, wire.TrapGIDDown)
		})
	}
}

func TestANewManagerIsALossThoughTheSubscriptionStays(t *testing.T) {
	const high = 1<<32 - 5
	for cause, next := range map[string]wire.SMInfo{
		"restarted": {GUID: 1, ActivityCount: high - 100},
		"changed":   {GUID: 9, ActivityCount: high},
		"":          {GUID: 1, ActivityCount: 5},
	} {
		served(t, managedStar{newStar(2), wire.SMInfo{GUID: 1, ActivityCount: high}}, func(t *testing.T, b *bench, client *sa.Client) {
			s, err := client.Subscribe(t.Context(), 64, 65, 66)
			succeed(t, err)
			if b.server.Publish(managedStar{newStar(2), next}); cause != "" {
				wantLoss(t, s.Next, cause)
			}
			time.Sleep(time.Minute)
			wantNextTraps(t, s)
		})
	}
}

func TestAWatchCatchesUp(t *testing.T) {
	served(t, newStar(5), func(t *testing.T, b *bench, _ *sa.Client) {
		port, client := b.tapped(t)
		w := watchPorts(t, client)
		b.server.Publish(newStar(4))
		wantEvents(t, w, time.Hour, "65 5")

		b.restart(t, newStar(3))
		wantEvents(t, w, 11*time.Second, "lost", "65 4?")

		port.mute.Store(true)
		port.deaf.Store(true)
		b.server.Publish(newStar(4))
		wantEvents(t, w, 5*time.Minute, "lost")
		port.mute.Store(false)
		wantEvents(t, w, time.Minute, "lost", "64 4?")

		// Nothing tells of a Report that was given up.
		b.server.Publish(newStar(5))
		wantEvents(t, w, 5*time.Minute, "64 5?")

		moved := newStar(5)
		moved[4].Node.LID = 9
		b.restart(t, moved)
		wantEvents(t, w, 11*time.Second, "lost", "65 5?", "64 5?")
	})
}

func TestAWatchCatchesUpAfterItsQueueOverflows(t *testing.T) {
	served(t, newStar(3), func(t *testing.T, b *bench, client *sa.Client) {
		w := watchPorts(t, client)
		n := wire.Notice{IsGeneric: true, IssuerLID: 1, Trap: wire.TrapGIDDown}
		n.SetDetails(&wire.GIDDetails{GID: gidOf(77)})
		for range 4096 + 5 {
			b.server.Notify(n)
		}
		b.server.Publish(newStar(2))
		synctest.Wait()
		wantEvents(t, w, time.Second, "65 77", "lost", "65 3?")
	})
}

func TestAWatchPollsWhereReportsAreTaken(t *testing.T) {
	served(t, managedStar{newStar(3), wire.SMInfo{GUID: 1, ActivityCount: 9}}, func(t *testing.T, b *bench, client *sa.Client) {
		ctx := t.Context()
		b.takeReports(t)
		if _, err := client.Watch(ctx, sa.WatchConfig{Traps: []wire.TrapNumber{wire.TrapLinkIntegrity}}); !errors.Is(err, mad.ErrRouteTaken) {
			t.Errorf("a watch that could see nothing gave %v", err)
		}
		w, err := b.client(smKey).Watch(ctx, sa.WatchConfig{Existing: true})
		succeed(t, err)
		wantEvents(t, w, time.Minute, "64 1?", "64 2?", "64 3?")
		succeed(t, b.server.AddGroup(wire.MCMemberRecord{MGID: heldMGID, PKey: mad.DefaultPKey, MTU: wire.MTU2048, Rate: wire.Rate100G}))
		wantEvents(t, w, 11*time.Second, "66 9?")
		if !w.Polls() || len(table[wire.InformInfoRecord](t, client)) != 0 {
			t.Error("the watch has subscribed, and so sends Reports to their owner")
		}
		b.restart(t, managedStar{newStar(3), wire.SMInfo{GUID: 1, ActivityCount: 2}})
		time.Sleep(11 * time.Second)
		var got []string
		for range 2 {
			e, err := w.Next(ctx)
			got = append(got, fmt.Sprint(uint16(e.Notice.Trap), err))
		}
		if slices.Sort(got); !strings.Contains(got[0], "restarted") || got[1] != "67 <nil>" {
			t.Errorf("got %q", got)
		}
	})
}

func TestPollingSlowsOnALargeSubnetAndKeepsNoBeat(t *testing.T) {
	served(t, newStar(2000), func(t *testing.T, b *bench, _ *sa.Client) {
		b.takeReports(t)
		port, client := b.tapped(t)
		watchPorts(t, client)
		time.Sleep(5 * time.Minute)
		for attr, period := range map[mad.AttrID]time.Duration{wire.AttrNodeRecord: 80 * time.Second, wire.AttrSMInfoRecord: 10 * time.Second} {
			times, pauses := port.requests(attr), map[time.Duration]bool{}
			for i := 1; i < len(times); i++ {
				pause := times[i].Sub(times[i-1])
				if pauses[pause] = true; pause > period || pause < period*3/4 {
					t.Errorf("%v was read again after %v", attr, pause)
				}
			}
			if len(pauses) < 3 {
				t.Errorf("the pauses for %v are %v", attr, pauses)
			}
		}
	})
}

func TestClosingEndsAWatchAndItsQueries(t *testing.T) {
	for i := range 4 {
		served(t, newStar(3), func(t *testing.T, b *bench, _ *sa.Client) {
			if i&1 != 0 {
				b.takeReports(t)
			}
			port, client := b.tapped(t)
			w := watchPorts(t, client)
			b.server.Publish(newStar(2)) // and nobody reads the event
			time.Sleep(time.Minute)
			succeed(t, []func(context.Context) error{w.Close, client.Close}[i/2](t.Context()))
			before := len(port.requests(wire.AttrSMInfoRecord))
			time.Sleep(time.Hour)
			if _, err := w.Next(t.Context()); !errors.Is(err, sa.ErrSubscriptionClosed) || len(port.requests(wire.AttrSMInfoRecord)) != before {
				t.Errorf("case %d: error is %v, or the queries go on", i, err)
			}
		})
	}
}
