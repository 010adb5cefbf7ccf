package rdmanet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/nettest"

	"github.com/madstack/madstack/internal/framing"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

const window = framing.Window * framing.MaxData

func TestNettest(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		a, b := newRig(t).pair(t)
		return a, b, func() { _, _ = a.Close(), b.Close() }, nil
	})
}

func TestHTTP(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		l := r.listen(t)
		server := http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			_, _ = w.Write(body)
		})}
		served := make(chan error, 1)
		go func() { served <- server.Serve(l) }()
		dials := 0
		client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			dials++
			return dial(ctx, r, address)
		}}}
		for _, size := range []int{0, 1, 3 * window} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+serverAddress, bytes.NewReader(noise(size)))
			must(t, err)
			response, err := client.Do(request)
			must(t, err)
			got, err := io.ReadAll(response.Body)
			must(t, errors.Join(err, response.Body.Close()))
			if !bytes.Equal(got, noise(size)) {
				t.Errorf("%d bytes came back as %d others", size, len(got))
			}
			time.Sleep(time.Minute)
		}
		if dials != 1 {
			t.Errorf("the requests took %d connections", dials)
		}
		must(t, server.Shutdown(t.Context()))
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
		synctest.Wait()
	})
}

func TestAWriterWaitsForTheReader(t *testing.T) {
	for _, size := range []int{100, framing.MaxData/2 + 1, framing.MaxData, 4 * window} {
		virtual(t, func(t *testing.T, r *rig) {
			a, b := r.pair(t)
			data, sent := noise(4*window), 0
			must(t, a.SetWriteDeadline(time.Now().Add(time.Minute)))
			var err error
			for n := 0; err == nil; sent += n {
				n, err = a.Write(data[sent:][:size])
			}
			wantOpError(t, err, "write", os.ErrDeadlineExceeded)
			if sent < window/2 || sent > window {
				t.Errorf("in writes of %d the peer took %d bytes unread", size, sent)
			}

			must(t, a.SetWriteDeadline(time.Time{}))
			go func() {
				write(t, a, data[sent:])
				_ = a.Close()
			}()
			if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, data) {
				t.Errorf("read %d of %d bytes: %v", len(got), len(data), err)
			}
			synctest.Wait()
		})
	}
}

func TestCloseDeliversWithoutWaitingForTheReader(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		start := time.Now()
		write(t, a, noise(window))
		must(t, a.Close())
		if took := time.Since(start); took > 0 {
			t.Errorf("it took %v", took)
		}
		time.Sleep(time.Hour)
		wantOpError(t, second(b.Write([]byte{1})), "write", syscall.ECONNRESET)
		if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, noise(window)) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
		must(t, b.Close())
	})
}

func TestCloseWaitsOutAShortOutage(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		r.SetDown(server.Addr(), true)
		time.AfterFunc(time.Second, func() { r.SetDown(server.Addr(), false) })
		data := noise(sendSlots * framing.MaxData) // which leaves no slot for the end
		write(t, a, data)
		must(t, a.Close())
		if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
	})
}

func TestCloseReportsLostData(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		r.SetDown(server.Addr(), true)
		write(t, a, []byte("lost"))
		start := time.Now()
		wantOpError(t, a.Close(), "close", syscall.ETIMEDOUT)
		if took := time.Since(start); took > linger {
			t.Errorf("it took %v", took)
		}
		must(t, b.Close())
	})
}

func TestCloseWriteLeavesTheOtherDirectionOpen(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		must(t, a.(interface{ CloseWrite() error }).CloseWrite())
		wantOpError(t, second(a.Write([]byte{1})), "write", syscall.EPIPE)
		if got, err := io.ReadAll(b); len(got) > 0 || err != nil {
			t.Errorf("read %q, %v", got, err)
		}
		go write(t, b, noise(3*window))
		must(t, second(io.ReadFull(a, make([]byte, 3*window))))
		synctest.Wait()
	})
}

