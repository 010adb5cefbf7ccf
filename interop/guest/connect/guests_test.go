//go:build interop && ibverbs

package connect

import (
	"context"
	"net"
	"net/netip"
	"os/exec"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/umad"
)

func TestMain(m *testing.M) { lab.GuestMain(m) }

const (
	device       = "rxe0"
	ipv4GIDIndex = 1
	// patience is ample for anything that should happen at once, on an emulated CPU of a busy host.
	patience = 45 * time.Second
)

var kernelGuest, ourGuest = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

// A meeting is a point that neither guest passes before the other has reached it. Its value is a TCP port.
type meeting uint16

const (
	rpingListens meeting = 7000 + iota
	weListen
	kernelHasReply
)

// host attends the meeting from the kernel's guest.
func (m meeting) host(t *testing.T) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(kernelGuest, uint16(m))))
	must(t, err)
	defer listener.Close()
	must(t, listener.SetDeadline(time.Now().Add(patience)))
	conn, err := listener.Accept()
	must(t, err)
	must(t, conn.Close())
}

// join attends the meeting from our guest.
func (m meeting) join(t *testing.T) {
	t.Helper()
	eventually(t, "the other guest is ready", func() bool {
		conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(kernelGuest, uint16(m)).String(), patience)
		return err == nil && conn.Close() == nil
	})
}

func newService(t *testing.T) *mad.Service {
	t.Helper()
	transport, err := umad.Open(umad.Config{Device: device})
	must(t, err)
	return madtest.NewService(t, transport, mad.Config{})
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(patient(t), program, args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("after %v it is still not true that %s", patience, what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
