//go:build interop

package guest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
	"github.com/madstack/madstack/umad"
)

func TestRMPPResponses(t *testing.T) {
	for _, p := range pairings {
		for _, class := range []mad.Class{mad.ClassSA, mad.ClassDevMgt, 0x30} {
			t.Run(fmt.Sprint(p.name, "/", class), func(t *testing.T) {
				l := sharedLink(t)
				serve(t, l.server.open(t, p.server), class, servePattern)
				client := madtest.NewService(t, l.client.open(t, p.client), oneTry)
				// Around the ends of a segment, of umad's read buffer and of the first full window.
				segment, buffer := mad.Size-class.DataOffset(), 2048-class.DataOffset()
				for _, size := range []int{0, 1, segment, segment + 1, buffer, buffer + 1, 65 * segment, 65*segment + 1} {
					l.expect(t, client, message(class, mad.GetTable, size, nil), pattern(size))
				}
				l.expect(t, client, message(class, mad.Set, 1000, nil), pattern(1000)) // whose ACKs look like a Get
			})
		}
	}
}

func TestDoubleSided(t *testing.T) {
	for _, p := range pairings {
		t.Run(p.name, func(t *testing.T) {
			l := sharedLink(t)
			server := serve(t, l.server.open(t, p.server), mad.ClassSA, serveReversed)
			client := madtest.NewService(t, l.client.open(t, p.client), oneTry)
			sizes := []int{8, 200, 201, 30_000}
			for _, size := range sizes {
				request := message(mad.ClassSA, mad.GetMulti, 0, pattern(size))
				rmpp.Header{Flags: rmpp.Active}.Put(request)
				l.expect(t, client, request, reversed(pattern(size)))
			}
			if handled := server.Stats().Handled; handled != uint64(len(sizes)) {
				t.Errorf("%d requests were handled as %d", len(sizes), handled)
			}
		})
	}
}

func TestLossWhileTheKernelSends(t *testing.T)    { testLoss(t, ours, kernels) }
func TestLossWhileTheKernelReceives(t *testing.T) { testLoss(t, kernels, ours) }

// testLoss moves 100 KB with 1% lost each way, in one try.
func testLoss(t *testing.T, clientConfig, serverConfig umad.Config) {
	l := newLink(t)
	t.Parallel() // the kernel waits 2 s after each loss
	l.client.lose(t)
	l.server.lose(t)
	server := serve(t, l.server.open(t, serverConfig), mad.ClassSA, servePattern)
	// The retry is for the request alone, which RMPP does not protect.
	client := madtest.NewService(t, l.client.open(t, clientConfig), mad.Config{Timeout: patience, Tries: 3})
	const size = 100 << 10
	// It goes on until two packets are lost, since one could be the kernel's own IPv6 traffic.
	runs := uint64(0)
	for ; runs < 10 && l.server.lost(t) < 2; runs++ {
		l.expect(t, client, message(mad.ClassSA, mad.GetTable, size, nil), pattern(size))
	}
	lost, handled := l.server.lost(t), server.Stats().Handled
	t.Logf("%d transfers lost %d packets of the sender's and %d of the receiver's", runs, lost, l.client.lost(t))
	if lost < 2 || runs == 0 || handled != runs {
		t.Errorf("%d packets were lost, and %d transfers were begun %d times", lost, runs, handled)
	}
}

func TestKernelRMPPLimits(t *testing.T) {
	l := sharedLink(t)
	const headers, limit = 56, 4000
	config := umad.Config{KernelRMPP: true, MaxResponseBytes: limit, MaxRequestBytes: 1000}
	serve(t, l.server.open(t, config), mad.ClassSA, servePattern)
	client := madtest.NewService(t, l.client.open(t, config), oneTry)
	for _, size := range []int{limit - headers + 1, 1<<20 + 1000} {
		err := await(t, "the refusal", l.failure(t.Context(), client, message(mad.ClassSA, mad.GetTable, size, nil)))
		if !errors.Is(err, mad.ErrLimit) || !strings.Contains(err.Error(), "MaxResponseBytes") {
			t.Errorf("a response of %d bytes: %v", size, err)
		}
	}
	for _, size := range []int{1000 - headers + 1, 5000} {
		err := await(t, "the refusal", l.failure(t.Context(), client, message(mad.ClassSA, mad.GetMulti, 0, pattern(size))))
		if !errors.Is(err, mad.StatusBusy) {
			t.Errorf("a request of %d bytes: %v", size, err)
		}
	}
	// Neither queue is blocked, and a message at the limit passes.
	l.expect(t, client, message(mad.ClassSA, mad.GetMulti, limit-headers, pattern(1000-headers)), pattern(limit-headers))
}

// The kernel's timeout report about a reply bears the peer's TID, which may equal that of a call of ours.
func TestAnUnacknowledgedReplyIsRepeatedAndBringsNoTimeoutReport(t *testing.T) {
	l := newLink(t)
	t.Parallel()
	server := serve(t, l.server.open(t, kernels), mad.ClassSA, servePattern)
	mute := tap{l.client.open(t, ours), func(packet []byte) bool { return !rmpp.IsActive(packet) }}
	client := madtest.NewService(t, mute, oneTry)
	l.expect(t, client, message(mad.ClassSA, mad.GetTable, 8, nil), pattern(8))
	eventually(t, "the reply has come four times", func() bool { return client.Stats().Received == 4 })
	time.Sleep(3 * time.Second) // the kernel gives up 2 s after the last
	if copies, reports := client.Stats().Received, server.Stats().Drops[mad.DropDuplicate]; copies != 4 || reports != 0 {
		t.Errorf("%d copies and %d reports", copies, reports)
	}
}
