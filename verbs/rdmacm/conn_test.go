package rdmacm

import (
	"context"
	"sync"
	"syscall"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
)

func TestAPeersDisconnectIsAnswered(t *testing.T) {
	f := newFake(t)
	conn := f.conn()
	f.post(conn.id, event{event: eventAddrChange}, event{event: eventTimewaitExit}, event{event: eventDisconnected})
	<-conn.Done()
	wantErr(t, conn.Err(), cm.ErrDisconnected)
	if got := lastBody[disconnect](f, cmdDisconnect).id; got != conn.id.handle {
		t.Errorf("answered for ID %d", got)
	}
	must(t, conn.Disconnect(t.Context()))
}

func TestRemovalEndsAConnection(t *testing.T) {
	f := newFake(t)
	conn := f.conn()
	f.post(conn.id, event{event: eventDeviceRemoval})
	<-conn.Done()
	must(t, conn.Close())
	wantErr(t, conn.Err(), ErrDeviceRemoved)
}

func TestDisconnectReportsASilentPeer(t *testing.T) {
	f := newFake(t)
	f.answers[cmdDisconnect] = []event{{event: eventDisconnected, status: -int32(syscall.ETIMEDOUT)}}
	wantErr(t, f.conn().Disconnect(t.Context()), mad.ErrTimeout)
}

func TestDisconnectEndsWithItsContextOrClose(t *testing.T) {
	for _, closing := range []bool{false, true} {
		f := newFake(t)
		f.answers[cmdDisconnect] = nil
		conn, result := f.conn(), make(chan error)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { result <- conn.Disconnect(ctx) }()
		<-conn.Done()
		if closing {
			must(t, conn.Close())
			wantErr(t, <-result, cm.ErrClosed)
		}
		if cancel(); !closing {
			wantErr(t, <-result, context.Canceled)
		}
		wantErr(t, conn.Err(), cm.ErrDisconnected)
	}
}

func TestBothSidesMayDisconnectAtOnce(t *testing.T) {
	f := newFake(t)
	f.answers[cmdDisconnect] = nil
	for range 100 {
		conn := f.conn()
		var both sync.WaitGroup
		both.Go(func() { f.post(conn.id, event{event: eventDisconnected}) })
		must(t, conn.Disconnect(t.Context()))
		both.Wait()
	}
}

// A peer that is offered no reads sets its QP's depth to zero, and its reads then wait for ever.
func TestEachSideOffersOneReadByDefault(t *testing.T) {
	f := newFake(t)
	dialed := f.conn()
	defer dialed.Close()
	accepted, err := f.request().Accept(t.Context(), someQP)
	must(t, err)
	defer accepted.Close()
	for conn, offer := range map[*Conn]connParam{
		dialed: lastBody[connect](f, cmdConnect).connParam, accepted: lastBody[accept](f, cmdAccept).connParam,
	} {
		if offer.responderResources != 1 || offer.initiatorDepth != 1 {
			t.Errorf("offered %d reads in and %d out, want 1 each", offer.responderResources, offer.initiatorDepth)
		}
		if attrs := conn.Attrs(); attrs.RTR.ResponderResources != 1 || attrs.RTS.InitiatorDepth != 1 {
			t.Errorf("the QP gets %d reads in and %d out, want 1 each", attrs.RTR.ResponderResources, attrs.RTS.InitiatorDepth)
		}
	}
}
