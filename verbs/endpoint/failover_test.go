package endpoint_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/verbs/endpoint"
)

// stream sends the numbers below count, none of them twice, and returns those that were flushed.
func stream(t *testing.T, e *endpoint.Endpoint, count int, before func(int)) (flushed []int) {
	report := func(err error) bool {
		f, ok := errors.AsType[*endpoint.FlushedError](err)
		if !ok {
			check(err)
			return false
		}
		for _, message := range f.Messages {
			flushed = append(flushed, must(strconv.Atoi(string(message))))
		}
		return true
	}
	for i := range count {
		before(i)
		for again := true; again; {
			again = report(e.Send(t.Context(), []byte(strconv.Itoa(i))))
		}
	}
	report(e.Drain(t.Context()))
	return flushed
}

func collect(t *testing.T, e *endpoint.Endpoint) (received []int) {
	for {
		message, err := e.Receive(t.Context())
		if err != nil {
			if !errors.Is(err, cm.ErrDisconnected) {
				t.Error(err)
			}
			return received
		}
		received = append(received, must(strconv.Atoi(string(message))))
	}
}

func TestFailoverInMidStreamAccountsForEveryMessage(t *testing.T) {
	const count = 200
	for _, victim := range []string{"client", "server"} {
		for _, cutAt := range []int{0, 1, 100, count - 1} {
			t.Run(fmt.Sprint(victim, " at ", cutAt), func(t *testing.T) {
				onRig(t, func(t *testing.T, r *rig) { cutInMidStream(t, r, victim, count, cutAt) })
			})
		}
	}
}

func cutInMidStream(t *testing.T, r *rig, victim string, count, cutAt int) {
	const depth = 8
	client, server := r.pair(endpoint.Config{Depth: depth})
	var received, flushed [2][]int
	var senders, receivers sync.WaitGroup
	for i, direction := range [][2]*endpoint.Endpoint{{client, server}, {server, client}} {
		receivers.Go(func() { received[i] = collect(t, direction[1]) })
		senders.Go(func() {
			flushed[i] = stream(t, direction[0], count, func(n int) {
				if i == 0 && n == cutAt {
					check(r.LinkDown(victim, 1))
				}
			})
		})
	}
	senders.Wait()
	time.Sleep(time.Minute)
	for name, e := range map[string]*endpoint.Endpoint{"client": client, "server": server} {
		if s := e.Status(); s.State != endpoint.Connected || s.Failovers != 1 || name == victim && s.Port.Number != 2 {
			t.Errorf("%s: %+v", name, s)
		}
	}
	check(client.Disconnect(t.Context()))
	receivers.Wait()
	if len(flushed[0]) == 0 {
		t.Error("no send over the dead link was flushed")
	}
	for i := range received {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(received[i], flushed[i]))))
		inOrder := slices.IsSorted(received[i]) && len(slices.Compact(slices.Clone(received[i]))) == len(received[i])
		if len(all) != count || len(flushed[i]) > depth || !inOrder {
			t.Errorf("direction %d: received %v, flushed %v", i, received[i], flushed[i])
		}
	}
}

func TestAnIdleConnectionFailsOverAndBackWithItsUnreadMessages(t *testing.T) {
	for _, victim := range []string{"client", "server"} {
		t.Run(victim, func(t *testing.T) {
			onRig(t, func(t *testing.T, r *rig) {
				ctx := t.Context()
				for i, port := range r.client.ports {
					r.client.ports[i].SA = must(sa.NewClient(ctx, port.Service, sa.Config{}))
				}
				client, server := r.pair(endpoint.Config{})
				moved := map[string]*endpoint.Endpoint{"client": client, "server": server}[victim]
				check(errors.Join(client.Send(ctx, []byte("unread")), client.Drain(ctx)))
				for i, dead := range []uint8{1, 2, 1} {
					check(r.LinkDown(victim, dead))
					time.Sleep(time.Minute)
					if s := moved.Status(); s.State != endpoint.Connected || s.Port.Number != 3-dead || s.Failovers != i+1 {
						t.Fatalf("without port %d: %+v", dead, s)
					}
					check(r.LinkUp(victim, dead))
					time.Sleep(time.Minute)
				}
				if got := must(server.Receive(ctx)); string(got) != "unread" {
					t.Errorf("received %q", got)
				}
				r.exchange(client, server)
			})
		})
	}
}

