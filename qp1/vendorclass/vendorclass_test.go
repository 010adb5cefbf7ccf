package vendorclass_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/vendorclass"
	"github.com/madstack/madstack/qp1/vendorclass/internal/sample"
)

var (
	withOUI    = vendorclass.Class{ID: 0x30, Version: 2, OUI: 0x123456}
	withoutOUI = vendorclass.Class{ID: 0x09, Version: 2}
	agentAddr  = mad.Addr{LID: 1}
)

type rig struct {
	agent, caller *mad.Service
	*vendorclass.Client
}

// run gives a test an agent with the handlers, if there are any, and a client of it.
func run(t *testing.T, class vendorclass.Class, handlers []vendorclass.Handler, test func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		r := rig{agent: madtest.NewService(t, network.Attach(1), mad.Config{}), caller: madtest.NewService(t, network.Attach(2), mad.Config{})}
		var err error
		if r.Client, err = vendorclass.NewClient(t.Context(), r.caller, class); err == nil && handlers != nil {
			_, err = vendorclass.Serve(r.agent, class, handlers...)
		}
		if err != nil {
			t.Fatal(err)
		}
		test(t, r)
	})
}

func accept[T any](mad.Request, *T) error { return nil }

func TestRequestsOnTheWire(t *testing.T) {
	for class, want := range map[vendorclass.Class]string{
		withOUI:    "01300202 00100000 00000007 000000000000000000000000 00123456 03000102",
		withoutOUI: "01090202 00100000 00000007 03000102 000000000000000000000000 00000000",
	} {
		check := vendorclass.OnSet(func(r mad.Request, _ *sample.Fan) error {
			if got := fmt.Sprintf("%x%x", r.Bytes()[:4], r.Bytes()[16:44]); got != strings.ReplaceAll(want, " ", "") {
				t.Errorf("got %s, want %s", got, want)
			}
			return nil
		})
		run(t, class, []vendorclass.Handler{check}, func(t *testing.T, r rig) {
			if err := r.Set(t.Context(), agentAddr, &sample.Fan{Number: 3, RPM: 0x102}, 7); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLongAttributesGoBothWays(t *testing.T) {
	var stored atomic.Pointer[sample.Log]
	var getSize atomic.Int64
	run(t, withOUI, []vendorclass.Handler{
		vendorclass.OnGet(accept[sample.Fan]),
		vendorclass.OnSet(func(_ mad.Request, log *sample.Log) error { stored.Store(log); return nil }),
		vendorclass.OnGet(func(r mad.Request, log *sample.Log) error {
			getSize.Store(int64(len(r.Bytes())))
			log.Text = stored.Load().Text
			return nil
		}),
	}, func(t *testing.T, r rig) {
		want := sample.Log{Text: [1000]byte(bytes.Repeat([]byte("1234567"), 200))}
		if set := want; r.Set(t.Context(), agentAddr, &set, 0) != nil || set != want {
			t.Fatal("the Set failed, or its answer differs")
		}
		// Only a Get that selects by a late field needs more than one MAD.
		for page, size := range []int64{mad.Size, 1041} {
			want.Page = uint8(page)
			got := sample.Log{Page: want.Page}
			if err := r.Get(t.Context(), agentAddr, &got, 0); err != nil || got != want || getSize.Load() != size {
				t.Errorf("page %d: error %v, equal %t, a request of %d bytes", page, err, got == want, getSize.Load())
			}
		}
	})
}

func TestRefusalsLeaveTheAttributeAlone(t *testing.T) {
	const own mad.Status = 0x0100
	run(t, withOUI, []vendorclass.Handler{
		vendorclass.OnSet(func(_ mad.Request, log *sample.Log) error { log.Page++; return fmt.Errorf("full: %w", own) }),
		vendorclass.OnGet(func(mad.Request, *sample.Fan) error { return errors.New("no status") }),
	}, func(t *testing.T, r rig) {
		log, fan := sample.Log{Page: 1}, sample.Fan{RPM: 1}
		half := make([]byte, mad.Size)
		mad.Header{Class: withOUI.ID, Version: withOUI.Version, Method: mad.Set, Attr: log.AttrID()}.Put(half)
		copy(half[37:], "\x12\x34\x56")
		_, halfErr := r.caller.Do(t.Context(), mad.Addr{LID: 1, QP: 1}, half, nil)
		for i, c := range []struct{ got, want error }{
			{r.Set(t.Context(), agentAddr, &log, 0), own},
			{r.Get(t.Context(), agentAddr, &log, 0), mad.StatusUnsupportedAttr},
			{r.Set(t.Context(), agentAddr, &fan, 0), mad.StatusUnsupportedAttr},
			{r.Get(t.Context(), agentAddr, &fan, 0), mad.ErrTimeout},
			{halfErr, mad.StatusInvalidValue},
		} {
			if !errors.Is(c.got, c.want) {
				t.Errorf("call %d: got %v, want %v", i, c.got, c.want)
			}
		}
		if log != (sample.Log{Page: 1}) || fan != (sample.Fan{RPM: 1}) {
			t.Error("a failed call changed its attribute")
		}
	})
}

func TestABusyAgentIsAskedAgain(t *testing.T) {
	var asked atomic.Int32
	run(t, withoutOUI, []vendorclass.Handler{vendorclass.OnGet(func(mad.Request, *sample.Fan) error {
		if asked.Add(1) < 3 {
			return mad.StatusBusy
		}
		return nil
	})}, func(t *testing.T, r rig) {
		if err := r.Get(t.Context(), agentAddr, new(sample.Fan), 0); err != nil || asked.Load() != 3 {
			t.Errorf("after %d requests: %v", asked.Load(), err)
		}
	})
}

func TestAWrongAnswerIsMalformed(t *testing.T) {
	run(t, withOUI, nil, func(t *testing.T, r rig) {
		route := mad.Route{Class: withOUI.ID, Version: withOUI.Version, OUI: withOUI.OUI, Methods: mad.Methods(mad.Get)}
		_, err := r.agent.Handle(route, func(w mad.Responder, r mad.Request) error {
			reply, h := bytes.Clone(r.Bytes()), r.Header.Reply(0)
			h.Attr = new(sample.Log).AttrID()
			h.Put(reply)
			return w.ReplyMAD(reply)
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, attr := range []wire.Attribute{new(sample.Fan), new(sample.Log)} {
			if err := r.Get(t.Context(), agentAddr, attr, 0); !errors.Is(err, mad.ErrMalformed) {
				t.Errorf("%T: got %v", attr, err)
			}
		}
	})
}

func TestClassPortInfoIsServedUnlessAHandlerDoes(t *testing.T) {
	own := vendorclass.OnGet(func(_ mad.Request, info *wire.ClassPortInfo) error { info.ClassVersion = 9; return nil })
	for want, handlers := range map[uint8][]vendorclass.Handler{withOUI.Version: {}, 9: {own}} {
		run(t, withOUI, handlers, func(t *testing.T, r rig) {
			var info wire.ClassPortInfo
			if err := r.Get(t.Context(), agentAddr, &info, 0); err != nil || info.ClassVersion != want {
				t.Errorf("got version %d and %v, want %d", info.ClassVersion, err, want)
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	run(t, withoutOUI, nil, func(t *testing.T, r rig) {
		serve := func(class vendorclass.Class, handlers ...vendorclass.Handler) error {
			_, err := vendorclass.Serve(r.agent, class, handlers...)
			return err
		}
		_, clientErr := vendorclass.NewClient(t.Context(), r.caller, vendorclass.Class{ID: mad.ClassSA, Version: 2})
		fan := vendorclass.OnGet(accept[sample.Fan])
		for want, err := range map[string]error{
			"SA is no vendor class":      clientErr,
			"needs a 24-bit OUI":         serve(vendorclass.Class{ID: 0x30, Version: 1}),
			"has no OUI":                 serve(vendorclass.Class{ID: 0x09, Version: 1, OUI: 1}),
			"needs a Version":            serve(vendorclass.Class{ID: 0x09}),
			"two handlers for Get":       serve(withOUI, fan, fan),
			"not from OnGet":             serve(withOUI, vendorclass.Handler{}),
			"sample.Log takes 1001":      serve(withoutOUI, vendorclass.OnGet(accept[sample.Log])),
			"and class 0x09 carries 232": r.Set(t.Context(), agentAddr, new(sample.Log), 0),
		} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}
