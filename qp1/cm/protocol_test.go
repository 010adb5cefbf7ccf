package cm

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestARequestIsRepeatedAndThenGivenUp(t *testing.T) {
	withStranger(t, Config{Timeout: time.Second, Tries: 3}, func(s *stranger) {
		began := time.Now()
		result, first := s.dialed()
		err := (<-result).err
		for range 2 {
			if *hear[wire.CMRequest](s) != *first {
				s.Error("the request changed")
			}
		}
		wait := wire.TimeCode(18).Duration() + 2*wire.TimeCode(8).Duration()
		if reject := s.hearReject(wire.RejectTimeout); !errors.Is(err, mad.ErrTimeout) || time.Since(began) != 3*wait || reject.Info[7] != 1 {
			s.Errorf("after %v, with adapter %x: %v", time.Since(began), reject.Info[:8], err)
		}
	})
}

func TestAReceiptLengthensTheWait(t *testing.T) {
	withStranger(t, Config{Timeout: time.Second, Tries: 1}, func(s *stranger) {
		result, request := s.dialed()
		s.say(&wire.CMReceipt{LocalID: 7, RemoteID: request.LocalID, ServiceTimeout: 23})
		time.Sleep(30 * time.Second)
		s.hearNothing()
		reply := &wire.CMReply{LocalID: 7, RemoteID: request.LocalID, LocalQPN: 20}
		for range 2 { // as if the first RTU were lost
			s.say(reply)
			hear[wire.CMReady](s)
		}
		if err := (<-result).err; err != nil {
			s.Error(err)
		}
	})
}

func TestADuplicateRequestGetsAReceiptAndThenTheSameAnswer(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		l := must(s.manager.Listen(service))
		s.say(strangersRequest(7))
		s.hearNothing()
		s.say(strangersRequest(7))
		if receipt := hear[wire.CMReceipt](s); receipt.RemoteID != 7 || len(l.waiting) != 1 {
			s.Errorf("%d requests wait, and the receipt is for %d", len(l.waiting), receipt.RemoteID)
		}
		if err := must(l.Next(s.Context())).Reject([]byte("no")); err != nil {
			s.Fatal(err)
		}
		s.say(strangersRequest(7))
		if first, again := s.hearReject(wire.RejectConsumer), s.hearReject(wire.RejectConsumer); *first != *again || first.PrivateData[0] != 'n' {
			s.Error("the rejection changed")
		}
	})
}

func TestRequestsThatNoListenerSees(t *testing.T) {
	for want, spoil := range map[wire.RejectReason]func(*wire.CMRequest){
		wire.RejectBadServiceID:     func(r *wire.CMRequest) { r.ServiceID++ },
		wire.RejectBadTransportType: func(r *wire.CMRequest) { r.TransportType = 1 },
		wire.RejectBadMTU:           func(r *wire.CMRequest) { r.MTU = 9 },
		wire.RejectBadGID:           func(r *wire.CMRequest) { r.PKey = 0x8005 },
		wire.RejectNoResources:      func(*wire.CMRequest) {},
	} {
		withStranger(t, Config{Backlog: 1}, func(s *stranger) {
			must(s.manager.Listen(service))
			s.say(strangersRequest(6))
			request := strangersRequest(7)
			request.LocalQPN++
			spoil(request)
			s.say(request)
			s.hearReject(want)
		})
	}
}

func TestAReplyIsRepeatedUntilTheConnectionIsReady(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		result, reply := s.accepting(must(s.manager.Listen(service)), 7)
		s.say(&wire.CMReady{LocalID: 8, RemoteID: reply.LocalID})
		time.Sleep(1100 * time.Millisecond)
		hear[wire.CMReply](s)
		s.say(&wire.CMReady{LocalID: 7, RemoteID: reply.LocalID})
		time.Sleep(time.Hour)
		if s.hearNothing(); (<-result).err != nil {
			s.Error("the connection was not established")
		}
	})
}

