//go:build interop

package interop

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
	"github.com/madstack/madstack/umad/ibsim"
)

// A rawClient drives the ibsim transport with no service above it.
type rawClient struct {
	*ibsim.Transport
	t testing.TB
}

func dialRaw(t testing.TB, s *lab.Subnet, host string) rawClient {
	t.Helper()
	transport, err := ibsim.Dial(t.Context(), ibsim.Config{Name: s.Name, Host: host})
	c := rawClient{transport, t}
	c.check(err)
	watchdog := time.AfterFunc(time.Minute, func() { _ = transport.Close() }) // fails a Recv that would hang
	t.Cleanup(func() {
		watchdog.Stop()
		c.check(transport.Close())
	})
	return c
}

func (c rawClient) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c rawClient) port() mad.Port {
	c.t.Helper()
	port, err := c.Port(c.t.Context())
	c.check(err)
	return port
}

func (c rawClient) send(packets ...mad.Packet) {
	c.t.Helper()
	_, err := c.Send(packets)
	c.check(err)
}

func (c rawClient) recv() (mad.Header, mad.Packet) {
	c.t.Helper()
	in := []mad.Packet{{Data: make([]byte, mad.Size)}}
	_, err := c.Recv(in)
	c.check(err)
	h, err := mad.ParseHeader(in[0].Data)
	c.check(err)
	return h, in[0]
}

func rawRequest(to mad.LID, h mad.Header) mad.Packet {
	p := mad.Packet{Addr: mad.Addr{LID: to, QP: h.Class.QP()}, Data: make([]byte, mad.Size), Timeout: time.Hour}
	if h.Put(p.Data); h.Class == mad.ClassSubnDirected {
		copy(p.Data[32:], "\xff\xff\xff\xff")
	}
	return p
}

func rawNodeInfo(to mad.LID, tid mad.TID) mad.Packet {
	return rawRequest(to, mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: 0x11, TID: tid})
}

func TestIbsimPortAgreesWithIbaddr(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	if port := dialRaw(t, s, "node00003").port(); port.State != mad.PortInit || port.SMLID != 0 {
		t.Errorf("before OpenSM: %#v", port)
	}
	s.StartOpenSM()
	for host, number := range map[string]uint8{"node00005": 1, "spine1-0": 0} {
		port := dialRaw(t, s, host).port()
		got := fmt.Sprintf("GID %v LID start %#x end %#x\n", port.GID, port.LID, port.LID)
		if want := s.On(host).Stock("ibaddr"); got != want.Stdout {
			t.Errorf("%s: got %q, ibaddr gave %+v", host, got, want)
		}
		if port.Number != number || port.State != mad.PortActive || port.SMLID == 0 || port.PKeys[0] != mad.DefaultPKey {
			t.Errorf("%s: %#v", host, port)
		}
	}
}

func TestIbsimSlotsAndHosts(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	if _, err := ibsim.Dial(t.Context(), ibsim.Config{Name: s.Name, Host: "stranger"}); !errors.Is(err, ibsim.ErrUnknownHost) {
		t.Errorf("unknown host: %v", err)
	}
	var clients []rawClient
	for range 10 {
		clients = append(clients, dialRaw(t, s, "node00001"))
	}
	if _, err := ibsim.Dial(t.Context(), ibsim.Config{Name: s.Name, Host: "node00001"}); !errors.Is(err, ibsim.ErrNoSlot) {
		t.Errorf("eleventh client: %v", err)
	}
	for _, c := range clients {
		c.check(c.Close())
	}
	if attached := s.Console("Attached"); attached != "" {
		t.Errorf("still attached:\n%s", attached)
	}

	c := dialRaw(t, s, "")
	s.Kill()
	if _, err := c.Recv([]mad.Packet{{Data: make([]byte, mad.Size)}}); !errors.Is(err, mad.ErrDeviceGone) {
		t.Errorf("after ibsim's death: %v", err)
	}
}

