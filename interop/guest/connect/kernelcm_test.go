//go:build interop && ibverbs

package connect

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
)

// The other side of TestOurCMDialsRping.
func TestKernelCMAccepts(t *testing.T) {
	var out bytes.Buffer
	server := exec.CommandContext(t.Context(), "timeout", fmt.Sprint(2*patience.Seconds()),
		"rping", "-s", "-v", "-a", kernelGuest.String(), "-p", fmt.Sprint(rpingPort))
	server.Stdout, server.Stderr = &out, &out
	must(t, server.Start())
	eventually(t, "rping listens", func() bool { return strings.Contains(output(t, "rdma", "res", "show", "cm_id"), "LISTEN") })
	rpingListens.host(t)
	if err := server.Wait(); err != nil {
		t.Errorf("rping: %v", err)
	}
	for _, want := range []string{pingText(0), pingText(pings - 1), "server DISCONNECT EVENT"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("rping did not print %q, but:\n%s", want, &out)
		}
	}
}

// The other side of TestOurCMAcceptsRping.
func TestKernelCMDials(t *testing.T) {
	replies := func() string {
		count, err := os.ReadFile("/sys/class/infiniband/" + device + "/ports/1/cm_rx_msgs/drep")
		must(t, err)
		return string(count)
	}
	weListen.host(t)
	before := replies()
	output(t, "rping", "-c", "-a", ourGuest.String(), "-p", fmt.Sprint(rpingPort), "-C", fmt.Sprint(pings), "-S", fmt.Sprint(pingSize))
	eventually(t, "the kernel has received a DREP", func() bool { return replies() != before })
	kernelHasReply.host(t)
}

func TestKernelCMOwnsTheClass(t *testing.T) {
	_, err := cm.NewManager(patient(t), newService(t), cm.Config{})
	if !errors.Is(err, mad.ErrRouteTaken) {
		t.Fatalf("got %v, want %v", err, mad.ErrRouteTaken)
	}
	for _, want := range []string{"ib_cm", "verbs/rdmacm", "Config.Version"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q does not mention %s", err, want)
		}
	}
}

func TestKernelCMLeavesRoomForAPrivateVersion(t *testing.T) {
	ctx, manager := patient(t), newManager(t, cm.Config{Version: 3})
	listener, err := manager.Listen(cm.SpaceTCP.Service(rpingPort))
	must(t, err)
	client, server := newPeer(t), newPeer(t)
	accepted := make(chan error, 1)
	go func() {
		request, err := listener.Next(ctx)
		if err == nil {
			_, err = request.Accept(ctx, server.params())
		}
		accepted <- err
	}()
	conn, err := manager.Dial(ctx, destination(kernelGuest, kernelGuest, rpingPort), client.params())
	must(t, err)
	must(t, <-accepted)
	want := advert{Address: 1, Key: 2, Size: 3}
	client.send(t, want)
	if got := server.receive(t); got != want {
		t.Errorf("received %+v, want %+v", got, want)
	}
	must(t, conn.Disconnect(ctx, nil))
}
