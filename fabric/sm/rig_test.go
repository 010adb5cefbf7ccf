package sm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// build cables 4x EDR links written as "a:1-s:2". Names that start with s are switches of 254 ports.
func build(cables string) *fabric.Topology {
	t, nodes := new(fabric.Topology), map[string]*fabric.Node{}
	port := func(end string) *fabric.Port {
		name, digits, _ := strings.Cut(end, ":")
		if nodes[name] == nil {
			kind, ports := wire.NodeCA, 2
			if name[0] == 's' {
				kind, ports = wire.NodeSwitch, fabric.MaxPorts
			}
			nodes[name] = must(t.AddNode(kind, mad.GUID(len(nodes)+1)<<8, name, ports))
		}
		var number int
		must(fmt.Sscan(digits, &number))
		return nodes[name].Port(number)
	}
	for cable := range strings.FieldsSeq(cables) {
		a, b, cabled := strings.Cut(cable, "-")
		if near := port(a); cabled {
			must(0, fabric.Connect(near, port(b), wire.LinkRate{Width: wire.Width4x, Speed: wire.EDR}))
		}
	}
	return t
}

// A lossy transport loses the packets that its rules pick.
type lossy struct {
	mad.Transport
	// request and response are given each directed SMP with its exit ports, and each SMInfo that goes by LID.
	request, response func(h mad.Header, path string) bool
}

func picks(rule func(mad.Header, string) bool, p mad.Packet) bool {
	h := must(mad.ParseHeader(p.Data))
	if rule == nil || p.TimedOut {
		return false
	}
	if h.Class != mad.ClassSubnDirected {
		return h.Class == mad.ClassSubnLID && h.Attr == wire.AttrSMInfo && rule(h, "")
	}
	return rule(h, fmt.Sprintf("%d", p.Data[129:129+int(uint8(h.ClassSpecific))]))
}

func (l lossy) Send(packets []mad.Packet) (int, error) {
	for i, p := range packets {
		if picks(l.request, p) {
			continue
		}
		if _, err := l.Transport.Send(packets[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

func (l lossy) Recv(packets []mad.Packet) (int, error) {
	for {
		if n, err := l.Transport.Recv(packets[:1]); err != nil || !picks(l.response, packets[0]) {
			return n, err
		}
	}
}

// attach powers on a topology, and returns a service on its first node.
func attach(t *testing.T, topology *fabric.Topology, link lossy) *mad.Service {
	hardware := must(sim.New(topology, sim.Config{}))
	link.Transport = must(hardware.Attach(topology.Nodes[0].Description))
	service := mad.NewService(link, mad.Config{})
	t.Cleanup(func() {
		must(0, service.Close())
		must(0, hardware.Close())
	})
	return service
}

func start(t *testing.T, service *mad.Service, config sm.Config) *sa.Client {
	t.Helper()
	manager, err := sm.Start(t.Context(), service, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(0, manager.Close()) })
	return must(sa.NewClient(t.Context(), service, sa.Config{}))
}

func table[T any, P wire.Record[T]](t *testing.T, client *sa.Client) (records []T) {
	for record, err := range sa.Table[T, P](t.Context(), client) {
		records = append(records, must(record, err))
	}
	return records
}