func TestAStaleConnectionIsEndedAndItsSuccessorRejected(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		l := must(s.manager.Listen(service))
		result, reply := s.accepting(l, 7)
		s.say(&wire.CMReady{LocalID: 7, RemoteID: reply.LocalID})
		old := (<-result).conn
		s.say(strangersRequest(8))
		hear[wire.CMDisconnect](s)
		if s.hearReject(wire.RejectStaleConnection); !errors.Is(old.Err(), ErrStale) {
			s.Errorf("the old connection has %v", old.Err())
		}
		s.accepting(l, 9) // the peer's next attempt works
	})
}

func TestDisconnectRequests(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		l := must(s.manager.Listen(service))
		result, reply := s.accepting(l, 7)
		s.say(&wire.CMDisconnect{LocalID: 7, RemoteID: reply.LocalID, RemoteQPN: 11})
		s.hearNothing()
		// It stands for the lost RTU, and is answered in timewait and long after.
		for _, pause := range []time.Duration{0, time.Second, time.Hour} {
			time.Sleep(pause)
			s.say(&wire.CMDisconnect{LocalID: 7, RemoteID: reply.LocalID, RemoteQPN: 10})
			hear[wire.CMDisconnectReply](s)
			if pause == time.Second {
				if s.say(strangersRequest(7)); len(l.waiting) > 0 {
					s.Error("a late copy of the request began a new connection")
				}
			}
		}
		if got := <-result; got.err != nil || !errors.Is(got.conn.Err(), ErrDisconnected) || s.manager.ids() != 0 {
			s.Errorf("accepted with %v, and %d IDs are left", got.err, s.manager.ids())
		}
	})
}

func TestAnUnansweredDisconnectStillEndsTheConnection(t *testing.T) {
	withStranger(t, Config{Tries: 2}, func(s *stranger) {
		result, request := s.dialed()
		s.say(&wire.CMReply{LocalID: 7, RemoteID: request.LocalID, LocalQPN: 20})
		hear[wire.CMReady](s)
		conn := (<-result).conn
		if err := conn.Disconnect(s.Context(), nil); !errors.Is(err, mad.ErrTimeout) || !errors.Is(conn.Err(), ErrDisconnected) {
			s.Errorf("errors are %v and %v", err, conn.Err())
		}
		if hear[wire.CMDisconnect](s).RemoteQPN != 20 || conn.Disconnect(s.Context(), nil) != nil {
			s.Error("the DREQ names the wrong QP, or a second Disconnect failed")
		}
	})
}

func TestAPeerThatGivesUpIsFoundByItsAdapter(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		l := must(s.manager.Listen(service))
		s.say(strangersRequest(7))
		r := must(l.Next(s.Context()))
		s.say(&wire.CMReject{LocalID: 7, Reason: wire.RejectTimeout, InfoLength: 127, Info: [72]byte{7: 2}})
		_, err := r.Accept(s.Context(), Params{QP: 10, Prepare: func(QPAttrs) error { panic("too late") }})
		if reasonOf(err) != "Timeout" {
			s.Errorf("error is %v", err)
		}
	})
}

func TestCancellingADialTellsThePeer(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		if _, err := s.manager.Dial(ctx, destination(1, 2), Params{QP: 10}); !errors.Is(err, context.DeadlineExceeded) {
			s.Errorf("error is %v", err)
		}
		hear[wire.CMRequest](s)
		s.hearReject(wire.RejectTimeout)
	})
}

func TestAnAlternatePathIsUnsupported(t *testing.T) {
	withStranger(t, Config{}, func(s *stranger) {
		s.say(&wire.CMAlternatePath{LocalID: 7, RemoteID: 8})
		if reply := hear[wire.CMAlternatePathReply](s); reply.Status != 2 || reply.RemoteID != 7 || reply.LocalID != 8 {
			s.Errorf("answered %+v", reply)
		}
	})
}
