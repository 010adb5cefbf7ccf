package mad_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
)

func TestAHandlersStatusBecomesTheReply(t *testing.T) {
	networked(t, mad.Config{}, func(mad.Responder, mad.Request) error {
		return fmt.Errorf("wrapped: %w", mad.StatusInvalidValue)
	}, func(t *testing.T, client, _ *mad.Service) {
		for _, r := range [][]byte{request(mad.Set), request(mad.GetTable), request(mad.GetMulti, pattern(500)...)} {
			start(t, client, r).expectError(t, mad.StatusInvalidValue)
		}
	})
}

func TestAHandlersOtherErrorsAreCountedAndUnanswered(t *testing.T) {
	networked(t, mad.Config{Tries: 2}, func(mad.Responder, mad.Request) error {
		// The status of a call that the handler made is not the handler's own.
		return &mad.StatusError{Header: mad.Header{Status: mad.StatusBusy}}
	}, func(t *testing.T, client, responder *mad.Service) {
		if _, err := client.Do(t.Context(), server, request(mad.Get), nil); !errors.Is(err, mad.ErrTimeout) {
			t.Errorf("error is %v", err)
		}
		expectDrops(t, responder, mad.DropHandlerError, 2)
	})
}

func TestAKeptRequestIsAnsweredLater(t *testing.T) {
	networked(t, mad.Config{}, func(w mad.Responder, r mad.Request) error {
		kept, err := r.Keep()
		time.AfterFunc(time.Millisecond, func() {
			defer kept.Release()
			if err := w.Reply(kept.Bytes()[saOffset:]); err != nil {
				t.Error(err)
			}
		})
		return err
	}, func(t *testing.T, client, _ *mad.Service) {
		call := start(t, client, request(mad.Get, 9))
		time.Sleep(time.Millisecond)
		call.expectData(t, 9)
	})
}

func TestAFullBacklogAnswersBusyAndCloseUnblocksHandlers(t *testing.T) {
	config := mad.Config{Workers: 1, Limits: mad.Limits{Backlog: 1}}
	networked(t, config, func(_ mad.Responder, r mad.Request) error {
		<-r.Context().Done()
		return nil
	}, func(t *testing.T, client, responder *mad.Service) {
		for range 2 {
			start(t, client, request(mad.Get))
			synctest.Wait()
		}
		start(t, client, request(mad.Get)).expectError(t, mad.StatusBusy)
		expectDrops(t, responder, mad.DropOverload, 1)
	})
}

func TestAnEmptyPoolAnswersBusyAndFailsCalls(t *testing.T) {
	networked(t, mad.Config{Pool: mad.PoolConfig{MaxBuffers: 1}}, echo, func(t *testing.T, client, responder *mad.Service) {
		for s, want := range map[*mad.Service]error{client: mad.ErrLimit, responder: mad.StatusBusy} {
			last, err := s.Pool().Get(1)
			if err != nil {
				t.Fatal(err)
			}
			start(t, client, request(mad.Get)).expectError(t, want)
			last.Release()
		}
	})
}

func TestARouteHasOneOwnerUntilItIsClosed(t *testing.T) {
	networked(t, mad.Config{}, echo, func(t *testing.T, client, responder *mad.Service) {
		if _, err := responder.Handle(saRoute, echo); !errors.Is(err, mad.ErrRouteTaken) {
			t.Errorf("error is %v", err)
		}
		start(t, client, request(mad.Get, 3)).expectData(t, 3)
		for range 2 {
			registration, err := client.Handle(saRoute, echo)
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(registration.Close(), registration.Close()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestRepliesPastTheLimitAreRefused(t *testing.T) {
	networked(t, mad.Config{Limits: mad.Limits{TotalReplyBytes: 1000}}, func(w mad.Responder, r mad.Request) error {
		if err := w.Reply(pattern(100 * int(r.Data()[0]))); errors.Is(err, mad.ErrLimit) {
			return mad.StatusBusy
		}
		return nil
	}, func(t *testing.T, client, _ *mad.Service) {
		start(t, client, request(mad.GetTable, 10)).expectError(t, mad.StatusBusy)
		for range 3 {
			start(t, client, request(mad.GetTable, 9)).expectData(t, 0)
		}
	})
}

func TestHandleInOrderLetsNoRequestOvertake(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		served := make(chan byte, 3)
		if _, err := s.HandleInOrder(saRoute, func(_ mad.Responder, r mad.Request) error {
			time.Sleep(time.Duration(r.Data()[0]))
			served <- r.Data()[0]
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		for _, delay := range []byte{3, 2, 1} {
			link.deliver(mad.Packet{Addr: server, Data: request(mad.Send, append([]byte{delay}, pattern(199)...)...)})
		}
		if order := fmt.Sprint(<-served, <-served, <-served); order != "3 2 1" {
			t.Errorf("served %s", order)
		}
	})
}
