//go:build interop

package infiniband

import (
	"encoding/binary"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The kernel's connection manager resolves a route with the kernel's own SA client.
func TestOurSMAnswersTheKernelsPathQuery(t *testing.T) {
	s := lab.StartIbsim(t, netFile)
	_, stop := host{s.Plug(smNode)}.serve(t, `ready (state=master)`, "sm", "--real-hardware")
	defer stop()
	h := plugActive(t, s, "node00000")
	address := func(name string) (mad.GID, string) {
		found := matches(`(?s)\blid\.+(\d+).*?port_guid\.+0x(\w+)`, h.output(t, "saquery", "NR", h.lidOf(t, name)))
		if len(found) != 1 {
			t.Fatalf("%s has the records %q", name, found)
		}
		lid, digits, _ := strings.Cut(found[0], " ")
		guid, err := strconv.ParseUint(digits, 16, 64)
		must(t, err)
		return mad.DefaultGIDPrefix.GID(mad.GUID(guid)), lid
	}
	from, slid := address("node00000")
	to, dlid := address("node00007")
	path := kernelPath(t, from, to)
	if path.DGID != to || strconv.Itoa(int(path.SLID)) != slid || strconv.Itoa(int(path.DLID)) != dlid || !path.Reversible || path.MTU.Bytes() == 0 {
		t.Errorf("from LID %s to LID %s the kernel got %+v", slid, dlid, path)
	}
}

func (h host) lidOf(t *testing.T, node string) string {
	t.Helper()
	for _, line := range h.lids(t) {
		if lid, name, _ := strings.Cut(line, " "); name == node {
			return lid
		}
	}
	t.Fatalf("ibnetdiscover does not find %s", node)
	return ""
}

// kernelPath speaks the protocol of rdma_user_cm.h.
func kernelPath(t *testing.T, from, to mad.GID) (path wire.PathRecord) {
	t.Helper()
	const (
		createID, resolveRoute, getEvent, query, resolveAddr uint32 = 0, 4, 12, 19, 21
		addrResolved, routeResolved                          uint32 = 0, 2
		queryPath, timeoutMS                                 uint32 = 1, 5000
		afIB, portSpaceIB, typeRC, sockaddrSize              uint16 = 27, 0x13f, 2, 48
	)
	// A write fetches an event, and must block until there is one. An os.File would wait in vain to become writable.
	device, err := syscall.Open("/dev/infiniband/rdma_cm", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	must(t, err)
	defer func() { must(t, syscall.Close(device)) }()
	answer := new([512]byte)
	var pinner runtime.Pinner
	pinner.Pin(answer)
	defer pinner.Unpin()
	answerAt, order := uint64(uintptr(unsafe.Pointer(answer))), binary.NativeEndian
	call := func(command uint32, fields ...any) {
		var body []byte
		for _, field := range fields {
			body, err = binary.Append(body, order, field)
			must(t, err)
		}
		header := order.AppendUint16(order.AppendUint16(order.AppendUint32(nil, command), uint16(len(body))), uint16(len(answer)))
		_, err = syscall.Write(device, append(header, body...))
		must(t, err)
	}
	await := func(want uint32) {
		call(getEvent, answerAt)
		if event, status := order.Uint32(answer[12:]), int32(order.Uint32(answer[16:])); event != want {
			t.Fatalf("event %d with status %d, want event %d", event, status, want)
		}
	}
	sockaddr := func(gid mad.GID) (raw [128]byte) {
		order.PutUint16(raw[:], afIB)
		binary.BigEndian.PutUint16(raw[2:], uint16(mad.DefaultPKey))
		copy(raw[8:], gid[:])
		return raw
	}
	call(createID, uint64(1), answerAt, portSpaceIB, uint8(typeRC), [5]byte{})
	id := order.Uint32(answer[:])
	call(resolveAddr, id, timeoutMS, sockaddrSize, sockaddrSize, uint32(0), sockaddr(from), sockaddr(to))
	await(addrResolved)
	call(resolveRoute, id, timeoutMS)
	await(routeResolved)
	call(query, answerAt, id, queryPath)
	must(t, path.Decode(answer[16:]))
	return path
}
