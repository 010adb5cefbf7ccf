//go:build interop

package guest

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/umad"
)

func TestMain(m *testing.M) { lab.GuestMain(m) }

// An end is a Soft-RoCE device on one end of a veth pair.
type end struct{ number uint32 }

func (e end) device() string { return fmt.Sprint("rxe", e.number) }
func (e end) netdev() string { return fmt.Sprint("veth", e.number) }
func (e end) mac() string    { return fmt.Sprintf("02:00:00:00:01:%02x", e.number) }
func (e end) ip() string     { return fmt.Sprintf("fe80::ff:fe00:1%02x", e.number) }

// addr returns where the other end reaches e.
func (e end) addr() mad.Addr {
	gid, _ := mad.ParseGID(e.ip())
	return mad.Addr{QP: 1, GRH: mad.GRH{GID: gid, HopLimit: 64}}
}

// A link is a wire: a device's traffic to itself would bypass netem.
type link struct{ client, server end }

var ends atomic.Uint32

func newLink(t *testing.T) link {
	t.Helper()
	last := ends.Add(2)
	a, b := end{last - 1}, end{last}
	shell(t, "ip link add %s address %s type veth peer name %s address %s", a.netdev(), a.mac(), b.netdev(), b.mac())
	for e, peer := range map[end]end{a: b, b: a} {
		// A fixed neighbour spares the first packet a second's wait, and netem's losses.
		shell(t, "ip link set %[1]s up; ip neigh add %s lladdr %s dev %[1]s; rdma link add %[4]s type rxe netdev %[1]s",
			e.netdev(), peer.ip(), peer.mac(), e.device())
	}
	for _, e := range []end{a, b} {
		eventually(t, e.device()+" is active and has its address", func() bool {
			port, err := umad.Choose(umad.Config{Device: e.device()})
			return err == nil && port.State == mad.PortActive && shell(t, "ip -6 addr show dev %s -tentative", e.netdev()) != ""
		})
	}
	return link{a, b}
}

var shared link

// sharedLink serves the tests that run one at a time and leave it as it was.
func sharedLink(t *testing.T) link {
	t.Helper()
	if shared == (link{}) {
		shared = newLink(t)
	}
	return shared
}

func (e end) open(t *testing.T, config umad.Config) *umad.Transport {
	t.Helper()
	config.Device = e.device()
	transport, err := umad.Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, transport.Close()) })
	return transport
}

func (e end) remove(t *testing.T) { shell(t, "rdma link delete %s", e.device()) }

// lose makes e drop 1% of what it sends.
func (e end) lose(t *testing.T) {
	shell(t, "tc qdisc add dev %s root netem loss 1%% limit 10000", e.netdev())
}

// lost returns how many packets e has dropped.
func (e end) lost(t *testing.T) int {
	t.Helper()
	stats := shell(t, "tc -s qdisc show dev %s", e.netdev())
	match := regexp.MustCompile(`dropped (\d+)`).FindStringSubmatch(stats)
	if match == nil {
		t.Fatalf("no count of drops in %q", stats)
	}
	n, err := strconv.Atoi(match[1])
	must(t, err)
	return n
}

func shell(t *testing.T, format string, args ...any) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", fmt.Sprintf(format, args...))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// patience is ample for anything that should happen at once, on an emulated CPU of a busy host.
const patience = 30 * time.Second

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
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
