package endpoint_test

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/endpoint"
)

// The times that docs/connections.md states for the default Config.
const (
	brokenWithin       = 11 * time.Second
	dialerEndsWithin   = brokenWithin + 30*time.Second
	acceptorEndsWithin = brokenWithin + time.Minute
)

func TestFailoverNeedsNoSubnetManager(t *testing.T) {
	for _, victim := range []string{"client", "server"} {
		t.Run(victim, func(t *testing.T) {
			onRig(t, func(t *testing.T, r *rig) {
				client, server := r.pair(endpoint.Config{})
				check(errors.Join(r.LinkDown("manager", 1), r.LinkDown(victim, 1)))
				time.Sleep(dialerEndsWithin)
				moved := map[string]*endpoint.Endpoint{"client": client, "server": server}[victim]
				if s := moved.Status(); s.State != endpoint.Connected || s.Port.Number != 2 {
					t.Fatalf("%+v", s)
				}
				r.exchange(client, server)
			})
		})
	}
}

func TestAnAlternateThatComesUpLaterIsResolvedToo(t *testing.T) {
	onRig(t, func(_ *testing.T, r *rig) {
		check(r.LinkDown("client", 2))
		client, server := r.pair(endpoint.Config{})
		check(r.LinkUp("client", 2))
		time.Sleep(2 * time.Minute)
		check(errors.Join(r.LinkDown("manager", 1), r.LinkDown("client", 1)))
		time.Sleep(dialerEndsWithin)
		r.exchange(client, server)
	})
}

// testOnlyThePeersEndIsEOF takes a connected pair, and ends it from each side in each way.
func testOnlyThePeersEndIsEOF(t *testing.T, onPair func(*testing.T, func(t *testing.T, client, server *endpoint.Endpoint))) {
	for i := range 4 {
		byClient, closes := i&1 != 0, i&2 != 0
		t.Run(fmt.Sprint("client ", byClient, " closes ", closes), func(t *testing.T) {
			onPair(t, func(t *testing.T, other, leaver *endpoint.Endpoint) {
				ctx := t.Context()
				if byClient {
					leaver, other = other, leaver
				}
				check(errors.Join(leaver.Send(ctx, []byte("bye")), leaver.Drain(ctx)))
				if closes {
					check(leaver.Close())
				} else {
					check(leaver.Disconnect(ctx))
				}
				if got := must(other.Receive(ctx)); string(got) != "bye" {
					t.Errorf("received %q", got)
				}
				if _, err := other.Receive(ctx); !errors.Is(err, io.EOF) || !errors.Is(err, cm.ErrDisconnected) {
					t.Errorf("the other side: %v", err)
				}
				if _, err := leaver.Receive(ctx); err == nil || errors.Is(err, io.EOF) {
					t.Errorf("the side that left: %v", err)
				}
			})
		})
	}
}

func TestOnlyThePeersEndIsEOF(t *testing.T) {
	testOnlyThePeersEndIsEOF(t, func(t *testing.T, test func(*testing.T, *endpoint.Endpoint, *endpoint.Endpoint)) {
		onRig(t, func(t *testing.T, r *rig) {
			client, server := r.pair(endpoint.Config{})
			test(t, client, server)
		})
	})
}

// wantAllWake kills the peer of an idle endpoint, and checks that the calls
// that wait for it all return in time.
func wantAllWake(t *testing.T, e *endpoint.Endpoint, kill func(), within time.Duration) {
	t.Helper()
	ctx, results := t.Context(), make(chan error)
	for range 2 {
		go func() { _, err := e.Receive(ctx); results <- err }()
	}
	synctest.Wait()
	kill()
	start := time.Now()
	time.Sleep(brokenWithin)
	if s := e.Status(); s.State != endpoint.FailingOver {
		t.Errorf("after %v: %+v", brokenWithin, s)
	}
	go func() { results <- e.Send(ctx, []byte{1}) }()
	for range 3 {
		if err := <-results; !errors.Is(err, endpoint.ErrNoPath) || errors.Is(err, io.EOF) || time.Since(start) > within {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	}
}

func TestADeadPeerWakesEveryWaiterInTime(t *testing.T) {
	for victim, within := range map[string]time.Duration{"server": dialerEndsWithin, "client": acceptorEndsWithin} {
		t.Run(victim, func(t *testing.T) {
			onRig(t, func(t *testing.T, r *rig) {
				client, server := r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{})
				target := r.target()
				target.From = target.From[:1]
				r.connect(client, server, target)
				survivor := map[string]*endpoint.Endpoint{"server": client, "client": server}[victim]
				wantAllWake(t, survivor, func() { check(errors.Join(r.LinkDown(victim, 1), r.LinkDown(victim, 2))) }, within)
			})
		})
	}
}
