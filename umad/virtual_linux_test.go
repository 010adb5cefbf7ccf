package umad

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/madstack/madstack/mad"
)

func localSMP() mad.Packet {
	p := packet(mad.ClassSubnDirected, mad.Get, mad.Size)
	copy(p.Data[32:], "\xff\xff\xff\xff")
	return p
}

func wantNoSMPs(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want ErrUnsupported with %q", err, cause)
	}
}

func TestAVirtualFunctionRefusesSMPsBeforeTheKernelDoes(t *testing.T) {
	m, _ := xdrMachine(t)
	transport, err := m.remove("infiniband/smi0").open(Config{Device: "mlx5_0"})
	must(t, err)
	defer transport.Close()
	_, err = transport.Send([]mad.Packet{localSMP()})
	wantNoSMPs(t, err, "IsSMDisabled")
	_, err = transport.Listen(mad.Route{Class: mad.ClassSubnLID, Version: 1, Methods: mad.Methods(mad.Get)})
	wantNoSMPs(t, err, "IsSMDisabled")
	_, err = transport.AdvertiseSM()
	wantNoSMPs(t, err, "IsSMDisabled")
	_, err = transport.Send([]mad.Packet{packet(mad.ClassSA, mad.Get, mad.Size)})
	must(t, err)
}

func TestADriverThatRefusesSMPsIsUnderstoodWithoutTheFlag(t *testing.T) {
	for errno, smp := range map[error]mad.Packet{unix.EINVAL: localSMP(), unix.EPERM: packet(mad.ClassSubnLID, mad.Get, mad.Size)} {
		transport, _ := openFake(t)
		transport.host.write = func(*os.File, []byte) (int, error) { return 0, errno }
		_, err := transport.Send([]mad.Packet{smp})
		wantNoSMPs(t, err, "virtual function")
	}
}

func TestADemandForAGRHIsFoundOnce(t *testing.T) {
	for name, c := range map[string]struct {
		plain, global error
		want          bool
	}{
		"ordinary":              {unix.EFAULT, unix.EFAULT, false},
		"demanding":             {unix.EINVAL, unix.EFAULT, true},
		"refusing all the same": {unix.EINVAL, unix.EINVAL, false},
	} {
		transport, _ := openFake(t)
		probes := 0
		transport.host.writeTorn = func(_ uintptr, start []byte) error {
			probes++
			var f frame
			copy(f.bytes(), start)
			return []error{c.plain, c.global}[f.header.hasGRH]
		}
		for range 3 {
			if port, err := transport.Port(t.Context()); err != nil || port.NeedsGRH != c.want {
				t.Errorf("%s: NeedsGRH is %t: %v", name, port.NeedsGRH, err)
			}
		}
		if errors.Is(c.global, unix.EFAULT) && probes > 2 {
			t.Errorf("%s: %d probes", name, probes)
		}
		if !c.want {
			continue
		}
		transport.host.write = func(*os.File, []byte) (int, error) { return 0, unix.EINVAL }
		_, err := transport.Send([]mad.Packet{localSMP()})
		wantNoSMPs(t, err, "demands a GRH")
		if _, err = transport.Send([]mad.Packet{packet(mad.ClassPerf, mad.Get, mad.Size)}); err == nil || !strings.Contains(err.Error(), "give the GID of LID 7") {
			t.Errorf("a packet without a GRH: %v", err)
		}
	}
}

func TestATornWriteSendsNothing(t *testing.T) {
	transport, k := openFake(t)
	var err error
	must(t, transport.raw.Control(func(fd uintptr) { err = writeTorn(fd, make([]byte, headerSize+minLength)) }))
	if !errors.Is(err, unix.EFAULT) {
		t.Errorf("got %v, want EFAULT", err)
	}
	_, err = transport.Send([]mad.Packet{packet(mad.ClassSA, mad.Get, mad.Size)})
	must(t, err)
	if class := mad.Class(k.next(t).data[1]); class != mad.ClassSA {
		t.Errorf("the first packet is of class %v", class)
	}
}
