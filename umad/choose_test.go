package umad

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/mad"
)

type attrs map[string]string

var (
	roce    = attrs{"link_layer": "Ethernet", "lid": "0x0", "sm_lid": "0x0"}
	down    = attrs{"state": "1: DOWN", "phys_state": "2: Polling"}
	initial = attrs{"state": "2: INIT", "lid": "0xffff", "sm_lid": "0x0"}
)

// A machine is a host with a false sysfs.
type machine struct {
	host
	files fstest.MapFS
	nodes int
}

func newMachine() *machine {
	m := &machine{files: fstest.MapFS{}}
	m.class, m.access = m.files, func(string) error { return nil }
	m.write, m.writeTorn = (*os.File).Write, func(uintptr, []byte) error { return syscall.EFAULT }
	return m.set("infiniband_mad/abi_version", "5")
}

func (m *machine) set(path, text string) *machine {
	m.files[path] = &fstest.MapFile{Data: []byte(text + "\n")}
	return m
}

func (m *machine) remove(prefix string) *machine {
	maps.DeleteFunc(m.files, func(path string, _ *fstest.MapFile) bool { return strings.HasPrefix(path, prefix) })
	return m
}

// add makes an active InfiniBand port, but for the changes. The nodes are umad3, umad6 and so on.
func (m *machine) add(device string, port int, changes attrs) *machine {
	all := attrs{
		"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "InfiniBand", "rate": "400 Gb/sec (4X NDR)",
		"lid": "0x1a", "sm_lid": "0x1", "sm_sl": "0", "lid_mask_count": "0", "pkeys/0": "0xffff",
		"gids/0": "fe80:0000:0000:0000:0002:c903:0000:0001",
	}
	maps.Copy(all, changes)
	for name, text := range all {
		m.set(fmt.Sprintf("infiniband/%s/ports/%d/%s", device, port, name), text)
	}
	m.nodes += 3
	node := fmt.Sprintf("infiniband_mad/umad%d/", m.nodes)
	return m.set(node+"ibdev", device).set(node+"port", strconv.Itoa(port))
}

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		machine *machine
		config  Config
		want    string
	}{
		"InfiniBand before RoCE": {newMachine().add("mlx5_0", 1, roce).add("mlx5_1", 1, nil), Config{}, "mlx5_1 port 1 umad6"},
		"even if only Init":      {newMachine().add("mlx5_0", 1, roce).add("mlx5_1", 1, initial), Config{}, "mlx5_1 port 1 umad6"},
		"RoCE when named":        {newMachine().add("mlx5_0", 1, roce).add("mlx5_1", 1, nil), Config{Device: "mlx5_0"}, "mlx5_0 port 1 umad3"},
		"a mixed adapter":        {newMachine().add("mlx4_0", 1, roce).add("mlx4_0", 2, nil), Config{Device: "mlx4_0"}, "mlx4_0 port 2 umad6"},
		"Active before Init":     {newMachine().add("a", 1, down).add("a", 2, initial).add("b", 1, nil), Config{}, "b port 1 umad9"},
		"with an SM first":       {newMachine().add("a", 1, attrs{"sm_lid": "0x0"}).add("b", 1, nil), Config{}, "b port 1 umad6"},
		"by port number":         {newMachine().add("a", 1, nil).add("b", 2, initial), Config{Port: 2}, "b port 2 umad6"},
		"in natural order":       {newMachine().add("mlx5_10", 1, nil).add("mlx5_2", 1, nil), Config{}, "mlx5_2 port 1 umad6"},
		"a switch":               {newMachine().add("sx", 0, nil), Config{}, "sx port 0 umad3"},
		"no link_layer":          {newMachine().add("a", 1, nil).remove("infiniband/a/ports/1/link_layer"), Config{}, "a port 1 umad3"},
	} {
		p, err := c.machine.choose(c.config)
		if got := fmt.Sprintf("%v umad%s", p, p.nodeNumber); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestOneGoodPortAmongManyDevices(t *testing.T) {
	m := newMachine().add("mlx5_0", 1, nil).remove("infiniband/mlx5_0/ports/1/state")
	m.add("mlx5_1", 1, attrs{"gids/0": "fe80:0000:0000:0000:0000:0000:0000:0000"})
	m.add("mlx5_2", 1, attrs{"lid": "garbage"}).set("infiniband/mlx5_3/node_type", "1: CA")
	for i := 4; i < 199; i++ {
		m.add(fmt.Sprint("mlx5_", i), 1, down)
	}
	if _, err := m.choose(Config{}); err == nil || !strings.HasSuffix(err.Error(), "\n  and 183 more") {
		t.Errorf("with no good port: %v", err)
	}
	if p, err := m.add("mlx5_199", 1, nil).choose(Config{}); err != nil || p.Device != "mlx5_199" {
		t.Errorf("got %v, %v; want mlx5_199", p, err)
	}
}

func TestNoPortNamesCauseAndRemedy(t *testing.T) {
	one := func(changes attrs) *machine { return newMachine().add("mlx5_0", 1, changes) }
	failing := func(err error) *machine {
		m := one(nil)
		m.access = func(string) error { return err }
		return m
	}
	for _, c := range []struct {
		machine *machine
		config  Config
		want    string
	}{
		{newMachine().remove(""), Config{}, "this machine has no RDMA device"},
		{one(down), Config{}, "mlx5_0 port 1: the link is down (Polling): check the cable"},
		{one(down).add("mlx5_1", 1, nil), Config{Device: "mlx5_0"}, "mlx5_0 port 1: the link is down"},
		{one(attrs{"state": "1: DOWN", "phys_state": "3: Disabled"}), Config{}, "(Disabled): enable the port"},
		{one(roce), Config{Port: 1}, "mlx5_0 port 1: it is Ethernet (RoCE), which has no subnet manager: name the device"},
		{one(nil).remove("infiniband_mad"), Config{}, "mlx5_0 port 1: the ib_umad module is not loaded: run `modprobe ib_umad`"},
		{one(nil).set("infiniband_mad/abi_version", "6"), Config{}, `ABI is version "6"`},
		{one(nil).remove("infiniband_mad/umad"), Config{}, "offers no umad device"},
		{one(attrs{"lid": "x"}), Config{}, `/sys/class/infiniband/mlx5_0/ports/1/lid: "x" is not`},
		{failing(fs.ErrPermission), Config{}, "mlx5_0 port 1: cannot open /dev/infiniband/umad3 (permission denied): run as root"},
		{failing(fs.ErrNotExist), Config{}, "in a container, pass /dev/infiniband in"},
		{one(nil), Config{Device: "../mlx5"}, "no device \"../mlx5\"; choose among these:\n  mlx5_0 port 1: InfiniBand, Active"},
		{one(nil), Config{Device: "mlx5_0", Port: 2}, "there is no port 2"},
	} {
		if _, err := c.machine.open(c.config); !errors.Is(err, ErrNoPort) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v\nwant ErrNoPort with %q", err, c.want)
		}
	}
	if _, err := failing(fs.ErrPermission).open(Config{}); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("%v does not wrap its cause", err)
	}
}

