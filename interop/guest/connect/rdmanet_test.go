//go:build interop && ibverbs

package connect

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/madstack/madstack/verbs/rdmanet"
)

func TestKernelCMStreams(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	t.Run("probes", streamSurvivesItsProbes) // first, so that its idle time passes during the others
	t.Run("nettest", streamPassesNettest)
	t.Run("HTTP", streamCarriesHTTP)
	t.Run("refused", streamIsRefused)
	t.Run("memlock", streamNamesTheLockedMemoryLimit)
}

func listenForStreams(t *testing.T) net.Listener {
	t.Helper()
	listener, err := rdmanet.Listen(netip.AddrPortFrom(kernelGuest, 0).String())
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func streamPair(t *testing.T) (dialed, accepted net.Conn, err error) {
	listener := listenForStreams(t)
	defer listener.Close()
	if dialed, err = rdmanet.Dial(patient(t), listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	accepted, err = listener.Accept()
	return dialed, accepted, err
}

func streamData(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func streamSurvivesItsProbes(t *testing.T) {
	a, b, err := streamPair(t)
	must(t, err)
	defer b.Close()
	probed := time.After(6 * time.Second)
	t.Parallel()
	<-probed
	_, err = io.WriteString(a, "still here")
	must(t, errors.Join(err, a.Close()))
	if got, err := io.ReadAll(b); string(got) != "still here" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

func streamPassesNettest(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		a, b, err := streamPair(t)
		return a, b, func() { _, _ = a.Close(), b.Close() }, err
	})
}

func streamCarriesHTTP(t *testing.T) {
	listener, err := rdmanet.Listen(":7471")
	must(t, err)
	server := http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		return rdmanet.Dial(ctx, address)
	}}}
	defer client.CloseIdleConnections()
	for _, size := range []int{0, 600_000, 1} {
		data := streamData(size)
		request, err := http.NewRequestWithContext(patient(t), http.MethodPost, "http://"+kernelGuest.String()+":7471", bytes.NewReader(data))
		must(t, err)
		response, err := client.Do(request)
		must(t, err)
		got, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d others", size, len(got))
		}
	}
}

func streamIsRefused(t *testing.T) {
	if _, err := rdmanet.Dial(patient(t), kernelGuest.String()+":7472"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}

func streamNamesTheLockedMemoryLimit(t *testing.T) {
	const memlock = 8 // RLIMIT_MEMLOCK
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(memlock, &limit))
	must(t, syscall.Setrlimit(memlock, &syscall.Rlimit{Cur: 64 << 10, Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(memlock, &limit)) }()
	if _, _, err := streamPair(t); err == nil || !strings.Contains(err.Error(), "ulimit -l") {
		t.Errorf("got %v", err)
	}
}

// Another process writes, and then either closes and exits at once or is killed.
func TestKernelCMStreamEndsWithItsProcess(t *testing.T) {
	if ranAsUser(t) {
		return
	}
	data := streamData(200_000)
	if address := os.Getenv("STREAM_TO"); address != "" {
		conn, err := rdmanet.Dial(patient(t), address)
		must(t, err)
		_, err = conn.Write(data)
		must(t, err)
		if os.Getenv("STREAM_END") == "kill" {
			time.Sleep(patience)
		}
		must(t, conn.Close())
		syscall.Exit(0)
	}
	listener := listenForStreams(t)
	for end, want := range map[string]error{"close": io.EOF, "kill": syscall.ECONNRESET} {
		peer := userProcess(t, "STREAM_TO="+listener.Addr().String(), "STREAM_END="+end)
		peer.Stdout = t.Output()
		must(t, peer.Start())
		conn, err := listener.Accept()
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		if end == "close" {
			must(t, peer.Wait())
		}
		got := make([]byte, len(data))
		_, err = io.ReadFull(conn, got)
		must(t, err)
		if end == "kill" {
			must(t, peer.Process.Kill())
			_ = peer.Wait()
		}
		if _, err := conn.Read(got[:1]); !errors.Is(err, want) || !bytes.Equal(got, data) {
			t.Errorf("%s: the stream ended with %v, and its data was right: %v", end, err, bytes.Equal(got, data))
		}
		must(t, conn.Close())
	}
}
