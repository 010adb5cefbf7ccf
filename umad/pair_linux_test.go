package umad

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/mad"
)

// xdrMachine has umad3 for QP1, and umad6 (down) and umad9 for the SMPs of two
// planes. It notes the far end of each node that is opened.
func xdrMachine(t *testing.T) (*machine, map[string]*kernel) {
	m := newMachine().add("mlx5_0", 1, attrs{"cap_mask": "0xa751ec48"}).add("smi0", 1, down).add("smi0", 2, attrs{"cap_mask": "0xa751e848"})
	m.add("other", 1, attrs{"gids/0": "fe80::7", "state": "2: INIT"})
	kernels, byFD := map[string]*kernel{}, map[uintptr]*kernel{}
	m.openNode = func(node string) (*os.File, error) {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		must(t, err)
		k := &kernel{File: os.NewFile(uintptr(fds[0]), "kernel")}
		t.Cleanup(func() { _ = k.Close() })
		must(t, k.SetDeadline(time.Now().Add(time.Minute)))
		kernels[strings.TrimPrefix(node, "/dev/infiniband/")], byFD[uintptr(fds[1])] = k, k
		return os.NewFile(uintptr(fds[1]), node), nil
	}
	m.ioctl = func(fd uintptr, request ioctl, arg unsafe.Pointer) error {
		if request == ioctlRegister {
			byFD[fd].agents = append(byFD[fd].agents, *(*registration)(arg))
		}
		return nil
	}
	return m, kernels
}

func TestEachClassUsesItsDevice(t *testing.T) {
	for _, config := range []Config{{}, {Device: "mlx5_0"}, {Device: "smi0"}, {Device: "smi0", Port: 2}} {
		m, kernels := xdrMachine(t)
		transport, err := m.open(config)
		must(t, err)
		in := []mad.Packet{{Data: make([]byte, mad.Size)}}
		for class, node := range map[mad.Class]string{mad.ClassSA: "umad3", mad.ClassPerf: "umad3", mad.ClassSubnLID: "umad9", mad.ClassSubnDirected: "umad9"} {
			k := kernels[node]
			_, err = transport.Listen(mad.Route{Class: class, Version: 1, Methods: mad.Methods(mad.Get)})
			must(t, err)
			if last := k.agents[len(k.agents)-1]; mad.Class(last.class) != class {
				t.Errorf("%+v: %s did not get the listener for %v", config, node, class)
			}
			_, err = transport.Send([]mad.Packet{packet(class, mad.Get, mad.Size)})
			must(t, err)
			echo := k.next(t).bytes()[:headerSize+mad.Size]
			time.AfterFunc(time.Millisecond, func() { _, _ = k.Write(echo) }) // so that Recv has to wait
			if n, err := transport.Recv(in); n != 1 || err != nil || mad.Class(in[0].Data[1]) != class {
				t.Errorf("%+v: received %d of %v from %s: %v", config, n, class, node, err)
			}
		}
		if _, err := transport.AdvertiseSM(); err != nil || kernels["issm9"] == nil {
			t.Errorf("%+v: issm9 is not open: %v", config, err)
		}
		if port, err := transport.Port(t.Context()); err != nil || port.Device != "mlx5_0" {
			t.Errorf("%+v: the port is %v: %v", config, port, err)
		}
		time.AfterFunc(time.Millisecond, func() { _ = transport.Close() })
		if _, err := transport.Recv(in); !errors.Is(err, net.ErrClosed) {
			t.Errorf("%+v: Recv after Close: %v", config, err)
		}
		must(t, transport.Close())
		for node, k := range kernels {
			if _, err := k.Write([]byte{0}); !errors.Is(err, unix.EPIPE) {
				t.Errorf("%+v: %s was left open: %v", config, node, err)
			}
		}
	}
}

func TestAFloodOnOneDeviceDoesNotStarveTheOther(t *testing.T) {
	m, kernels := xdrMachine(t)
	transport, err := m.open(Config{})
	must(t, err)
	defer transport.Close()
	for node, lid := range map[string]mad.LID{"umad3": 3, "umad9": 9} {
		for range 4 {
			_, err := kernels[node].Write((&frame{header: headerTo(&mad.Addr{LID: lid})}).bytes()[:headerSize+mad.Size])
			must(t, err)
		}
	}
	in := []mad.Packet{{Data: make([]byte, mad.Size)}, {Data: make([]byte, mad.Size)}}
	for i := range in {
		_, err := transport.Recv(in[i : i+1])
		must(t, err)
	}
	if in[0].Addr.LID == in[1].Addr.LID {
		t.Errorf("both packets came from LID %d", in[0].Addr.LID)
	}
}

func TestQP1WorksWhereSMPsAreRefused(t *testing.T) {
	denyNode := func(m *machine) {
		m.access = func(node string) error { return map[string]error{"/dev/infiniband/umad9": fs.ErrPermission}[node] }
	}
	denyAgent := func(m *machine) {
		m.ioctl = func(_ uintptr, request ioctl, arg unsafe.Pointer) error {
			if request == ioctlRegister && (*registration)(arg).qpn == 0 {
				return unix.EPERM
			}
			return nil
		}
	}
	for want, deny := range map[string]func(*machine){"umad9 (permission denied)": denyNode, "not allowed QP0": denyAgent} {
		m, kernels := xdrMachine(t)
		deny(m)
		transport, err := m.open(Config{})
		must(t, err)
		if _, err := transport.Send([]mad.Packet{packet(mad.ClassSubnLID, mad.Get, mad.Size)}); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		for _, class := range []mad.Class{mad.ClassSA, mad.ClassPerf} {
			_, err := transport.Send([]mad.Packet{packet(class, mad.Get, mad.Size)})
			must(t, err)
			if got := mad.Class(kernels["umad3"].next(t).data[1]); got != class {
				t.Errorf("sent %v, want %v", got, class)
			}
		}
		must(t, transport.Close())
	}
}
