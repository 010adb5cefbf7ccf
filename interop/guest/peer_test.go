//go:build interop

package guest

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/umad"
)

// Whose RMPP an end uses.
var (
	ours    = umad.Config{}
	kernels = umad.Config{KernelRMPP: true}
)

// pairings have the kernel's RMPP at one end or both.
var pairings = []struct {
	name           string
	client, server umad.Config
}{{"KernelServes", ours, kernels}, {"KernelAsks", kernels, ours}, {"KernelAtBothEnds", kernels, kernels}}

// oneTry keeps a second try from hiding the failure of the first.
var oneTry = mad.Config{Timeout: patience, Tries: 1}

func route(class mad.Class) mad.Route {
	return mad.Route{Class: class, Version: 2, OUI: 0x001405, Methods: mad.Methods(mad.Get, mad.Set, mad.GetTable, mad.GetMulti)}
}

// message returns a request whose modifier asks [servePattern] for that many bytes.
func message(class mad.Class, method mad.Method, wanted int, data []byte) []byte {
	headers := make([]byte, class.DataOffset())
	mad.Header{Class: class, Version: 2, Method: method, Attr: 0x11, Modifier: uint32(wanted)}.Put(headers)
	if class.HasOUI() {
		copy(headers[37:], "\x00\x14\x05")
	}
	return append(headers, data...)
}

// pattern has no period, so a segment in the wrong place shows.
func pattern(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func servePattern(w mad.Responder, r mad.Request) error {
	return w.Reply(pattern(int(r.Header.Modifier)))
}

// serveReversed shows that the server saw every byte of the request.
func serveReversed(w mad.Responder, r mad.Request) error { return w.Reply(reversed(r.Data())) }

func reversed(data []byte) []byte {
	data = slices.Clone(data)
	slices.Reverse(data)
	return data
}

func serve(t *testing.T, transport mad.Transport, class mad.Class, handler mad.Handler) *mad.Service {
	t.Helper()
	service := madtest.NewService(t, transport, oneTry)
	_, err := service.Handle(route(class), handler)
	must(t, err)
	return service
}

// expect makes a call and checks the data of its response.
func (l link) expect(t *testing.T, client *mad.Service, request, want []byte) {
	t.Helper()
	response, err := client.Do(t.Context(), l.server.addr(), request, nil)
	must(t, err)
	defer response.Release()
	if got := response.Bytes()[mad.Class(request[1]).DataOffset():]; !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, which are not the %d expected", len(got), len(want))
	}
}

// failure makes a call in the background, and gives its error.
func (l link) failure(ctx context.Context, client *mad.Service, request []byte) <-chan error {
	result := make(chan error, 1)
	go func() {
		response, err := client.Do(ctx, l.server.addr(), request, nil)
		if err == nil {
			response.Release()
		}
		result <- err
	}()
	return result
}

func await[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("waited %v for %s", patience, what)
	}
	return value
}

// A tap shows edit a copy of each outgoing packet, to change, or to drop by returning false.
type tap struct {
	mad.Transport
	edit func(packet []byte) bool
}

func (t tap) Send(packets []mad.Packet) (int, error) {
	for i, p := range packets {
		if p.Data = slices.Clone(p.Data); !t.edit(p.Data) {
			continue
		}
		if _, err := t.Transport.Send([]mad.Packet{p}); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}
