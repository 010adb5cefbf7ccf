package umad

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad"
)

// A sysDir reads the attributes in one directory of sysfs, and keeps its first error.
type sysDir struct {
	class fs.FS
	path  string
	err   error
}

func (h *host) dir(elems ...string) *sysDir {
	return &sysDir{class: h.class, path: path.Join(elems...)}
}

func (h *host) dirOf(p LocalPort) *sysDir {
	return h.dir("infiniband", p.Device, "ports", strconv.Itoa(int(p.Number)))
}

func (d *sysDir) fail(name string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil && d.err == nil {
		d.err = fmt.Errorf("%s: %w", path.Join("/sys/class", d.path, name), err)
	}
}

func (d *sysDir) text(name string) string {
	b, err := fs.ReadFile(d.class, path.Join(d.path, name))
	d.fail(name, err)
	return strings.TrimSpace(string(b))
}

// optional reads an attribute that some drivers lack, or cannot give for a link that is down.
func (d *sysDir) optional(name string) string {
	fresh := sysDir{class: d.class, path: d.path}
	return fresh.text(name)
}

// number reads "0x1a", "26" or "4: ACTIVE".
func (d *sysDir) number(name string, bits int) uint64 {
	digits, _, _ := strings.Cut(d.text(name), ":")
	n, err := strconv.ParseUint(digits, 0, bits)
	if err != nil {
		d.fail(name, fmt.Errorf("%q is not a %d-bit number", digits, bits))
		return 0
	}
	return n
}

// lid reads 0 for a LID that IB's 16 bits cannot hold, as Omni-Path's may not.
func (d *sysDir) lid(name string) mad.LID {
	if n := d.number(name, 32); n <= uint64(mad.PermissiveLID) {
		return mad.LID(n)
	}
	return 0
}

func (d *sysDir) gid(index uint8) mad.GID {
	name := "gids/" + strconv.Itoa(int(index))
	gid, err := mad.ParseGID(d.text(name))
	d.fail(name, err)
	return gid
}

// list returns the names in a subdirectory, with mlx5_2 before mlx5_10.
func (d *sysDir) list(name string) []string {
	entries, err := fs.ReadDir(d.class, path.Join(d.path, name))
	d.fail(name, err)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	slices.SortStableFunc(names, func(a, b string) int {
		const digits = "0123456789"
		return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b))
	})
	return names
}

// readPort reads what may have changed since p was listed.
func (h *host) readPort(p LocalPort, pkeys *pkeyCache) (mad.Port, error) {
	d := h.dirOf(p)
	port := mad.Port{
		Device: p.Device,
		Number: p.Number,
		State:  mad.PortState(d.number("state", 8)),
		GID:    d.gid(0),
		LID:    d.lid("lid"),
		LMC:    uint8(d.number("lid_mask_count", 3)),
		SMLID:  d.lid("sm_lid"),
		SMSL:   mad.SL(d.number("sm_sl", 4)),
	}
	port.PKeys = pkeys.get(d, port)
	return port, d.err
}

// describe fills in a port's attributes, and returns the first that could not be read.
func (h *host) describe(p *LocalPort) error {
	d := h.dirOf(*p)
	p.State = mad.PortState(d.number("state", 8))
	_, p.PhysicalState, _ = strings.Cut(d.optional("phys_state"), ": ")
	p.LinkLayer = cmp.Or(LinkLayer(d.optional("link_layer")), InfiniBand)
	p.LID, p.SMLID, p.GUID = d.lid("lid"), d.lid("sm_lid"), d.gid(0).GUID()
	p.Firmware = h.dir("infiniband", p.Device).optional("fw_ver")
	capabilities, _ := strconv.ParseUint(d.optional("cap_mask"), 0, 32)
	p.noSMPs = capabilities&capSMDisabled != 0
	if p.State > mad.PortDown {
		p.Rate = shortRate(d.optional("rate"))
	}
	return d.err
}

// isOmniPath goes by the driver, because such a port gives its link layer as InfiniBand and udev may rename it.
func (h *host) isOmniPath(device string) bool {
	return strings.HasPrefix(device, "hfi1_") ||
		slices.Contains(strings.Fields(h.dir("infiniband", device).optional("device/uevent")), "DRIVER=hfi1")
}

// shortRate turns "100 Gb/sec (4X EDR)" into "4x EDR".
func shortRate(rate string) string {
	_, inner, _ := strings.Cut(strings.TrimSuffix(rate, ")"), "(")
	lanes, speed, ok := strings.Cut(inner, "X")
	if !ok {
		return rate
	}
	return lanes + "x " + cmp.Or(strings.TrimSpace(speed), "SDR") // old kernels leave SDR unnamed
}

type portName struct {
	device string
	number uint8
}

// nodeNumbers returns the N of each port's umadN, or why no port has one.
func (h *host) nodeNumbers() (map[portName]string, error) {
	d := h.dir("infiniband_mad")
	switch version := d.text("abi_version"); {
	case errors.Is(d.err, fs.ErrNotExist):
		return nil, errors.New("the ib_umad module is not loaded: run `modprobe ib_umad` as root")
	case d.err == nil && version != abiVersion:
		return nil, fmt.Errorf("the kernel's umad ABI is version %q, and only %s is supported", version, abiVersion)
	}
	numbers := map[portName]string{}
	for _, name := range d.list(".") {
		if n, ok := strings.CutPrefix(name, "umad"); ok {
			node := h.dir(d.path, name)
			if port := (portName{node.text("ibdev"), uint8(node.number("port", 8))}); node.err == nil {
				numbers[port] = n
			}
		}
	}
	return numbers, d.err
}
