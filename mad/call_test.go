package mad_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

func TestRetryKeepsItsTIDAndWaitsForTheTimeoutReport(t *testing.T) {
	scripted(t, mad.Config{Timeout: time.Second}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		first := link.takeOne()
		time.Sleep(1500 * time.Millisecond)
		if early := link.take(); len(early) > 0 || first.Timeout != time.Second {
			t.Fatalf("tracked for %v, and resent %d times before the timeout report", first.Timeout, len(early))
		}
		link.deliver(timeoutReport(first))
		if second := link.takeOne(); header(second).TID != header(first).TID {
			t.Fatal("the retry has another TID")
		}
		link.deliver(answer(first, 0, 7))
		call.expectData(t, 7)
	})
}

func TestBackstopRetriesUnderAFreshTID(t *testing.T) {
	scripted(t, mad.Config{Timeout: time.Second}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		first := link.takeOne()
		time.Sleep(3 * time.Second)
		second := link.takeOne()
		link.deliver(timeoutReport(first), answer(first, 0, 1), answer(second, 0, 2))
		call.expectData(t, 2)
		expectDrops(t, s, mad.DropDuplicate, 2)
	})
}

func TestBothAnswersToARetriedRequestArriveBeforeHandOver(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		first := link.takeOne()
		link.deliver(timeoutReport(first))
		link.deliver(answer(first, 0, 1), answer(link.takeOne(), 0, 2))
		expectHeld(t, s, 1)
		call.expectData(t, 1)
		expectDrops(t, s, mad.DropDuplicate, 1)
	})
}

func TestAnAnswerAfterTheCallHasEndedIsReclaimed(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *pending, *script, mad.Packet){
		"completion": func(t *testing.T, call *pending, link *script, sent mad.Packet) {
			link.deliver(answer(sent, 0, 1))
			call.expectData(t, 1)
		},
		"timeout": func(t *testing.T, call *pending, link *script, sent mad.Packet) {
			link.deliver(timeoutReport(sent))
			call.expectError(t, mad.ErrTimeout)
		},
		"cancellation": func(t *testing.T, call *pending, _ *script, _ mad.Packet) {
			call.cancel()
			call.expectError(t, context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, mad.Config{Tries: 1}, func(t *testing.T, s *mad.Service, link *script) {
				call := start(t, s, request(mad.Get))
				sent := link.takeOne()
				end(t, call, link, sent)
				// The next call reuses the memory of the first, and must not get its answer.
				next := start(t, s, request(mad.Get))
				nextSent := link.takeOne()
				link.deliver(answer(sent, 0, 2))
				expectDrops(t, s, mad.DropDuplicate, 1)
				expectHeld(t, s, 0)
				link.deliver(answer(nextSent, 0, 3))
				next.expectData(t, 3)
			})
		})
	}
}

func TestATimedOutSendNeverCarriesAResponse(t *testing.T) {
	scripted(t, mad.Config{Tries: 1}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		sent := link.takeOne()
		link.deliver(timeoutReport(sent), answer(sent, 0, 1))
		call.expectError(t, mad.ErrTimeout)
		expectHeld(t, s, 0)
	})
}

func TestAResponseMustMatchItsRequest(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		sent := link.takeOne()
		class, method, short, version := answer(sent, 0), answer(sent, 0), answer(sent, 0), answer(sent, 0)
		class.Data[1], method.Data[3], short.Data, version.Data[0] = 4, byte(mad.DeleteResp), short.Data[:255], 2
		link.deliver(class, method, short, version, answer(sent, 0, 9))
		call.expectData(t, 9)
		expectDrops(t, s, mad.DropMismatched, 2)
		expectDrops(t, s, mad.DropMalformed, 2)
	})
}

