package mad_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

const (
	greedy mad.LID = 1
	modest mad.LID = 2
)

// flood delivers requests from one port, each under a TID of its own.
func flood(link *script, from mad.LID, count int, method mad.Method, h rmpp.Header) {
	for tid := range count {
		p := mad.Packet{Addr: mad.Addr{LID: from, QP: 1}, Data: request(method, pattern(200)...)}
		binary.BigEndian.PutUint32(p.Data[12:], uint32(tid))
		h.Put(p.Data)
		link.deliver(p)
	}
}

func TestAPeerGetsAShareOfTheWorkersAndTheBacklog(t *testing.T) {
	scripted(t, mad.Config{Limits: mad.Limits{Backlog: 100}}, func(t *testing.T, s *mad.Service, link *script) {
		var running atomic.Int32
		handle(t, s, func(w mad.Responder, r mad.Request) error {
			if r.From.LID == greedy {
				running.Add(1)
				<-r.Context().Done()
			}
			return echo(w, r)
		})
		flood(link, greedy, 200, mad.Get, rmpp.Header{})
		if handled := s.Stats().Handled; running.Load() != 2 || handled != 2+25 {
			t.Errorf("one peer has %d of 4 workers, and %d requests were taken", running.Load(), handled)
		}
		flood(link, modest, 50, mad.Get, rmpp.Header{})
		if replies := link.take(); len(replies) != 50 {
			t.Errorf("the other peer got %d of 50 answers", len(replies))
		}
	})
}

func TestPeersTakeTurnsUnlessOrderMatters(t *testing.T) {
	for want, register := range map[string]func(*mad.Service, mad.Route, mad.Handler) (*mad.Registration, error){
		"112121": (*mad.Service).Handle, "111122": (*mad.Service).HandleInOrder,
	} {
		scripted(t, mad.Config{Workers: 1}, func(t *testing.T, s *mad.Service, link *script) {
			must(register(s, saRoute, func(w mad.Responder, r mad.Request) error {
				time.Sleep(time.Millisecond)
				return echo(w, r)
			}))
			flood(link, greedy, 4, mad.Get, rmpp.Header{})
			flood(link, modest, 2, mad.Get, rmpp.Header{})
			time.Sleep(time.Second)
			var order strings.Builder
			for _, reply := range link.take() {
				fmt.Fprint(&order, reply.Addr.LID)
			}
			if order.String() != want {
				t.Errorf("served %s, want %s", &order, want)
			}
			expectIdle(t, s)
		})
	}
}

func TestAPeerThatAcknowledgesNothingGetsAShareOfTheReplies(t *testing.T) {
	const size = 1000
	for name, limits := range map[string]mad.Limits{"Transfers": {Transfers: 40}, "TotalReplyBytes": {TotalReplyBytes: 40 * size}} {
		scripted(t, mad.Config{Limits: limits}, func(t *testing.T, s *mad.Service, link *script) {
			var begun [modest + 1]atomic.Int32
			handle(t, s, func(w mad.Responder, r mad.Request) error {
				if err := w.Reply(pattern(size - saOffset)); err == nil {
					begun[r.From.LID].Add(1)
				} else if !errors.Is(err, mad.ErrLimit) || !strings.Contains(err.Error(), "one peer's share of Limits."+name) {
					t.Error(err)
				}
				return nil
			})
			flood(link, greedy, 100, mad.GetTable, rmpp.Header{})
			flood(link, modest, 5, mad.GetTable, rmpp.Header{})
			if begun[greedy].Load() != 10 || begun[modest].Load() != 5 {
				t.Errorf("%s: the greedy peer got %d of 40, and the other %d of its 5", name, begun[greedy].Load(), begun[modest].Load())
			}
			expectIdle(t, s)
		})
	}
}

func TestAPeerThatFinishesNoRequestGetsAShareOfTheTransfers(t *testing.T) {
	for _, limits := range []mad.Limits{{Transfers: 40}, {TotalRequestBytes: 40 * mad.Size}} {
		scripted(t, mad.Config{Limits: limits}, func(t *testing.T, s *mad.Service, link *script) {
			handle(t, s, echo)
			first := rmpp.Header{Version: 1, Type: rmpp.Data, Flags: rmpp.Active | rmpp.First, Segment: 1}
			flood(link, greedy, 100, mad.GetMulti, first)
			flood(link, modest, 5, mad.GetMulti, first)
			var acks [modest + 1]int
			for _, p := range link.take() {
				if rmpp.ParseHeader(p.Data).Type == rmpp.Ack {
					acks[p.Addr.LID]++
				}
			}
			if acks[greedy] != 10 || acks[modest] != 5 {
				t.Errorf("%+v: the greedy peer got %d of 40, and the other %d of its 5", limits, acks[greedy], acks[modest])
			}
			expectIdle(t, s)
		})
	}
}
