package mad_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

func abort(of mad.Packet, status rmpp.Status) mad.Packet {
	return segment(of, rmpp.Header{Type: rmpp.Abort, Status: status})
}

func TestDoubleSidedTransferInEveryRMPPClass(t *testing.T) {
	for _, class := range []mad.Class{mad.ClassSA, mad.ClassDevMgt, mad.ClassDevAdm, mad.ClassBIS, 0x30, 0x4f} {
		networked(t, mad.Config{}, echo, func(t *testing.T, client, responder *mad.Service) {
			route := mad.Route{Class: class, Version: 1, OUI: 0x001405, Methods: mad.Methods(mad.Get, mad.Set)}
			if _, err := responder.Handle(route, echo); err != nil {
				t.Fatal(err)
			}
			for _, size := range []int{0, 1, 192, 200, 216, 217, 100_000} {
				message := append(make([]byte, class.DataOffset()), pattern(size)...)
				mad.Header{Class: class, Version: 1, Method: mad.Set}.Put(message)
				rmpp.Header{Flags: rmpp.Active}.Put(message)
				copy(message[37:], []byte{0, 0x14, 5})
				response, err := client.Do(t.Context(), server, message, nil)
				if err != nil {
					t.Fatalf("class %v, %d bytes: %v", class, size, err)
				}
				if !bytes.Equal(response.Bytes()[36:], message[36:]) {
					t.Errorf("class %v, %d bytes: the echo differs", class, size)
				}
				response.Release()
			}
			if stats := client.Stats(); stats.Retries != 0 || stats.LatencySum != 0 {
				t.Errorf("class %v needed a timer: %+v", class, stats)
			}
		})
	}
}

func TestSendByRMPPReturnsOnceAcknowledged(t *testing.T) {
	got := make(chan int, 1)
	networked(t, mad.Config{}, func(_ mad.Responder, r mad.Request) error {
		got <- len(r.Data())
		return nil
	}, func(t *testing.T, client, _ *mad.Service) {
		if err := client.Send(t.Context(), server, request(mad.Send, pattern(5000)...)); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if size := <-got; size != 5000 {
			t.Errorf("the handler got %d bytes", size)
		}
	})
}

func TestAWholeDuplicateTransferIsAcknowledgedAndReclaimed(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetTable))
		sent := link.takeOne()
		link.deliver(twoSegments(sent, 1)...)
		link.expectControl(rmpp.Ack, 0)
		link.deliver(twoSegments(sent, 2)...)
		link.expectControl(rmpp.Ack, 0)
		expectHeld(t, s, 1)
		call.expectData(t, 1)

		time.Sleep(11 * time.Second)
		link.deliver(twoSegments(sent, 3)...)
		link.expectControl(rmpp.Abort, rmpp.StatusUnspecified)
		expectHeld(t, s, 0)
	})
}

func TestControlPacketsNeverReachAHandlerOrWaitForAnAnswer(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		if _, err := s.Handle(saRoute, func(_ mad.Responder, r mad.Request) error {
			t.Errorf("the handler got %+v", rmpp.ParseHeader(r.Bytes()))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		call := start(t, s, request(mad.GetTable))
		sent := link.takeOne()
		for _, h := range []rmpp.Header{{Type: rmpp.Ack, Segment: 1, Length: 9}, {Type: rmpp.Stop, Status: 1}, {Type: rmpp.Abort, Status: 127}} {
			stray := segment(sent, h)
			stray.Data[3] = byte(mad.GetTable)
			link.deliver(stray)
		}
		link.deliver(segment(sent, rmpp.Header{Type: rmpp.Ack, Segment: 1, Length: 9}))
		expectDrops(t, s, mad.DropStray, 4)

		link.deliver(twoSegments(sent, 1)...)
		call.expectData(t, 1)
		time.Sleep(time.Minute)
		link.expectControl(rmpp.Ack, 0)
		if stats := s.Stats(); stats.Calls != 1 || stats.Retries+stats.Timeouts != 0 {
			t.Errorf("stats are %+v", stats)
		}
	})
}

func TestAViolationWithNoTransferIsAborted(t *testing.T) {
	scripted(t, mad.Config{}, func(_ *testing.T, _ *mad.Service, link *script) {
		for _, method := range []mad.Method{mad.GetTable, mad.GetTableResp} {
			bad := segment(mad.Packet{Addr: server, Data: request(mad.GetTable)}, rmpp.Header{Type: rmpp.Ack, Segment: 5, Length: 4})
			bad.Data[3] = byte(method)
			link.deliver(bad)
			link.expectControl(rmpp.Abort, rmpp.StatusWindowTooSmall)
		}
	})
}

