package mad_test

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

// fromRequester returns an RMPP packet in the direction of a peer's request.
func fromRequester(method mad.Method, tid uint32, h rmpp.Header) mad.Packet {
	p := mad.Packet{Addr: server, Data: request(method, pattern(200)...)}
	binary.BigEndian.PutUint32(p.Data[12:], tid)
	h.Version, h.Flags = 1, h.Flags|rmpp.Active
	h.Put(p.Data)
	return p
}

var onlySegment = rmpp.Header{Type: rmpp.Data, Flags: rmpp.First | rmpp.Last, Segment: 1, Length: 220}

func handle(t *testing.T, s *mad.Service, handler mad.Handler) {
	t.Helper()
	if _, err := s.Handle(saRoute, handler); err != nil {
		t.Fatal(err)
	}
}

// An ended reply no longer counts against the limits, so its lingering transfer must not hold it.
func TestAReplyThatEndsEarlyIsFreedAtOnce(t *testing.T) {
	for name, ending := range map[string]rmpp.Header{
		"stop":      {Type: rmpp.Stop, Status: rmpp.StatusNoResources},
		"abort":     {Type: rmpp.Abort, Status: rmpp.StatusUnspecified},
		"violation": {Type: rmpp.Ack, Segment: 99, Length: 99},
	} {
		scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
			var reply weak.Pointer[byte]
			handle(t, s, func(w mad.Responder, _ mad.Request) error {
				message := request(mad.GetMulti, pattern(100_000)...)
				reply = weak.Make(&message[0])
				return w.ReplySegmented(message)
			})
			defer link.hold()() // so that an ABORT stays queued
			link.deliver(fromRequester(mad.GetMulti, 1, onlySegment))
			link.deliver(fromRequester(mad.GetMulti, 1, ending))
			if runtime.GC(); reply.Value() != nil {
				t.Errorf("%s: the reply is still held", name)
			}
		})
	}
}

func TestTransfersBehindAFullLinkAreBounded(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		const flood = 10_000
		handle(t, s, func(mad.Responder, mad.Request) error { return nil })
		defer link.hold()()
		for tid := uint32(0); tid < flood; {
			var batch []mad.Packet
			for ; len(batch) < 50; tid++ {
				batch = append(batch, fromRequester(mad.Send, tid, onlySegment))
			}
			link.deliver(batch...)
		}
		if stats := s.Stats(); stats.Handled == flood || stats.Handled+stats.Drops[mad.DropOverload] != flood {
			t.Errorf("of %d transfers that cannot be acknowledged, it took %d and dropped %v", flood, stats.Handled, stats.Drops)
		}
	})
}

// The port echoes the first segment under a status, and no more will follow.
func TestALongSetThatNobodyListensForIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		defer network.Attach(1).Close()
		client := madtest.NewService(t, network.Attach(2), mad.Config{})
		start(t, client, request(mad.Set, pattern(1000)...)).expectError(t, mad.StatusUnsupportedAttr)
	})
}

func TestALongRequestKeepsToItsTimeout(t *testing.T) {
	const timeout = 50 * time.Millisecond
	for _, acknowledged := range []bool{false, true} {
		for _, overdue := range []time.Duration{0, timeout / 5} {
			scripted(t, mad.Config{Timeout: timeout, Tries: 1}, func(t *testing.T, s *mad.Service, link *script) {
				pipeline := mad.NewPipeline[int](s, mad.PipelineConfig{Overdue: overdue})
				long := request(mad.GetMulti)
				rmpp.Header{Flags: rmpp.Active}.Put(long)
				pipeline.Submit(server, long, 0)
				if acknowledged {
					go func() { link.deliver(segment(link.takeOne(), rmpp.Header{Type: rmpp.Ack, Segment: 1, Length: 1})) }()
				}
				began := time.Now()
				if result, _ := pipeline.Next(t.Context()); !errors.Is(result.Err, mad.ErrTimeout) || time.Since(began) != timeout {
					t.Errorf("acknowledged %t, overdue %v: %v after %v", acknowledged, overdue, result.Err, time.Since(began))
				}
			})
		}
	}
}

