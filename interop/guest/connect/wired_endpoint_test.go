//go:build interop && ibverbs

package connect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/verbs/endpoint"
)

// Each end of these tests is a process of an ordinary user. Root only lays and cuts the cables.
// The file sorts last, so that the other guest does not wait for it and no count of resources sees its devices.

const (
	endpointPort     = 7480
	endpointRoleVar  = "ENDPOINT_ROLE"
	endpointReadyCue = "endpoint ready"
)

var endpointConfig = endpoint.Config{CheckInterval: 200 * time.Millisecond, PeerTimeout: 2 * time.Second}

// A rail is a veth pair, with a Soft-RoCE device on each end. Its addresses are
// link-local, since traffic to any other address of this host would skip the wire.
type rail int

func (r rail) netdev(end int) string { return fmt.Sprintf("rail%d%d", r, end) }
func (r rail) device(end int) string { return "rxe" + r.netdev(end) }
func (r rail) mac(end int) string    { return fmt.Sprintf("02:00:00:00:0e:%d%d", r, end) }

// addr is the address of an end, as end 0 names it.
func (r rail) addr(end int) netip.Addr {
	return netip.MustParseAddr(fmt.Sprintf("fe80::ff:fe00:e%d%d%%%s", r, end, r.netdev(0)))
}

func (r rail) route() endpoint.IPRoute {
	return endpoint.IPRoute{From: r.addr(0), To: netip.AddrPortFrom(r.addr(1), endpointPort)}
}

func (r rail) lay(t *testing.T) {
	t.Helper()
	output(t, "ip", "link", "add", r.netdev(0), "address", r.mac(0), "type", "veth", "peer", "name", r.netdev(1), "address", r.mac(1))
	for end := range 2 {
		output(t, "ip", "link", "set", r.netdev(end), "up")
	}
	t.Cleanup(func() {
		must(t, exec.Command("ip", "link", "del", r.netdev(0)).Run()) //nolint:noctx // the test's context has ended
	})
	for end := range 2 {
		output(t, "rdma", "link", "add", r.device(end), "type", "rxe", "netdev", r.netdev(end))
		// Without this, the kernel's first resolution over a new veth takes seconds.
		output(t, "ip", "neigh", "replace", r.addr(1-end).WithZone("").String(), "lladdr", r.mac(1-end), "dev", r.netdev(end))
		eventually(t, "the rail has its address", func() bool {
			return strings.Contains(output(t, "ip", "addr", "show", "dev", r.netdev(end)), "fe80::")
		})
	}
}

func (r rail) packets(t *testing.T) int {
	t.Helper()
	text, err := os.ReadFile("/sys/class/net/" + r.netdev(0) + "/statistics/tx_packets")
	must(t, err)
	count, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	return count
}

type endpointProcess struct {
	cmd *exec.Cmd
	out *bufio.Reader
}

// startEndpoint runs a role in a process of its own, and waits until it is ready.
func startEndpoint(t *testing.T, role string) endpointProcess {
	t.Helper()
	cmd := userProcess(t, endpointRoleVar+"="+role)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it by now
	p := endpointProcess{cmd, bufio.NewReader(pipe)}
	for said := ""; !strings.HasSuffix(said, endpointReadyCue+"\n"); {
		line, err := p.out.ReadString('\n')
		if said += line; err != nil {
			t.Fatalf("%s ended before it was ready:\n%s", role, said)
		}
	}
	return p
}

