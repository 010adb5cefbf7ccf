package endpoint_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/endpoint"
)

func TestTheSameQPReconnectsAfterEitherSideDisconnects(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		client, server := r.pair(endpoint.Config{Depth: 3})
		ends := []*endpoint.Endpoint{client, server}
		first := []endpoint.Status{client.Status(), server.Status()}
		for round := range 6 {
			r.exchange(client, server)
			leaver, other := ends[round%2], ends[1-round%2]
			check(leaver.Send(ctx, []byte("bye")))
			check(leaver.Drain(ctx))
			check(leaver.Disconnect(ctx))
			synctest.Wait()
			if got := must(other.Receive(ctx)); string(got) != "bye" {
				t.Errorf("the last message is %q", got)
			}
			for i, e := range ends {
				if _, err := e.Receive(ctx); !errors.Is(err, cm.ErrDisconnected) {
					t.Errorf("Receive: %v", err)
				}
				if got := e.Status(); got.State != endpoint.Disconnected || got.QP != first[i].QP {
					t.Errorf("status %+v; want QP %v, disconnected", got, first[i].QP)
				}
				check(e.Reset())
			}
			r.connect(client, server, r.target())
		}
	})
}

func TestACallInTheWrongStateSaysWhichIsNeeded(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		e, server := r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{})
		calls := map[string]func() error{
			"Dial":       func() error { return e.Dial(ctx, r.target()) },
			"Accept":     func() error { return e.Accept(ctx, r.listener) },
			"Send":       func() error { return e.Send(ctx, []byte{1}) },
			"Receive":    func() error { _, err := e.Receive(ctx); return err },
			"Drain":      func() error { return e.Drain(ctx) },
			"Disconnect": func() error { return e.Disconnect(ctx) },
			"Reset":      e.Reset,
		}
		refuses := func(state endpoint.State, advice string, names ...string) {
			t.Helper()
			for _, name := range names {
				wantRefusal(t, calls[name](), state, advice)
			}
		}
		refuses(endpoint.Idle, "call Dial or Accept", "Send", "Receive", "Drain", "Disconnect")
		dialed := make(chan error)
		go func() { dialed <- calls["Dial"]() }()
		synctest.Wait()
		refuses(endpoint.Connecting, "wait for Dial", "Dial", "Accept", "Send", "Receive", "Drain", "Disconnect", "Reset")
		check(errors.Join(server.Accept(ctx, r.listener), <-dialed))
		refuses(endpoint.Connected, "call Disconnect", "Dial", "Accept", "Reset")
		check(errors.Join(e.Disconnect(ctx), e.Disconnect(ctx)))
		refuses(endpoint.Disconnected, "call Reset", "Dial", "Accept", "Send", "Receive")
		check(e.Close())
		refuses(endpoint.Closed, "call New", "Dial", "Accept", "Send", "Receive", "Drain", "Disconnect", "Reset")
	})
}

func TestCloseInterruptsEveryCall(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		client, _ := r.pair(endpoint.Config{Depth: 1})
		check(errors.Join(client.Send(ctx, []byte("unread")), client.Send(ctx, []byte("stuck"))))
		dialing, accepting := r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{})
		unused := must(endpoint.Listen(service+1, r.server.ports...))
		results := make(chan error)
		go func() { results <- dialing.Dial(ctx, r.target()) }()
		go func() { results <- accepting.Accept(ctx, unused) }()
		go func() { results <- client.Send(ctx, []byte("waiting")) }()
		go func() { _, err := client.Receive(ctx); results <- err }()
		synctest.Wait()
		check(errors.Join(dialing.Close(), accepting.Close(), client.Close(), unused.Close()))
		for range 4 {
			wantRefusal(t, <-results, endpoint.Closed, "call New")
		}
	})
}

