package qp0_test

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// withAgent runs a test against an agent that notes each SMP and answers with its data.
func withAgent(t *testing.T, test func(t *testing.T, client *qp0.Client, seen <-chan string)) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		seen := make(chan string, 8)
		for lid, class := range map[mad.LID]mad.Class{7: mad.ClassSubnLID, mad.PermissiveLID: mad.ClassSubnDirected} {
			agent := madtest.NewService(t, network.Attach(lid), mad.Config{})
			route := mad.Route{Class: class, Version: 1, Methods: mad.Methods(mad.Get, mad.Set)}
			if _, err := agent.Handle(route, func(w mad.Responder, r mad.Request) error {
				b := r.Bytes()
				seen <- hex.EncodeToString(b[:8]) + " " + hex.EncodeToString(b[16:36]) + " " + hex.EncodeToString(b[128:132])
				if r.Header.Modifier == 99 {
					return mad.StatusInvalidValue
				}
				return w.Reply(r.Data()[:qp0.DataSize])
			}); err != nil {
				t.Fatal(err)
			}
		}
		service := madtest.NewService(t, network.Attach(2), mad.Config{})
		test(t, qp0.NewClient(service, qp0.Config{MKey: 0x0102030405060708}), seen)
	})
}

func TestSMPBytes(t *testing.T) {
	withAgent(t, func(t *testing.T, client *qp0.Client, seen <-chan string) {
		for target, want := range map[qp0.Target]string{
			{LID: 7}:                             "0101010200000000 0020000000000003010203040506070800000000 00000000",
			{Path: qp0.Path{}.Then(1).Then(254)}: "0181010200000002 00200000000000030102030405060708ffffffff 0001fe00",
		} {
			info := wire.SMInfo{GUID: 5}
			if err := client.Set(t.Context(), target, &info, 3); err != nil || info.GUID != 5 {
				t.Errorf("%v: got %+v and %v", target, info, err)
			}
			if got := <-seen; got != want {
				t.Errorf("%v: sent\n%s, want\n%s", target, got, want)
			}
		}
	})
}

func TestPipelineErrorsNameTheRoute(t *testing.T) {
	withAgent(t, func(t *testing.T, client *qp0.Client, _ <-chan string) {
		var tooLong qp0.Path
		for range qp0.MaxHops + 1 {
			tooLong = tooLong.Then(1)
		}
		p := qp0.NewPipeline[string](client, qp0.PipelineConfig{})
		p.Get(qp0.Target{Path: tooLong}, wire.AttrNodeInfo, 0, "longer than 63 hops")
		p.Get(qp0.Target{Path: qp0.Path{}.Then(4)}, wire.AttrPortInfo, 99, "directed route 0,4")
		p.Get(qp0.Target{LID: 8}, wire.AttrPortInfo, 0, "LID 8 timed out")
		for range 3 {
			result, _ := p.Next(t.Context())
			if result.Err == nil || !strings.Contains(result.Err.Error(), result.Tag) {
				t.Errorf("error is %v, want %q", result.Err, result.Tag)
			}
			if errors.Is(result.Err, mad.StatusInvalidValue) != strings.HasPrefix(result.Tag, "directed") {
				t.Errorf("wrong status in %v", result.Err)
			}
		}
	})
}

func TestParsePath(t *testing.T) {
	for _, text := range []string{"0", "0,1,254"} {
		if path, err := qp0.ParsePath(text); err != nil || path.String() != text {
			t.Errorf("%s reads as %v: %v", text, path, err)
		}
	}
	for _, text := range []string{"", "1,2", "0,", "0,0", "0,255", "0,x", "0" + strings.Repeat(",1", 64)} {
		if _, err := qp0.ParsePath(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
