package qp1_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

var perfGets = mad.Route{Class: mad.ClassPerf, Version: 1, Methods: mad.Methods(mad.Get)}

type keyedPort struct{ mad.Transport }

func (k keyedPort) Port(ctx context.Context) (mad.Port, error) {
	port, err := k.Transport.Port(ctx)
	port.PKeys = []mad.PKey{0x8001, 0x8002, 0, 0xffff}
	return port, err
}

// ask gets ClassPortInfo from LID 1 of a network whose agents are at LIDs 1 and on.
func ask(t *testing.T, agents ...mad.Handler) (wire.ClassPortInfo, error) {
	t.Helper()
	var network madtest.Network
	for i, agent := range agents {
		if _, err := madtest.NewService(t, network.Attach(mad.LID(i+1)), mad.Config{}).Handle(perfGets, agent); err != nil {
			t.Fatal(err)
		}
	}
	client, err := qp1.NewClient(t.Context(), madtest.NewService(t, keyedPort{network.Attach(9)}, mad.Config{}))
	if err != nil {
		t.Fatal(err)
	}
	return client.ClassPortInfo(t.Context(), client.Addr(1, 0, mad.GID{}), mad.ClassPerf, 1)
}

// describeAddress answers with how the request was addressed.
func describeAddress(w mad.Responder, r mad.Request) error {
	return wire.Reply(w, wire.ClassPortInfo{CapabilityMask: r.From.PKeyIndex, TrapSL: r.From.SL, TrapGID: r.From.GRH.GID})
}

func redirectTo(info wire.ClassPortInfo) mad.Handler {
	return func(w mad.Responder, r mad.Request) error {
		r.Header.Reply(mad.StatusRedirect).Put(r.Bytes())
		info.Put(r.Data())
		return w.ReplyMAD(r.Bytes())
	}
}

func TestTheManagementPKeyIsFoundAtAnyIndex(t *testing.T) {
	if info, err := ask(t, describeAddress); err != nil || info.CapabilityMask != 3 {
		t.Errorf("sent on index %d: %v", info.CapabilityMask, err)
	}
}

func TestTwoDropsThenBusyThenAnAnswer(t *testing.T) {
	pauses := map[time.Duration]bool{}
	for range 10 {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int32
			var busyTID atomic.Uint64
			began := time.Now()
			_, err := ask(t, func(w mad.Responder, r mad.Request) error {
				switch requests.Add(1) {
				case 1, 2:
					return nil
				case 3:
					busyTID.Store(uint64(r.Header.TID))
					return mad.StatusBusy
				}
				if busyTID.Load() == uint64(r.Header.TID) {
					t.Error("the TID was reused after BUSY")
				}
				return describeAddress(w, r)
			})
			pause := time.Since(began) - 2*time.Second
			if pauses[pause] = true; err != nil || pause < 10*time.Millisecond || pause > 20*time.Millisecond {
				t.Errorf("paused for %v: %v", pause, err)
			}
		})
	}
	if len(pauses) < 5 {
		t.Errorf("the pauses have no jitter: %v", pauses)
	}
}

func TestAnAgentThatStaysBusyIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := ask(t, func(mad.Responder, mad.Request) error { return mad.StatusBusy })
		if took := time.Since(began); !errors.Is(err, mad.StatusBusy) || took < 4*time.Second || took > 9*time.Second {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func TestRedirectionIsFollowed(t *testing.T) {
	gid := mad.DefaultGIDPrefix.GID(2)
	target := wire.ClassPortInfo{RedirectLID: 2, RedirectSL: 5, RedirectPKey: 0x0002, RedirectGID: gid, RedirectQP: 1, RedirectQKey: 0x80010000}
	info, err := ask(t, redirectTo(target), describeAddress)
	if err != nil || info.CapabilityMask != 1 || info.TrapSL != 5 || info.TrapGID != gid {
		t.Errorf("got %+v and %v", info, err)
	}
}

func TestRedirectionThatCannotBeFollowedIsAnError(t *testing.T) {
	for name, target := range map[string]wire.ClassPortInfo{
		"to itself":         {RedirectLID: 1},
		"in a circle":       {RedirectLID: 3},
		"another Q_Key":     {RedirectLID: 2, RedirectQKey: 7},
		"foreign partition": {RedirectLID: 2, RedirectPKey: 0x8077},
		"by GID alone":      {RedirectGID: mad.DefaultGIDPrefix.GID(2)},
	} {
		back := redirectTo(wire.ClassPortInfo{RedirectLID: 1})
		if _, err := ask(t, redirectTo(target), describeAddress, back); !errors.Is(err, mad.StatusRedirect) {
			t.Errorf("%s: error is %v", name, err)
		}
	}
}

func Example() {
	var network madtest.Network
	agent := mad.NewService(network.Attach(1), mad.Config{})
	defer agent.Close()
	if _, err := agent.Handle(perfGets, func(w mad.Responder, _ mad.Request) error {
		return wire.Reply(w, wire.ClassPortInfo{BaseVersion: 1, ClassVersion: 1})
	}); err != nil {
		log.Fatal(err)
	}

	service := mad.NewService(network.Attach(2), mad.Config{})
	defer service.Close()
	client, err := qp1.NewClient(context.Background(), service)
	if err != nil {
		log.Fatal(err)
	}
	info, err := client.ClassPortInfo(context.Background(), client.Addr(1, 0, mad.GID{}), mad.ClassPerf, 1)
	fmt.Println(info.ClassVersion, err)
	// Output: 1 <nil>
}