func TestASlowReaderHoldsUpTheSenderAndDisconnectGivesBackTheRest(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		client, server := r.pair(endpoint.Config{Depth: 2})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		taken := 0
		for client.Send(ctx, []byte{byte(taken)}) == nil {
			taken++
		}
		check(client.Disconnect(t.Context()))
		flushed, ok := errors.AsType[*endpoint.FlushedError](client.Drain(t.Context()))
		if !ok || taken != 4 {
			t.Fatalf("took %d messages, and flushed %v", taken, flushed)
		}
		all := append([][]byte{must(server.Receive(t.Context())), must(server.Receive(t.Context()))}, flushed.Messages...)
		for i := range taken {
			if len(all) != taken || all[i][0] != byte(i) {
				t.Fatalf("received and then flushed: %v", all)
			}
		}
	})
}

func TestARefusedReceiveDoesNotHideWhyTheConnectionBroke(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		client, server := r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{MessageSize: 8})
		r.connect(client, server, r.target())
		check(server.Send(t.Context(), []byte{1}))
		synctest.Wait()
		check(client.FailAndEmptyInbox(make([]byte, 9)))
		if err := client.Drain(t.Context()); !errors.Is(err, verbs.StatusRemoteInvalidRequest) {
			t.Errorf("got %v, want the status of the failed send", err)
		}
	})
}

func TestTheLowerMessageSizeHolds(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		client, server := r.endpoint(endpoint.Config{}), r.endpoint(endpoint.Config{MessageSize: 8})
		r.connect(client, server, r.target())
		for size, want := range map[int]error{0: endpoint.ErrMessageSize, 8: nil, 9: endpoint.ErrMessageSize} {
			if err := client.Send(t.Context(), make([]byte, size)); !errors.Is(err, want) {
				t.Errorf("%d bytes: %v", size, err)
			}
		}
		if got := must(server.Receive(t.Context())); len(got) != 8 {
			t.Errorf("received %d bytes", len(got))
		}
	})
}

func TestAFailedDialLeavesTheEndpointIdle(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		client, nobody := r.endpoint(endpoint.Config{}), r.target()
		nobody.Service++
		err := client.Dial(t.Context(), nobody)
		if reject, ok := errors.AsType[*cm.RejectError](err); !ok || reject.Reason != wire.RejectBadServiceID || !errors.Is(err, endpoint.ErrNoPath) {
			t.Errorf("Dial: %v", err)
		}
		server := r.endpoint(endpoint.Config{})
		r.connect(client, server, r.target())
		r.exchange(client, server)
	})
}

func TestAListenerRefusesOtherPrograms(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		ctx, port := t.Context(), r.client.ports[0]
		client := must(sa.NewClient(ctx, port.Service, sa.Config{}))
		path := must(sa.Get(ctx, client, wire.Path.SGID.Is(r.client.gids[0]), wire.Path.DGID.Is(r.server.gids[0])))
		_, err := port.CM.Dial(ctx, cm.Destination{Service: service, Path: path}, cm.Params{QP: 99})
		if reject, ok := errors.AsType[*cm.RejectError](err); !ok || reject.Reason != wire.RejectConsumer {
			t.Errorf("Dial: %v", err)
		}
		check(r.listener.Close())
		if err := r.endpoint(endpoint.Config{}).Accept(ctx, r.listener); !errors.Is(err, cm.ErrClosed) {
			t.Errorf("Accept: %v", err)
		}
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, config := range []endpoint.Config{{Depth: -1}, {MessageSize: -1}, {CheckInterval: -1}, {FailoverTimeout: -1}, {Depth: 1 << 20, MessageSize: 1 << 20}} {
		if _, err := endpoint.New(config); err == nil {
			t.Errorf("New took %+v", config)
		}
	}
	for _, ports := range [][]endpoint.Port{nil, {{}}} {
		if _, err := endpoint.Listen(service, ports...); err == nil {
			t.Errorf("Listen took %v", ports)
		}
		if must(endpoint.New(endpoint.Config{})).Dial(t.Context(), endpoint.Target{From: ports}) == nil {
			t.Errorf("Dial took %v", ports)
		}
	}
}
