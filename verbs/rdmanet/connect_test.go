package rdmanet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/internal/framing"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
	"github.com/madstack/madstack/verbs/rdmacm"
)

func TestAddresses(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		l, err := listen(r, ":0")
		must(t, err)
		defer l.Close()
		_, port, err := net.SplitHostPort(l.Addr().String())
		must(t, err)
		address := net.JoinHostPort("2001:db8::1", port)
		a, err := dial(t.Context(), r, address)
		must(t, err)
		defer a.Close()
		b := accept(t, l)
		if a.RemoteAddr().String() != address || a.RemoteAddr() != b.LocalAddr() || a.LocalAddr() != b.RemoteAddr() {
			t.Errorf("%v to %v was accepted as %v to %v", a.LocalAddr(), a.RemoteAddr(), b.RemoteAddr(), b.LocalAddr())
		}
		wantOpError(t, second(listen(r, l.Addr().String())), "listen", syscall.EADDRINUSE)
	})
}

func TestDialSaysWhatIsWrong(t *testing.T) {
	for address, want := range map[string]string{
		"192.0.2.1":       "missing port",
		"192.0.2.1:70000": "invalid port",
		":7471":           "no host",
		serverAddress:     "dial rdma 192.0.2.1:7471: connection refused",
	} {
		if _, err := dial(t.Context(), newRig(t), address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", address, err, want)
		}
	}
}

func TestTheContextBoundsOnlyTheDialing(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		l := r.listen(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		a, err := dial(ctx, r, serverAddress)
		must(t, err)
		defer a.Close()
		r.NoRoutes.Store(true)
		_, err = dial(ctx, r, serverAddress)
		if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
			t.Errorf("%v is no timeout", err)
		}
		write(t, a, []byte{1})
		must(t, second(accept(t, l).Read(make([]byte, 1))))
	})
}

func TestTheBacklogIsBoundedAndCloseResetsIt(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		l := r.listen(t)
		var connected atomic.Int32
		var dialers sync.WaitGroup
		for range backlog + 3 {
			dialers.Go(func() {
				c, err := dial(t.Context(), r, serverAddress)
				if err != nil {
					wantOpError(t, err, "dial", syscall.ECONNREFUSED)
					return
				}
				defer c.Close()
				connected.Add(1)
				wantOpError(t, second(c.Read(make([]byte, 1))), "read", syscall.ECONNRESET)
			})
		}
		synctest.Wait()
		if n := connected.Load(); n != backlog {
			t.Errorf("%d peers connected", n)
		}
		must(t, l.Close())
		dialers.Wait()
		wantOpError(t, second(l.Accept()), "accept", net.ErrClosed)
		wantOpError(t, l.Close(), "close", net.ErrClosed)
	})
}

func TestAListenerOutlivesAShortage(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.openErrs = []error{nil, syscall.ENOMEM}
		l := r.listen(t)
		wantOpError(t, second(dial(t.Context(), r, serverAddress)), "dial", syscall.ECONNREFUSED)
		_, err := l.Accept()
		wantOpError(t, err, "accept", syscall.ENOMEM)
		if e, ok := errors.AsType[*net.OpError](err); !ok || !e.Temporary() {
			t.Errorf("%v would end an HTTP server", err)
		}
		r.dial(t)
		accept(t, l)
	})
}

func TestAListenerEndsWithItsDevice(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.nextErr = rdmacm.ErrDeviceRemoved
		l := r.listen(t)
		for range 2 {
			wantOpError(t, second(l.Accept()), "accept", rdmacm.ErrDeviceRemoved)
		}
		must(t, l.Close())
	})
}

// rawDial connects a bare queue to the listener, with any private data.
func (r *rig) rawDial(t *testing.T, hello []byte) (*queue, anycm.Conn, error) {
	route, err := r.Resolve(t.Context(), netip.Addr{}, server)
	must(t, err)
	q, err := openQueue(r, route.Place())
	must(t, err)
	t.Cleanup(func() { must(t, q.close()) })
	params := q.params()
	params.PrivateData = hello
	link, err := route.Connect(t.Context(), params)
	return q, link, err
}

func TestAListenerTurnsOtherProgramsAway(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		l := r.listen(t)
		for _, hello := range []string{"", "rdmanet\x02"} {
			_, _, err := r.rawDial(t, []byte(hello))
			if _, ok := errors.AsType[*cm.RejectError](err); !ok {
				t.Errorf("%q gave %v", hello, err)
			}
		}
		r.dial(t)
		accept(t, l)
	})
}

func TestDialNoticesAnotherProgram(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		requests, err := r.Listen(server)
		must(t, err)
		go func() {
			request, _ := requests.Next(t.Context())
			_ = request.Reject([]byte("rdmanet\x02"))
			request, _ = requests.Next(t.Context())
			link, _ := request.Accept(t.Context(), cm.Params{QP: 99})
			<-link.Done()
			_ = link.Close()
		}()
		for range 2 {
			wantOpError(t, second(dial(t.Context(), r, serverAddress)), "dial", framing.ErrProtocol)
		}
		synctest.Wait()
	})
}

func TestWorkThatIsNoFrameEndsTheConnection(t *testing.T) {
	for want, post := range map[error]func(q *queue) error{
		verbs.StatusLocalLength: func(q *queue) error { return q.qp.PostSend(0, q.region, 0, framing.FrameSize+1) },
		framing.ErrProtocol:     func(q *queue) error { return q.qp.PostWriteImmediate(0, q.region, 0, 0, verbs.Remote{}, 1) },
		syscall.ECONNRESET:      func(q *queue) error { return q.qp.PostWrite(0, q.region, 0, 1, verbs.Remote{Key: 1}) },
	} {
		virtual(t, func(t *testing.T, r *rig) {
			l := r.listen(t)
			q, link, err := r.rawDial(t, framing.Hello())
			must(t, err)
			defer link.Close()
			must(t, post(q))
			wantOpError(t, second(accept(t, l).Read(make([]byte, 1))), "read", want)
		})
	}
}

func TestAPeerThatIsNotRunningIsAlive(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		l := r.listen(t)
		_, link, err := r.rawDial(t, framing.Hello()) // which never posts another receive
		must(t, err)
		defer link.Close()
		c := accept(t, l)
		time.Sleep(2 * framing.Slots * probeInterval)
		write(t, c, noise(window))
		must(t, c.Close())
	})
}

func TestAStreamThatIsCutShortIsNoEOF(t *testing.T) {
	const data, end = "\x01\x00ok", "\x03\x00"
	for name, test := range map[string]struct {
		frames []string
		want   error
	}{
		"killed":        {[]string{data}, syscall.ECONNRESET},
		"short frame":   {[]string{data, "\x01", data, end}, framing.ErrProtocol},
		"unknown kind":  {[]string{data, "\x09\x00", data, end}, framing.ErrProtocol},
		"forged credit": {[]string{data, "\x02\x01", data, end}, framing.ErrProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r *rig) {
				l := r.listen(t)
				q, link, err := r.rawDial(t, framing.Hello())
				must(t, err)
				c := accept(t, l)
				for _, frame := range test.frames {
					must(t, q.send(func(slot []byte) int { return copy(slot, frame) }))
				}
				must(t, link.Close())
				got, err := io.ReadAll(c)
				if string(got) != "ok" {
					t.Errorf("read %q", got)
				}
				wantOpError(t, err, "read", test.want)
			})
		})
	}
}