func TestAStatusIsATypedError(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		link.deliver(answer(link.takeOne(), 0x0300, 5))
		call.expectError(t, mad.Status(0x0300))
		if e, ok := errors.AsType[*mad.StatusError](call.err); !ok || e.Response[saOffset] != 5 || !strings.Contains(e.Error(), "no records") {
			t.Errorf("error is %v", call.err)
		}
	})
}

func TestARefusedTIDIsReplacedAndOtherRefusalsEndTheCall(t *testing.T) {
	scripted(t, mad.Config{Tries: 1}, func(t *testing.T, s *mad.Service, link *script) {
		link.refuse = []error{mad.ErrDuplicateTID, mad.ErrDuplicateTID}
		call := start(t, s, request(mad.Get))
		time.Sleep(10 * time.Millisecond)
		link.deliver(answer(link.takeOne(), 0, 1))
		call.expectData(t, 1)

		broken := errors.New("no GRH")
		link.refuse = []error{broken}
		start(t, s, request(mad.Get)).expectError(t, broken)
	})
}

func TestSendKeepsItsTIDAndAwaitsNothing(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		message := request(mad.Send)
		message[15] = 42
		if err := s.Send(t.Context(), server, message); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if sent := link.takeOne(); sent.Timeout != 0 || header(sent).TID != 42 {
			t.Errorf("sent TID %v with timeout %v", header(sent).TID, sent.Timeout)
		}
	})
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, _ *script) {
		longPerf, cutHeaders := request(mad.Get, pattern(201)...), request(mad.GetMulti)[:40]
		longPerf[1] = byte(mad.ClassPerf)
		rmpp.Header{Flags: rmpp.Active}.Put(cutHeaders)
		for _, bad := range [][]byte{nil, make([]byte, 256), request(mad.GetResp), longPerf, cutHeaders} {
			start(t, s, bad).expectError(t, mad.ErrMalformed)
		}
	})
}

func TestTimeoutTakesEveryTryAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		s := madtest.NewService(t, network.Attach(2), mad.Config{})
		began := time.Now()
		_, err := s.Do(t.Context(), server, request(mad.Get), &mad.Policy{Timeout: 50 * time.Millisecond, Tries: 3})
		const want = "SA Get of attribute 0x0035 to LID 1 timed out after 3 tries of 50ms"
		if !errors.Is(err, mad.ErrTimeout) || err.Error() != want || time.Since(began) != 150*time.Millisecond {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		if stats := s.Stats(); stats.Sent != 3 || stats.Retries != 2 || stats.Timeouts != 1 {
			t.Errorf("stats are %+v", stats)
		}
	})
}

func TestDeviceRemovalFailsEveryPendingCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		s := madtest.NewService(t, network.Attach(2), mad.Config{})
		calls := []*pending{start(t, s, request(mad.Get)), start(t, s, request(mad.GetMulti, pattern(900)...))}
		synctest.Wait()
		network.Remove(2)
		<-s.Done()
		for _, call := range append(calls, start(t, s, request(mad.Get))) {
			call.expectError(t, mad.ErrDeviceGone)
		}
	})
}

func TestTheQPFollowsFromTheClass(t *testing.T) {
	for _, c := range []struct {
		class       mad.Class
		given, want mad.QPN
	}{{mad.ClassSA, 0, 1}, {mad.ClassPerf, 0, 1}, {mad.ClassPerf, 77, 77}, {mad.ClassSubnLID, 1, 0}, {mad.ClassSubnDirected, 0, 0}} {
		scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
			message, to := request(mad.Get), mad.Addr{LID: 1, QP: c.given}
			message[1] = byte(c.class)
			defer s.Stream(t.Context(), to, message, nil).Close()
			if err := s.Send(t.Context(), to, message); err != nil {
				t.Fatal(err)
			}
			if sent := link.take(); len(sent) != 2 || sent[0].Addr.QP != c.want || sent[1].Addr.QP != c.want {
				t.Errorf("class %v to QP %d left as %+v", c.class, c.given, sent)
			}
		})
	}
}
