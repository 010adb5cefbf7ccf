//go:build interop

package guest

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/umad"
)

func TestConformance(t *testing.T)               { testConformance(t, ours) }
func TestConformanceWithKernelRMPP(t *testing.T) { testConformance(t, kernels) }

func testConformance(t *testing.T, config umad.Config) {
	madtest.Conformance(t, func(t *testing.T) madtest.Pair {
		l := sharedLink(t)
		return madtest.Pair{
			A: l.client.open(t, config), B: l.server.open(t, config), ToA: l.client.addr(), ToB: l.server.addr(),
			RemoveA: func() {
				shared = link{}
				l.client.remove(t)
			},
		}
	})
}

func TestRegistration(t *testing.T) {
	port := sharedLink(t).server
	first, second := port.open(t, ours), port.open(t, kernels)
	listen := func(transport *umad.Transport, r mad.Route, want error) io.Closer {
		t.Helper()
		listener, err := transport.Listen(r)
		if !errors.Is(err, want) {
			t.Fatalf("%v: got %v, want %v", r, err, want)
		}
		return listener
	}
	get := mad.Methods(mad.Get)
	owner := listen(first, route(mad.ClassSA), nil)
	listen(second, mad.Route{Class: mad.ClassSA, Version: 2, Methods: get}, mad.ErrRouteTaken)
	listen(second, mad.Route{Class: mad.ClassSA, Version: 1, Methods: get}, nil)
	listen(second, mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Delete, 0x7f)}, nil)
	must(t, owner.Close())
	listen(second, route(mad.ClassSA), nil)
	listen(second, route(mad.ClassPerf), nil) // a class without RMPP

	listen(first, mad.Route{Class: mad.ClassCM, Version: 2, Methods: mad.Methods(mad.Send)}, mad.ErrRouteTaken) // ib_cm's
	listen(first, mad.Route{Class: mad.ClassSubnLID, Version: 1, Methods: get}, errors.ErrUnsupported)
	for oui := range mad.OUI(8) {
		listen(first, mad.Route{Class: 0x40, Version: 1, OUI: 1 + oui, Methods: get}, nil)
	}
	listen(first, mad.Route{Class: 0x40, Version: 1, OUI: 9, Methods: get}, mad.ErrLimit)
	for method := range mad.Method(32 - 8) {
		listen(first, mad.Route{Class: 0x09, Version: 1, Methods: mad.Methods(method)}, nil)
	}
	listen(first, mad.Route{Class: 0x0a, Version: 1, Methods: get}, mad.ErrLimit)
}

func TestGetAndGetResp(t *testing.T) {
	for _, config := range []umad.Config{ours, kernels} {
		t.Run(fmt.Sprint("KernelRMPP=", config.KernelRMPP), func(t *testing.T) {
			l := sharedLink(t)
			client := madtest.NewService(t, l.client.open(t, config), oneTry)
			for _, class := range []mad.Class{mad.ClassSA, mad.ClassPerf, 0x30} {
				data := pattern(mad.Size - class.DataOffset())
				err := await(t, "the kernel's refusal", l.failure(t.Context(), client, message(class, mad.Get, 0, data)))
				if !errors.Is(err, mad.StatusUnsupportedAttr) {
					t.Errorf("%v with no listener: %v", class, err)
				}
				serve(t, l.server.open(t, config), class, serveReversed)
				l.expect(t, client, message(class, mad.Get, 0, data), reversed(data))
			}
		})
	}
}

func TestTimeoutAndRetry(t *testing.T) {
	l := sharedLink(t)
	const timeout = 500 * time.Millisecond
	var seen atomic.Int32
	tids := make(chan mad.TID, 16)
	serve(t, l.server.open(t, ours), mad.ClassSA, func(w mad.Responder, r mad.Request) error {
		if tids <- r.Header.TID; seen.Add(1) != 3 {
			return nil
		}
		return servePattern(w, r)
	})
	client := madtest.NewService(t, l.client.open(t, ours), mad.Config{Timeout: timeout, Tries: 3})
	request := message(mad.ClassSA, mad.Get, 200, nil)
	l.expect(t, client, request, pattern(200))
	// A TID is kept only after the kernel's timeout report; the service's own timer would take a new one.
	if a, b, c := await(t, "a try", tids), await(t, "a try", tids), await(t, "a try", tids); a != b || b != c {
		t.Errorf("the tries had the TIDs %v, %v and %v", a, b, c)
	}

	start := time.Now()
	err := await(t, "the timeout", l.failure(t.Context(), client, request))
	if timedOut, ok := errors.AsType[*mad.TimeoutError](err); !ok || timedOut.Tries != 3 || time.Since(start) < 3*timeout {
		t.Errorf("after %v: %v", time.Since(start), err)
	}
	if stats := client.Stats(); seen.Load() != 6 || stats.Retries != 4 || stats.Timeouts != 1 {
		t.Errorf("%d requests arrived, with %d retries and %d timeouts", seen.Load(), stats.Retries, stats.Timeouts)
	}
}

func TestDeviceRemovalFailsEveryCall(t *testing.T) {
	l := newLink(t)
	server := serve(t, l.server.open(t, ours), mad.ClassSA, func(mad.Responder, mad.Request) error { return nil })
	var clients []*mad.Service
	var calls []<-chan error
	for _, config := range []umad.Config{ours, kernels} {
		client := madtest.NewService(t, l.client.open(t, config), mad.Config{Timeout: time.Hour})
		clients = append(clients, client)
		for range 10 {
			calls = append(calls,
				l.failure(t.Context(), client, message(mad.ClassSA, mad.Get, 0, nil)),
				l.failure(t.Context(), client, message(mad.ClassSA, mad.GetMulti, 0, pattern(500))))
		}
	}
	eventually(t, "every request has arrived", func() bool { return server.Stats().Handled == uint64(len(calls)) })
	l.client.remove(t)
	for _, client := range clients {
		await(t, "the service to stop", client.Done())
		calls = append(calls, l.failure(t.Context(), client, message(mad.ClassSA, mad.Get, 0, nil)))
	}
	for i, call := range calls {
		if err := await(t, "a call to fail", call); !errors.Is(err, mad.ErrDeviceGone) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}