func (p endpointProcess) succeeds(t *testing.T) {
	t.Helper()
	out, _ := io.ReadAll(p.out) // Wait tells what went wrong
	t.Logf("%s", out)
	if err := p.cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestKernelCMEndpoint(t *testing.T) {
	if role := os.Getenv(endpointRoleVar); role != "" {
		endpointRoles[role](t)
		return
	}
	rail(1).lay(t)
	rail(2).lay(t)
	t.Run("KilledPeer", func(t *testing.T) {
		server, client := startEndpoint(t, "echo"), startEndpoint(t, "await EOF")
		must(t, server.cmd.Process.Kill())
		client.succeeds(t)
	})
	t.Run("SilentLinkWhileIdle", func(t *testing.T) {
		server, client := startEndpoint(t, "echo"), startEndpoint(t, "idle")
		output(t, "tc", "qdisc", "add", "dev", rail(1).netdev(1), "root", "netem", "loss", "100%")
		client.succeeds(t)
		server.succeeds(t)
		output(t, "tc", "qdisc", "del", "dev", rail(1).netdev(1), "root")
	})
	t.Run("LinkDown", func(t *testing.T) {
		server, client := startEndpoint(t, "echo"), startEndpoint(t, "stream")
		before := rail(2).packets(t)
		output(t, "ip", "link", "set", rail(1).netdev(0), "down")
		client.succeeds(t)
		server.succeeds(t)
		if sent := rail(2).packets(t) - before; sent < echoesAfterFailover {
			t.Errorf("the second rail carried %d packets", sent)
		}
	})
}

var endpointRoles = map[string]func(*testing.T){
	"echo": echoOverEndpoint, "stream": streamOverEndpoint, "await EOF": awaitEndpointEOF, "idle": idleOverEndpoint,
}

func newEndpoint(t *testing.T) *endpoint.Endpoint {
	t.Helper()
	e, err := endpoint.New(endpointConfig)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// deliver sends a message, after any that a failover has flushed.
func deliver(ctx context.Context, e *endpoint.Endpoint, message []byte) error {
	for queue := [][]byte{message}; ; {
		var err error
		if len(queue) == 0 {
			if err = e.Drain(ctx); err == nil {
				return nil
			}
		} else if err = e.Send(ctx, queue[0]); err == nil {
			queue = queue[1:]
		}
		if flushed, ok := errors.AsType[*endpoint.FlushedError](err); ok {
			queue = append(flushed.Messages, queue...)
		} else if err != nil {
			return err
		}
	}
}

func echoOverEndpoint(t *testing.T) {
	listener, err := endpoint.ListenIP(netip.AddrPortFrom(netip.IPv6Unspecified(), endpointPort))
	must(t, err)
	defer listener.Close()
	e := newEndpoint(t)
	fmt.Println(endpointReadyCue)
	must(t, e.Accept(patient(t), listener))
	for err == nil {
		var message []byte
		if message, err = e.Receive(patient(t)); err == nil {
			err = deliver(patient(t), e, message)
		}
	}
	if !errors.Is(err, io.EOF) || e.Status().Failovers == 0 {
		t.Errorf("%v, with %+v", err, e.Status())
	}
}

// echoNumber checks that n comes back. An earlier number may come again after a failover.
func echoNumber(t *testing.T, e *endpoint.Endpoint, n int) {
	t.Helper()
	must(t, deliver(patient(t), e, []byte(strconv.Itoa(n))))
	for got := -1; got != n; {
		message, err := e.Receive(patient(t))
		must(t, err)
		if got, err = strconv.Atoi(string(message)); err != nil || got > n || got < n && e.Status().Failovers == 0 {
			t.Fatalf("sent %d, and received %q", n, message)
		}
	}
}

func dialEcho(t *testing.T) *endpoint.Endpoint {
	t.Helper()
	e := newEndpoint(t)
	must(t, e.DialIP(t.Context(), rail(1).route(), rail(2).route()))
	echoNumber(t, e, 0)
	if s := e.Status(); s.Port.Device != rail(1).device(0) {
		t.Fatalf("connected by %+v", s)
	}
	fmt.Println(endpointReadyCue)
	return e
}

const echoesAfterFailover = 20

func streamOverEndpoint(t *testing.T) {
	e := dialEcho(t)
	ctx := patient(t)
	var longest time.Duration
	for n, left := 1, echoesAfterFailover; left > 0; n++ {
		if ctx.Err() != nil {
			t.Fatalf("no failover: %+v", e.Status())
		}
		start := time.Now()
		echoNumber(t, e, n)
		longest = max(longest, time.Since(start))
		if e.Status().Port.Device == rail(2).device(0) {
			left--
		}
	}
	fmt.Printf("the longest echo took %v; %+v\n", longest, e.Status())
	must(t, e.Disconnect(t.Context()))
}

func awaitEndpointEOF(t *testing.T) {
	e := dialEcho(t)
	start := time.Now()
	_, err := e.Receive(patient(t))
	fmt.Printf("after %v: %v\n", time.Since(start), err)
	if !errors.Is(err, io.EOF) {
		t.Error("that is not io.EOF")
	}
}

// Both ports stay active, so only an unanswered probe can show the fault.
func idleOverEndpoint(t *testing.T) {
	const slack = 10 * time.Second // for root to cut the wire, on an emulated CPU
	e := dialEcho(t)
	start, stated := time.Now(), endpointConfig.CheckInterval+endpointConfig.PeerTimeout
	for s := e.Status(); s.State == endpoint.Connected && s.Failovers == 0; s = e.Status() {
		if time.Since(start) > stated+slack {
			t.Fatalf("the fault was not noticed within %v", stated)
		}
		time.Sleep(20 * time.Millisecond)
	}
	fmt.Printf("noticed after %v\n", time.Since(start))
	echoNumber(t, e, 1)
	if s := e.Status(); s.Port.Device != rail(2).device(0) {
		t.Errorf("%+v", s)
	}
	must(t, e.Disconnect(patient(t)))
}