func TestALongRequestUnderWayOutlastsItsTimeout(t *testing.T) {
	scripted(t, mad.Config{Tries: 1}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetMulti, pattern(300)...))
		sent := link.takeOne()
		link.deliver(segment(sent, rmpp.Header{Type: rmpp.Ack, Segment: 1, Length: 2}))
		time.Sleep(5 * time.Second)
		link.deliver(twoSegments(sent, 7)...)
		call.expectData(t, 7)
	})
}

func TestTheLongestTimeoutDoesNotOverflow(t *testing.T) {
	scripted(t, mad.Config{Timeout: math.MaxInt64}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.Get))
		sent := link.takeOne()
		time.Sleep(time.Hour)
		link.deliver(answer(sent, 0, 7))
		call.expectData(t, 7)
	})
}

// On RoCE, and behind a router, every peer has the same LID.
func TestSegmentsFromTwoGIDsAreNotMixed(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetTable))
		sent := link.takeOne()
		own, other := twoSegments(sent, 1), twoSegments(sent, 2)
		own[0].Addr.GRH.GID[15], own[1].Addr.GRH.GID[15], other[1].Addr.GRH.GID[15] = 1, 1, 2
		link.deliver(own[0], other[1], own[1])
		if !call.finished() || call.response.Bytes()[mad.Size] != 1 {
			t.Error("the response ends with another port's segment")
		}
		call.expectData(t, 1)
		expectDrops(t, s, mad.DropMismatched, 1)
	})
}

func TestPacketsThatATransferIgnoresAreCounted(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetTable))
		sent := link.takeOne()
		both := twoSegments(sent, 1)
		ack := segment(sent, rmpp.Header{Type: rmpp.Ack, Segment: 1, Length: 1})
		link.deliver(both[0], both[0], segment(sent, rmpp.Header{Type: rmpp.Data, Segment: 999}), ack, both[1])
		call.expectData(t, 1)
		link.deliver(ack, abort(sent, rmpp.StatusUnspecified))
		expectDrops(t, s, mad.DropDuplicate, 2)
		expectDrops(t, s, mad.DropStray, 3)

		handle(t, s, echo)
		link.deliver(fromRequester(mad.GetMulti, 1, rmpp.Header{Type: rmpp.Data, Flags: rmpp.First, Segment: 1}))
		link.deliver(fromRequester(mad.GetMulti, 1, rmpp.Header{Type: rmpp.Data, Flags: rmpp.Last, Segment: 2, Length: 220}))
		link.deliver(fromRequester(mad.GetMulti, 1, rmpp.Header{Type: rmpp.Ack, Segment: 1, Length: 2}))
		link.deliver(fromRequester(mad.GetMulti, 1, rmpp.Header{Type: rmpp.Ack, Length: 1})) // overtaken
		expectDrops(t, s, mad.DropStray, 4)
	})
}

// Only RMPP carries the length that tells how many records a table has.
func TestEveryTableGoesByRMPP(t *testing.T) {
	for _, method := range []mad.Method{mad.GetTable, mad.GetTraceTable} {
		scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
			route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.GetTable, mad.GetTraceTable)}
			if _, err := s.Handle(route, func(w mad.Responder, _ mad.Request) error { return w.Reply(pattern(48)) }); err != nil {
				t.Fatal(err)
			}
			link.deliver(mad.Packet{Addr: server, Data: request(method, pattern(200)...)})
			if h := rmpp.ParseHeader(link.takeOne().Data); h.Type != rmpp.Data || h.Length != 20+48 {
				t.Errorf("%v: the reply has RMPP header %+v", method, h)
			}
		})
	}
}

// Segments are never tracked, so such a report is not theirs. A retry would leave two transfers on one call.
func TestATimeoutReportDoesNotRestartALongRequest(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		call := start(t, s, request(mad.GetMulti, pattern(300)...))
		sent := link.takeOne()
		if link.deliver(timeoutReport(sent)); len(link.take()) > 0 {
			t.Error("the request began again")
		}
		link.deliver(twoSegments(sent, 7)...)
		call.expectData(t, 7)
	})
}
