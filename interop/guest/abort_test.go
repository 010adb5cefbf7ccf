//go:build interop

package guest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

func TestOurStopEndsTheKernelsSend(t *testing.T) {
	testEnding(t, rmpp.Stop, mad.Limits{ResponseBytes: 1000}, mad.ErrLimit)
}

func TestOurAbortEndsTheKernelsSend(t *testing.T) {
	testEnding(t, rmpp.Abort, mad.Limits{}, context.Canceled)
}

// The kernel does not report the end of a send, but it refuses a second copy until then.
func testEnding(t *testing.T, ending rmpp.Type, limits mad.Limits, want error) {
	l := sharedLink(t)
	server := l.server.open(t, kernels)
	_, err := server.Listen(route(mad.ClassSA))
	must(t, err)

	// The client acknowledges nothing, cancels where it would, and holds back its last word.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	held, gate := make(chan rmpp.Type, 16), make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	config := oneTry
	config.Limits = limits
	client := madtest.NewService(t, tap{l.client.open(t, ours), func(packet []byte) bool {
		kind := rmpp.ParseHeader(packet).Type
		if kind == rmpp.Ack {
			cancel()
		} else if rmpp.IsActive(packet) {
			held <- kind
			<-gate
		}
		return kind != rmpp.Ack
	}}, config)
	call := l.failure(ctx, client, message(mad.ClassSA, mad.GetTable, 0, nil))

	reply := []mad.Packet{{Data: make([]byte, mad.Size)}}
	_, err = server.Recv(reply)
	must(t, err)
	data := slices.Concat(reply[0].Data, pattern(10_000))
	data[3], reply[0].Data = byte(mad.GetTableResp), data
	rmpp.Header{Flags: rmpp.Active}.Put(data)
	start := time.Now()
	_, err = server.Send(reply)
	must(t, err)

	if got := await(t, "the client's last word", held); got != ending {
		t.Fatalf("the client sent RMPP type %d, want %d", got, ending)
	}
	if _, err := server.Send(reply); !errors.Is(err, mad.ErrDuplicateTID) {
		t.Fatalf("a second copy during the send: %v", err)
	}
	release()
	if err := await(t, "the call", call); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
	eventually(t, "the send has ended", func() bool { _, err := server.Send(reply); return err == nil })
	if took := time.Since(start); took > 7*time.Second {
		t.Errorf("the send ended after %v, so by running out of tries", took)
	}
}

// Each case spoils one kind of packet of a double-sided call, for the kernel to object to.
func TestTheKernelsAbortIsATypedError(t *testing.T) {
	for _, c := range []struct {
		name  string
		kind  rmpp.Type
		spoil func(*rmpp.Header)
		want  rmpp.Status
	}{
		{"Version", rmpp.Data, func(h *rmpp.Header) { h.Version = 2 }, rmpp.StatusBadVersion},
		{"Type", rmpp.Data, func(h *rmpp.Header) { h.Type = 9 }, rmpp.StatusBadType},
		{"Status", rmpp.Data, func(h *rmpp.Header) { h.Status = 1 }, rmpp.StatusBadStatus},
		{"First", rmpp.Data, func(h *rmpp.Header) { h.Flags |= rmpp.First }, rmpp.StatusBadSegment},
		{"Window", rmpp.Ack, func(h *rmpp.Header) { h.Length = 0 }, rmpp.StatusWindowTooSmall},
		{"Segment", rmpp.Ack, func(h *rmpp.Header) { h.Segment = h.Length }, rmpp.StatusSegmentTooBig},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := sharedLink(t)
			serve(t, l.server.open(t, kernels), mad.ClassSA, serveReversed)
			client := madtest.NewService(t, tap{l.client.open(t, ours), func(packet []byte) bool {
				if h := rmpp.ParseHeader(packet); h.Type == c.kind && h.Segment > 0 {
					c.spoil(&h)
					h.Put(packet)
				}
				return true
			}}, oneTry)
			err := await(t, "the call", l.failure(t.Context(), client, message(mad.ClassSA, mad.GetMulti, 0, pattern(1000))))
			if abort, ok := errors.AsType[*rmpp.Error](err); !ok || !abort.ByPeer || abort.Status != c.want {
				t.Errorf("got %v, want the peer's %v", err, c.want)
			}
		})
	}
}