func TestEndpointsOnDifferentPortsAreIndependent(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		var clients, servers [2]*endpoint.Endpoint
		for i := range clients {
			clients[i], servers[i] = r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{})
			r.connect(clients[i], servers[i], endpoint.Target{Service: service, From: r.client.ports[i : i+1], To: r.server.gids})
		}
		check(r.LinkDown("client", 1))
		_, err := clients[0].Receive(t.Context())
		wantRefusal(t, err, endpoint.Disconnected, "call Reset")
		check(clients[0].Close())
		r.exchange(clients[1], servers[1])
		if s := clients[1].Status(); s.Failovers != 0 {
			t.Errorf("%+v", s)
		}
	})
}

func TestWithNoPortLeftBothSidesSaySoAndCanStartAgain(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		client, server := r.pair(endpoint.Config{})
		check(errors.Join(r.LinkDown("client", 1), r.LinkDown("client", 2), client.Send(ctx, []byte("lost"))))
		if f, ok := errors.AsType[*endpoint.FlushedError](client.Drain(ctx)); !ok || len(f.Messages) != 1 || string(f.Messages[0]) != "lost" {
			t.Errorf("flushed: %v", f)
		}
		err := client.Send(ctx, []byte("refused"))
		if !errors.Is(err, endpoint.ErrNoPath) || strings.Count(err.Error(), "is Down") < 2 {
			t.Errorf("Send: %v", err)
		}
		t.Log(err)
		if _, err := server.Receive(ctx); !errors.Is(err, endpoint.ErrNoPath) {
			t.Errorf("Receive: %v", err)
		}
		check(errors.Join(r.LinkUp("client", 2), client.Reset(), server.Reset()))
		time.Sleep(time.Minute)
		r.connect(client, server, r.target())
		r.exchange(client, server)
	})
}

func TestAFailoverEndsAtOnceIfThePeerHasLeft(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		client, server := r.pair(endpoint.Config{})
		start := time.Now()
		check(errors.Join(r.LinkDown("client", 1), server.Close()))
		if _, err := client.Receive(t.Context()); !errors.Is(err, cm.ErrDisconnected) || time.Since(start) > 5*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestCloseEndsAFailover(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		client, server := r.pair(endpoint.Config{})
		check(errors.Join(r.LinkDown("server", 1), r.LinkDown("server", 2)))
		time.Sleep(30 * time.Second) // the client's probe has run out of retries
		synctest.Wait()
		start := time.Now()
		for _, e := range []*endpoint.Endpoint{client, server} {
			wantRefusal(t, e.Reset(), endpoint.FailingOver, "call Disconnect")
			check(e.Close())
		}
		if waited := time.Since(start); waited != 0 {
			t.Errorf("Close took %v", waited)
		}
	})
}

func TestMessagesThatOvertakeALostRTUSurviveAFailover(t *testing.T) {
	for _, victim := range []string{"client", "server"} {
		t.Run(victim, func(t *testing.T) {
			onRig(t, func(t *testing.T, r *rig) {
				ctx := t.Context()
				client, server := r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{})
				accepted := make(chan error, 1)
				go func() { accepted <- server.Accept(ctx, r.listener) }()
				r.loseRTUs.Store(true)
				check(errors.Join(client.Dial(ctx, r.target()), client.Send(ctx, []byte("early")), client.Drain(ctx)))
				synctest.Wait()
				wantRefusal(t, server.Reset(), endpoint.Connecting, "wait")
				r.loseRTUs.Store(false)
				check(errors.Join(r.LinkDown(victim, 1), <-accepted))
				if got := must(server.Receive(ctx)); string(got) != "early" {
					t.Errorf("received %q", got)
				}
				r.exchange(client, server)
			})
		})
	}
}
