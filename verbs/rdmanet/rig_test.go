package rdmanet

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
	"github.com/madstack/madstack/verbs/internal/memcm"
)

const serverAddress = "192.0.2.1:7471"

var server = netip.MustParseAddrPort(serverAddress)

// A rig is a network in memory that knows what was left open on it.
type rig struct {
	memcm.Network
	mu       sync.Mutex
	devices  []*verbs.Context
	openErrs []error // the results of the next calls of Open
	nextErr  error   // what listeners fail with
}

func (r *rig) Open(name string) (*verbs.Context, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.openErrs) > 0 {
		err := r.openErrs[0]
		if r.openErrs = r.openErrs[1:]; err != nil {
			return nil, err
		}
	}
	device, err := r.Network.Open(name)
	r.devices = append(r.devices, device)
	return device, err
}

func (r *rig) Listen(addr netip.AddrPort) (anycm.Listener, error) {
	l, err := r.Network.Listen(addr)
	if r.nextErr != nil {
		l = failingListener{l, r.nextErr}
	}
	return l, err
}

type failingListener struct {
	anycm.Listener
	err error
}

func (l failingListener) Next(context.Context) (anycm.Request, error) { return nil, l.err }

func (r *rig) openDevices() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, device := range r.devices {
		if _, err := device.PortState(1); !errors.Is(err, verbs.ErrClosed) {
			n++
		}
	}
	return n
}

func newRig(t testing.TB) *rig {
	r := new(rig)
	t.Cleanup(func() {
		if held, open := r.Held(), r.openDevices(); held+open > 0 {
			t.Errorf("%d of the manager's objects and %d devices were left open", held, open)
		}
	})
	return r
}

// virtual runs a test in virtual time, where a goroutine that is left behind fails it.
func virtual(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t)) })
}

func (r *rig) listen(t testing.TB) net.Listener {
	t.Helper()
	l, err := listen(r, serverAddress)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func (r *rig) dial(t testing.TB) net.Conn {
	t.Helper()
	c, err := dial(t.Context(), r, serverAddress)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func accept(t testing.TB, l net.Listener) net.Conn {
	t.Helper()
	c, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// pair outlives its listener, as connections must.
func (r *rig) pair(t testing.TB) (client, server net.Conn) {
	t.Helper()
	l := r.listen(t)
	defer l.Close()
	return r.dial(t), accept(t, l)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func write(t testing.TB, c net.Conn, data []byte) {
	t.Helper()
	if n, err := c.Write(data); n != len(data) || err != nil {
		t.Errorf("wrote %d of %d bytes: %v", n, len(data), err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantOpError wants err itself to be a *net.OpError, as programs assert that type.
func wantOpError(t *testing.T, err error, op string, cause error) {
	t.Helper()
	if e, ok := err.(*net.OpError); !ok || e.Op != op || e.Net != "rdma" || !errors.Is(err, cause) { //nolint:errorlint // see above
		t.Errorf("got %v, want a *net.OpError for %s around %q", err, op, cause)
	}
}

func second[T any](_ T, err error) error { return err }
