package mad_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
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

// overloaded runs a test for a class that is told BUSY, and for the SA, which stays silent.
func overloaded(t *testing.T, config mad.Config, handler mad.Handler, test func(t *testing.T, client, responder *mad.Service, get []byte, want error)) {
	t.Helper()
	config.Tries = 1
	networked(t, config, handler, func(t *testing.T, client, responder *mad.Service) {
		test(t, client, responder, request(mad.Get), mad.ErrTimeout)
	})
	networked(t, config, handler, func(t *testing.T, client, responder *mad.Service) {
		if _, err := responder.Handle(vendorRoute, handler); err != nil {
			t.Fatal(err)
		}
		test(t, client, responder, vendorRequest(mad.Get), mad.StatusBusy)
	})
}

func TestAFullBacklogShedsRequestsAndCloseUnblocksHandlers(t *testing.T) {
	config := mad.Config{Workers: 1, Limits: mad.Limits{Backlog: 1}}
	overloaded(t, config, func(_ mad.Responder, r mad.Request) error {
		<-r.Context().Done()
		return nil
	}, func(t *testing.T, client, responder *mad.Service, get []byte, want error) {
		for range 2 {
			start(t, client, get)
			synctest.Wait()
		}
		if _, err := client.Do(t.Context(), server, get, nil); !errors.Is(err, want) {
			t.Errorf("error is %v, want %v", err, want)
		}
		expectDrops(t, responder, mad.DropOverload, 1)
	})
}

func TestAnEmptyPoolShedsRequestsAndFailsCalls(t *testing.T) {
	overloaded(t, mad.Config{Pool: mad.PoolConfig{MaxBuffers: 1}}, echo, func(t *testing.T, client, responder *mad.Service, get []byte, shed error) {
		for s, want := range map[*mad.Service]error{client: mad.ErrLimit, responder: shed} {
			synctest.Wait() // an answer can overtake the send loop, which then still holds the request
			last, err := s.Pool().Get(1)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := client.Do(t.Context(), server, get, nil); !errors.Is(err, want) {
				t.Errorf("error is %v, want %v", err, want)
			}
			last.Release()
		}
	})
}

func TestAHandlerThatPanicsOrExitsCostsOnlyItsRequest(t *testing.T) {
	for want, die := range map[string]func(){"panic=broken": func() { panic("broken") }, "panic=<nil>": runtime.Goexit} {
		var log bytes.Buffer
		networked(t, mad.Config{Workers: 1, Tries: 3, Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(w mad.Responder, r mad.Request) error {
			if r.Data()[0] == 0 {
				die()
			}
			return echo(w, r)
		}, func(t *testing.T, client, responder *mad.Service) {
			for _, fatal := range [][]byte{request(mad.Get), request(mad.GetMulti, make([]byte, 900)...)} {
				if _, err := client.Do(t.Context(), server, fatal, nil); !errors.Is(err, mad.ErrTimeout) {
					t.Errorf("error is %v", err)
				}
			}
			start(t, client, request(mad.Get, 1)).expectData(t, 1)
			expectDrops(t, responder, mad.DropHandlerError, 6)
			expectIdle(t, responder)
		})
		if strings.Count(log.String(), want) != 6 || !strings.Contains(log.String(), "handler_test.go") {
			t.Errorf("the log lacks %s or the stack:\n%s", want, &log)
		}
	}
}

func TestARepeatOfAQueuedOrRunningRequestIsDropped(t *testing.T) {
	var runs atomic.Int32
	networked(t, mad.Config{Tries: 8, Workers: 2}, func(w mad.Responder, r mad.Request) error {
		runs.Add(1)
		time.Sleep(3400 * time.Millisecond)
		return echo(w, r)
	}, func(t *testing.T, client, responder *mad.Service) {
		running, queued := start(t, client, request(mad.Set, 1)), start(t, client, request(mad.Set, 1))
		time.Sleep(7 * time.Second)
		running.expectData(t, 1)
		queued.expectData(t, 1)
		expectDrops(t, responder, mad.DropRepeated, 3+6)
		if expectIdle(t, responder); runs.Load() != 2 {
			t.Errorf("two Sets ran %d times", runs.Load())
		}
	})
}

func TestWhatOnlyLooksLikeARepeatIsServed(t *testing.T) {
	scripted(t, mad.Config{Workers: 16}, func(t *testing.T, s *mad.Service, link *script) {
		handle(t, s, func(w mad.Responder, r mad.Request) (err error) {
			if r.Header.Method == mad.Set {
				err = echo(w, r)
			}
			<-r.Context().Done()
			return err
		})
		from := func(lid mad.LID, method mad.Method, mark byte) mad.Packet {
			return mad.Packet{Addr: mad.Addr{LID: lid, QP: 1}, Data: request(method, append(make([]byte, 199), mark)...)}
		}
		link.deliver(from(1, mad.Get, 0), from(2, mad.Get, 0), from(1, mad.Get, 1), from(1, mad.Send, 0), from(1, mad.Send, 0), from(1, mad.Set, 0))
		link.deliver(from(1, mad.Set, 0)) // its reply was lost
		if handled := s.Stats().Handled; handled != 7 {
			t.Errorf("%d of 7 requests under one TID were served", handled)
		}
	})
}

func TestALongReplyNeedsNoRouteForItsACKs(t *testing.T) {
	for _, method := range []mad.Method{mad.Set, mad.GetTraceTable} {
		synctest.Test(t, func(t *testing.T) {
			var network madtest.Network
			responder, client := madtest.NewService(t, network.Attach(1), mad.Config{}), madtest.NewService(t, network.Attach(2), mad.Config{})
			route := func(methods ...mad.Method) mad.Route {
				return mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(methods...)}
			}
			long := func(w mad.Responder, r mad.Request) error { return w.Reply(append(r.Data()[:1:1], pattern(30_000)...)) }
			first := must(responder.Handle(route(method), long))
			start(t, client, request(method, 5)).expectData(t, 5)
			start(t, client, request(mad.Get)).expectError(t, mad.StatusUnsupportedAttr)

			// A handler may take the ACKs' method over, and give it up again.
			second := must(responder.Handle(route(mad.Get, mad.GetTable), echo))
			start(t, client, request(mad.Get, 6)).expectData(t, 6)
			start(t, client, request(method, 7)).expectData(t, 7)
			_ = second.Close()
			start(t, client, request(method, 8)).expectData(t, 8)
			if handled := responder.Stats().Handled; handled != 4 {
				t.Errorf("4 requests ran %d times", handled)
			}

			_ = first.Close()
			other := network.Attach(1)
			defer other.Close()
			must(other.Listen(route(method, mad.Get, mad.GetTable)))
		})
	}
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
