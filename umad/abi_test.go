package umad

import (
	"testing"
	"unsafe"

	"github.com/madstack/madstack/mad"
)

func TestIoctlNumbers(t *testing.T) {
	generic := [3]uintptr{0x40041b02, 0x00001b03, 0xc0281b04}
	threeBit := [3]uintptr{0x80041b02, 0x20001b03, 0xc0281b04}
	for arch, want := range map[string][3]uintptr{
		"amd64": generic, "386": generic, "arm": generic, "arm64": generic, "riscv64": generic, "s390x": generic, "loong64": generic,
		"ppc64": threeBit, "ppc64le": threeBit, "mips": threeBit, "mips64le": threeBit,
	} {
		if got := [3]uintptr{ioctlUnregister.codeOn(arch), ioctlEnablePKey.codeOn(arch), ioctlRegister.codeOn(arch)}; got != want {
			t.Errorf("%s: got %#x, want %#x", arch, got, want)
		}
	}
}

// The RDMA ioctls are not in x/sys, but others of each shape are, as a C compiler gave them.
func TestIoctlEncodingAgreesWithPPC64LEHeaders(t *testing.T) {
	for want, request := range map[uintptr]ioctl{
		0x2000125f: {group: 0x12, number: 95},                              // BLKRRPART
		0x80086602: {in: true, group: 'f', number: 2, size: 8},             // FS_IOC_SETFLAGS
		0xc008240a: {in: true, out: true, group: '$', number: 10, size: 8}, // PERF_EVENT_IOC_QUERY_BPF
	} {
		if got := request.codeOn("ppc64le"); got != want {
			t.Errorf("got %#x, want %#x", got, want)
		}
	}
}

func TestOffsets(t *testing.T) {
	var f frame
	var r registration
	var h header
	for want, got := range map[uintptr]uintptr{
		4: unsafe.Offsetof(h.status), 8: unsafe.Offsetof(h.timeoutMS), 20: unsafe.Offsetof(h.qpn), 28: unsafe.Offsetof(h.lid),
		30: unsafe.Offsetof(h.sl), 31: unsafe.Offsetof(h.pathBits), 32: unsafe.Offsetof(h.hasGRH), 33: unsafe.Offsetof(h.gidIndex),
		34: unsafe.Offsetof(h.hopLimit), 35: unsafe.Offsetof(h.trafficClass), 36: unsafe.Offsetof(h.gid),
		52: unsafe.Offsetof(h.flowLabel), 56: unsafe.Offsetof(h.pkeyIndex), 64: unsafe.Offsetof(f.data),
	} {
		if got != want {
			t.Errorf("ib_user_mad: the field for offset %d is at %d", want, got)
		}
	}
	for want, got := range map[uintptr]uintptr{
		4: unsafe.Offsetof(r.qpn), 8: unsafe.Offsetof(r.class), 9: unsafe.Offsetof(r.version), 12: unsafe.Offsetof(r.flags),
		16: unsafe.Offsetof(r.methods), 32: unsafe.Offsetof(r.oui), 36: unsafe.Offsetof(r.rmppVersion), 40: unsafe.Sizeof(r),
	} {
		if got != want {
			t.Errorf("ib_user_mad_reg_req2: the field for offset %d is at %d", want, got)
		}
	}
}

func TestMethodMaskIsABitmapOfLongs(t *testing.T) {
	const wordBits = 8 * unsafe.Sizeof(uint(0))
	for m := range uintptr(128) {
		var want methodMask
		want[m/wordBits] = 1 << (m % wordBits)
		if got := maskOf(mad.Methods(mad.Method(m))); got != want {
			t.Errorf("method %d: got %x, want %x", m, got, want)
		}
	}
}
