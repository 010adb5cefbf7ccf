package umad

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/mad"
)

// A kernel is the far end of a socket pair that stands in for umadN.
type kernel struct {
	*os.File
	agents []registration
	refuse func(registration) error
}

func openFake(t *testing.T) (*Transport, *kernel) { return openFakeWith(t, Config{}) }

func openFakeWith(t *testing.T, config Config) (*Transport, *kernel) {
	t.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	k := &kernel{File: os.NewFile(uintptr(fds[0]), "kernel"), refuse: func(registration) error { return nil }}
	m := newMachine().add("mlx5_0", 1, initial)
	m.openNode = func(node string) (*os.File, error) {
		if node == "/dev/infiniband/issm3" {
			return nil, unix.EAGAIN
		}
		return os.NewFile(uintptr(fds[1]), node), nil
	}
	m.ioctl = func(_ uintptr, request ioctl, arg unsafe.Pointer) error {
		if request != ioctlRegister {
			return nil
		}
		r := (*registration)(arg)
		if err := k.refuse(*r); err != nil {
			return err
		}
		r.id, k.agents = agentID(len(k.agents)), append(k.agents, *r)
		return nil
	}
	transport, err := m.open(config)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(transport.Close(), k.Close())) })
	return transport, k
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (k *kernel) next(t *testing.T) *frame {
	t.Helper()
	f := new(frame)
	if n, err := k.Read(f.bytes()); err != nil || n != headerSize+mad.Size {
		t.Fatalf("read %d bytes: %v", n, err)
	}
	return f
}

func packet(class mad.Class, method mad.Method, size int) mad.Packet {
	data := bytes.Repeat([]byte{0xee}, size)
	mad.Header{Class: class, Version: 1, Method: method}.Put(data)
	return mad.Packet{Addr: mad.Addr{LID: 7, QP: class.QP()}, Data: data, Timeout: 1500 * time.Microsecond}
}

func TestSendUsesOneAgentForEachQP(t *testing.T) {
	transport, k := openFake(t)
	packets := []mad.Packet{
		packet(mad.ClassSA, mad.Get, 256), packet(mad.ClassSubnLID, mad.Get, 64),
		packet(mad.ClassSA, mad.GetResp, 56), packet(mad.ClassSA, mad.Get, 55),
	}
	if n, err := transport.Send(packets); n != 3 || !errors.Is(err, mad.ErrMalformed) {
		t.Fatalf("sent %d: %v", n, err)
	}
	for i, want := range []string{"agent 0 on QP1, 2 ms", "agent 1 on QP0, 2 ms", "agent 0 on QP1, 0 ms"} {
		f := k.next(t)
		if got := fmt.Sprintf("agent %d on QP%d, %d ms", f.header.agent, k.agents[f.header.agent].qpn, f.header.timeoutMS); got != want {
			t.Errorf("packet %d: %s, want %s", i, got, want)
		}
		if padded := slices.Concat(packets[i].Data, make([]byte, mad.Size)); !bytes.Equal(f.data[:mad.Size], padded[:mad.Size]) {
			t.Errorf("packet %d is not padded with zeros: %x", i, f.data[:mad.Size])
		}
	}
}

func TestPortWithoutQP0ServesQP1(t *testing.T) {
	transport, k := openFake(t)
	k.refuse = func(r registration) error { return map[uint32]error{0: unix.EPROTONOSUPPORT}[r.qpn] }
	n, err := transport.Send([]mad.Packet{packet(mad.ClassPerf, mad.Get, 256), packet(mad.ClassSubnLID, mad.Get, 256)})
	if n != 1 || !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("sent %d: %v", n, err)
	}
}

func TestClaimErrors(t *testing.T) {
	transport, k := openFake(t)
	for errno, want := range map[error]error{unix.EINVAL: mad.ErrRouteTaken, unix.EPIPE: mad.ErrDeviceGone, unix.ENOMEM: mad.ErrLimit} {
		k.refuse = func(registration) error { return errno }
		if _, err := transport.Listen(mad.Route{Class: mad.ClassCM, Version: 2, Methods: mad.Methods(mad.Send)}); !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", errno, err, want)
		}
	}
	if _, err := transport.AdvertiseSM(); err == nil || !strings.Contains(err.Error(), "another subnet manager") {
		t.Errorf("with issm held: %v", err)
	}
}