func TestIbsimCarriesRequestsBetweenClients(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM().Stop()
	server, client := dialRaw(t, s, "node00002"), dialRaw(t, s, "node00003") // on one leaf
	for _, class := range []mad.Class{mad.ClassSA, mad.ClassSubnLID, mad.ClassSubnDirected} {
		_, err := server.Listen(mad.Route{Class: class, Version: 1, Methods: mad.Methods(mad.Get)})
		server.check(err)
		const attrSMInfo = 0x20 // which ibsim leaves to its clients
		request := rawRequest(server.port().LID, mad.Header{Class: class, Version: 1, Method: mad.Get, Attr: attrSMInfo, TID: 5})
		if class == mad.ClassSubnDirected {
			request.Addr.LID, request.Data[7], request.Data[129], request.Data[130] = mad.PermissiveLID, 2, 1, 1
		}
		client.send(request)
		h, p := server.recv()
		h.Reply(0).Put(p.Data)
		p.Data[100] = 42
		server.send(p)
		if h, p := client.recv(); p.TimedOut || h.Class != class || uint32(h.TID) != 5 || p.Data[100] != 42 {
			t.Errorf("%v: got %+v", class, p)
		}
	}

	client.send(rawRequest(server.port().LID, mad.Header{Class: mad.ClassSA, Version: 1, Method: mad.Set}))
	if h, _ := client.recv(); h.Status != mad.StatusUnsupportedAttr {
		t.Errorf("a Set that nobody listens for: %+v", h)
	}

	s.Console(`Unlink "leaf0-1"[1]`)
	client.send(rawNodeInfo(server.port().LID, 6))
	if _, p := client.recv(); !p.TimedOut {
		t.Errorf("across a pulled cable: %+v", p)
	}
}

func TestIbsimSurvivesAFlood(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	c := dialRaw(t, s, "node00004")
	packets, to := make([]mad.Packet, 20_000), c.port().SMLID
	for i := range packets {
		packets[i] = rawNodeInfo(to, mad.TID(i))
	}
	c.send(packets...)
	for want := range packets {
		if h, p := c.recv(); p.TimedOut || int(uint32(h.TID)) != want {
			t.Fatalf("response %d: %+v", want, h)
		}
	}
}

func TestIbsimOpenSMRestartsWithAndWithoutRMPP(t *testing.T) {
	for _, plain := range []bool{false, true} {
		s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
		sm := s.On("node00001").StartOpenSMWith(lab.OpenSMConfig{Plain: plain})
		sm.Restart()
		c := dialRaw(t, s, "node00004")
		c.send(rawRequest(c.port().SMLID, mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.GetTable, Attr: 0x11}))
		h, p := c.recv()
		if segmented := rmpp.ParseHeader(p.Data).Type == rmpp.Data; h.Method != mad.GetTableResp || segmented == plain {
			t.Errorf("plain %t: got %+v, %+v", plain, h, rmpp.ParseHeader(p.Data))
		}
		if sm.Stop(); strings.Count(s.Console("Attached"), "\n") != 1 {
			t.Errorf("plain %t: OpenSM kept its slot:\n%s", plain, s.Console("Attached"))
		}
	}
}

// BenchmarkIbsimPathQueries makes the queries of lab/pathflood.c, through the bare transport.
func BenchmarkIbsimPathQueries(b *testing.B) {
	s := lab.StartIbsim(b, lab.FatTree(b, 4, 2))
	s.StartOpenSM()
	for _, window := range []int{1, 64} {
		b.Run(fmt.Sprint("window=", window), func(b *testing.B) {
			const lids, maskDLIDAndSLID = 20, 0x30
			c := dialRaw(b, s, "node00004")
			out, in, sa := make([]mad.Packet, window), make([]mad.Packet, window), c.port().SMLID
			for i := range out {
				out[i] = rawRequest(sa, mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Get, Attr: 0x35})
				out[i].Data[55], in[i].Data = maskDLIDAndSLID, make([]byte, mad.Size)
			}
			b.ReportAllocs()
			b.ResetTimer()
			for sent, answered := 0, 0; answered < b.N; {
				batch := out[:min(b.N, answered+window)-sent]
				for _, p := range batch {
					binary.BigEndian.PutUint32(p.Data[12:], uint32(sent))
					p.Data[56+41], p.Data[56+43] = byte(sent%lids+1), byte(sent/lids%lids+1)
					sent++
				}
				_, sendErr := c.Send(batch)
				n, err := c.Recv(in)
				if err != nil || sendErr != nil || in[0].TimedOut {
					b.Fatal(sendErr, err, in[0])
				}
				answered += n
			}
		})
	}
}
