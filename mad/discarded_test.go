package mad_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

func TestAMessageThatTheTransportDiscardedIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := newScript(t)
		link.offloads = true
		s := madtest.NewService(t, link, mad.Config{})
		call := start(t, s, request(mad.GetTable))
		sent := link.takeOne()
		head := segment(sent, rmpp.Header{Type: rmpp.Data, Flags: rmpp.First, Segment: 1}, 7)
		head.Discarded = mad.ErrLimit
		link.deliver(head)
		if !call.finished() || !errors.Is(call.err, mad.ErrLimit) || len(link.take()) > 0 {
			t.Errorf("the call was retried, or ended with %v", call.err)
		}

		_, err := s.Handle(mad.Route{Class: mad.ClassSA, Version: header(sent).Version, Methods: mad.Methods(mad.GetTable)},
			func(mad.Responder, mad.Request) error {
				t.Error("the start of a request was served")
				return nil
			})
		if err != nil {
			t.Fatal(err)
		}
		head.Data[3] = byte(mad.GetTable)
		link.deliver(head)
		if status, drops := header(link.takeOne()).Status, s.Stats().Drops[mad.DropOverload]; status != mad.StatusBusy || drops != 2 {
			t.Errorf("the request got status %v, with %d drops counted", status, drops)
		}
	})
}
