package umad

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/mad"
)

// ErrNoPort is wrapped by the error for a [Config] that selects no usable port.
// That error lists the ports, one to a line, each with its cause and remedy.
var ErrNoPort = errors.New("no usable InfiniBand port")

var (
	errNoDevices   = errors.New("this machine has no RDMA device (/sys/class/infiniband is empty or missing): if it has an adapter, load its driver")
	errUnnamedRoCE = errors.New("it is Ethernet (RoCE), which has no subnet manager: name the device to use it anyway")
)

// Choose returns the port that [Open] would open. Among the usable ports that
// config allows, it prefers InfiniBand to Omni-Path and RoCE, then the state
// nearest to Active, then a port that is no virtual function, then one that has
// a subnet manager, and then the first that [Ports] lists.
func Choose(config Config) (LocalPort, error) { return thisHost.choose(config) }

func (h *host) choose(config Config) (LocalPort, error) {
	all, err := h.ports(config.Device)
	if err == nil && len(all) == 0 {
		err = errNoDevices
	}
	if err != nil {
		return LocalPort{}, &noPortError{cause: err}
	}
	allowed := slices.DeleteFunc(slices.Clone(all), func(p LocalPort) bool { return !config.allows(p) })
	if len(allowed) == 0 {
		return LocalPort{}, &noPortError{cause: fmt.Errorf("there is no %s; choose among these", config.wanted()), ports: all}
	}
	for i, p := range allowed {
		if p.LinkLayer == Ethernet && config.Device == "" {
			allowed[i].Problem = errUnnamedRoCE
		}
	}
	slices.SortStableFunc(allowed, func(a, b LocalPort) int { return slices.Compare(merits(b), merits(a)) })
	if allowed[0].Problem != nil {
		return LocalPort{}, &noPortError{ports: allowed}
	}
	best := allowed[0]
	if best.Limitation == limitVirtual && config.Device != "" {
		if _, paired := h.otherHalf(best); paired { // on a device that was not listed
			best.Limitation = ""
		}
	}
	return best, nil
}

// merits ranks a port, by its weightiest quality first.
func merits(p LocalPort) []int {
	point := func(earned bool) int {
		if earned {
			return 1
		}
		return 0
	}
	return []int{
		point(p.Problem == nil), point(p.LinkLayer == InfiniBand), point(!p.omniPath),
		int(min(p.State, mad.PortActive)), point(p.Limitation == ""), point(p.SMLID != 0),
	}
}

func (c Config) allows(p LocalPort) bool {
	return (c.Device == "" || c.Device == p.Device) && (c.Port == 0 || c.Port == p.Number)
}

func (c Config) wanted() string {
	switch {
	case c.Port == 0:
		return fmt.Sprintf("device %q", c.Device)
	case c.Device == "":
		return fmt.Sprintf("port %d", c.Port)
	}
	return fmt.Sprintf("port %d on a device %q", c.Port, c.Device)
}

// maxListed keeps the error readable on a machine with hundreds of virtual functions.
const maxListed = 16

type noPortError struct {
	cause error // nil if the ports' problems say it all
	ports []LocalPort
}

func (e *noPortError) Error() string {
	var b strings.Builder
	b.WriteString(ErrNoPort.Error())
	if e.cause != nil {
		fmt.Fprintf(&b, ": %v", e.cause)
	}
	if len(e.ports) > 0 {
		b.WriteByte(':')
	}
	for _, p := range e.ports[:min(len(e.ports), maxListed)] {
		if p.Problem != nil {
			fmt.Fprintf(&b, "\n  %v: %v", p, p.Problem)
		} else {
			fmt.Fprintf(&b, "\n  %v: %s, %v", p, p.LinkLayer, p.State)
		}
	}
	if more := len(e.ports) - maxListed; more > 0 {
		fmt.Fprintf(&b, "\n  and %d more", more)
	}
	return b.String()
}

func (e *noPortError) Unwrap() []error {
	if e.cause != nil {
		return []error{ErrNoPort, e.cause}
	}
	causes := []error{ErrNoPort}
	for _, p := range e.ports {
		causes = append(causes, p.Problem)
	}
	return causes
}