func TestPorts(t *testing.T) {
	m := newMachine().add("a", 1, nil).add("a", 2, down).add("b", 1, attrs{"rate": "10 Gb/sec (4X)"})
	ports, err := m.set("infiniband/a/fw_ver", "28.39.1002").ports("")
	var got []string
	for _, p := range ports {
		got = append(got, fmt.Sprintf("%v|%v|%s|%s|%s|%d|%d|%v|%s|%t",
			p, p.State, p.PhysicalState, p.LinkLayer, p.Rate, p.LID, p.SMLID, p.GUID, p.Firmware, p.Problem == nil))
	}
	want := []string{
		"a port 1|Active|LinkUp|InfiniBand|4x NDR|26|1|0x0002c90300000001|28.39.1002|true",
		"a port 2|Down|Polling|InfiniBand||26|1|0x0002c90300000001|28.39.1002|false",
		"b port 1|Active|LinkUp|InfiniBand|4x SDR|26|1|0x0002c90300000001||true",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestPortReadsPKeysAndPrefixAfresh(t *testing.T) {
	m := newMachine().add("a", 1, initial)
	transport := &Transport{host: &m.host, local: LocalPort{Device: "a", Number: 1}}
	if port, err := transport.Port(t.Context()); err != nil || port.State != mad.PortInit || port.SMLID != 0 {
		t.Errorf("before the SM: %#v, %v", port, err)
	}

	want := mad.Port{
		Device: "a", Number: 1, State: mad.PortActive, GID: mad.GIDPrefix(0xfec0_0000_0000_0007).GID(0x0002c90300000001),
		LID: 26, LMC: 1, SMLID: 1, SMSL: 5, PKeys: []mad.PKey{0x8001, 0x7fff, 0, 0xffff, 0, 0, 0, 0, 0, 0, 0x8002},
	}
	changes := attrs{"gids/0": "fec0:0000:0000:0007:0002:c903:0000:0001", "lid_mask_count": "1", "sm_sl": "5"}
	for i, key := range want.PKeys {
		changes[fmt.Sprint("pkeys/", i)] = fmt.Sprintf("0x%04x", key)
	}
	m.add("a", 1, changes)
	port, err := transport.Port(t.Context())
	if diff := cmp.Diff(want, port); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if index, _ := port.PKeyIndex(mad.DefaultPKey); index != 3 {
		t.Errorf("management P_Key at index %d, want 3", index)
	}

	m.remove("infiniband/a")
	if _, err := transport.Port(t.Context()); !errors.Is(err, mad.ErrDeviceGone) {
		t.Errorf("after removal: %v", err)
	}
}

func TestLimitedPortsArePassedOverAndSayWhy(t *testing.T) {
	virtual := attrs{"cap_mask": "0xa751ec48", "gids/0": "fe80::9"}
	renamed := newMachine().add("ib0", 1, nil).set("infiniband/ib0/device/uevent", "DRIVER=hfi1\nPCI_CLASS=20800")
	for name, c := range map[string]struct {
		machine       *machine
		chosen, first string // the first port's limitation
	}{
		"a virtual function":      {newMachine().add("mlx5_0", 1, virtual).add("mlx5_1", 1, nil), "mlx5_1", limitVirtual},
		"a lone virtual function": {newMachine().add("mlx5_0", 1, virtual).add("mlx5_1", 1, down), "mlx5_0", limitVirtual},
		"Omni-Path":               {newMachine().add("hfi1_0", 1, nil).add("mlx5_1", 1, initial), "mlx5_1", limitOmniPath},
		"Omni-Path, renamed":      {renamed.add("mlx5_1", 1, virtual), "mlx5_1", limitOmniPath},
		"half of a pair is no VF": {newMachine().add("mlx5_0", 1, virtual).add("mlx5_1", 1, nil).add("smi0", 1, attrs{"gids/0": "fe80::9"}), "mlx5_0", ""},
	} {
		if p, err := c.machine.choose(Config{}); err != nil || p.Device != c.chosen {
			t.Errorf("%s: chose %v, %v; want %s", name, p, err, c.chosen)
		}
		ports, _ := c.machine.ports("")
		named, err := c.machine.choose(Config{Device: ports[0].Device})
		if err != nil || ports[0].Limitation != c.first || named.Limitation != c.first {
			t.Errorf("%s: listed with %q, and by name %q, %v; want %q", name, ports[0].Limitation, named.Limitation, err, c.first)
		}
	}
}