func TestCancellingOrClosingEndsTheTransferOnTheWire(t *testing.T) {
	for name, end := range map[string]func(context.CancelFunc, *mad.Stream, *mad.Service) error{
		"cancel":        func(cancel context.CancelFunc, _ *mad.Stream, _ *mad.Service) error { cancel(); return nil },
		"close stream":  func(_ context.CancelFunc, st *mad.Stream, _ *mad.Service) error { return st.Close() },
		"close service": func(_ context.CancelFunc, _ *mad.Stream, s *mad.Service) error { return s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				stream := s.Stream(ctx, server, request(mad.GetTable), nil)
				defer stream.Close()
				link.deliver(twoSegments(link.takeOne(), 1)[0])
				link.expectControl(rmpp.Ack, 0)
				if err := end(cancel, stream, s); err != nil {
					t.Fatal(err)
				}
				link.expectControl(rmpp.Abort, rmpp.StatusUnspecified)
				expectHeld(t, s, 0)
				if _, err := io.ReadAll(stream); err == nil {
					t.Error("the stream ended as if it were whole")
				}
			})
		})
	}
}

func TestABrokenTransferIsAskedForAgainOnlyWhileUnread(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		stream := s.Stream(t.Context(), server, request(mad.GetTable), nil)
		defer stream.Close()
		first := link.takeOne()
		link.deliver(twoSegments(first, 1)[0], abort(first, rmpp.StatusTooManyRetries))
		second := link.takeOne()
		link.deliver(twoSegments(first, 1)[1], twoSegments(second, 2)[0])
		link.expectControl(rmpp.Ack, 0)

		got := make([]byte, 1000)
		if n, err := stream.Read(got); n != mad.Size || err != nil || got[saOffset] != 2 {
			t.Fatalf("read %d bytes of answer %d: %v", n, got[saOffset], err)
		}
		link.deliver(abort(second, rmpp.StatusTooLong))
		if _, err := stream.Read(got); !errors.Is(err, rmpp.StatusTooLong) || len(link.take()) > 0 {
			t.Errorf("error is %v, or the request went out again", err)
		}
	})
}

func TestAStalledTransferTimesOut(t *testing.T) {
	scripted(t, mad.Config{Tries: 1}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetTable))
		link.deliver(twoSegments(link.takeOne(), 1)[0])
		time.Sleep(10 * time.Second)
		call.expectError(t, mad.ErrTimeout)
		call.expectError(t, rmpp.StatusTooManyRetries)
	})
}

func TestATableWithoutRMPPIsAnErrorNotAShortAnswer(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetTable))
		cut := answer(link.takeOne(), 0)
		cut.Data[26] = byte(rmpp.Active)
		link.deliver(cut)
		call.expectError(t, rmpp.ErrNotSegmented)
		if len(link.take()) > 0 {
			t.Error("the peer would take our packet for a new request")
		}
	})
}

func TestASlowConsumerLosesNothing(t *testing.T) {
	table := pattern(500_000)
	networked(t, mad.Config{}, func(w mad.Responder, _ mad.Request) error { return w.Reply(table) }, func(t *testing.T, client, _ *mad.Service) {
		stream := client.Stream(t.Context(), server, request(mad.GetTable), nil)
		defer stream.Close()
		var got bytes.Buffer
		for err := error(nil); err == nil; time.Sleep(time.Hour) {
			_, err = io.CopyN(&got, stream, 70_000)
		}
		if !bytes.Equal(got.Bytes()[saOffset:], table) || stream.Size() != int64(got.Len()) {
			t.Errorf("read %d bytes of %d, or the wrong ones", got.Len(), stream.Size())
		}
	})
}

func TestAFullLinkDoesNotStopTheReceiveLoop(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		table := start(t, s, request(mad.GetTable))
		segments := twoSegments(link.takeOne(), 1)
		plain := start(t, s, request(mad.Get))
		sent := link.takeOne()
		defer link.hold()()
		link.deliver(segments[0])
		link.deliver(segments[1], answer(sent, 0, 2))
		table.expectData(t, 1)
		plain.expectData(t, 2)
	})
}

func TestAResponsePastTheLimitIsStopped(t *testing.T) {
	for name, announced := range map[string]uint32{"announced": 0xffffff00, "unannounced": 0} {
		t.Run(name, func(t *testing.T) {
			scripted(t, mad.Config{Limits: mad.Limits{ResponseBytes: 256}}, func(t *testing.T, s *mad.Service, link *script) {
				call := start(t, s, request(mad.GetTable))
				sent := link.takeOne()
				link.deliver(segment(sent, rmpp.Header{Type: rmpp.Data, Flags: rmpp.First, Segment: 1, Length: announced}))
				if announced == 0 {
					link.expectControl(rmpp.Ack, 0)
					link.deliver(twoSegments(sent, 1)[1])
				}
				link.expectControl(rmpp.Stop, rmpp.StatusNoResources)
				call.expectError(t, mad.ErrLimit)
				if !strings.Contains(call.err.Error(), "ResponseBytes") {
					t.Errorf("error does not name the limit: %v", call.err)
				}
			})
		})
	}
}

