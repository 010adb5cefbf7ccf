package umad

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

func whole(method mad.Method, size int, timeout time.Duration) mad.Packet {
	p := packet(mad.ClassSA, method, size)
	rmpp.Header{Flags: rmpp.Active}.Put(p.Data)
	p.Timeout = timeout
	return p
}

func TestKernelRMPPChoosesAgentAndTiming(t *testing.T) {
	transport, k := openFakeWith(t, Config{KernelRMPP: true})
	listener, err := transport.Listen(mad.Route{Class: mad.ClassSA, Version: 1, Methods: mad.Methods(mad.GetTable)})
	must(t, err)
	for _, c := range []struct {
		packet mad.Packet
		want   string
	}{
		{packet(mad.ClassPerf, mad.Get, 64), "class 0, RMPP 0: 256 bytes, 2 ms, 0 retries"},
		{packet(mad.ClassSA, mad.GetTable, 64), "class 0, RMPP 1: 256 bytes, 2 ms, 0 retries"},
		{whole(mad.GetMulti, 64, time.Second), "class 0, RMPP 1: 64 bytes, 1000 ms, 0 retries"},
		{whole(mad.GetMulti, 257, time.Second), "class 0, RMPP 1: 257 bytes, 2001 ms, 3 retries"},
		{whole(mad.GetMulti, 9000, 0), "class 0, RMPP 1: 9000 bytes, 0 ms, 3 retries"},
		{whole(mad.GetTableResp, 56, time.Second), "class 3, RMPP 1: 56 bytes, 0 ms, 3 retries"},
	} {
		_, err := transport.Send([]mad.Packet{c.packet})
		must(t, err)
		var f frame
		written := make([]byte, 10_000)
		n, err := k.Read(written)
		must(t, err)
		copy(f.bytes(), written)
		agent := k.agents[f.header.agent]
		got := fmt.Sprintf("class %d, RMPP %d: %d bytes, %d ms, %d retries", agent.class, agent.rmppVersion, n-headerSize, f.header.timeoutMS, f.header.retries)
		if got != c.want || !bytes.HasPrefix(written[headerSize:], c.packet.Data) {
			t.Errorf("got %s; want %s, and the same bytes", got, c.want)
		}
	}
	must(t, listener.Close())
	if _, err := transport.Send([]mad.Packet{whole(mad.GetTableResp, 900, 0)}); err == nil || !strings.Contains(err.Error(), "SA GetTable") {
		t.Errorf("a reply whose ACKs nobody would get: %v", err)
	}
	if _, err := transport.Send([]mad.Packet{packet(mad.ClassPerf, mad.Get, 257)}); !errors.Is(err, mad.ErrMalformed) {
		t.Errorf("a long message of a class without RMPP: %v", err)
	}
}

func TestDiscardReadsAllOfAMessage(t *testing.T) {
	const size = 3<<20 + 5
	file, err := os.Create(t.TempDir() + "/message")
	must(t, err)
	defer file.Close()
	must(t, file.Truncate(size))
	must(t, discard(file.Fd(), size))
	if at, err := file.Seek(0, io.SeekCurrent); at != size {
		t.Errorf("read %d of %d bytes: %v", at, size, err)
	}
}