func TestRefusalIsADuplicateOnlyWithNoOtherCause(t *testing.T) {
	transport, _ := openFake(t)
	directed := func(pointer, hops, exit byte) mad.Packet {
		p := packet(mad.ClassSubnDirected, mad.Get, 256)
		copy(p.Data[32:], "\xff\xff\xff\xff")
		p.Data[6], p.Data[7], p.Data[129] = pointer, hops, exit
		return p
	}
	global := func(gid string, index uint8) mad.Packet {
		p := packet(mad.ClassPerf, mad.Get, 256)
		p.Addr.GRH.GID, _ = mad.ParseGID(gid)
		p.Addr.GRH.LocalIndex = index
		return p
	}
	_, err := transport.Send([]mad.Packet{directed(0, 1, 1)})
	must(t, err)
	duplicate := mad.ErrDuplicateTID.Error()
	for _, c := range []struct {
		packet mad.Packet
		want   string
	}{
		{directed(0, 1, 1), duplicate}, {directed(0, 64, 1), "64 hops"}, {directed(1, 2, 1), "hop pointer 1"},
		{directed(0, 1, 2), "leaves by port 2"}, {packet(mad.ClassPerf, mad.Get, 256), "without a GRH"},
		{global("fe80::2", 0), duplicate}, {global("fe80::2", 4), "no GID at index 4"}, {global("::ffff:192.0.2.1", 0), "IPv4"},
	} {
		h, _ := mad.ParseHeader(c.packet.Data)
		if err := transport.whyRefused(h, c.packet.Addr, c.packet.Data, unix.EINVAL); !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %q, want %q", err, c.want)
		}
	}
}

func TestRecvDrainsWithoutAllocating(t *testing.T) {
	transport, k := openFake(t)
	from := mad.Addr{LID: 0x102, QP: 1, SL: 3, PathBits: 1, PKeyIndex: 3, GRH: mad.GRH{GID: mad.DefaultGIDPrefix.GID(9), LocalIndex: 2, FlowLabel: 0x12345}}
	arrival, report := &frame{header: headerTo(&from)}, &frame{header: header{status: uint32(unix.ETIMEDOUT), timeoutMS: 2}}
	datagrams := [][]byte{arrival.bytes()[:headerSize+mad.Size], arrival.bytes(), report.bytes()[:headerSize+mad.HeaderSize]}
	in := []mad.Packet{{Data: make([]byte, mad.Size)}, {Data: make([]byte, mad.Size)}, {Data: make([]byte, mad.Size)}}
	out := []mad.Packet{packet(mad.ClassPerf, mad.Get, 256)}
	allocs := testing.AllocsPerRun(20, func() {
		for _, d := range datagrams {
			_, err := k.Write(d)
			must(t, err)
		}
		if n, err := transport.Recv(in); n != 2 || err != nil {
			t.Fatalf("received %d, want all but the oversized one: %v", n, err)
		}
		_, err := transport.Send(out)
		must(t, err)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
	if in[0].Addr != from || in[0].TimedOut || len(in[0].Data) != mad.Size || !in[1].TimedOut || len(in[1].Data) != mad.HeaderSize {
		t.Errorf("got %+v", in[:2])
	}
}

func TestCloseUnblocksRecv(t *testing.T) {
	transport, _ := openFake(t)
	time.AfterFunc(5*time.Millisecond, func() { _ = transport.Close() })
	_, recvErr := transport.Recv([]mad.Packet{{Data: make([]byte, mad.Size)}})
	_, sendErr := transport.Send([]mad.Packet{packet(mad.ClassPerf, mad.Get, 256)})
	if !errors.Is(recvErr, net.ErrClosed) || !errors.Is(sendErr, net.ErrClosed) {
		t.Errorf("Recv: %v; Send: %v", recvErr, sendErr)
	}
}