func TestRequestsPastALimitAreStopped(t *testing.T) {
	firstSegment := func(tid byte) mad.Packet {
		p := mad.Packet{Addr: server, Data: request(mad.GetMulti, pattern(200)...)}
		p.Data[15] = tid
		rmpp.Header{Version: 1, Type: rmpp.Data, Flags: rmpp.Active | rmpp.First, Segment: 1}.Put(p.Data)
		return p
	}
	for _, limits := range []mad.Limits{{Transfers: 1}, {TotalRequestBytes: 300}} {
		scripted(t, mad.Config{Limits: limits}, func(t *testing.T, s *mad.Service, link *script) {
			if _, err := s.Handle(saRoute, echo); err != nil {
				t.Fatal(err)
			}
			link.deliver(firstSegment(1))
			link.expectControl(rmpp.Ack, 0)
			link.deliver(firstSegment(2))
			link.expectControl(rmpp.Stop, rmpp.StatusNoResources)

			time.Sleep(time.Minute) // the stalled transfer gives its room back
			link.take()
			link.deliver(firstSegment(3))
			link.expectControl(rmpp.Ack, 0)
		})
	}
	networked(t, mad.Config{}, echo, func(t *testing.T, client, _ *mad.Service) {
		start(t, client, request(mad.GetMulti, pattern(1<<20)...)).expectError(t, rmpp.StatusNoResources)
		start(t, client, request(mad.GetMulti, pattern(1<<20-saOffset)...)).expectData(t, 0)
	})
}

func TestARetriedRequestDoesNotRestartItsReply(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		if _, err := s.Handle(saRoute, echo); err != nil {
			t.Fatal(err)
		}
		query := mad.Packet{Addr: server, Data: request(mad.GetTable, pattern(200)...)}
		for range 2 {
			link.deliver(query)
			if h := rmpp.ParseHeader(link.takeOne().Data); h.Segment != 1 {
				t.Fatalf("sent %+v", h)
			}
		}
		// Once the reply is given up, a new one under the same TID could be joined to its start.
		time.Sleep(11 * time.Second)
		link.take()
		link.deliver(query)
		if status := header(link.takeOne()).Status; status != mad.StatusBusy || s.Stats().Handled != 1 {
			t.Errorf("answered %v, after handling %d requests", status, s.Stats().Handled)
		}
	})
}

func TestAnOffloadingTransportGetsWholeMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := newScript(t)
		link.offloads = true
		s := madtest.NewService(t, link, mad.Config{Timeout: time.Second})
		call := start(t, s, request(mad.GetMulti, pattern(900)...))
		first := link.takeOne()
		link.deliver(timeoutReport(first))
		second := link.takeOne()
		if len(first.Data) != saOffset+900 || first.Timeout <= 2*time.Second || header(first).TID == header(second).TID {
			t.Errorf("sent %d bytes with timeout %v, or reused the TID", len(first.Data), first.Timeout)
		}
		whole := segment(second, rmpp.Header{Type: rmpp.Data, Flags: rmpp.First, Segment: 1}, 7)
		whole.Data = append(whole.Data, pattern(100_000)...)
		link.deliver(whole)
		if !call.finished() || !bytes.Equal(call.response.Bytes(), whole.Data) || len(link.take()) > 0 {
			t.Error("the message changed, or was acknowledged")
		}
		call.expectData(t, 7)
	})
}

// lossless runs a test on a link that declares itself lossless, and again with the deprecated setting.
func lossless(t *testing.T, test func(*testing.T, *mad.Service, *script)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		link := newScript(t)
		link.lossless = true
		test(t, madtest.NewService(t, link, mad.Config{}), link)
	})
	scripted(t, mad.Config{RMPP: rmpp.Config{Lossless: true}}, test) //nolint:staticcheck // it must keep working
}

// On ibsim the next process in a client's slot has the same address, and may use the same TIDs.
func TestAReplyWhoseLastAckWasLostDoesNotDisturbTheNextClient(t *testing.T) {
	lossless(t, func(t *testing.T, s *mad.Service, link *script) {
		if _, err := s.Handle(saRoute, echo); err != nil {
			t.Fatal(err)
		}
		for question, pause := range []time.Duration{time.Second, 15 * time.Second, time.Minute} {
			query := mad.Packet{Addr: server, Data: request(mad.GetTable, pattern(200)...)}
			query.Data[saOffset] = byte(question)
			link.deliver(query)
			time.Sleep(pause)
			if reply := link.takeOne(); header(reply).Status != 0 || reply.Data[saOffset] != byte(question) {
				t.Errorf("question %d got answer %d, with %v", question, reply.Data[saOffset], header(reply).Status)
			}
		}
	})
}

func TestALosslessResponderServesTheNextClientsLongRequestUnderTheSameTID(t *testing.T) {
	lossless(t, func(t *testing.T, s *mad.Service, link *script) {
		if _, err := s.Handle(saRoute, echo); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			for _, h := range []rmpp.Header{{Type: rmpp.Data, Flags: rmpp.First | rmpp.Last, Segment: 1, Length: 30}, {Type: rmpp.Ack, Segment: 1, Length: 1}} {
				p := segment(mad.Packet{Addr: server, Data: request(mad.GetMulti)}, h)
				p.Data[3] = byte(mad.GetMulti)
				link.deliver(p)
			}
		}
		if handled := s.Stats().Handled; handled != 2 {
			t.Errorf("%d requests were served", handled)
		}
	})
}
