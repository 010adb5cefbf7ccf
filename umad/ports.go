package umad

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/madstack/madstack/mad"
)

// A LinkLayer is the kind of network that a port is on.
type LinkLayer string

// The link layers. An Ethernet (RoCE) port has QP1 only, and no LID or subnet manager.
const (
	InfiniBand LinkLayer = "InfiniBand"
	Ethernet   LinkLayer = "Ethernet"
)

// A LocalPort describes one port of this machine. What could not be read is zero.
type LocalPort struct {
	Device        string
	Number        uint8
	State         mad.PortState
	PhysicalState string // in the kernel's words, such as LinkUp, Polling or Disabled
	LinkLayer     LinkLayer
	Rate          string // such as "4x NDR"; empty while the link is down
	LID           mad.LID
	SMLID         mad.LID // zero until a subnet manager has configured the port
	GUID          mad.GUID
	Firmware      string // the device's version, such as "28.39.1002"; empty if its driver gives none
	// Problem says why the port cannot be opened, and what to do. It is nil if it can.
	Problem error
	// Limitation says what the port cannot do, which makes [Choose] prefer another. It is empty for most.
	Limitation string

	nodeNumber string // the N of umadN and issmN
	noSMPs     bool   // it has IsSMDisabled, so any SMPs are for another device
	omniPath   bool
}

const (
	limitVirtual  = "a virtual function (IsSMDisabled), which can ask the SA but send no SMPs"
	limitOmniPath = "Omni-Path, whose management differs from InfiniBand's"
)

// String returns the device's name and the port's number.
func (p LocalPort) String() string { return mad.Port{Device: p.Device, Number: p.Number}.String() }

func (p LocalPort) node(kind string) string { return "/dev/infiniband/" + kind + p.nodeNumber }

// Ports lists the ports of every RDMA device, usable or not, in order of name
// and number. A device whose ports cannot be listed appears once, as port 0
// with a Problem. With no device, the list is empty.
func Ports() ([]LocalPort, error) { return thisHost.ports("") }

// ports reads only the named device, if there is one: a failing adapter can be slow to answer.
func (h *host) ports(device string) ([]LocalPort, error) {
	if h.unsupported != nil {
		return nil, h.unsupported
	}
	root := h.dir("infiniband")
	devices := root.list(".")
	if root.err != nil && !errors.Is(root.err, fs.ErrNotExist) {
		return nil, root.err
	}
	if slices.Contains(devices, device) {
		devices = []string{device}
	}
	nodes, noNodes := h.nodeNumbers()
	var ports []LocalPort
	for _, device := range devices {
		dir, omniPath := h.dir("infiniband", device), h.isOmniPath(device)
		for _, name := range dir.list("ports") {
			number, err := strconv.ParseUint(name, 10, 8)
			if err != nil {
				continue
			}
			p := LocalPort{Device: device, Number: uint8(number), nodeNumber: nodes[portName{device, uint8(number)}], omniPath: omniPath}
			unread := h.describe(&p)
			p.Problem = cmp.Or(unreadable(unread), noNodes, h.problem(p))
			ports = append(ports, p)
		}
		if dir.err != nil {
			ports = append(ports, LocalPort{Device: device, Problem: unreadable(dir.err)})
		}
	}
	noteLimitations(ports)
	return ports, nil
}

// noteLimitations does not take half of a pair for a virtual function, though both have IsSMDisabled.
func noteLimitations(ports []LocalPort) {
	takesSMPs := map[mad.GUID]bool{}
	for _, p := range ports {
		if p.LinkLayer == InfiniBand && !p.noSMPs {
			takesSMPs[p.GUID] = true
		}
	}
	for i, p := range ports {
		switch {
		case p.omniPath:
			ports[i].Limitation = limitOmniPath
		case p.LinkLayer == InfiniBand && p.noSMPs && !takesSMPs[p.GUID]:
			ports[i].Limitation = limitVirtual
		}
	}
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %w: see dmesg for the driver's state", err)
}

func (h *host) problem(p LocalPort) error {
	switch {
	case p.nodeNumber == "":
		return errors.New("its driver offers no umad device: use another port")
	case p.State <= mad.PortDown && p.PhysicalState == "Disabled":
		return errors.New("the link is down (Disabled): enable the port, with ibportstate or `ip link`")
	case p.State <= mad.PortDown:
		return fmt.Errorf("the link is down (%s): check the cable and the port at its far end", cmp.Or(p.PhysicalState, "state unknown"))
	case p.GUID == 0 && p.LinkLayer == InfiniBand:
		return errors.New("its GUID is 0, as on a virtual function that was given none: set one with `ip link set ... vf N port_guid`")
	}
	return nodeProblem(p.node("umad"), h.access(p.node("umad")))
}

// nodeProblem explains why a device node cannot be opened.
func nodeProblem(node string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	remedy := "see dmesg for the driver's state"
	switch {
	case errors.Is(err, fs.ErrPermission):
		remedy = "run as root, or grant read and write access with a udev rule"
	case errors.Is(err, fs.ErrNotExist):
		remedy = "check that udev has made it or, in a container, pass /dev/infiniband in"
	}
	return fmt.Errorf("cannot open %s (%w): %s", node, err, remedy)
}
