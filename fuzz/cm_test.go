package fuzz

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

// A cmRun is a connection manager against an arbitrary peer.
type cmRun struct {
	*testing.T
	link    *link
	manager *cm.Manager
	calls   sync.WaitGroup
	ids     []wire.CommID // that the manager has used
}

// FuzzCM wants every call to end by itself, and then a manager that is silent and has forgotten every ID.
func FuzzCM(f *testing.F) {
	addScripts(f, 128)
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			s, r := newScript(input), &cmRun{T: t, link: newLink(), ids: []wire.CommID{0}}
			service := newService(r.link, mad.Config{})
			defer func() { must(t, service.Close()) }()
			var err error
			r.manager, err = cm.NewManager(t.Context(), service, cm.Config{Timeout: 100 * time.Millisecond, Tries: 3, Backlog: 2})
			must(t, err)
			defer func() { must(t, r.manager.Close()) }()
			listener, err := r.manager.Listen(1)
			must(t, err)
			for s.more() {
				r.step(s, listener)
				r.listen()
			}
			r.calls.Wait()
			time.Sleep(24 * time.Hour)
			r.listen()
			r.checkForgotten()
		})
	})
}

func (r *cmRun) step(s *script, listener *cm.Listener) {
	patience, lifetime, params := choose(s, time.Hour, s.pause()), s.pause(), cm.Params{QP: mad.QPN(2 + s.below(3))}
	call := func(connect func(context.Context) (*cm.Conn, error)) {
		r.calls.Go(func() {
			ctx, cancel := context.WithTimeout(r.Context(), patience)
			defer cancel()
			if conn, err := connect(ctx); err == nil && conn != nil {
				time.Sleep(lifetime)
				_ = conn.Disconnect(r.Context(), nil) // the peer need not confirm
				<-conn.Done()
			}
		})
	}
	to := cm.Destination{Service: 1, Path: wire.PathRecord{DLID: peerAddr.LID, MTU: wire.MTU1024}}
	switch s.below(10) {
	case 0:
		call(func(ctx context.Context) (*cm.Conn, error) { return r.manager.Dial(ctx, to, params) })
	case 1:
		call(func(ctx context.Context) (*cm.Conn, error) {
			_, err := r.manager.Lookup(ctx, to, nil)
			return nil, err
		})
	case 2, 3:
		call(func(ctx context.Context) (*cm.Conn, error) {
			request, err := listener.Next(ctx)
			if err != nil {
				return nil, err
			}
			return request.Accept(ctx, params)
		})
	case 4:
		time.Sleep(s.pause())
	default:
		b := encodeCM(r.message(s))
		s.damage(b)
		r.link.deliver(mad.Packet{Addr: peerAddr, Data: b})
	}
}

// message names live connections more often than chance would.
func (r *cmRun) message(s *script) wire.Attribute {
	ours, theirs, qp := choose(s, r.ids[max(0, len(r.ids)-3):]...), wire.CommID(s.below(3)), mad.QPN(2+s.below(3))
	code := wire.TimeCode(choose(s, 14, s.below(32)))
	return choose[wire.Attribute](s,
		&wire.CMRequest{
			LocalID: theirs, ServiceID: 1, LocalQPN: qp, PKey: mad.DefaultPKey, MTU: wire.MTU1024,
			LocalResponseTimeout: code, MaxCMRetries: uint8(s.below(16)),
		},
		&wire.CMReply{LocalID: theirs, RemoteID: ours, LocalQPN: qp},
		&wire.CMReady{LocalID: theirs, RemoteID: ours},
		&wire.CMReceipt{LocalID: theirs, RemoteID: ours, Message: uint8(s.below(3)), ServiceTimeout: code},
		&wire.CMReject{LocalID: theirs, RemoteID: ours, Reason: wire.RejectReason(s.below(12)), InfoLength: s.byte()},
		&wire.CMDisconnect{LocalID: theirs, RemoteID: ours, RemoteQPN: qp},
		&wire.CMDisconnectReply{LocalID: theirs, RemoteID: ours},
		&wire.CMLookup{RequestID: theirs},
		&wire.CMLookupReply{RequestID: ours, Status: uint8(s.below(6))},
		&wire.CMAlternatePath{LocalID: theirs, RemoteID: ours},
	)
}

func encodeCM(message wire.Attribute) []byte {
	b := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassCM, Version: 2, Method: mad.Send, Attr: message.AttrID()}.Put(b)
	message.Put(b[mad.HeaderSize:])
	return b
}

// listen checks what the manager has sent, and learns its IDs.
func (r *cmRun) listen() (sent []mad.AttrID) {
	for _, p := range r.link.take() {
		h, err := mad.ParseHeader(p.Data)
		if must(r.T, err); h.IsResponse() {
			continue // the service's refusal of a damaged message
		}
		if _, known := wire.Lookup(mad.ClassCM, h.Attr); !known || p.Timeout != 0 || h.Method != mad.Send {
			r.Fatalf("sent %+v with timeout %v", h, p.Timeout)
		}
		if id := wire.CommID(binary.BigEndian.Uint32(p.Data[mad.HeaderSize:])); id != 0 && !slices.Contains(r.ids, id) {
			r.ids = append(r.ids, id)
		}
		sent = append(sent, h.Attr)
	}
	return sent
}

// checkForgotten relies on a REP getting a REJ only if its ID is unknown, or was itself rejected.
func (r *cmRun) checkForgotten() {
	time.Sleep(24 * time.Hour)
	if late := r.listen(); len(late) > 0 {
		r.Fatalf("still sending %v after a day", late)
	}
	for _, id := range r.ids {
		r.link.deliver(mad.Packet{Addr: peerAddr, Data: encodeCM(&wire.CMReply{LocalID: 99, RemoteID: id})})
		if answer := r.listen(); !slices.Equal(answer, []mad.AttrID{wire.AttrCMReject}) {
			r.Fatalf("ID %#x is still known: a REP for it got %v", id, answer)
		}
	}
}