func TestCloseWriteFailsAfterAResetButNotAfterThePeersClose(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		write(t, b, []byte("unread"))
		must(t, b.Close())
		synctest.Wait()
		must(t, a.(*conn).CloseWrite())
	})
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		must(t, b.(*conn).link.Close())
		synctest.Wait()
		wantOpError(t, a.(*conn).CloseWrite(), "close", syscall.ECONNRESET)
	})
}

func TestCloseEndsEveryCall(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, _ := r.pair(t)
		var calls sync.WaitGroup
		for range 2 {
			calls.Go(func() { wantOpError(t, second(a.Read(make([]byte, 1))), "read", net.ErrClosed) })
			calls.Go(func() { wantOpError(t, second(a.Write(noise(2*window))), "write", net.ErrClosed) })
		}
		synctest.Wait()
		must(t, a.Close())
		calls.Wait()
		wantOpError(t, a.Close(), "close", net.ErrClosed)
		wantOpError(t, a.SetDeadline(time.Now()), "set", net.ErrClosed)
	})
}

func TestConcurrentWritesDoNotMix(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		const writers = 4
		for i := range byte(writers) {
			go write(t, a, bytes.Repeat([]byte{i}, 2*window))
		}
		got := make([]byte, 2*window)
		for range writers {
			must(t, second(io.ReadFull(b, got)))
			if n := bytes.Count(got, got[:1]); n != len(got) {
				t.Errorf("only %d of %d bytes are of one write", n, len(got))
			}
		}
		synctest.Wait()
	})
}

func TestADeadPeerIsNoticed(t *testing.T) {
	const retries = 7 * 4096 * time.Nanosecond << 19 // seven tries of the network's ACK timeout
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		write(t, b, noise(window))
		time.Sleep(time.Hour) // which an idle connection survives
		r.SetDown(server.Addr(), true)
		start := time.Now()
		var calls sync.WaitGroup
		calls.Go(func() { wantOpError(t, second(b.Read(make([]byte, 1))), "read", syscall.ETIMEDOUT) })
		calls.Go(func() { wantOpError(t, second(b.Write([]byte{1})), "write", syscall.ETIMEDOUT) })
		calls.Wait()
		got, err := io.ReadAll(a)
		wantOpError(t, err, "read", syscall.ETIMEDOUT)
		if took := time.Since(start); len(got) != window || took < retries || took > probeInterval+retries {
			t.Errorf("read %d bytes, and noticed after %v", len(got), took)
		}
	})
}

// The lock keeps run from a failed completion that it has collected, so that a Read meets the failed queue pair first.
func TestARefusedReceiveDoesNotHideWhyTheConnectionBroke(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		a, b := r.pair(t)
		write(t, b, []byte{1})
		synctest.Wait()
		c := a.(*conn)
		c.mu.Lock()
		must(t, c.queue.qp.PostWrite(0, c.queue.region, 0, 1, verbs.Remote{}))
		for !anycm.Refused(c.queue.qp.PostRecv(0, nil, 0, 0)) {
			runtime.Gosched()
		}
		c.queue.stream.Read(make([]byte, 1))
		c.advance()
		c.mu.Unlock()
		wantOpError(t, second(io.ReadAll(a)), "read", verbs.StatusRemoteAccess)
		wantOpError(t, c.CloseWrite(), "close", verbs.StatusRemoteAccess)
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	client, server := newRig(b).pair(b)
	go func() { _, _ = io.Copy(server, server) }()
	message := make([]byte, 64<<10)
	b.SetBytes(int64(len(message)))
	b.ReportAllocs()
	for b.Loop() {
		write(b, client, message)
		must(b, second(io.ReadFull(client, message)))
	}
}

func TestAMessageAllocatesNothing(t *testing.T) {
	client, server := newRig(t).pair(t)
	go func() { _, _ = io.Copy(server, server) }()
	message := make([]byte, 64<<10)
	allocations := testing.AllocsPerRun(500, func() {
		must(t, client.SetDeadline(time.Now().Add(time.Hour)))
		write(t, client, message)
		must(t, second(io.ReadFull(client, message)))
	})
	if allocations > 0 {
		t.Errorf("a round trip makes %v allocations", allocations)
	}
}
