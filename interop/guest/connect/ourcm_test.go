//go:build interop && ibverbs

package connect

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

const (
	rpingPort = 7174
	pings     = 3
	pingSize  = 48
)

func pingText(n int) string { return fmt.Sprintf("ping %d from a QP of our own", n) }

func newManager(t *testing.T, config cm.Config) *cm.Manager {
	t.Helper()
	manager, err := cm.NewManager(patient(t), newService(t), config)
	must(t, err)
	t.Cleanup(func() { must(t, manager.Close()) })
	return manager
}

func destination(from, to netip.Addr, port uint16) cm.Destination {
	return cm.Destination{
		Service:  cm.SpaceTCP.Service(port),
		Path:     wire.PathRecord{SGID: mad.GID(from.As16()), DGID: mad.GID(to.As16()), MTU: wire.MTU1024, HopLimit: 64},
		GIDIndex: ipv4GIDIndex,
	}
}

func dialKernel(t *testing.T, p *peer, port uint16) (*cm.Conn, error) {
	t.Helper()
	header, err := cm.IPHeader{Source: netip.AddrPortFrom(ourGuest, 50000), Destination: kernelGuest}.Prepend(nil)
	must(t, err)
	params := p.params()
	params.PrivateData = header
	return newManager(t, cm.Config{}).Dial(patient(t), destination(ourGuest, kernelGuest, port), params)
}

// In a ping, the server reads the first buffer that the client advertises, and writes its text to the second.
func TestOurCMDialsRping(t *testing.T) {
	client := newPeer(t)
	source, sourceAdvert := client.expose(t)
	sink, sinkAdvert := client.expose(t)
	rpingListens.join(t)
	conn, err := dialKernel(t, client, rpingPort)
	must(t, err)
	for n := range pings {
		copy(source, pingText(n))
		for _, a := range []advert{sourceAdvert, sinkAdvert} {
			client.send(t, a)
			client.receive(t)
		}
		if got, _, _ := strings.Cut(string(sink), "\x00"); got != pingText(n) {
			t.Errorf("the server wrote %q, want %q", got, pingText(n))
		}
	}
	must(t, conn.Disconnect(patient(t), nil)) // which times out without a DREP
}

func TestOurCMDialsAnUnusedPort(t *testing.T) {
	_, err := dialKernel(t, newPeer(t), rpingPort+1)
	if rejected, ok := errors.AsType[*cm.RejectError](err); !ok || rejected.Reason != 8 {
		t.Errorf("got %v, want a reject with reason 8", err)
	}
}

// Unless it validates, rping's client is content with a message in answer to each of its own.
func TestOurCMAcceptsRping(t *testing.T) {
	server := newPeer(t)
	listener, err := newManager(t, cm.Config{}).Listen(cm.SpaceTCP.Service(rpingPort))
	must(t, err)
	weListen.join(t)
	request, err := listener.Next(patient(t))
	must(t, err)
	header, _, err := cm.CutIPHeader(request.PrivateData())
	if err != nil || header.Source.Addr() != kernelGuest || header.Destination != ourGuest {
		t.Errorf("the request's header is %+v: %v", header, err)
	}
	conn, err := request.Accept(patient(t), server.params())
	must(t, err)
	for range 2 * pings {
		if got := server.receive(t); got.Size != pingSize || got.Address == 0 {
			t.Errorf("received %+v, want a buffer of %d bytes", got, pingSize)
		}
		server.send(t, advert{})
	}
	select {
	case <-conn.Done():
	case <-patient(t).Done():
	}
	if err := conn.Err(); !errors.Is(err, cm.ErrDisconnected) {
		t.Errorf("the connection ended with %v, want %v", err, cm.ErrDisconnected)
	}
	kernelHasReply.join(t)
}
